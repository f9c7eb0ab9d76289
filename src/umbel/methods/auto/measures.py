"""What the judge sees of each candidate. No measure knows how its candidate was made, and none has a unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.represent import Representation
from umbel.methods.data import Data
from umbel.methods.screening.correlations import rank_shares

Measures: TypeAlias = dict[str, Floats]  # each with a value for every candidate

_ROWS_FOR_GEOMETRY, _AXES_FOR_GEOMETRY, _MOST_COLUMNS = 1500, 12, 100
_PLACES, _WINDOW, _LEAST_GAP = (0.0, 0.35, 0.5, 0.65, 1.0), 0.15, 0.3


@dataclass(frozen=True)
class Partitions:
    """Several of the same rows. Their clusters are numbered through, one partition after another."""

    clusters: Ints  # partition, row
    starts: Ints  # each partition's first cluster
    ks: Ints

    @classmethod
    def of(cls, labelings: Sequence[Ints]) -> "Partitions":
        ks = np.array([labels.max() + 1 for labels in labelings])
        return cls((np.array(labelings) + (ks.cumsum() - ks)[:, None]).astype(np.int32), ks.cumsum() - ks, ks)

    def first_rows(self, count: int) -> "Partitions":
        return Partitions(self.clusters[:, :count], self.starts, self.ks)

    @cached_property
    def partition_of(self) -> Ints:
        return np.arange(len(self.ks)).repeat(self.ks)

    @cached_property
    def _members(self) -> sparse.csc_array:
        partitions, rows = self.clusters.shape
        parts = np.ones(self.clusters.size), self.clusters.T.ravel(), np.arange(rows + 1) * partitions
        return sparse.csc_array(parts, (self.ks.sum(), rows))

    @cached_property
    def sizes(self) -> Floats:
        return self.sums(np.ones(self.clusters.shape[1]))

    def sums(self, values: Floats) -> Floats:
        """Over each cluster's rows."""
        return np.asarray(self._members @ values)

    def total(self, values: Floats) -> Floats:
        """Over each partition's clusters, as the next two are."""
        return np.add.reduceat(values, self.starts)

    def least(self, values: Floats) -> Floats:
        return np.minimum.reduceat(values, self.starts)

    def most(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    def average(self, values: Floats) -> Floats:
        """Weighted by the clusters' rows."""
        return np.asarray(self.total(values * self.sizes) / self.clusters.shape[1])


def of_sizes(partitions: Partitions) -> Measures:
    shares, ks = partitions.sizes / partitions.clusters.shape[1], partitions.ks
    return {
        "k": np.log(ks),
        "two": (ks == 2) * 1.0,
        "balance": partitions.average(-np.log(shares)) / np.log(ks),
        "least share": np.log(partitions.least(shares) * ks),
        "most share": partitions.most(shares),
        "least rows": np.log(partitions.least(partitions.sizes)),
    }


def of_graph(partitions: Partitions, representation: Representation, eigenvalues: Floats) -> Measures:
    """How few links between neighbours are cut, and how sparse the rows are where they are."""
    neighbours, clusters, sizes = representation.neighbours, partitions.clusters, partitions.sizes
    (rows, count), total = neighbours.rows.shape, len(sizes)
    which, row, place = np.nonzero(clusters[:, neighbours.rows] != clusters[:, :, None])
    other = neighbours.rows[row, place]
    own, across = clusters[which, row], clusters[which, other]
    leaving, entering = 1.0 * np.bincount(own, minlength=total), np.bincount(across, minlength=total)
    volumes, small = 2 * count * sizes - leaving + entering, 1 / (rows * count)
    conductances, shares = (leaving + entering) / volumes, sizes / rows
    # Each row's sparseness, as the log of its neighbourhood's radius. It is smoothed once over its neighbours.
    radii = np.log(neighbours.unrooted[:, -1] + 1e-12) / 2
    radii = (radii + radii[neighbours.rows].mean(axis=1)) / 2
    usual = partitions.sums(radii) / sizes
    spread = np.sqrt(np.maximum(partitions.sums(radii**2) / sizes - usual**2, 0))
    pairs, pair_of, links = np.unique(
        np.minimum(own, across).astype(np.int64) * total + np.maximum(own, across),
        return_inverse=True,
        return_counts=True,
    )
    first, second, at_border = pairs // total, pairs % total, (radii[row] + radii[other]) / 2
    saddles, mean_radii = np.full(len(pairs), np.inf), np.bincount(pair_of, at_border, len(pairs)) / links
    np.minimum.at(saddles, pair_of, at_border)
    lower_peak = np.maximum(usual[first] - spread[first], usual[second] - spread[second])

    def worst(values: Floats, untouched: float) -> Floats:
        result = np.full(len(partitions.ks), untouched)
        np.minimum.at(result, partitions.partition_of[first], values)
        return result

    padded = np.log(np.append(np.maximum(eigenvalues, 0), np.ones(partitions.ks.max() + 2)) + 1e-3)
    return {
        "cut": np.log(partitions.total(leaving) * small + 1e-3),
        "cut against chance": np.log(partitions.total(leaving) * small / (1 - partitions.total(shares**2)) + 1e-3),
        "near cut": np.log(np.bincount(which, place < 3, len(partitions.ks)) / (3 * rows) + 1e-3),
        "conductance": np.log(partitions.most(conductances) + 1e-3),
        "least conductance": np.log(partitions.least(conductances) + 1e-3),
        "modularity": 1 - partitions.total(leaving) * small - partitions.total(shares**2),
        "neck": -np.log(1e-3 - worst(-links / np.minimum(volumes[first], volumes[second]), 0.0)),
        "neck links": np.log1p(-worst(-1.0 * links, 0.0) / count),
        "saddle": worst(saddles - lower_peak, 1.5),
        "sparse border": worst(mean_radii - np.maximum(usual[first], usual[second]), 1.0),
        "sparse border, either side": worst(mean_radii - np.minimum(usual[first], usual[second]), 1.5),
        "uneven density": partitions.average(spread) / (radii.std() + 0.02),
        "eigenvalue": padded[partitions.ks - 1],
        "next eigenvalue": padded[partitions.ks],
        "eigengap": padded[partitions.ks] - padded[partitions.ks - 1],
    }


def of_geometry(partitions: Partitions, representation: Representation) -> Measures:
    """How well Gaussians fit the clusters, and how each lies to its nearest rival."""
    partitions = partitions.first_rows(max(_ROWS_FOR_GEOMETRY, 15 * partitions.ks.max()))
    points = representation.points[: partitions.clusters.shape[1]]
    points = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    if points.shape[1] > _AXES_FOR_GEOMETRY:
        points = points @ axes[:, -_AXES_FOR_GEOMETRY:]
    points = points / np.sqrt(variances[-points.shape[1] :].mean())
    (rows, width), ks, of = points.shape, partitions.ks, partitions.partition_of
    sizes, eye = np.maximum(partitions.sizes, 1e-3), np.eye(width)
    means, upper = partitions.sums(points) / sizes[:, None], np.triu_indices(width)
    scatters = np.empty((len(sizes), width, width))
    scatters[:, *upper] = scatters[:, *upper[::-1]] = partitions.sums(points[:, upper[0]] * points[:, upper[1]])
    scatters -= sizes[:, None, None] * means[:, :, None] * means[:, None]
    whole, pooled = points.T @ points / rows + 1e-4 * eye, partitions.total(scatters) / rows + 1e-4 * eye
    covariances = (scatters + (width + 1) * pooled[of]) / (sizes + width + 1)[:, None, None]
    entropy, volumes = partitions.average(-np.log(sizes / rows)), np.linalg.slogdet(covariances)[1]
    diagonals, cost = np.einsum("kii->ki", covariances), (ks - 1) * np.log(rows) / (2 * rows)
    within, log_whole = np.einsum("kii->k", pooled) / np.trace(whole), np.linalg.slogdet(whole)[1]

    def gain(log_volume: Floats, parameters: float) -> Floats:
        """Of the classification likelihood over one Gaussian's, for each row, less BIC's charge."""
        return np.asarray(np.arcsinh(log_whole - log_volume - 2 * (entropy + parameters * cost)))

    def dependence(matrices: Floats) -> Floats:
        return np.asarray(np.log(np.einsum("...ii->...i", matrices)).sum(axis=-1) - np.linalg.slogdet(matrices)[1])

    between = np.linalg.eigvalsh(whole - pooled)
    shapes = np.linalg.eigvalsh(covariances)
    return {
        "unexplained": np.log(within),
        "round gain": gain(width * np.log(within * np.trace(whole) / width), width + 1),
        "tied gain": gain(np.linalg.slogdet(pooled)[1], width + 1),
        "diagonal gain": gain(partitions.average(np.log(diagonals).sum(axis=1)), 2 * width + 1),
        "full gain": gain(partitions.average(volumes), (width + 1) * (width + 2) / 2),
        "dependence left": np.log((dependence(pooled) + 0.05) / (dependence(whole) + 0.05)),
        "on one line": between[:, -1] / (np.abs(between).sum(axis=1) + 1e-9),
        "uneven volumes": np.log1p((partitions.most(volumes) - partitions.least(volumes)) / width),
        "elongation": partitions.average(np.log(shapes[:, -1] / shapes.mean(axis=1))),
    } | _of_rivals(partitions, points, means, covariances)


def _of_rivals(partitions: Partitions, points: Floats, means: Floats, covariances: Floats) -> Measures:
    """Counts the rows along the line that best parts each cluster from its nearest, to see if there is a valley."""
    of, clusters, total, single = partitions.partition_of, partitions.clusters, len(means), points.astype(np.float32)
    squares = np.square(means).sum(axis=1)
    spreads = np.sqrt(np.einsum("kii->k", covariances))
    apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * means @ means.T, 0)) / np.add.outer(spreads, spreads)
    apart[(of[:, None] != of) | np.eye(total, dtype=bool)] = np.inf
    rivals = apart.argmin(axis=1)
    steps = means[rivals] - means
    directions = np.linalg.solve((covariances + covariances[rivals]) / 2, steps[:, :, None])[:, :, 0]
    gaps = np.sqrt(np.maximum(np.einsum("ij,ij->i", steps, directions), 1e-9))
    directions /= gaps[:, None] ** 2
    cluster, row = np.nonzero((clusters[of] == np.arange(total)[:, None]) | (clusters[of] == rivals[:, None]))
    along = np.einsum("ij,ij->i", single[row], directions.astype(np.float32)[cluster])
    along -= np.einsum("ij,ij->i", means, directions)[cluster]
    bins = np.clip(np.floor(along * 20) + 4, 0, 28).astype(np.intp)
    below = np.bincount(cluster * 29 + bins, minlength=29 * total).reshape(total, 29).cumsum(axis=1)
    windows = [
        below[:, round(20 * (place + _WINDOW)) + 3] - below[:, round(20 * (place - _WINDOW)) + 3] for place in _PLACES
    ]
    peak, middle = np.minimum(windows[0], windows[-1]) + 0.5, np.min(windows[1:-1], axis=0) + 0.5
    depths, evidence = np.log(peak / middle), np.arcsinh(np.sqrt(peak) - np.sqrt(middle))
    distances = np.sqrt(
        np.maximum(
            np.square(single).sum(axis=1)
            - 2 * means.astype(np.float32) @ single.T
            + squares[:, None].astype(np.float32),
            0,
        )
    )
    own = np.take_along_axis(distances, clusters, 0)
    np.put_along_axis(distances, clusters, np.inf, 0)
    nearest = np.array(
        [distances[start : start + k].min(axis=0) for start, k in zip(partitions.starts, partitions.ks, strict=True)]
    )
    widths = (nearest - own) / np.maximum(np.maximum(nearest, own), 1e-9)
    silhouettes = np.bincount(clusters.ravel(), widths.ravel(), total) / np.maximum(partitions.sizes, 1)
    return {
        "gap": np.log(partitions.least(gaps) + _LEAST_GAP),
        "mean gap": partitions.average(np.log(gaps + _LEAST_GAP)),
        "round gap": np.log(partitions.least(apart.min(axis=1)) + 0.1),
        "valley": partitions.least(depths),
        "mean valley": partitions.average(depths),
        "valley evidence": partitions.least(evidence),
        "silhouette": partitions.average(silhouettes),
        "least silhouette": partitions.least(silhouettes),
        "nearest own centre": (widths > 0).mean(axis=1),
    }


