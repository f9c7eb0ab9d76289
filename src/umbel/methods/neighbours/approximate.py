"""Approximate nearest neighbours in many columns, from an inverted file (Sivic and Zisserman 2003).

k-means cuts the rows into cells, and a row is compared with those of its nearest cells by matrix products. The true
neighbours of a sample show how many cells are needed, so the recall holds on any data, and hard data costs time.
"""

import math
from dataclasses import dataclass

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import compiled, serial_blas
from umbel.methods.kmeans import lloyd
from umbel.methods.limits import require_time

RECALL = 0.95
_ROWS_FOR_RECALL, _ROWS_FOR_A_CENTRE, _ITERATIONS, _ROWS_IN_A_TASK, _MOST_IN_A_CELL = 256, 24, 3, 8192, 2048
_SECONDS_A_PRODUCT, _SECONDS_A_PAIR = 2e-11, 5e-10


@dataclass(frozen=True)
class _InvertedFile:
    points: Floats  # in single precision, about their mean, cell after cell
    starts: Ints  # of each cell, and the end
    centres: Floats

    def ranked_cells(self, slots: Ints, count: int) -> Ints:
        """The nearest cells of some rows, the nearest first."""
        distances = _relative_distances(self.points[slots], self.centres)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        return np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)

    def nearest(self, slots: Ints, cells: Ints, count: int) -> Ints:
        """Each row's nearest others, among those of its line of `cells`."""
        best, found = np.full((len(slots), count), np.inf, np.float32), np.full((len(slots), count), -1, np.int32)
        # Each row meets its nearest cell first, after which few candidates get into its list.
        for some in (cells[:, :1], cells[:, 1:]):
            order = np.argsort(some.ravel(), kind="stable")
            ends = np.searchsorted(some.ravel()[order], np.arange(len(self.centres) + 1))
            for cell in np.flatnonzero(np.diff(ends)).tolist():
                queries = order[ends[cell] : ends[cell + 1]] // some.shape[1]
                # About the cell's centre, single precision is enough however far apart the cells lie.
                offsets, squares = np.empty((len(queries), self.points.shape[1]), np.float32), np.empty(len(queries))
                _offsets(self.points, slots[queries], self.centres[cell], offsets, squares)
                for first in range(self.starts[cell], self.starts[cell + 1], _MOST_IN_A_CELL):
                    members = (
                        self.points[first : min(first + _MOST_IN_A_CELL, self.starts[cell + 1])] - self.centres[cell]
                    )
                    halves = np.einsum("ij,ij->i", members, members) / 2
                    _keep_nearest(offsets @ members.T, squares, halves, queries, slots, first, best, found)
        return found


def _relative_distances(points: Floats, centres: Floats) -> Floats:
    """They rank the centres for each row."""
    return np.asarray(np.einsum("ij,ij->i", centres, centres) / 2 - points @ centres.T)


def _tasks(size: int) -> list[Ints]:
    return np.array_split(np.arange(size), 2 * math.ceil(size / (2 * _ROWS_IN_A_TASK)))


def _inverted_file(points: Floats, random: np.random.Generator) -> tuple[_InvertedFile, Ints]:
    """And the row in each slot."""
    cells = round(len(points) ** 0.5)
    sample = points[random.permutation(len(points))[: _ROWS_FOR_A_CENTRE * cells]]
    mean, unit = sample.mean(axis=0), float(sample.std(axis=0).max()) or 1.0
    centres = ((lloyd(sample, sample[:cells], iterations=_ITERATIONS).centres - mean) / unit).astype(np.float32)
    single = np.empty(points.shape, np.float32)

    def cells_of(rows: Ints) -> Ints:
        span = slice(rows[0], rows[-1] + 1)
        np.clip((points[span] - mean) / unit, -1e15, 1e15, out=single[span], casting="same_kind")
        return np.asarray(_relative_distances(single[span], centres).argmin(axis=1))

    cell_of_row = np.concatenate(map_in_threads(cells_of, _tasks(len(points))))
    used, cell_of_row = np.unique(cell_of_row, return_inverse=True)
    rows = np.argsort(cell_of_row, kind="stable")
    return _InvertedFile(single[rows], np.append(0, np.bincount(cell_of_row).cumsum()), centres[used]), rows


