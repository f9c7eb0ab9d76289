"""Sets flagged rows beside the ordinary clusters: which form a group of their own, and what is odd in the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.special import chdtri, fdtrc

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import Data
from umbel.methods.neighbours.search import k_nearest
from umbel.methods.outliers import RARE, OutlierScores

# A group needs this share of the rows, but never fewer or more than these. Past the last share it is a cluster.
_GROUP_SHARE, _GROUP_ROWS, _LARGEST_GROUP = 0.008, (5, 25), 0.15
# Lengths are in deviations within the ordinary clusters.
_WIDEST_GROUP, _WIDEST_COLUMN, _FAR = 1.4, 2.5, 3.0
_SAMPLE, _MOST_SEEDS, _MOST_TRIES, _MOST_ROUNDS = 5000, 1000, 30, 15
_POOL, _NEIGHBOURS, _CELLS_AT_ONCE = 2000, 20, 1_000_000


@dataclass(frozen=True)
class OutlierContext:
    data: Data  # in deviations within the ordinary clusters
    scores: Floats
    clusters: list[Ints]  # some ordinary rows of each, the groups included
    groups: list[Ints]  # the rows that stand apart together, and so are no outliers


def context_of(data: Data, scored: OutlierScores, seed: int) -> OutlierContext:
    """The rows of a tight group are scored again, by how typical of that group they are."""
    data = replace(data, values=data.values / _spreads(data.values, scored.clusters))
    scores, groups = scored.scores.copy(), []
    ordinary_scores = scores[scores <= scored.limit]
    for members in _tight_groups(data, scored, np.random.default_rng(seed)):
        p_values = _p_values(data, members)
        if len(rows := np.flatnonzero((p_values > RARE) & (scores > scored.limit))):
            scores[rows] = np.quantile(ordinary_scores, 1 - p_values[rows])
            groups.append(np.union1d(rows, members[p_values[members] > RARE]))
    return OutlierContext(data, scores, [*scored.clusters, *groups], groups)


def _centre(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))


def _variances(values: Floats) -> Floats:
    return _centre((values - _centre(values)) ** 2)


def _spreads(values: Floats, clusters: list[Ints]) -> Floats:
    within = np.average([_variances(values[rows]) for rows in clusters], axis=0, weights=list(map(len, clusters)))
    # A column may be constant in each cluster, or in all of them.
    overall = _variances(values[np.concatenate(clusters)])
    return np.sqrt(np.where(within > 1e-9 * overall, within, np.where(overall > 1e-18, overall, 1) / 100))


def _tight_groups(data: Data, scored: OutlierScores, random: np.random.Generator) -> Iterator[Ints]:
    """Grows a set around the flagged rows that lie closest together. Part of a group may be under the limit."""
    sample = random.permutation(len(data))[:_SAMPLE]
    least, is_flagged = int(np.clip(_GROUP_SHARE * len(sample), *_GROUP_ROWS)), scored.scores[sample] > scored.limit
    if not (values := data.values[sample]).shape[1]:
        _, kinds, counts = np.unique(data.codes[sample], return_inverse=True, return_counts=True, axis=0)
        yield from (sample[kinds == kind] for kind in np.unique(kinds[is_flagged]) if counts[kind] >= least)
        return
    if not len(seeds := np.flatnonzero(is_flagged)[:_MOST_SEEDS]):
        return
    points = np.nan_to_num(values)
    radii, neighbours = k_nearest(points, points[seeds], least)
    centres = np.array([_centre(data.values[rows]) for rows in scored.clusters])
    order = np.lexsort((radii[:, -1], -is_flagged[neighbours].sum(axis=1)))
    order = order[radii[order, least // 2] < 2 * _WIDEST_GROUP * np.sqrt(points.shape[1])]
    is_tried = np.zeros(len(sample), bool)
    for place in islice((place for place in order if not is_tried[seeds[place]]), _MOST_TRIES):
        rows = _grown(values, neighbours[place])
        is_new = not is_tried[rows].all()
        is_tried[neighbours[place]] = True
        if is_new and len(rows) >= least and _is_group(values, rows, centres):
            is_tried[rows] = True
            yield sample[rows]


def _distances(values: Floats, rows: Ints) -> tuple[Floats, float, float]:
    """Of all rows from the centre of some; then the usual distance of those, and their spread in a column."""
    distances = np.sqrt(_centre((values - _centre(values[rows])).T ** 2) * values.shape[1])
    distances[np.isnan(values).all(axis=1)] = np.inf
    usual = float(np.median(distances[rows]))
    return distances, usual, usual / float(np.sqrt(chdtri(values.shape[1], 0.5)))


def _grown(values: Floats, rows: Ints) -> Ints:
    """None are left if they run into an ordinary cluster."""
    for _ in range(_MOST_ROUNDS):
        distances, usual, spread = _distances(values, rows)
        before, rows = rows, np.flatnonzero(distances <= usual + 2.2 * spread)
        if len(rows) > _LARGEST_GROUP * len(values) or not spread < 2 * _WIDEST_GROUP:
            return rows[:0]
        if np.array_equal(before, rows):
            break
    return rows


def _is_group(values: Floats, rows: Ints, centres: Floats) -> bool:
    """About as tight as the ordinary clusters, with few rows around it, and more than a wild value that recurs."""
    variances, offsets = _variances(values[rows]), np.abs(centres - _centre(values[rows]))
    if variances.mean() > _WIDEST_GROUP**2 or variances.max() > _WIDEST_COLUMN**2:
        return False
    nearest = offsets[(offsets**2).sum(axis=1).argmin()]
    if np.linalg.norm(nearest) < _FAR or ((is_far := nearest > _FAR).any() and variances[is_far].max() < 1e-18):
        return False
    # A few wild cells of one column are often alike by chance.
    if len(rows) < 10 and (nearest > _FAR / 2).sum() < 2 and variances[nearest.argmax()] > 0.3:
        return False
    distances, usual, spread = _distances(values, rows)
    inside, within_reach = ((distances <= usual + steps * spread).sum() for steps in (1.5, 3.0))
    return bool(within_reach <= 1.35 * inside)


def _p_values(data: Data, group: Ints) -> Floats:
    """Of a row so far from the group, as a whole or in one column. A value that is rare anywhere stays rare."""
    values, size = data.values[group], len(group)
    if not values.shape[1]:
        return np.where(np.all(data.codes == data.codes[group[0]], axis=1), 0.5, 0.0)
    # A few rows can be alike by chance in one column, so its variance leans on those of the others.
    variances: Floats = (size * _variances(values) + 5 * _variances(values).mean()) / (size + 4) + 1e-12
    squares, tails = (data.values - _centre(values)) ** 2 / variances, min(size, 15)
    known = (~np.isnan(squares)).sum(axis=1)
    p_values = np.minimum(
        fdtrc(known, tails, _centre(squares.T)), known * fdtrc(1, tails, np.nan_to_num(squares).max(axis=1))
    )
    for codes in data.codes.T:
        p_values[(codes >= 0) & (np.bincount(codes + 1)[codes + 1] < max(2, min(RARE * len(data), size / 2)))] = 0
    return np.asarray(np.nan_to_num(p_values))


def peculiarities(context: OutlierContext, rows: Ints) -> tuple[Floats, list[Ints]]:
    """How far each cell of the rows is from the most similar rows of its own cluster, in deviations; and those rows."""
    data = context.data
    clusters = [kept for own in context.clusters if len(kept := np.setdiff1d(own, rows, assume_unique=True))]
    clusters = [own[: _POOL // len(clusters) + _NEIGHBOURS] for own in clusters or context.clusters]
    away, near = np.empty((len(rows), data.values.shape[1] + data.codes.shape[1])), []
    batch = max(_CELLS_AT_ONCE // (_POOL * away.shape[1]), 1)
    for start in range(0, len(rows), batch):
        part = data.take(rows[start : start + batch])
        squares = [_squared_differences(part, data.take(own)) for own in clusters]
        # On a log scale one wild cell cannot outweigh the cells that say where the row belongs.
        homes = np.argmin([np.log1p(own).sum(axis=0).min(axis=1) for own in squares], axis=0)
        for place, home in enumerate(homes):
            order = np.argsort(np.minimum(squares[home][:, place], _FAR**2).sum(axis=0), kind="stable")
            near.append(clusters[home][order[:_NEIGHBOURS]])
            away[start + place] = _deviations(data, rows[start + place], near[-1])
    return away, near


def _squared_differences(rows: Data, others: Data) -> Floats:
    """By column, row and other row. A blank among the others is taken as their mean, give or take a deviation."""
    is_blank = np.isnan(others.values)
    filled = np.where(is_blank, _centre(others.values), others.values)
    own, theirs = np.ascontiguousarray(rows.values.T), np.ascontiguousarray(filled.T)
    squares = (own[:, :, None] - theirs[:, None]) ** 2 + is_blank.T[:, None]
    squares[np.isnan(own)] = 0
    differs = (rows.codes.T[:, :, None] != others.codes.T[:, None]) & (rows.codes.T[:, :, None] >= 0)
    return np.concatenate([squares, _FAR**2 * differs])


def _deviations(data: Data, row: int, near: Ints) -> Floats:
    values = data.values[near]
    # A few near rows can be alike by chance, so their spread has a floor.
    away = np.abs(data.values[row] - _centre(values)) / np.sqrt(_variances(values) + 0.25)
    unshared = (data.codes[near] != data.codes[row]).all(axis=0) & (data.codes[row] >= 0)
    return np.append(np.nan_to_num(away), _FAR * unshared)
