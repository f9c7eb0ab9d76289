"""From a grid of text, as a text file or a sheet gives it, to the table inside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools, Ints
from umbel.core.errors import UmbelError
from umbel.tables import limits
from umbel.tables.header import Start, find_start
from umbel.tables.spelling import is_value
from umbel.tables.table import Cells, Reading, distinct_names

_BATCH = 500  # More records at once only give the garbage collector more to walk.
_MOST_OVERLONG_SHARE = 0.1


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Body:
    """The records below the header, as columns of text in which an empty cell is null."""

    arrays: list[Any]
    lines: Ints
    overlong: Sequence[int] = ()  # the lines with more cells than there are columns
    empty: Sequence[int] = ()  # the empty lines that have no row in `arrays`


def chosen_start(head: list[Record], header: int | None) -> Start:
    """`header` is the line that the user named, 0 for none, or None to find it."""
    if not any(cell.strip() for record in head for cell in record.cells):
        raise UmbelError("There is nothing in it.")
    if header is None:
        return find_start([record.cells for record in head])
    if header == 0:
        return Start(None, 0)
    for place, record in enumerate(head):
        if record.line == header and any(map(str.strip, record.cells)):
            return Start(place, place + 1)
    raise UmbelError(f"--header {header}: no row starts on that line.")


def column_names(head: list[Record], start: Start) -> list[str]:
    """A name, perhaps empty, for each column of the body."""
    rows = [record.cells for record in head[start.body :] if any(record.cells)]
    lengths = sorted(map(len, rows)) or [0]
    if start.header is None:
        return [""] * lengths[-1]
    names = head[start.header].cells
    if names[0] == "#" and lengths[0] == lengths[-1] == len(names) - 1:  # NumPy writes a header as a comment.
        return names[1:]
    if lengths[0] == lengths[-1] == len(names) + 1 and all(row[-1] for row in rows):
        firsts = [row[0] for row in rows]
        if len(set(firsts)) == len(firsts):  # R writes no name for its column of row names.
            return ["", *names]
    return names + [""] * (lengths[len(lengths) // 2] - len(names))


def body_of(records: Iterable[Record], width: int, ragged: bool = False) -> Body:
    """With `ragged`, a long record adds columns; otherwise it is left out."""
    records = iter(records)
    chunks: list[list[Any]] = [[] for _ in range(width)]
    lines: list[int] = []
    overlong: list[int] = []
    while batch := list(islice(records, _BATCH)):
        if ragged and (longest := max(len(record.cells) for record in batch)) > width:
            chunks += [[pa.nulls(len(lines), pa.large_string())] for _ in range(longest - width)]
            width = longest
        kept = []
        for record in batch:
            if len(record.cells) > width and any(map(str.strip, record.cells[width:])):
                overlong.append(record.line)
            else:
                kept.append(record.cells[:width])
                lines.append(record.line)
        limits.check_shape(len(lines), width)
        for parts, cells in zip_longest(chunks, zip_longest(*kept), fillvalue=[None] * len(kept)):
            parts.append(pa.array([cell or None for cell in cells], pa.large_string()))
    return Body([pa.chunked_array(parts, pa.large_string()) for parts in chunks], np.array(lines, np.int64), overlong)


def table_in(head: list[Record], start: Start, names: list[str], body: Body, reading: Reading) -> Cells:
    """Set aside what is not a row, and drop the columns that have neither a name nor a cell."""
    ends = [*(record.line for record in head[1:]), (reading.lines or 0) + 1]
    for place, record in enumerate(head[: start.body]):
        if place == start.header:
            reading.header_lines = ends[place] - record.line
        else:
            where = "under the header" if start.header is not None and place > start.header else "above the table"
            reason = where if any(map(str.strip, record.cells)) else "blank"
            reading.set_aside.update(dict.fromkeys(range(record.line, ends[place]), reason))
    reading.choices["header"] = "none" if start.header is None else f"line {head[start.header].line}"
    if len(body.overlong) > max(1, _MOST_OVERLONG_SHARE * len(body.lines)):
        raise UmbelError(
            f"Line {body.overlong[0]:,} and {len(body.overlong) - 1:,} more have more cells than the "
            f"{len(names)} columns. Put quotes around cells that hold the separator, or use --separator or --header."
        )
    reading.set_aside.update(dict.fromkeys(body.overlong, "more cells than there are columns"))
    reading.set_aside.update(dict.fromkeys(body.empty, "blank"))
    blank = _rows_like([""] * len(names), body.arrays)
    # One name, or names that are all numbers, can equal a row by chance.
    can_repeat = len(names) > 1 and not all(is_value(name) or not name for name in names)
    repeated = _rows_like(names, body.arrays) if can_repeat else blank
    reading.set_aside.update(dict.fromkeys(body.lines[repeated].tolist(), "the header again"))
    reading.set_aside.update(dict.fromkeys(body.lines[blank].tolist(), "blank"))
    comments = _comments(body.arrays)
    reading.set_aside.update(dict.fromkeys(body.lines[comments].tolist(), "a comment"))
    arrays, lines = body.arrays, body.lines
    if not (kept := ~(blank | repeated | comments)).all():
        mask = pa.array(kept)
        arrays, lines = [array.filter(mask) for array in arrays], lines[kept]
    real = [place for place, name in enumerate(names) if name.strip() or not _is_empty(arrays[place])]
    return Cells(distinct_names(names[place] for place in real), [arrays[place] for place in real], reading, lines)


def without_rows(cells: Cells, rows: Iterable[int], reason: str | None = None) -> Cells:
    """With a `reason`, the rows' lines are also listed as set aside."""
    assert cells.line_numbers is not None
    if not (rows := list(rows)):
        return cells
    if reason:
        cells.reading.set_aside.update(dict.fromkeys(cells.line_numbers[rows].tolist(), reason))
    kept = np.ones(len(cells.line_numbers), bool)
    kept[rows] = False
    mask = pa.array(kept)
    return replace(cells, arrays=[array.filter(mask) for array in cells.arrays], line_numbers=cells.line_numbers[kept])


