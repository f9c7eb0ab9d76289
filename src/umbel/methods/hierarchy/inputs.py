"""Rows, graphs and labels as the kernels want them, or a message that says what is wrong."""

from typing import Any

import numpy as np
from scipy import sparse

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing

# Beyond this, squares that are multiplied by cluster sizes overflow.
_LARGEST_VALUE = 1e120


def categorical_columns(X: Any) -> Bools | None:
    """The columns of a data frame that do not hold numbers. An array has no such knowledge."""
    if not hasattr(X, "iloc") or X.ndim != 2:
        return None
    return np.array([dtype.kind not in "iuf" for dtype in X.dtypes], dtype=np.bool_)


def _frame_cells(frame: Any, coded: Bools) -> Floats:
    cells = np.empty(frame.shape)
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if coded[place] and column.dtype.kind != "b":
            codes = column.factorize()[0]
            cells[:, place] = np.where(codes < 0, np.nan, codes)
        else:
            cells[:, place] = column.to_numpy(dtype=np.float64, na_value=np.nan)
    return cells


def as_rows(X: Any, *, categories: bool = False) -> Floats:
    """A table of floats in which NaN is a blank. With `categories`, a data frame's text becomes codes."""
    if sparse.issparse(X):
        raise UmbelError("X is a sparse matrix.", remedy="Pass X.toarray(), or reduce it to fewer columns first.")
    if (coded := categorical_columns(X)) is not None:
        text = [str(name) for name, dtype in X.dtypes.items() if dtype.kind not in "iufb"]
        if text and not categories:
            raise UmbelError(
                f"These columns are not numbers: {listing(text)}.", remedy="Drop them, or use the gower metric."
            )
        X = _frame_cells(X, coded)
    try:
        rows = np.require(X, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError) as error:
        raise UmbelError(f"X must be a table of numbers: {error}") from None
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1)
    if rows.ndim != 2 or rows.size == 0:
        raise UmbelError(f"X must be a table with at least one row and one column, but its shape is {rows.shape}.")
    if np.fmax.reduce(rows, axis=None) > _LARGEST_VALUE or np.fmin.reduce(rows, axis=None) < -_LARGEST_VALUE:
        row, column = np.argwhere(np.abs(rows) > _LARGEST_VALUE)[0]
        cause = f"Row {row}, column {column} holds {rows[row, column]:g}, which is too large to measure distances with."
        raise UmbelError(cause, remedy="Rescale the column or drop the row.")
    return rows


def centred_rows(X: Any) -> Floats:
    """Rows about their mean, for sums of squares. A blank stands at its column's mean."""
    rows = as_rows(X, categories=True)
    known = ~np.isnan(rows)
    centred: Floats = rows - rows.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    centred[~known] = 0.0
    return centred


def as_adjacency(graph: Any, size: int) -> sparse.csr_array:
    """A symmetric copy with sorted 32-bit indices, no diagonal and no stored zeros."""
    try:
        given = sparse.csr_array(graph, copy=True)
    except (TypeError, ValueError):
        raise UmbelError("The graph must be a SciPy sparse adjacency matrix.") from None
    if given.shape != (size, size):
        shape = " by ".join(f"{side:,}" for side in given.shape)
        raise UmbelError(f"The graph is {shape}, but there are {counted(size, 'row')}. It needs a row and column each.")
    rows = np.repeat(np.arange(size, dtype=given.indices.dtype), np.diff(given.indptr))
    links = sparse.csr_array(((given.data != 0) & (given.indices != rows), given.indices, given.indptr), given.shape)
    links.sum_duplicates()
    links = links + links.T  # The sum also drops the entries that are False.
    links.indices, links.indptr = links.indices.astype(np.int32, copy=False), links.indptr.astype(np.int32, copy=False)
    return links


def as_codes(labels: Any, size: int) -> tuple[Any, Ints]:
    """The distinct labels, and each row's place among them."""
    labels = np.asarray(labels)
    if labels.shape != (size,):
        raise UmbelError(
            f"There are {counted(labels.size, 'label')} for {counted(size, 'row')}.", remedy="Give one a row."
        )
    names, codes = np.unique(labels, return_inverse=True)
    return names, codes.astype(np.int32)
