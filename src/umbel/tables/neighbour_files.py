"""Reads lists of neighbours: GAL, GWT, and edge lists with two ids a line."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from umbel.core.errors import UmbelError, counted, shorten
from umbel.tables.keys import key_of
from umbel.tables.sources import text_of

_Line = tuple[int, str]


@dataclass
class NeighbourList:
    format: str
    id_name: str | None = None  # the column that the file's header names
    pairs: list[tuple[str, str]] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)  # every id, and the line where it first stands

    def add(self, line: int, *ids: str) -> None:
        for one in ids:
            self.lines.setdefault(one, line)


def read_neighbours(path: Path) -> NeighbourList:
    """An edge list's first pair may be its header, which only the table's ids can tell."""
    try:
        lines = [(number, line.strip()) for number, line in enumerate(text_of(path).splitlines(), 1)]
        lines = [(number, line) for number, line in lines if line.strip(",;") and not line.startswith("#")]
        if not lines:
            raise UmbelError("It is empty.")
        header = lines[0][1].split()
        if len(header) == 1 and header[0].isdecimal():
            return _gal_or_gwt(lines[1:], int(header[0]), None)
        if len(header) >= 4 and header[0] == "0" and header[1].isdecimal() and not header[-1].isdecimal():
            return _gal_or_gwt(lines[1:], int(header[1]), header[-1])
        if len(header) == 2 and header[0] == "0" and header[1].isdecimal() and path.suffix.lower() == ".gal":
            return _gal(lines[1:], int(header[1]), None)
        return _edges(lines, NeighbourList("edge list"))
    except (UmbelError, csv.Error) as error:
        raise UmbelError(f"Cannot read the neighbours in {path}. {error}") from error


def _gal_or_gwt(lines: list[_Line], size: int, id_name: str | None) -> NeighbourList:
    if lines and all(len(line.split()) == 3 for _, line in lines):
        return _edges(lines, NeighbourList("GWT", id_name))
    return _gal(lines, size, id_name)


def _gal(lines: list[_Line], size: int, id_name: str | None) -> NeighbourList:
    found, remaining, seen = NeighbourList("GAL", id_name), iter(lines), set()
    for number, line in remaining:
        words = line.split()
        if len(words) != 2 or not words[1].isdecimal():
            raise UmbelError(f"Line {number:,} should hold an id and its number of neighbours: '{shorten(line)}'.")
        place, count = words[0], int(words[1])
        if key_of(place) in seen:
            raise UmbelError(f"Line {number:,} lists the neighbours of '{shorten(place)}' a second time.")
        seen.add(key_of(place))
        found.add(number, place)
        others: list[str] = []
        while len(others) < count and (following := next(remaining, None)):
            others += (more := following[1].split())
            found.add(following[0], *more)
        if len(others) != count:
            raise UmbelError(
                f"Line {number:,} gives '{shorten(place)}' {counted(count, 'neighbour')}, but another number follow."
            )
        found.pairs += [(place, other) for other in others]
    if len(seen) != size:
        raise UmbelError(f"Its header announces {counted(size, 'place')}, but it lists {len(seen):,}.")
    return found


def _edges(lines: list[_Line], found: NeighbourList) -> NeighbourList:
    separator = next((mark for mark in "\t;|," if all(mark in line for _, line in (lines[0], lines[-1]))), " ")
    records = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    for cells in records:
        number, line = lines[records.line_num - 1]
        ids = [cell.strip() for cell in cells[:2]]
        if not ids[0] and number != lines[0][0]:
            raise UmbelError(f"Line {number:,} should start with an id: '{shorten(line)}'.")
        if not ids[0]:
            raise UmbelError("Its first column has no name. An edge list has two ids a line; a matrix is not read.")
        if len(ids) == 2 and ids[1]:
            found.pairs.append((ids[0], ids[1]))
        found.add(number, *filter(None, ids))
    if not found.pairs:
        raise UmbelError("It is neither a GAL file nor a list with two ids a line.")
    return found
