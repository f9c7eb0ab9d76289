"""How each cluster differs from the other rows, one column at a time."""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.features.dependence import rank_shares

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Contrast(NamedTuple):
    """Effects run from -1 to 1 and are 0 for no difference, or for one that chance would explain."""

    effects: Floats  # for each cluster
    levels: Ints  # for each cluster, the category level that the effect is about


def contrast(cells: Floats | Ints, labels: Ints, weights: Floats, size: int) -> Contrast:
    """Against the other rows: Cliff's delta for a measurement, and for a category its most over-represented level."""
    known = (cells >= 0 if cells.dtype.kind == "i" else ~np.isnan(cells)) & (labels >= 0)
    cells, labels, weights = cells[known], labels[known], weights[known]
    levels, effects = np.zeros(size, np.intp), np.zeros(size)
    inside, counts = np.bincount(labels, weights, size), np.bincount(labels, minlength=size)
    both = (inside > 0) & (counts < len(labels)) & (inside < weights.sum())
    if not both.any():
        return Contrast(effects, levels)
    outside = weights.sum() - inside
    if cells.dtype.kind == "i":
        table = level_counts(cells.astype(np.intp), labels, weights, size, int(cells.max()) + 1)
        excess = table[both] / inside[both, None] - (table.sum(axis=0) - table[both]) / outside[both, None]
        levels[both], effects[both] = excess.argmax(axis=1), excess.max(axis=1)
    else:
        sums = np.bincount(labels, weights * rank_shares(cells[:, None].astype(float))[:, 0], size)
        effects[both] = 2 * (sums[both] / inside[both] - (sums.sum() - sums[both]) / outside[both])
    chance = np.sqrt(1 / np.maximum(counts, 1) + 1 / np.maximum(len(labels) - counts, 1))
    return Contrast(np.where(np.abs(effects) > np.minimum(1.5 * chance, 0.9), effects, 0.0), levels)


def level_counts(codes: Ints, labels: Ints, weights: Floats | None, size: int, levels: int) -> Floats:
    """The weight of each level in each cluster."""
    known = (codes >= 0) & (labels >= 0)
    counts = np.bincount(
        labels[known] * levels + codes[known], None if weights is None else weights[known], size * levels
    )
    return counts.reshape(size, levels).astype(float)


def quantiles(values: Floats, weights: Floats | None) -> list[float] | None:
    known = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if not known.any():
        return None
    if weights is None:
        return list(np.quantile(np.sort(values[known]), QUANTILES).tolist())
    return list(np.quantile(values[known], QUANTILES, weights=weights[known], method="inverted_cdf").tolist())
