"""The metrics, reduced to four kinds of sum over prepared rows, and the kernel that measures them.

Numba's cache does not see this file change: after editing it, delete this folder's `__pycache__`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.core.errors import UmbelError, counted
from umbel.methods.compiling import inlined, inner
from umbel.methods.hierarchy.inputs import as_rows
from umbel.methods.simd import LANES, Vector, if_blank, if_greater, larger, load, smaller, spread, store

METRICS = ("euclidean", "sqeuclidean", "manhattan", "hamming", "cosine", "correlation", "gower")
METRICS_OF_CATEGORIES = ("hamming", "gower")

# What is summed over the columns. A difference capped at 1 serves both scaled numbers and whole codes.
SQUARES, ABSOLUTE, CAPPED, CAPPED_WITH_BLANKS = range(4)

# `measure` works in whole vectors, so its arrays need this many columns beyond the last that matters.
PADDING = LANES


class MetricSpace(NamedTuple):
    """A distance is `unit` times the sum that `kind` names, or its square root if `rooted`."""

    rows: Floats
    weights: Floats
    kind: int
    rooted: bool
    unit: float


def checked_weights(weights: Any, columns: int) -> Floats | None:
    if weights is None:
        return None
    try:
        checked = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise UmbelError("The weights must be numbers, one a column.") from None
    if checked.shape != (columns,):
        raise UmbelError(f"There are {counted(checked.size, 'weight')} for {counted(columns, 'column')}.")
    if not (np.isfinite(checked).all() and checked.min() >= 0 and checked.max() > 0):
        raise UmbelError("Column weights must be finite and not negative, and at least one must be above zero.")
    return checked


def checked_mask(categorical: Any, columns: int) -> Bools | None:
    if categorical is None:
        return None
    mask = np.array(categorical)
    if mask.shape != (columns,) or mask.dtype != np.bool_:
        raise UmbelError(f"`categorical` must be True or False for each of the {counted(columns, 'column')}.")
    return mask


def rows_for(X: Any, metric: str) -> Floats:
    rows = as_rows(X, categories=metric in METRICS_OF_CATEGORIES)
    if metric != "gower" and (blank := np.isnan(rows)).any():
        row, column = np.argwhere(blank)[0]
        raise UmbelError(
            f"X has {counted(int(blank.sum()), 'blank')} (NaN), the first in row {row}, column {column}.",
            remedy="Fill the blanks, or use the gower metric, which skips them.",
        )
    return rows


def _directions(rows: Floats, weights: Floats, metric: str) -> Floats:
    """Rows of length 1, between which half the squared distance is the cosine distance."""
    rows, weights = rows[:, weights > 0], weights[weights > 0]
    if metric == "correlation":
        rows = rows - rows[:, :1]  # A constant row becomes exactly zero, which its mean would not achieve.
        rows -= np.average(rows, axis=1, weights=weights)[:, None]
    largest = np.abs(rows).max(axis=1, keepdims=True)
    if (flat := np.flatnonzero(largest == 0)).size:
        fault = "is all zeros" if metric == "cosine" else "has the same value in every column"
        raise UmbelError(
            f"The row at index {flat[0]} {fault}, so it has no {metric} distance to any other.",
            remedy=f"Drop such rows ({flat.size:,} in all) or use another metric.",
        )
    rows = rows / largest * np.sqrt(weights)
    return np.ascontiguousarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _codes_and_shares(rows: Floats, categorical: Bools) -> Floats:
    """Categories as whole numbers, and the other columns as shares of their range."""
    cells = rows.copy()
    for column, is_category in zip(cells.T, categorical, strict=True):
        known = ~np.isnan(column)
        if is_category:
            column[known] = np.unique(column[known], return_inverse=True)[1]
        elif known.any():
            column -= column[known].min()
            column /= column[known].max() or 1.0
    return cells


def space_of(rows: Floats, metric: str, weights: Floats | None, categorical: Bools | None) -> MetricSpace:
    columns = rows.shape[1]
    factors = np.ones(columns) if weights is None else weights
    if metric in ("euclidean", "sqeuclidean"):
        return MetricSpace(
            rows if weights is None else rows * np.sqrt(weights), factors, SQUARES, metric == "euclidean", 1.0
        )
    if metric == "manhattan":
        return MetricSpace(rows if weights is None else rows * weights, factors, ABSOLUTE, False, 1.0)
    if metric in ("cosine", "correlation"):
        return MetricSpace(_directions(rows, factors, metric), factors, SQUARES, False, 0.5)
    if metric == "hamming" or categorical is None:
        categorical = np.full(columns, metric == "hamming")
    cells = _codes_and_shares(rows, categorical)
    if np.isnan(cells).any():
        return MetricSpace(cells, factors, CAPPED_WITH_BLANKS, False, 1.0)
    return MetricSpace(cells, factors, CAPPED, False, 1.0 / float(factors.sum()))


def by_column(rows: Floats) -> Floats:
    """Rows in the layout that `measure` reads."""
    cells = np.zeros((rows.shape[1], len(rows) + PADDING))
    cells[:, : len(rows)] = rows.T
    return cells


@inlined
def _with_term(kind: int, total: Vector, gap: Vector, weight: float) -> Vector:
    if kind == SQUARES:
        return total + gap * gap
    size = larger(gap, 0.0 - gap)
    if kind == ABSOLUTE:
        return total + size
    return total + smaller(size, 1.0) * weight


@inlined
def _sums(kind: int, space: MetricSpace, row: int, cells: Floats, first: int, count: int, out: Floats) -> None:
    rows, weights = space.rows, space.weights
    done = 0
    while count - done > 3 * LANES:
        at = first + done
        a = b = c = d = spread(0.0)
        for column in range(rows.shape[1]):
            value, weight = rows[row, column], weights[column]
            a = _with_term(kind, a, load(cells, column, at) - value, weight)
            b = _with_term(kind, b, load(cells, column, at + LANES) - value, weight)
            c = _with_term(kind, c, load(cells, column, at + 2 * LANES) - value, weight)
            d = _with_term(kind, d, load(cells, column, at + 3 * LANES) - value, weight)
        store(out, 0, done, a)
        store(out, 0, done + LANES, b)
        store(out, 0, done + 2 * LANES, c)
        store(out, 0, done + 3 * LANES, d)
        done += 4 * LANES
    while done < count:
        a = spread(0.0)
        for column in range(rows.shape[1]):
            a = _with_term(kind, a, load(cells, column, first + done) - rows[row, column], weights[column])
        store(out, 0, done, a)
        done += LANES


@inlined
def _means_of_known(space: MetricSpace, row: int, cells: Floats, first: int, count: int, out: Floats) -> None:
    for done in range(0, count, LANES):
        total = known = spread(0.0)
        for column in range(space.rows.shape[1]):
            gap, weight = load(cells, column, first + done) - space.rows[row, column], space.weights[column]
            total = _with_term(CAPPED, total, if_blank(gap, 0.0), weight)
            known = known + if_greater(gap, -np.inf, weight, 0.0)
        store(out, 0, done, if_greater(known, 0.0, total / known, 1.0))


@inner
def measure(space: MetricSpace, row: int, cells: Floats, first: int, count: int, out: Floats) -> None:
    """Set `out[0, :count]` to the distances, in `space.unit`, from a row to `count` points of `cells`."""
    if space.kind == SQUARES:
        _sums(SQUARES, space, row, cells, first, count, out)
    elif space.kind == ABSOLUTE:
        _sums(ABSOLUTE, space, row, cells, first, count, out)
    elif space.kind == CAPPED:
        _sums(CAPPED, space, row, cells, first, count, out)
    else:
        _means_of_known(space, row, cells, first, count, out)
    if space.rooted:
        for place in range(count):
            out[0, place] = math.sqrt(out[0, place])
