"""From a grid of text, as a text file or a sheet gives it, to the table inside it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.tables import limits
from umbel.tables.arrow.text import may_hold
from umbel.tables.inference.spelling import is_value
from umbel.tables.layout.bad_lines import ROW_ABOVE_HEADER, TOO_MANY_CELLS
from umbel.tables.layout.footers import reads_as_footnote
from umbel.tables.layout.header import HEAD_RECORDS, TableStart, find_start
from umbel.tables.layout.resemblance import RecordSample
from umbel.tables.table import Cells, Reading, distinct_names

_END_OF_A_NUMBER = re.compile(r"\d\d|\d{3}(?:\.\d\d)?")
_BATCH = 500  # More records at once only give the garbage collector more to walk.
# With fewer rows than this of one length, a file with no header is taken to have rows of any length.
_REGULAR_SHARE = 0.75


class Record(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""  # why it could not be cut into cells


@dataclass(frozen=True)
class GridLayout:
    """What the first records show."""

    head: list[Record]
    start: TableStart
    names: list[str]  # one, perhaps empty, for each column of the body
    name_lines: range  # the positions in `head` that the names come from
    rows: RecordSample
    ragged: bool  # a long record adds columns


@dataclass(frozen=True)
class Body:
    """The records below the header, as columns of text in which an empty cell is null."""

    arrays: list[pa.Array]
    lines: Ints
    unread: Sequence[Record] = ()  # each with its fault
    empty: Sequence[int] = ()  # the empty lines that have no row in `arrays`


def cells_of_records(records: Iterable[Record], header: int | None, reading: Reading) -> Cells:
    layout = layout_of(head_of(records := iter(records), header), header)
    body = body_of(chain(layout.head[layout.start.body :], records), len(layout.names), layout.rows, layout.ragged)
    return table_in(layout, body, reading)


def head_of(records: Iterator[Record], header: int | None) -> list[Record]:
    """Takes enough records to judge the layout by. Blank ones do not count."""
    head, remaining = [], HEAD_RECORDS + (header or 0)
    for record in records:
        limits.check_shape(1, len(record.cells))
        head.append(record)
        remaining -= any(record.cells)
        if not remaining:
            break
    return head


def layout_of(head: list[Record], header: int | None, has_commas: bool = False) -> GridLayout:
    """`header` is the line that the user named, 0 for none, or None to find it."""
    start = _chosen_start(head, header)
    rows = [record.cells for record in head[start.body :] if any(record.cells)]
    usual, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    sample = RecordSample([row for row in rows if len(row) <= usual])
    is_regular = count >= _REGULAR_SHARE * len(rows)
    if start.header is None:
        longer = (row[:usual] for row in rows if len(row) > usual)
        ragged = not is_regular and not (2 * count > len(rows) and any(map(sample.is_shifted, longer)))
        return GridLayout(head, start, [""] * (max(map(len, rows)) if ragged else usual or 1), range(0), sample, ragged)
    names, name_lines = _names(head, start.header, start.tiers)
    if not (has_commas and usual > len(names) and _has_cut_cells(rows, usual)):
        names = _names_for_width(names, rows, usual if is_regular else None)
    sample = RecordSample([row for row in rows if len(row) <= len(names)])
    return GridLayout(head, start, names, name_lines, sample, ragged=False)


def _chosen_start(head: list[Record], header: int | None) -> TableStart:
    if not any(cell.strip() for record in head for cell in record.cells):
        if any(record.fault for record in head):
            return TableStart(None, 0)
        raise UmbelError("There is nothing in it.")
    if header is None:
        return find_start([record.cells for record in head])
    if header == 0:
        return TableStart(None, 0)
    for index, record in enumerate(head):
        if record.line == header and (record.fault or any(map(str.strip, record.cells))):
            return TableStart(None, index) if record.fault else TableStart(index, index + 1)
    raise UmbelError(Hint("{header} {}: no row starts on that line.", header))


def _names(head: list[Record], header: int, tiers: Sequence[int]) -> tuple[list[str], range]:
    """A column takes its name from another tier if it has none, or if its own heads a group of columns."""
    names, used = [cell if cell.strip() else "" for cell in head[header].cells], [header]
    spanning = {column for column, (_, following) in enumerate(pairwise(names)) if not following}
    for index in sorted(tiers, reverse=True):
        for column, cell in enumerate(head[index].cells[: len(names)]):
            if cell.strip() and (not names[column] or (index > header and column in spanning)):
                names[column] = cell
                spanning.discard(column)
                used.append(index)
    return names, range(min(used), max(used) + 1)


def _has_cut_cells(rows: list[list[str]], width: int) -> bool:
    """Whether a comma seems to stand inside a cell of every row, as in 1,200 or 3,50 or `Smith, John`."""
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    is_spaced = [all(cell.startswith(" ") for cell in column) for column in columns[1:]]
    return (any(is_spaced) and not all(is_spaced)) or any(
        all(map(_END_OF_A_NUMBER.fullmatch, right))
        and len(set(map(len, right))) == 1
        and all(cell[-1:].isdigit() and "." not in cell for cell in left)
        for left, right in pairwise(columns)
    )


def _names_for_width(names: list[str], rows: list[list[str]], usual: int | None) -> list[str]:
    """As many names as the table has columns. `usual` is the length of nearly every row, if there is one."""
    lengths = Counter(map(len, rows))
    if names[0] == "#" and set(lengths) == {len(names) - 1}:  # NumPy writes a header as a comment.
        return names[1:]
    if usual is None or not rows:
        return names
    if usual <= len(names):
        named = max((index + 1 for index, name in enumerate(names) if name), default=0)
        return names[: max(named, usual)]
    is_padding = not any(cell.strip() for row in rows if len(row) == usual for cell in row[len(names) :])
    if not is_padding and lengths[len(names)] > len(rows) / 50:  # Some rows fit the header, so the others are at fault.
        return names
    firsts = [row[0] for row in rows]
    if usual == len(names) + 1 and all(row[-1] for row in rows) and len(set(firsts)) == len(firsts):
        return ["", *names]  # R writes no name for its column of row names.
    return names + [""] * (usual - len(names))


def body_of(records: Iterable[Record], width: int, sample: RecordSample | None = None, ragged: bool = False) -> Body:
    """A long record is left unread, unless it only ends in spare separators and fits the `sample` of rows."""
    records = iter(records)
    chunks: list[list[Any]] = [[] for _ in range(width)]
    lines: list[int] = []
    unread: list[Record] = []
    while batch := list(islice(records, _BATCH)):
        if ragged and (longest := max(len(record.cells) for record in batch)) > width:
            chunks += [[pa.nulls(len(lines), pa.large_string())] for _ in range(longest - width)]
            width = longest
        kept = []
        for line, cells, fault in batch:
            if len(cells) > width and (any(map(str.strip, cells[width:])) or (sample and sample.is_shifted(cells))):
                fault = TOO_MANY_CELLS
            if fault:
                unread.append(Record(line, cells, fault))
            else:
                kept.append(cells[:width])
                lines.append(line)
        limits.check_shape(len(lines), width)
        for parts, column in zip_longest(chunks, zip_longest(*kept), fillvalue=[None] * len(kept)):
            parts.append(pa.array([cell or None for cell in column], pa.large_string()))
    return Body([pa.chunked_array(parts, pa.large_string()) for parts in chunks], np.array(lines, np.int64), unread)


def table_in(layout: GridLayout, body: Body, reading: Reading) -> Cells:
    """Set aside what is not a row, and drop the columns that have neither a name nor a cell."""
    list_head(layout, reading)
    arrays, lines = rows_in(layout, body, reading)
    names = layout.names + [""] * (len(arrays) - len(layout.names))
    real = real_columns(names, arrays)
    names = distinct_names(names[index] for index in real)
    return Cells(names, [arrays[index] for index in real], reading, lines, places=real)


def real_columns(names: list[str], arrays: list[pa.Array]) -> list[int]:
    """Those that have a name or a cell."""
    columns = enumerate(zip_longest(names, arrays, fillvalue=""))
    return [index for index, (name, array) in columns if name.strip() or not _is_empty(array)]


def list_head(layout: GridLayout, reading: Reading) -> None:
    """Account for the lines that come before the rows."""
    head, start = layout.head, layout.start
    ends = [*(record.line for record in head[1:]), (reading.lines or 0) + 1]
    for index, record in enumerate(head[: start.body]):
        if index in layout.name_lines:
            reading.header_lines += ends[index] - record.line
            continue
        where = "under the header" if start.header is not None and index > start.header else "above the table"
        where = ROW_ABOVE_HEADER if index in start.stray_rows else where
        reason = record.fault or (where if any(map(str.strip, record.cells)) else "blank")
        reading.set_aside.update(dict.fromkeys(range(record.line, ends[index]), reason))
    if start.header is not None and layout.names == ["", *(names := head[start.header].cells)]:
        reading.notes.append(
            f"The header has {counted(len(names), 'name')} and the rows have one cell more, "
            "so the first cell was taken for the row's name, as R writes it."
        )
    reading.choices["header"] = "none" if start.header is None else f"line {head[start.header].line}"


def rows_in(layout: GridLayout, body: Body, reading: Reading) -> tuple[list[Any], Ints]:
    """The columns and the line numbers of the body's rows. Its other lines are listed as set aside."""
    arrays, lines = body.arrays, body.lines
    reading.set_aside.update(dict.fromkeys(body.empty, "blank"))
    blank = _rows_like([""] * len(arrays), arrays)
    repeated = _repeated_headers(layout, arrays) if any(layout.names) else blank
    comments = _comments(arrays)
    for matches, reason in ((repeated, "the header again"), (blank, "blank"), (comments, "a comment")):
        reading.set_aside.update(dict.fromkeys(lines[matches].tolist(), reason))
    if not (kept := ~(blank | repeated | comments)).all():
        mask = pa.array(kept)
        arrays, lines = [array.filter(mask) for array in arrays], lines[kept]
    for record in body.unread:
        reading.set_aside[record.line] = _why_unread(record, layout.rows, lines)
    return arrays, lines


