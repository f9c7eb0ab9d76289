"""Takes tables that are already in Python: data frames, Arrow tables, arrays and dictionaries."""

import math
import re
import sys
from collections.abc import Iterable, Mapping, Set, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError, shorten
from umbel.tables.arrow.conversions import as_text, is_opaque
from umbel.tables.arrow.text import as_contiguous
from umbel.tables.geometry import checked_geometry
from umbel.tables.table import Cells, Declared, Reading, distinct_names

_NULLABLE_DTYPE = re.compile(r"U?Int\d+|Float\d+|boolean|string")


def cells_of_object(source: Any) -> Cells:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        frame = pandas.DataFrame(source)
        has_shapes = any(dtype.name == "geometry" for dtype in frame.dtypes)
        return _cells_of_geopandas(source, frame) if has_shapes else _cells_of_pandas(frame)
    if hasattr(source, "collect") and hasattr(source, "collect_schema"):  # A lazy Polars frame.
        source = source.collect()
    if hasattr(source, "__arrow_c_stream__") and (hasattr(source, "columns") or hasattr(source, "schema")):
        return cells_of_arrow(pa.table(source), Reading("table"))
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        source = {name: [row.get(name) for row in source] for name in {name: None for row in source for name in row}}
    if isinstance(source, np.ndarray) and source.dtype.names:
        source = {name: source[name] for name in source.dtype.names}
    if isinstance(source, Mapping):
        return _cells_of_mapping(source)
    return _cells_of_array(source)


def _cells_of_mapping(source: Mapping[Any, Any]) -> Cells:
    if source and all(isinstance(cells, Mapping) for cells in source.values()):  # As from `DataFrame.to_dict()`.
        import pandas

        return _cells_of_pandas(pandas.DataFrame(source))
    for name, cells in source.items():
        is_list = isinstance(cells, Sized) and not isinstance(cells, str | bytes | Mapping | Set)
        if not is_list or getattr(cells, "ndim", 1) != 1:
            raise UmbelError(f"Column '{shorten(str(name))}' is not a list of values.")
    if len(set(map(len, source.values()))) > 1:
        raise UmbelError("The columns differ in length.")
    return cells_of_arrays(distinct_names(map(str, source)), list(map(array_of, source.values())), Reading("table"))


def cells_of_arrow(table: Any, reading: Reading) -> Cells:
    names = names_of_arrow(table.column_names)
    dtypes = {}
    with suppress(ValueError, KeyError, TypeError):  # The rows are of use without these.
        dtypes = {column["field_name"]: column["numpy_type"] for column in table.schema.pandas_metadata["columns"]}
    cells = cells_of_arrays(names, table.columns, reading)
    return replace(cells, declared=_pandas_types(names, map(dtypes.get, table.column_names)))


def cells_of_arrays(names: list[str], arrays: list[pa.Array], reading: Reading) -> Cells:
    """What only text can explain is typed as a file's cells would be."""
    originals = {name: as_contiguous(array) for name, array in zip(names, arrays, strict=True) if is_opaque(array.type)}
    arrays = [as_text(array) if name in originals else array for name, array in zip(names, arrays, strict=True)]
    return Cells(names, arrays, reading, originals=originals, has_arrow_types=True)


def _pandas_types(names: list[str], dtypes: Iterable[object]) -> dict[str, Declared]:
    pairs = zip(names, map(str, dtypes), strict=True)
    return {name: Declared("Arrow", dtype) for name, dtype in pairs if _NULLABLE_DTYPE.fullmatch(dtype)}


def names_of_arrow(names: list[str]) -> list[str]:
    # pandas stores a frame's row labels under this name.
    return distinct_names("index" if name == "__index_level_0__" else name for name in names)


def array_of(cells: Any) -> Any:
    """One column as an Arrow array. Values of mixed types become text, and are then typed as a file's would be."""
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        array = pa.array(cells, from_pandas=True)
        # Arrow takes text for bytes if any cell is bytes.
        if not pa.types.is_binary(array.type) or not any(isinstance(cell, str) for cell in cells):
            return array
    return pa.array(map(_text, cells), pa.large_string())


def _text(cell: object) -> str | None:
    pandas = sys.modules.get("pandas")
    blanks = (None, np.ma.masked, *((pandas.NA, pandas.NaT) if pandas else ()))
    if any(cell is blank for blank in blanks) or (isinstance(cell, float) and math.isnan(cell)):
        return None
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return text.encode(errors="replace").decode()


def _cells_of_pandas(frame: Any) -> Cells:
    has_row_labels = any(name is not None for name in frame.index.names) or frame.index.dtype.kind not in "iu"
    if has_row_labels:
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    cells = cells_of_arrays(distinct_names(names), [array_of(column) for _, column in frame.items()], Reading("table"))
    # Stored models have intervals as pandas spells them: with a blank among them, (0, 2] is (0.0, 2.0].
    arrays = [
        pa.array(map(_text, column), pa.large_string())
        if name in cells.originals and column.dtype == "category"
        else array
        for name, array, (_, column) in zip(cells.names, cells.arrays, frame.items(), strict=True)
    ]
    return replace(cells, arrays=arrays, declared=_pandas_types(cells.names, frame.dtypes))


def _cells_of_geopandas(source: Any, frame: Any) -> Cells:
    drawn = [name for name, dtype in frame.dtypes.items() if dtype.name == "geometry"]
    shapes = frame[getattr(source, "active_geometry_name", None) or drawn[0]].array
    cells = _cells_of_pandas(frame.drop(columns=drawn))
    if not cells.arrays:
        cells = replace(cells, names=["feature"], arrays=[pa.array(np.arange(1, len(frame) + 1))])
    crs, geographic = (shapes.crs.to_string(), shapes.crs.is_geographic) if shapes.crs else (None, None)
    return replace(cells, geometry=checked_geometry(np.asarray(shapes, object), crs, geographic, cells.reading))


def _cells_of_array(source: Any) -> Cells:
    source = source.toarray() if hasattr(source, "toarray") else source
    array = source
    if not np.ma.isMaskedArray(source):
        array = np.asarray(source, None if hasattr(source, "__array__") else object)
    if array.ndim not in (1, 2) or (array.ndim == 1 and len(array) and np.ndim(array[0])):
        raise UmbelError(
            "Give a path, a pandas, Polars or Arrow table, or rows of equal length; "
            f"this {type(source).__name__} is none of them."
        )
    columns = (array[:, None] if array.ndim == 1 else array).T
    return cells_of_arrays(distinct_names([""] * len(columns)), list(map(array_of, columns)), Reading("array"))
