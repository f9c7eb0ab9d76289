"""How each cluster differs from the other rows, one column at a time."""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.screening.correlations import rank_shares
from umbel.methods.screening.magnitudes import quantiles_of_sorted

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Contrast(NamedTuple):
    """Effects run from -1 to 1 and are 0 for no difference, or for one that chance would explain."""

    effects: Floats  # for each cluster
    levels: Ints  # for each cluster, the category level that the effect is about


def contrast(cells: Floats | Ints, labels: Ints, weights: Floats, size: int) -> Contrast:
    """Against the other rows: Cliff's delta for a measurement, and for a category its most over-represented level."""
    known = (cells >= 0 if cells.dtype.kind == "i" else ~np.isnan(cells)) & (labels >= 0)
    cells, labels, weights = cells[known], labels[known], weights[known]
    counts = np.bincount(labels, minlength=size)
    if cells.dtype.kind == "i":
        table = level_counts(cells.astype(np.intp), labels, weights, size, int(cells.max(initial=0)) + 1)
        return contrast_of_counts(table, counts, is_ordered=False)
    ranks = rank_shares(cells[:, None].astype(float))[:, 0] if len(cells) else cells
    inside = np.asarray(np.bincount(labels, weights, size), float)
    rank_sums = np.bincount(labels, weights * ranks, size).astype(float)
    return _beyond_chance(2 * _excess(rank_sums[:, None], inside), counts)


def contrast_of_counts(table: Floats, counts: Floats | Ints, is_ordered: bool) -> Contrast:
    """From each cluster's weight in each level or bin, and its number of rows."""
    inside, columns = table.sum(axis=1), table.sum(axis=0)
    if not is_ordered:
        return _beyond_chance(_excess(table, inside), counts)
    ranks = (columns.cumsum() - columns / 2) / (columns.sum() or 1.0)
    return _beyond_chance(2 * _excess((table @ ranks)[:, None], inside), counts)


def _excess(sums: Floats, inside: Floats) -> Floats:
    """Each cluster's means, less those of the other rows."""
    outside, excess = inside.sum() - inside, np.zeros(sums.shape)
    both = (inside > 0) & (outside > 1e-12 * inside.sum())
    excess[both] = sums[both] / inside[both, None] - (sums.sum(axis=0) - sums[both]) / outside[both, None]
    return excess


def _beyond_chance(excess: Floats, counts: Floats | Ints) -> Contrast:
    effects, chance = excess.max(axis=1), np.sqrt(1 / np.maximum(counts, 1) + 1 / np.maximum(counts.sum() - counts, 1))
    return Contrast(np.where(np.abs(effects) > np.minimum(1.5 * chance, 0.9), effects, 0.0), excess.argmax(axis=1))


def quantiles_of_counts(weights: Floats, edges: Floats) -> list[float] | None:
    """The bins are, in turn, the stretch below each edge and the edge itself; the last is above them all."""
    if not weights.any():
        return None
    running, ends = np.append(0, weights.cumsum()), np.concatenate([edges[:1], np.repeat(edges, 2), edges[-1:]])
    wanted = np.array(QUANTILES) * running[-1]
    bins = np.searchsorted(running, wanted) - 1
    return list((ends[bins] + (ends[bins + 1] - ends[bins]) * (wanted - running[bins]) / weights[bins]).tolist())


def level_counts(codes: Ints, labels: Ints, weights: Floats | None, size: int, levels: int) -> Floats:
    """The weight of each level in each cluster."""
    known = (codes >= 0) & (labels >= 0)
    cells = labels[known] * levels + codes[known]
    counts = np.bincount(cells, None if weights is None else weights[known], size * levels)
    return counts.reshape(size, levels).astype(float)


def quantiles(values: Floats, weights: Floats | None) -> list[float] | None:
    known = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if not known.any():
        return None
    if weights is None:
        return list(quantiles_of_sorted(np.sort(values[known]), QUANTILES).tolist())
    return list(np.quantile(values[known], QUANTILES, weights=weights[known], method="inverted_cdf").tolist())