def _repeated_headers(layout: GridLayout, arrays: list[pa.Array]) -> Bools:
    """A row can equal one name, names that are all numbers, or words that its columns hold anyway."""
    names = layout.names
    matches = _rows_like(names, arrays)
    if matches.any():
        header = [name.strip() for name in names]
        others = [record.cells for record in layout.head[layout.start.body :]]
        sample = RecordSample([cells for cells in others if [cell.strip() for cell in cells[: len(names)]] != header])
        is_telling = any(not is_value(name) and column.rejects(name) for name, column in sample.paired(names))
        matches &= len(names) > 1 and is_telling
    return matches


def _why_unread(record: Record, sample: RecordSample, row_lines: Ints) -> str:
    """A remark can have more commas than a row, and is no data for that."""
    if record.fault != TOO_MANY_CELLS:
        return record.fault
    if record.cells[0].startswith("# ") and not any(cell.startswith("#") for cell in sample[0].cells):
        return "a comment"
    is_last = len(row_lines) and record.line > row_lines[-1]
    return "below the table" if is_last and reads_as_footnote(record.cells, sample) else record.fault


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
        if len(row_lines) and line > row_lines[0]:
            following = np.searchsorted(row_lines, line)
            stop = row_lines[following] if following < len(row_lines) else (reading.lines or 0) + 1
            while (line := line + 1) < stop and line not in reading.set_aside:
                reading.set_aside[line] = reason
    reading.set_aside = dict(sorted(reading.set_aside.items()))


