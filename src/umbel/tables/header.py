"""Finds where a table starts, and whether it has a header, from its first records."""

import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from umbel.tables.numeric_names import labels_columns
from umbel.tables.spelling import is_blank, is_value, rough_number

HEAD_RECORDS = 200
_MOST_TITLE_RECORDS = 100
_COLUMNS_LOOKED_AT = 200
_RULE = re.compile(r"[-=:+ ]+")


@dataclass(frozen=True)
class Start:
    """Positions among the records. Those before `body`, other than `header`, are not part of the table."""

    header: int | None
    body: int


def find_start(records: list[list[str]]) -> Start:
    records = [[cell.strip() for cell in record[:_COLUMNS_LOOKED_AT]] for record in records]
    filled = [sum(map(bool, record)) for record in records]
    present = [place for place, count in enumerate(filled) if count]
    if not present:  # Its cells all lie past the columns looked at.
        return Start(None, 0)
    later = [records[place] for place in present[len(present) // 2 :]]
    usual = median(filled[place] for place in present[len(present) // 2 :])
    valued = _columns_of_values(later)
    uncommented = [place for place in present if not _is_comment(records, place)] or present
    # A title is narrower than the table.
    least = min(usual, max(2, 0.6 * usual))
    full = [place for place in uncommented[:_MOST_TITLE_RECORDS] if filled[place] >= least] or uncommented
    if valued:
        header = _header_above_values(records, full, filled, usual, valued, later)
        if header is None:
            # With no header to mark the start, only a lone piece of text is safely not a row.
            return Start(None, next((p for p in uncommented if not _is_title(records[p], usual)), present[0]))
    else:
        after_gaps = [place for place in full[1:3] if not filled[place - 1] and filled[place] > filled[full[0]]]
        header = _best_header(full[:1] + after_gaps, filled)
        others = [records[place] for place in present if place > header]
        if _recurs(records[header], others):
            # A short line above is a row too if its words turn up again.
            words = {cell for record in others for cell in record}
            return Start(None, next(p for p in present if p == header or words.issuperset(records[p])))
    body = header + 1
    while body < min(header + 4, len(records) - 1) and _continues_header(records[body], records[body + 1 :], valued):
        body += 1
    return Start(header, body)


def _header_above_values(
    records: list[list[str]],
    full: list[int],
    filled: list[int],
    usual: float,
    valued: list[int],
    later: list[list[str]],
) -> int | None:
    """The best of the first `full` records that have names where the `later` ones have numbers or dates."""
    named: list[int] = []
    for place in full:
        rows = [row for row in later if row != records[place]]
        # In a file sorted by group, the first row is unlike the later ones, but so is the second.
        following = records[place + 1] if place + 1 < len(records) else []
        labels = labels_columns(records[place], rows) and not labels_columns(following, rows)
        if labels or _names_columns(records[place], valued):
            named.append(place)
        elif filled[place] >= usual and (named or usual > 2 or place > full[0] + 5):
            break
    return _best_header(_leading(named, full, filled, usual), filled) if named else None


def _continues_header(record: list[str], below: list[list[str]], valued: list[int]) -> bool:
    """Whether this is a rule, a line of units or more names, and not a first row with words in place of numbers."""
    if any(record) and all(_RULE.fullmatch(cell) for cell in record if cell) and max(map(len, record)) > 2:
        return True
    words = {column: cell for column, cell in enumerate(record) if not is_blank(cell)}
    if any(map(is_value, words.values())):
        return False
    if any(
        other[column : column + 1] == [cell] for other in below if other != record for column, cell in words.items()
    ):
        return False
    over_values = {cell for column, cell in words.items() if column in valued}
    return len(over_values) > (0 if words.keys() <= set(valued) else 1)


def _leading(named: list[int], full: list[int], filled: list[int], usual: float) -> list[int]:
    """The candidates that come before the rows, and not from a header repeated among them."""
    rows_before = {
        place: sum(other < place and other not in named and filled[other] >= usual for other in full) for place in named
    }
    return [place for place in named if rows_before[place] == rows_before[named[0]] or usual <= 2]


def _best_header(candidates: list[int], filled: list[int]) -> int:
    """The fullest. Of equally full ones the first, unless it stands apart from the next as a title does."""
    best = candidates[0]
    for place in candidates[1:]:
        apart = not all(filled[best:place])
        if filled[place] > filled[best] + (not apart and filled[best] > 2) or (filled[place] == filled[best] and apart):
            best = place
    return best


def _columns_of_values(records: list[list[str]]) -> list[int]:
    columns = []
    for column in range(max(map(len, records))):
        cells = [record[column] for record in records if column < len(record) and not is_blank(record[column])]
        if cells and sum(map(is_value, cells)) >= 0.7 * len(cells):
            columns.append(column)
    return columns


def _names_columns(record: list[str], valued: list[int]) -> bool:
    cells = [record[column] for column in valued if column < len(record) and record[column]]
    names = sum(not is_value(cell) and not is_blank(cell) for cell in cells)
    numbers = [number for cell in cells if (number := rough_number(cell)) is not None]
    rising = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))
    return names > 0 and (2 * names >= sum(map(is_value, cells)) + names or rising)


def _recurs(first: list[str], others: list[list[str]]) -> bool:
    """Among words, a header's cells do not turn up again in their own columns."""
    unlike = [record for record in others if record != first]
    if len(unlike) < 0.9 * len(others) and len(others) - len(unlike) > 1:
        return True
    again = sum(
        any(record[column : column + 1] == [cell] for record in unlike) for column, cell in enumerate(first) if cell
    )
    return 2 * again >= sum(map(bool, first))


def _is_comment(records: list[list[str]], place: int) -> bool:
    if not records[place][0].startswith(("# ", "##", "//", "% ")) and records[place][0] != "#":
        return False
    # "% fat" and "# of visits" name columns, and NumPy writes a header as a comment.
    below = records[place + 1] if place + 1 < len(records) else []
    fits = len(below) in (len(records[place]), len(records[place]) - (records[place][0] == "#"))
    return not (fits and sum(map(bool, records[place])) > 1 and any(map(is_value, below)))


def _is_title(record: list[str], usual: float) -> bool:
    cells = [cell for cell in record if cell]
    return len(cells) == 1 and usual > 1 and not is_value(cells[0])
