"""Widens the components of a mixture that rest on too few rows for a model to keep."""

from dataclasses import replace

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.data import Data
from umbel.methods.microaggregation import pool_small_clusters
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows


def pool_small_components(mixture: Mixture, data: Data) -> tuple[Mixture, Ints]:
    """And which components are left. A small one takes in the nearest rows, which the others then lose."""
    posteriors = PackedRows(data).scores(mixture.with_background()).posteriors
    if posteriors[:, : mixture.size].sum(axis=0).round().min() >= MIN_GROUP_SIZE:
        return mixture, np.arange(mixture.size)
    labels = np.where((best := posteriors.argmax(axis=1)) < mixture.size, best, -1)
    values = np.where(np.isnan(data.values), mixture.means[posteriors[:, : mixture.size].argmax(axis=1)], data.values)
    marks = data.indicators()
    component_of_row = pool_small_clusters(np.hstack([values, marks]), labels, np.arange(len(data)))
    kept, sizes = np.unique(component_of_row[component_of_row >= 0], return_counts=True)
    pooled = replace(mixture.select(kept), weights=sizes / sizes.sum()) if len(kept) else mixture
    is_small = np.bincount(labels + 1, minlength=mixture.size + 1)[1:] < MIN_GROUP_SIZE
    floor = 0.01 * values.var(axis=0) + 1e-9
    for place, component in enumerate(kept):
        rows = component_of_row == component
        if not is_small[component] and (rows == (labels == component)).all():
            continue
        pooled.means[place] = values[rows].mean(axis=0)
        pooled.shares[place] = _shares(marks[rows].sum(axis=0) + marks.mean(axis=0) + 1e-6, data.levels)
        if is_small[component]:
            variances = values[rows].var(axis=0) + floor
            pooled.covariances[place] = variances if mixture.diagonal else np.diag(variances)
        else:
            deviations = values[rows] - pooled.means[place]
            scatter = deviations.T @ deviations / rows.sum() + np.diag(0.01 * mixture.variances()[component])
            pooled.covariances[place] = np.diag(scatter) if mixture.diagonal else scatter
    return pooled, kept


def _shares(tallies: Floats, levels: tuple[int, ...]) -> Floats:
    parts = np.split(tallies, np.cumsum(levels, dtype=int))[:-1]
    return np.concatenate([[], *(part / part.sum() for part in parts)])