def search(points: Floats, count: int) -> tuple[Floats, Ints, float]:
    """Each row's `count` nearest others in order, as squared distances and rows; and the recall on a sample."""
    random, (size, width) = np.random.default_rng(0), points.shape
    with serial_blas():
        index, rows = _inverted_file(points, random)
        cells, sample = len(index.centres), np.sort(random.permutation(size)[:_ROWS_FOR_RECALL])
        ranked = index.ranked_cells(sample, cells)
        halves = np.array_split(np.arange(len(sample)), 2)
        truth = np.vstack(map_in_threads(lambda some: index.nearest(sample[some], ranked[some], count), halves))
        ranks = np.take_along_axis(ranked.argsort(axis=1), np.searchsorted(index.starts, truth, "right") - 1, 1)
        probes = int(np.quantile(ranks, RECALL, method="higher")) + 1
        pairs = size * np.diff(index.starts)[ranked[:, :probes]].sum(axis=1).mean()
        job, remedy = f"Finding the neighbours of {size:,} rows", "Cluster a sample, or fewer columns."
        require_time(pairs * (_SECONDS_A_PAIR + width * _SECONDS_A_PRODUCT), job, remedy)
        squares, neighbours = np.empty((size, count)), np.empty((size, count), np.int32)

        def work(slots: Ints) -> None:
            progress.stage(f"{job}: {slots[0] / size:.0%}")
            found = index.nearest(slots, index.ranked_cells(slots, probes), count)
            if len(short := np.flatnonzero(found[:, -1] < 0)):  # Their cells held too few rows.
                found[short] = index.nearest(slots[short], index.ranked_cells(slots[short], cells), count)
            exact = np.empty(found.shape)
            _measure(points, rows[slots], rows[found], exact)
            order = exact.argsort(axis=1, kind="stable")
            squares[rows[slots]] = np.take_along_axis(exact, order, 1)
            neighbours[rows[slots]] = rows[np.take_along_axis(found, order, 1)]

        map_in_threads(work, _tasks(size))
    return squares, neighbours, float((ranks < probes).mean())


@compiled
def _offsets(points: Floats, slots: Ints, centre: Floats, offsets: Floats, squares: Floats) -> None:
    for query in range(len(slots)):
        total = np.float32(0)
        for column in range(len(centre)):
            offsets[query, column] = offset = points[slots[query], column] - centre[column]
            total += offset * offset
        squares[query] = total


@compiled
def _keep_nearest(
    products: Floats, squares: Floats, halves: Floats, queries: Ints, slots: Ints, first: int, best: Floats, found: Ints
) -> None:
    """`best` holds half the squared distances, in order."""
    last = best.shape[1] - 1
    for line in range(len(queries)):
        query, own = queries[line], np.float32(squares[line] / 2)
        limit, hits = best[query, last] - own, 0
        for member in range(len(halves)):  # This loop vectorises, and most lines need no other.
            hits += halves[member] - products[line, member] < limit
        for member in range(len(halves) if hits else 0):
            distance = own + (halves[member] - products[line, member])
            if distance < best[query, last] and first + member != slots[query]:
                place = last
                while place and best[query, place - 1] > distance:
                    best[query, place], found[query, place] = best[query, place - 1], found[query, place - 1]
                    place -= 1
                best[query, place], found[query, place] = distance, first + member


@compiled
def _measure(points: Floats, rows: Ints, others: Ints, squares: Floats) -> None:
    for line in range(len(rows)):
        for place in range(others.shape[1]):
            total = 0.0
            for column in range(points.shape[1]):
                gap = points[rows[line], column] - points[others[line, place], column]
                total += gap * gap
            squares[line, place] = total
