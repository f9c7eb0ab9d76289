"""Whether segments reflect how people use a rating scale more than what they say."""

from enum import Enum, auto

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.labels import cluster_means, without_gaps

_MAINLY, _LARGE, _SMALL = 0.7, 0.4, 0.1


class Style(Enum):
    LEVEL = auto()  # some answer everything higher than others
    EXTREMES = auto()  # some use the ends of the scale, and others the middle


def response_style(ratings: Floats, labels: Ints) -> Style | None:
    """`labels` count from 0, and -1 is no cluster."""
    rows = (labels >= 0) & ~np.isnan(ratings).all(axis=1)
    ratings, labels = ratings[rows], without_gaps(labels[rows])
    if not labels.any() or np.isnan(ratings).all(axis=0).any():
        return None
    deviations = np.nan_to_num(ratings - np.nanmean(ratings, axis=0))
    between, sizes = cluster_means(deviations, labels), np.bincount(labels)
    explained = sizes @ np.square(between).sum(axis=1)
    extremity = np.nanmean(np.abs(ratings - (np.nanmin(ratings) + np.nanmax(ratings)) / 2), axis=1, keepdims=True)
    extremity -= extremity.mean()
    of_extremity = sizes @ np.square(cluster_means(extremity, labels))[:, 0]
    if explained < _SMALL * np.square(deviations).sum() and of_extremity > _LARGE * np.square(extremity).sum():
        return Style.EXTREMES
    # The part of the clusters' differences that is the same in every question.
    return Style.LEVEL if sizes @ between.mean(axis=1) ** 2 * ratings.shape[1] > _MAINLY * explained else None