def list_whole_records(reading: Reading, row_lines: Ints) -> None:
    """Add the further lines of records set aside that span several, and put the list in order."""
    for line, reason in list(reading.set_aside.items()):
        if line > row_lines[0]:
            following = np.searchsorted(row_lines, line)
            stop = row_lines[following] if following < len(row_lines) else (reading.lines or 0) + 1
            while (line := line + 1) < stop and line not in reading.set_aside:
                reading.set_aside[line] = reason
    reading.set_aside = dict(sorted(reading.set_aside.items()))


def _rows_like(cells: list[str], arrays: list[Any]) -> Bools:
    """The rows that equal the given cells. Each column is read only where those before it matched."""
    count = len(arrays[0])
    rows = np.arange(count)
    for cell, array in zip(cells, arrays, strict=True):
        if not len(rows):
            break
        text = pc.utf8_trim_whitespace(array if len(rows) == count else array.take(rows))
        rows = rows[np.asarray(pc.equal(text.fill_null(""), cell.strip()))]
    found = np.zeros(count, bool)
    found[rows] = True
    return found


def _comments(arrays: list[Any]) -> Bools:
    """The rows with nothing but a remark after a hash sign."""
    found: Bools = np.asarray(pc.starts_with(arrays[0], "# ").fill_null(False)) & (len(arrays) > 1)
    for array in arrays[1:]:
        if not found.any():
            break
        found = found & np.asarray(array.is_null())
    return found


def _is_empty(array: Any) -> bool:
    if len(array) and (array[0].as_py() or "").strip():
        return False
    return not pc.max(pc.binary_length(pc.utf8_trim_whitespace(array))).as_py()
