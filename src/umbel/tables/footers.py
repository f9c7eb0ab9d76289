"""Sets aside the rows of a file that are about the table and not part of it: totals and footnotes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools
from umbel.tables.spelling import is_blank, is_value
from umbel.tables.table import Cells, Column

_MOST_FOOTNOTES = 50
_COLUMNS_LOOKED_AT = 200
_SUMMARY_WORDS = (
    "totals?|sum|overall|all|mean|average|avg|median|min|max|minimum|maximum|count|std|sd|stdev"
    "|summe|gesamt|gesamtergebnis|insgesamt|mittelwert|somme|moyenne|totale|totaal|suma|celkem|razem|итого|всего|合计|合計"
)
_SUMMARY = re.compile(rf"(?i)^(?:grand |column )?(?:{_SUMMARY_WORDS})(?: général| general| \(.*\))?:?$")
_SUBTOTAL = r"(?i)^\s*(?:sub-?total|zwischensumme|sous-total)\b|\S total\s*$"
_NOTE = re.compile(r"(?i)^(?:[#*†©(]|(?:source|notes?|n\.b\.|end of|generated|exported|printed|page)\b)|\w: | \S+ \S+ ")


def without_footnotes(cells: Cells) -> Cells:
    """Drop closing lines of prose. Done before typing, since one of them would make its column text."""
    assert cells.line_numbers is not None
    count = len(cells.line_numbers)
    first = max(count - _MOST_FOOTNOTES - 20, 0)
    rows = list(zip(*(array[first:].to_pylist() for array in cells.arrays[:_COLUMNS_LOOKED_AT]), strict=True))
    filled = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    usual = np.median([len(row) for row in filled[:20]]) if filled else 0
    firsts = [row[0] for row in rows[: max(len(rows) - 5, 1)] if row[0] and not is_blank(row[0])]
    among_values = sum(map(is_value, firsts)) > 0.7 * len(firsts)
    stop = len(rows)
    while stop > 1 and 0 < len(filled[stop - 1]) < usual and (lead := rows[stop - 1][0]) and not is_value(lead):
        apart = cells.reading.set_aside.get(int(cells.line_numbers[first + stop - 1]) - 1) == "blank"
        alone = len(filled[stop - 1]) == 1 and not is_blank(lead)
        prose = _NOTE.search(lead) and not any(map(is_value, filled[stop - 1])) and len(filled[stop - 1]) <= 3
        if sum(row[0] == lead for row in rows) > 1 or not (prose or (alone and (apart or among_values))):
            break
        stop -= 1
    return _without(cells, np.arange(count) >= first + stop, "below the table")


def labelled_totals(cells: Cells) -> list[int]:
    """Rows that call themselves totals or means. They are suspects only: Total is also a company."""
    count = len(cells.arrays[0])
    suspects = set()
    for array in cells.arrays[:3]:
        edges = {0, *range(max(count - 8, 0), count)} if count > 2 else set()
        suspects |= {row for row in edges if _SUMMARY.match((array[row].as_py() or "").strip())}
    subtotals = pc.match_substring_regex(cells.arrays[0], _SUBTOTAL).fill_null(False)
    suspects |= set(np.flatnonzero(np.asarray(subtotals)).tolist())
    return sorted(suspects) if len(suspects) <= count / 2 else []


def confirmed_totals(suspects: list[Column], others: list[Column], rows: list[int]) -> list[int]:
    """The suspects whose numbers summarise the other rows, or that leave blank what every other row fills."""
    confirmed = np.zeros(len(rows), bool)
    has_number = np.zeros(len(rows), bool)
    numeric = matching = np.zeros(len(rows))
    # How many ordinary rows lie above each suspect; a subtotal covers those since the suspect before it.
    above = np.array(rows) - np.arange(len(rows))
    for suspect, other in zip(suspects[:_COLUMNS_LOOKED_AT], others, strict=False):
        blank = np.asarray(suspect.values.is_null())
        if not other.is_number:
            confirmed |= blank & (other.values.null_count == 0)
        elif suspect.is_number and np.isfinite(other.numbers).any():
            given, known = suspect.numbers, other.numbers[np.isfinite(other.numbers)]
            running = np.append(0.0, np.cumsum(np.nan_to_num(other.numbers, posinf=0.0, neginf=0.0)))[above]
            figures = [
                known.sum(),
                known.mean(),
                np.median(known),
                known.min(),
                known.max(),
                len(known),
                known.std(ddof=len(known) > 1),
            ]
            close = [np.isclose(given, figure, rtol=2e-3) for figure in (*figures, np.diff(running, prepend=0.0))]
            confirmed |= (close[0] | close[-1]) & (given != 0)
            numeric, matching = numeric + ~blank, matching + np.any(close, axis=0)
            has_number |= ~blank
    confirmed |= ~has_number | (matching > numeric / 2)
    return [row for row, is_total in zip(rows, confirmed, strict=True) if is_total]


def ends_in_sums(columns: list[Column]) -> bool:
    """Whether the last row is a totals row with some other label, or none."""
    sums = numbers = 0
    for column in columns[:_COLUMNS_LOOKED_AT]:
        if column.is_number and len(column.values) > 4 and np.isfinite(last := column.numbers[-1]):
            rest = column.numbers[:-1][np.isfinite(column.numbers[:-1])]
            numbers += 1
            sums += bool(
                np.count_nonzero(rest) > 3
                and np.isclose(last, rest.sum(), rtol=1e-6)
                and abs(last) > np.abs(rest).max()
            )
    return sums > 0 and 2 * sums >= numbers


def without_rows(cells: Cells, rows: list[int], reason: str | None = None) -> Cells:
    dropped = np.zeros(len(cells.arrays[0]), bool)
    dropped[rows] = True
    return _without(cells, dropped, reason)


def _without(cells: Cells, dropped: Bools, reason: str | None) -> Cells:
    assert cells.line_numbers is not None
    if not dropped.any():
        return cells
    if reason:
        cells.reading.set_aside.update(dict.fromkeys(cells.line_numbers[dropped].tolist(), reason))
    kept: Any = pa.array(~dropped)
    return replace(
        cells, arrays=[array.filter(kept) for array in cells.arrays], line_numbers=cells.line_numbers[~dropped]
    )
