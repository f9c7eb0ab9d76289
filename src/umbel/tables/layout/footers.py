"""Finds the notes below a table."""

import re
from statistics import median

from umbel.tables.inference.spelling import is_blank, is_date, is_value
from umbel.tables.layout.resemblance import MAX_SAMPLED_COLUMNS, ColumnSample, RecordSample, shape_of
from umbel.tables.table import Cells

_MAX_FOOTNOTES = 50
_ROWS_COMPARED = 50
# A colon alone marks no note, since titles have them: Dune: Part Two.
_MARKED_AS_NOTE = re.compile(
    r"(?i)^(?:[#*†©(]|```|[-=_]{4}|(?:sources?|notes?)\s*(?:[-:.(\d]|$)|n\.b\."
    r"|(?:end of|generated|exported|printed|page \d+)\b)"
    r"|^[^:]{0,40}\b(?:source|note|data|date|updated?|created|prepared|contact|copyright|licen[cs]e|author|report"
    r"|row|record|legend|key|unit|quelle|stand|fuente|fonte|bron)s?(?: by| on| at)?:|\w:$"
)


def footnote_rows(cells: Cells) -> range:
    """Found before typing, since one note would make its column text."""
    assert cells.line_numbers is not None
    count = len(cells.line_numbers)
    first = max(count - _MAX_FOOTNOTES - _ROWS_COMPARED, 0)
    columns = [array[first:].to_pylist() for array in cells.arrays[:MAX_SAMPLED_COLUMNS]]
    rows = [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
    after_gap = [cells.reading.set_aside.get(line - 1) == "blank" for line in cells.line_numbers[first:].tolist()]
    return range(first + _end_of_table(rows, after_gap), count)


def reads_as_footnote(record: list[str], rows: RecordSample) -> bool:
    """For a line below the last row that its commas have cut into too many cells."""
    return _is_marked(record[0], rows[0]) and not _has_data(record, rows) and not any(rows.unspaced(record)[1:])


def _end_of_table(rows: list[list[str]], after_gap: list[bool]) -> int:
    """Notes are narrower than the rows, hold no data, and either read as notes or stand apart below a blank line."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = median(filled[:_ROWS_COMPARED]) if rows else 0
    narrow = len(rows)
    while narrow > 1 and (filled[narrow - 1] < usual or usual == 1) and _starts_with_words(rows[narrow - 1]):
        narrow -= 1
    sample = RecordSample(rows[:narrow])
    # In a file that has blank lines all through, one more means nothing.
    gaps_are_rare = sum(after_gap[1:narrow]) <= max(1, narrow / 10)
    stop = len(rows)
    for index in reversed(range(narrow, len(rows))):
        if _has_data(rows[index], sample) or (usual == 1 and not sample[0].holds_values):
            break
        apart = after_gap[index] and gaps_are_rare and max(filled[index:stop]) <= max(1, min(2, usual / 2))
        is_unlike = any(shape_of(row[0].strip()) not in sample[0].shapes for row in rows[index:stop])
        if (apart and is_unlike) or (stop == index + 1 and _reads_as_note(rows[index], sample[0])):
            stop = index
    return stop


def _starts_with_words(row: list[str]) -> bool:
    return not is_blank(row[0]) and not is_value(row[0])


def _has_data(record: list[str], rows: RecordSample) -> bool:
    """Whether it has a cell that belongs in its column. A label that ends in a colon explains a number beside it."""
    if record[0].rstrip().endswith(":"):
        return False
    cells = rows.unspaced(record)
    return rows.recognises(cells) or any(
        column.holds_values and not column.rejects(cell) and is_date(cell) == is_date(next(iter(column.cells)))
        for cell, column in rows.paired(cells)
    )


def _is_marked(lead: str, leads: ColumnSample) -> bool:
    return bool(_MARKED_AS_NOTE.search(lead.strip())) and not any(map(_MARKED_AS_NOTE.search, leads.cells))


def _reads_as_note(row: list[str], leads: ColumnSample) -> bool:
    """Whether a narrow row is unlike those above it, whose first cells are `leads`."""
    lead, others = row[0].strip(), [cell for cell in row[1:] if cell.strip()]
    if _is_marked(lead, leads) or (leads.holds_values and ": " in lead):
        return len(others) <= 2  # Its own commas may have cut it.
    # One word below a single column of numbers, or a code such as 17b, is a faulty cell that a remark will name.
    among_values = leads.holds_values and (" " in lead or (len(row) > 1 and not re.search(r"\d", lead)))
    wordy = len(lead.split()) > 5 + max((len(other.split()) for other in leads.cells), default=0)
    return not others and (among_values or wordy)
