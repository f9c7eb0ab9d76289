"""Reads lists of neighbours: GAL, GWT, and edge lists with two ids a line."""

from dataclasses import dataclass, field
from pathlib import Path

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.tables.arrow.text import as_contiguous
from umbel.tables.keys import key_of, texts_of
from umbel.tables.layout.bad_lines import check_lines
from umbel.tables.sources import cells_of_file, text_of
from umbel.tables.table import Cells

_Line = tuple[int, str]
_END_NAMES = (("from", "to"), ("source", "target"), ("focal", "neighbor"), ("origin", "destination"))
_TWO_A_LINE = "An edge list has two ids a line, and at most a weight beside them unless the ids are headed from and to."


@dataclass
class NeighbourList:
    format: str
    id_name: str | None = None  # the column that the file's header names
    pairs: list[tuple[str, str]] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)  # every id, and the line where it first stands
    notes: list[str] = field(default_factory=list)

    def add(self, line: int, *ids: str) -> None:
        for id in ids:
            self.lines.setdefault(id, line)


def read_neighbours(path: Path, skip_bad_lines: bool = False) -> NeighbourList:
    """An edge list's first pair may be its header, which only the table's ids can tell."""
    try:
        return _with_count(text_of(path) or "", path.suffix.lower()) or _edges(cells_of_file(path), skip_bad_lines)
    except UmbelError as error:
        raise error.restated(f"Cannot read the neighbours in {path}. ") from error


def _with_count(text: str, suffix: str) -> NeighbourList | None:
    """GAL and GWT files start with the number of places, alone or as in: 0 100 layer ID."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    header = lines.pop(0)[1].split() if lines else []
    names_layer = len(header) >= 4 and not header[-1].isdecimal()
    if len(header) > 1 and header[0] == "0" and (names_layer or suffix in (".gal", ".gwt")):
        del header[0]
    elif len(header) != 1:
        return None
    if not header[0].isdecimal():
        return None
    id_name = header[-1] if names_layer else None
    if not lines or any(len(line.split()) != 3 for _, line in lines):
        return _gal(lines, int(header[0]), id_name)
    listed = NeighbourList("GWT", id_name)
    for number, line in lines:
        first, second, _ = line.split()
        listed.add(number, first, second)
        listed.pairs.append((first, second))
    return listed


def _gal(lines: list[_Line], size: int, id_name: str | None) -> NeighbourList:
    listed, remaining, seen = NeighbourList("GAL", id_name), iter(lines), set()
    for number, line in remaining:
        words = line.split()
        if len(words) != 2 or not words[1].isdecimal():
            raise UmbelError(f"Line {number:,} should hold an id and its number of neighbours: '{shorten(line)}'.")
        place, count = words[0], int(words[1])
        if key_of(place) in seen:
            raise UmbelError(f"Line {number:,} lists the neighbours of '{shorten(place)}' a second time.")
        seen.add(key_of(place))
        listed.add(number, place)
        others: list[str] = []
        while len(others) < count and (following := next(remaining, None)):
            others += (more := following[1].split())
            listed.add(following[0], *more)
        if len(others) != count:
            stated = counted(count, "neighbour")
            raise UmbelError(f"Line {number:,} gives '{shorten(place)}' {stated}, but another number follow.")
        listed.pairs += [(place, other) for other in others]
    if len(seen) != size:
        raise UmbelError(f"Its header announces {counted(size, 'place')}, but it lists {len(seen):,}.")
    return listed


def _edges(cells: Cells, skip_bad_lines: bool) -> NeighbourList:
    listed, reading = NeighbourList("edge list"), cells.reading
    try:
        check_lines(reading, skip_bad_lines)
    except UmbelError as error:
        raise error.restated(f"Its lines differ in length. {_TWO_A_LINE} ") from None
    listed.notes += reading.notes
    if skipped := [line for line, why in reading.set_aside.items() if why not in ("blank", "a comment")]:
        listed.notes.append(f"Skipped {counted(len(skipped), 'line')} of the neighbours: {listing(map(str, skipped))}.")
    columns = [texts_of(as_contiguous(array)) for array in cells.arrays]
    first, second = _end_columns(cells, columns)
    numbers = range(1, len(columns[0]) + 1) if cells.line_numbers is None else cells.line_numbers.tolist()
    records = list(zip(numbers, columns[first], columns[second], strict=True))
    if reading.header_lines:
        records.insert(0, (numbers[0] - 1 if numbers else 1, cells.names[first], cells.names[second]))
    for number, first_id, second_id in records:
        if second_id and not first_id:
            raise UmbelError(f"Line {number:,} has no id before '{shorten(second_id)}'.")
        listed.add(number, *filter(None, (first_id, second_id)))
        if first_id and second_id:
            listed.pairs.append((first_id, second_id))
    if not listed.pairs:
        raise UmbelError(f"It lists no neighbours. {_TWO_A_LINE}")
    return listed


def _end_columns(cells: Cells, columns: list[list[str | None]]) -> tuple[int, int]:
    names = [name.casefold() for name in cells.names]
    for first, second in _END_NAMES:
        if first in names and second in names:
            return names.index(first), names.index(second)
    unnamed = len(columns) > 2 and cells.reading.header_lines and names[0] in ("column_1", "index")
    start = int(bool(unnamed))  # A data frame's row numbers.
    if len(columns) < 2:
        raise UmbelError(f"It is not a GAL file, and has only one column. {_TWO_A_LINE}")
    # Lines of several neighbours each would lose all but the first.
    beside = columns[start + 2 :]
    if len(beside) > 1 or (beside and any(a and not b for a, b in zip(columns[start + 1], beside[0], strict=True))):
        raise UmbelError(f"It has too many columns, as a matrix would. {_TWO_A_LINE}")
    return start, start + 1
