"""What an analyst would run without Umbel: z-scores, one-hot text, and k from 2 to 12."""

import random
import warnings

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph

SIZES = range(2, 13)


def prepared(frame: pd.DataFrame) -> np.ndarray:
    numbers = frame.select_dtypes("number")
    scores = ((numbers - numbers.mean()) / numbers.std()).fillna(0.0)
    text = frame.drop(columns=numbers.columns)
    return np.hstack([scores.to_numpy(), *([pd.get_dummies(text).to_numpy(float)] if text.shape[1] else [])])


def kmeans_by_silhouette(frame: pd.DataFrame) -> np.ndarray:
    values = prepared(frame)
    tried = [KMeans(k, n_init=10, random_state=0).fit_predict(values) for k in SIZES]
    return max(tried, key=lambda labels: silhouette_score(values, labels, sample_size=3000, random_state=0))


def plscan(frame: pd.DataFrame) -> np.ndarray:
    """Its noise is one more cluster."""
    from fast_plscan import PLSCAN

    return PLSCAN().fit_predict(prepared(frame))


def leiden(frame: pd.DataFrame) -> np.ndarray:
    import igraph

    graph = kneighbors_graph(values := prepared(frame), min(15, len(values) - 1)).tocoo()
    network = igraph.Graph(len(values), np.column_stack([graph.row, graph.col]))
    random.seed(0)
    return np.array(network.community_leiden("modularity").membership)


def genie(frame: pd.DataFrame, k: int) -> np.ndarray:
    from genieclust import Genie

    return Genie(k).fit_predict(prepared(frame))


def mixture_by_bic(frame: pd.DataFrame) -> np.ndarray:
    """The mixture may also choose one component. On very wide tables it gets the diagonal family."""
    values = prepared(frame)
    family = "full" if values.shape[1] < len(values) else "diag"
    with warnings.catch_warnings(action="ignore"):
        tried = [GaussianMixture(k, covariance_type=family, random_state=0).fit(values) for k in (1, *SIZES)]
    return min(tried, key=lambda model: model.bic(values)).predict(values)