def _rows_like(cells: list[str], arrays: list[pa.Array]) -> Bools:
    """The rows that equal the given cells. Each column is read only where those before it matched."""
    count = len(arrays[0])
    rows = np.arange(count)
    for cell, array in zip(cells, arrays, strict=True):
        if not len(rows):
            break
        text, wanted = array if len(rows) == count else array.take(rows), cell.strip()
        if wanted and not may_hold(text, wanted.encode()[:1]):
            return np.zeros(count, bool)
        rows = rows[np.asarray(pc.equal(pc.utf8_trim_whitespace(text), wanted).fill_null(not wanted))]
    matches = np.zeros(count, bool)
    matches[rows] = True
    return matches


def _comments(arrays: list[pa.Array]) -> Bools:
    """The rows with nothing but a remark after a hash sign, unless most rows that start so have other cells."""
    if not may_hold(arrays[0], b"#"):
        return np.zeros(len(arrays[0]), bool)
    has_hash = pc.or_(pc.starts_with(arrays[0], "# "), pc.equal(arrays[0], "#"))
    marked: Bools = np.asarray(has_hash.fill_null(False)) & (len(arrays) > 1)
    matches = marked
    for array in arrays[1:]:
        if not matches.any():
            break
        matches = matches & np.asarray(array.is_null())
    return matches if 2 * matches.sum() >= marked.sum() else np.zeros_like(matches)


def _is_empty(array: pa.Array) -> bool:
    if len(array) and (array[0].as_py() or "").strip():
        return False
    return not pc.max(pc.binary_length(pc.utf8_trim_whitespace(array))).as_py()
