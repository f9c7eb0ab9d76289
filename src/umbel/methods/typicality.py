"""How far each row lies from what is usual among the rows of its own class."""

import numpy as np
from sklearn.covariance import oas

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.model import Space
from umbel.methods.data import Data
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.screening.scales import fit_scale, robust_scale

_FITTED_ROWS, _MOST_FULL_COLUMNS, _FENCE, _LEAST_SPREAD = 20_000, 200, 3.0, 0.05


def atypicality(data: Data, classes: Ints) -> Floats:
    """The squared Mahalanobis distance from the class's middle, and twice the log of how much rarer each level is
    than the class's commonest. A blank counts as an average cell does, so that it makes a row neither."""
    step = -(-len(data) // _FITTED_ROWS)
    values = Space(tuple(map(robust_scale, data.values[::step].T))).scaled(data.values)
    scores, order = np.zeros(len(data)), np.argsort(classes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        scores[rows] = _distances(values[rows]) + sum(map(_surprise, data.codes[rows].T))
    return scores


def _distances(values: Floats) -> Floats:
    values = values[:, ~np.isnan(values).all(axis=0)]
    if len(values) < 2 or not values.shape[1]:
        return np.zeros(len(values))
    step, width = -(-len(values) // _FITTED_ROWS), values.shape[1]
    scales = [fit_scale(column, allow_log=False) for column in values.T]
    standard = (values - np.nanmedian(values, axis=0)) / [max(scale.spread, _LEAST_SPREAD) for scale in scales]
    covariance = np.ones(width)
    if 1 < width <= _MOST_FULL_COLUMNS:  # Wild cells are fenced in, or they would hide themselves.
        fenced = np.clip(np.nan_to_num(standard[::step]), -_FENCE, _FENCE)
        covariance = oas(fenced)[0] + _LEAST_SPREAD**2 * np.eye(width)
    usual = Mixture(np.ones(1), np.zeros((1, width)), covariance[None], np.zeros((1, 0)))
    distances = PackedRows(Data.of_values(standard)).scores(usual).distances[:, 0]
    return np.asarray(distances + np.isnan(values).sum(axis=1))


def _surprise(codes: Ints) -> Floats:
    if not (is_known := codes >= 0).any():
        return np.zeros(len(codes))
    counts = np.bincount(codes[is_known])
    surprise = 2 * np.log(counts.max() / counts[codes[is_known]])
    every = np.full(len(codes), surprise.mean())
    every[is_known] = surprise
    return every