def least_gap(measured: Measures, candidate: int) -> float:
    """Between two of its clusters, in their own deviations."""
    return max(float(np.exp(measured["gap"][candidate])) - _LEAST_GAP, 0.0)


def column_scores(data: Data) -> tuple[Floats, Ints]:
    """Centred normal scores of the measurements and 0/1 columns of the categories; and where each column's begin."""
    scores = np.hstack([np.nan_to_num(ndtri(rank_shares(data.values))), data.indicators()])
    return scores - scores.mean(axis=0), np.cumsum([0, *[1] * data.values.shape[1], *data.levels])[:-1]


def explained_shares(partitions: Partitions, scores: Floats, starts: Ints) -> Floats:
    """For each partition and column, the share of the variance that lies between clusters, less that of chance."""
    between = partitions.total(np.square(partitions.sums(scores)) / np.maximum(partitions.sizes, 1)[:, None])
    shares = np.add.reduceat(between, starts, axis=1) / np.add.reduceat(np.square(scores).sum(axis=0) + 1e-9, starts)
    return np.asarray(np.maximum(shares - (partitions.ks[:, None] - 1) / len(scores), 0))


def of_columns(partitions: Partitions, sample: Data) -> Measures:
    """How much the clusters explain of the table's columns, used or not."""
    some = sample.take(slice(_ROWS_FOR_GEOMETRY)).columns(range(0, sample.width, 1 + sample.width // _MOST_COLUMNS))
    scores, starts = column_scores(some)
    shares = explained_shares(partitions.first_rows(len(some)), scores, starts)
    ordered = -np.sort(-shares, axis=1)
    return {
        "best column": ordered[:, 0],
        "second column": ordered[:, min(1, len(starts) - 1)],
        "third column": ordered[:, min(2, len(starts) - 1)],
        "mean column": shares.mean(axis=1),
        "mean column, rooted": np.sqrt(shares).mean(axis=1),
        "columns that differ": np.log((shares.sum(axis=1) ** 2 + 1e-6) / (np.square(shares).sum(axis=1) + 1e-6)),
    }


def of_representation(representation: Representation) -> dict[str, float]:
    points, data, squares = representation.points, representation.data, representation.neighbours.unrooted + 1e-18
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    variances, whitened = np.maximum(variances, 1e-6 * variances[-1]), centred @ axes
    whitened = whitened / np.sqrt(variances / len(points))
    distances, width = np.square(whitened).sum(axis=1), points.shape[1]
    return {
        "rows": np.log(len(points)),
        "dimensions": np.log(width),
        "columns": np.log(len(representation.columns)),
        "own dimension": -np.log(np.log(squares[:, -1:] / squares[:, :-1]).mean() / 2 + 1e-3)
        if squares.shape[1] > 1
        else 0.0,
        "effective dimension": np.log(variances.sum() ** 2 / np.square(variances).sum()),
        "flatness": np.log1p(np.log(variances.mean()) - np.log(variances).mean() + 1e-9),
        "kurtosis": np.log(np.square(distances).mean() / (width * (width + 2)) + 1e-3),
        "skew": np.log1p(np.linalg.norm(distances @ whitened) / len(points) / width**0.5),
        "density spread": np.log(np.log(squares[:, -1]).std() + 0.01),
        "categories": len(data.levels) / len(representation.columns),
        "blanks": float(np.isnan(data.values).sum() + (data.codes < 0).sum()) / (len(data) * data.width),
        "coarseness": np.log(representation.floors.mean() + 1e-3) if len(representation.floors) else 0.0,
        "logs": float(np.mean([bool(scale.width) for scale in representation.space.scales] or [False])),
    }
