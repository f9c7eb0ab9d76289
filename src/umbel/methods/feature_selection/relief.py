"""ReliefF: a column counts if it tells a row from its nearest rows of other classes, and not from those of its own."""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.training_set import TrainingSet

_QUERIES, _SPAN, _ROWS_IN_A_TASK = 4, 512, 64
_GRAIN = 2.0**32  # Distances that are equal on paper must tie.


@dataclass(frozen=True)
class Differences:
    """Columns, one to a row, in which two cells differ by their distance, or by 1 if that is more."""

    cells: Floats
    from_blank: Floats  # each cell's expected difference from a blank, in the columns that have blanks
    blank_places: Ints  # each column's row in that; -1 if it has no blank


def differences(examples: TrainingSet, order: Ints) -> Differences:
    cells, weights = np.array(examples.values[order].T, np.float64, order="C"), examples.weights[order]
    from_blank, places = list[Floats](), np.full(examples.width, -1)
    for place, column in enumerate(cells):
        column[np.isinf(column)] = np.nan
        known = ~np.isnan(column)
        if not known.any():
            column[:] = 0
            continue
        if not examples.is_category[place]:
            low, high = column[known].min() / 2, column[known].max() / 2
            column[:] = (column / 2 - low) / (high - low or 1.0)
        if not known.all():
            places[place] = len(from_blank)
            from_blank.append(_expected(column, known, weights[known], bool(examples.is_category[place])))
    return Differences(cells, np.reshape(from_blank, (len(from_blank), len(order))), places)


def _expected(column: Floats, known: Ints, weights: Floats, is_category: bool) -> Floats:
    """A blank is any of the column's values, by their frequencies."""
    values, places = np.unique(column[known], return_inverse=True)
    shares = np.bincount(places, weights) / weights.sum()
    if is_category:
        each = 1 - shares
    else:
        each = values * (2 * shares.cumsum() - 1) + shares @ values - 2 * (shares * values).cumsum()
    expected = np.full(len(column), shares @ each)
    expected[known] = each[places]
    return expected


def relief_weights(examples: TrainingSet, neighbours: int, most_rows: int, seed: int) -> Floats:
    """Past `most_rows`, a sample of the rows look for their neighbours, among all."""
    order = np.argsort(examples.classes, kind="stable")
    columns, weights = differences(examples, order), np.asarray(examples.weights[order], np.float64)
    bounds = np.append(0, np.cumsum(np.unique(examples.classes, return_counts=True)[1]))
    priors = np.add.reduceat(weights, bounds[:-1]) / weights.sum()
    rows = np.arange(len(order))
    if len(rows) > most_rows:
        rows = np.sort(np.random.default_rng(seed).choice(len(rows), most_rows, replace=False))
    arrays = columns.cells, columns.from_blank, columns.blank_places, weights, bounds, priors
    tasks = [rows[start : start + _ROWS_IN_A_TASK] for start in range(0, len(rows), _ROWS_IN_A_TASK)]
    sums = map_in_threads(lambda task: _contributions(*arrays, min(neighbours, len(order)), task), tasks)
    return np.asarray(np.sum(sums, axis=0) / weights[rows].sum())


@inlined
def _apart(cell: float, other: float) -> float:
    gap = abs(cell - other)
    return 1.0 if gap > 1.0 else gap


@inlined
def gap_between(cells: Floats, from_blank: Floats, blank_places: Ints, place: int, row: int, other: int) -> float:
    gap = _apart(cells[place, row], cells[place, other])
    if gap != gap:
        gap = from_blank[blank_places[place], other if np.isnan(cells[place, row]) else row]
    return gap


def distances_from(columns: Differences, rows: Ints) -> Floats:
    padded = np.resize(rows, -(-len(rows) // _QUERIES) * _QUERIES)
    return _distances(columns.cells, columns.from_blank, columns.blank_places, padded)[: len(rows)]


@compiled
def _distances(cells: Floats, from_blank: Floats, blank_places: Ints, rows: Ints) -> Floats:
    size, distances = cells.shape[1], np.zeros((len(rows), cells.shape[1]))
    for first in range(0, len(rows), _QUERIES):
        for start in range(0, size, _SPAN):
            stop = min(start + _SPAN, size)
            _add_distances(cells, from_blank, blank_places, rows[first:], start, stop, distances[first:])
    return distances


@inner
def _add_distances(
    cells: Floats, from_blank: Floats, blank_places: Ints, rows: Ints, start: int, stop: int, distances: Floats
) -> None:
    """From four rows at once, so that each cell is loaded once for them all."""
    a, b, c, d = distances[0, start:stop], distances[1, start:stop], distances[2, start:stop], distances[3, start:stop]
    for place in range(len(cells)):
        column, blanks = cells[place, start:stop], blank_places[place]
        if blanks < 0:
            w, x, y, z = cells[place, rows[0]], cells[place, rows[1]], cells[place, rows[2]], cells[place, rows[3]]
            for other in range(len(column)):
                cell = column[other]
                a[other] += _apart(w, cell)
                b[other] += _apart(x, cell)
                c[other] += _apart(y, cell)
                d[other] += _apart(z, cell)
            continue
        theirs = from_blank[blanks, start:stop]
        for query in range(_QUERIES):
            own, expected = cells[place, rows[query]], from_blank[blanks, rows[query]]
            sums = distances[query, start:stop]
            for other in range(len(column)):
                gap = theirs[other] if own != own else _apart(own, column[other])
                sums[other] += expected if gap != gap else gap


@inner
def _nearest(distances: Floats, start: int, stop: int, own: int, found: Ints, keys: Floats) -> int:
    """Fills `found`, and returns how many there are. The earlier of two equally near rows wins."""
    count, worst = 0, np.inf
    for row in range(start, stop):
        key = np.rint(distances[row] * _GRAIN)
        if key >= worst or row == own:
            continue
        count = min(count + 1, len(found))
        place = count - 1
        while place and keys[place - 1] > key:
            keys[place], found[place] = keys[place - 1], found[place - 1]
            place -= 1
        keys[place], found[place] = key, row
        if count == len(found):
            worst = keys[count - 1]
    return count


@compiled
def _contributions(
    cells: Floats,
    from_blank: Floats,
    blank_places: Ints,
    weights: Floats,
    bounds: Ints,
    priors: Floats,
    neighbours: int,
    rows: Ints,
) -> Floats:
    size, scores = cells.shape[1], np.zeros(len(cells))
    distances, queries = np.empty((_QUERIES, size)), np.empty(_QUERIES, np.int64)
    found, keys = np.empty(neighbours, np.int64), np.empty(neighbours)
    for first in range(0, len(rows), _QUERIES):
        for query in range(_QUERIES):
            queries[query] = rows[min(first + query, len(rows) - 1)]
        distances.fill(0.0)
        for start in range(0, size, _SPAN):
            _add_distances(cells, from_blank, blank_places, queries, start, min(start + _SPAN, size), distances)
        for query in range(min(_QUERIES, len(rows) - first)):
            row, own = queries[query], 0
            while bounds[own + 1] <= row:
                own += 1
            for label in range(len(priors)):
                count, mass = _nearest(distances[query], bounds[label], bounds[label + 1], row, found, keys), 0.0
                for other in found[:count]:
                    mass += weights[other]
                factor = weights[row] * (-1.0 if label == own else priors[label] / (1 - priors[own]))
                for other in found[:count]:
                    share = factor * weights[other] / mass
                    for place in range(len(cells)):
                        scores[place] += share * gap_between(cells, from_blank, blank_places, place, row, other)
    return scores
