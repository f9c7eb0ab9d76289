"""Sets aside the notes below a table."""

import re
from statistics import median

from umbel.tables.grid import without_rows
from umbel.tables.spelling import is_blank, is_value
from umbel.tables.table import Cells

_MOST_FOOTNOTES = 50
_ROWS_COMPARED = 50
_COLUMNS_LOOKED_AT = 200
_MARKED_AS_NOTE = re.compile(
    r"(?i)^(?:[#*†©(]|```|[-=_]{4}|(?:sources?|notes?|n\.b\.|end of|generated|exported|printed|page \d+)\b)|\w: "
)


def without_footnotes(cells: Cells) -> Cells:
    """Done before typing, since one note would make its column text."""
    assert cells.line_numbers is not None
    count = len(cells.line_numbers)
    first = max(count - _MOST_FOOTNOTES - _ROWS_COMPARED, 0)
    columns = [array[first:].to_pylist() for array in cells.arrays[:_COLUMNS_LOOKED_AT]]
    rows = [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]
    after_gap = [cells.reading.set_aside.get(line - 1) == "blank" for line in cells.line_numbers[first:].tolist()]
    return without_rows(cells, range(first + _end_of_table(rows, after_gap), count), "below the table")


def _end_of_table(rows: list[list[str]], after_gap: list[bool]) -> int:
    """Notes are narrower than the rows, and either read as notes or stand apart below a blank line."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median(filled[:_ROWS_COMPARED]) if rows else 0
    narrow = len(rows)
    while narrow > 1 and (filled[narrow - 1] < usual or usual == 1) and _starts_with_words(rows[narrow - 1]):
        narrow -= 1
    leads = [row[0] for row in rows[:narrow] if not is_blank(row[0])]
    # In a file that has blank lines all through, one more means nothing.
    gaps_are_rare = sum(after_gap[1:narrow]) <= max(1, narrow / 10)
    stop = len(rows)
    for place in reversed(range(narrow, len(rows))):
        if rows[place][0] in leads or (usual == 1 and not all(map(is_value, leads))):
            break
        apart = after_gap[place] and gaps_are_rare and max(filled[place:stop]) <= max(1, min(2, usual / 2))
        if apart or (stop == place + 1 and _reads_as_note(rows[place], leads)):
            stop = place
    return stop


def _starts_with_words(row: list[str]) -> bool:
    return not is_blank(row[0]) and not is_value(row[0])


def _reads_as_note(row: list[str], leads: list[str]) -> bool:
    """Whether a narrow row is unlike those above it, whose first cells are `leads`."""
    lead, others = row[0], [cell for cell in row[1:] if cell]
    if _MARKED_AS_NOTE.search(lead) and not any(map(_MARKED_AS_NOTE.search, leads)):
        return len(others) <= 2  # Its own commas may have cut it.
    # One word below a single column of numbers is a faulty cell, and its column's remark will name it.
    among_values = sum(map(is_value, leads)) > 0.9 * len(leads) and (len(row) > 1 or " " in lead)
    wordy = len(lead.split()) > 5 + max((len(other.split()) for other in leads), default=0)
    return not others and (among_values or wordy)
