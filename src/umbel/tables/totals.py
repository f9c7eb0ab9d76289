"""Finds the rows that summarise the others: totals, subtotals, means and the like."""

import re

import numpy as np
import pyarrow.compute as pc

from umbel.core.arrays import Floats
from umbel.tables.table import Cells, Column
from umbel.tables.text_arrays import rows_where

_COLUMNS_LOOKED_AT = 200
_LABEL_COLUMNS = 3
_MOST_SUMMARIES = 8
_WORDS = {
    "sum": "totals?|sum|summe|gesamt(?:ergebnis)?|insgesamt|somme|totale|totaal|suma|celkem|razem|итого|всего|合[计計]",
    "all": "all|overall",
    "mean": "mean|average|avg|mittelwert|moyenne",
    "median": "median",
    "min": "min|minimum",
    "max": "max|maximum",
    "count": "count",
    "sd": "std|sd|stdev",
}
_LABEL = re.compile(
    "(?i)(?:grand |column )?(?:"
    + "|".join(f"(?P<{figure}>{words})" for figure, words in _WORDS.items())
    + r")(?: général| general| \(.*\))?:?"
)
_SUBTOTAL = r"(?i)^\s*(?:sub-?total|zwischensumme|sous-total)\b|\S total\s*$"


def labelled_totals(cells: Cells) -> dict[int, str]:
    """The figure that each such row claims to hold. They are suspects only: Total is a company and Max a name."""
    count = len(cells.arrays[0])
    if count < 3:
        return {}
    suspects = dict.fromkeys(rows_where(pc.match_substring_regex(cells.arrays[0], _SUBTOTAL)).tolist(), "subtotal")
    for row in range(count - 1, max(count - 1 - _MOST_SUMMARIES, 1), -1):
        if not (figure := _claimed_figure(cells, row)):
            break
        suspects[row] = figure
    if figure := _claimed_figure(cells, 0):
        suspects[0] = figure
    return dict(sorted(suspects.items())) if len(suspects) <= count - 2 else {}


def _claimed_figure(cells: Cells, row: int) -> str | None:
    for array in cells.arrays[:_LABEL_COLUMNS]:
        label = _LABEL.fullmatch((cell := array[row].as_py() or "").strip())
        # A label that other rows have too is a category, as in poor, average, good.
        if label and pc.sum(pc.equal(array, cell)).as_py() == 1:
            return label.lastgroup
    return None


def confirmed_totals(claims: dict[int, str], suspects: list[Column], others: list[Column]) -> list[int]:
    """The suspects whose numbers are what they claim, or that are totals by name and unlike any other row."""
    pairs = list(zip(suspects[:_COLUMNS_LOOKED_AT], others, strict=False))
    numeric = [(suspect.numbers, other.numbers) for suspect, other in pairs if suspect.is_number and other.is_number]
    # How many ordinary rows lie above each suspect; a subtotal covers those since the suspect before it.
    cuts = [0, *(row - place for place, row in enumerate(claims))]
    confirmed = []
    for place, (row, figure) in enumerate(claims.items()):
        covered = slice(cuts[place], cuts[place + 1]) if figure == "subtotal" else slice(None)
        given = [(float(own[place]), rest[covered]) for own, rest in numeric if np.isfinite(own[place])]
        matches = [number for number, rest in given if _is_figure(number, figure, rest)]
        misfit = any(_is_misfit(suspect, other, place) for suspect, other in pairs)
        if figure in ("sum", "subtotal"):
            sure = any(matches) or (misfit and figure == "sum")
        else:
            # An ordinary row can hold a column's least, middle or greatest value.
            telling = misfit or figure not in ("min", "max", "median") or len(claims) > 1 or len(set(matches)) > 2
            sure = telling and len(matches) > 0.7 * len(given)
        if sure:
            confirmed.append(row)
    return confirmed


def _is_misfit(suspect: Column, other: Column, place: int) -> bool:
    """Whether the row has a word among numbers or dates, or leaves blank what every other row fills."""
    if not suspect.values[place].is_valid:
        return not other.is_number and not other.values.null_count
    return (other.is_number and not suspect.is_number) or (other.is_date and not suspect.is_date)


def _is_figure(number: float, figure: str, column: Floats) -> bool:
    known = column[np.isfinite(column)]
    if not len(known):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        expected = {
            "sum": [known.sum()],
            "subtotal": [known.sum()],
            "all": [known.sum(), known.mean()],
            "mean": [known.mean()],
            "median": [np.median(known)],
            "min": [known.min()],
            "max": [known.max()],
            "count": [len(known)],
            "sd": [known.std(), known.std(ddof=len(known) > 1)],
        }[figure]
    decimals = len(np.format_float_positional(number).partition(".")[2])
    rounding = 0.5 * 10.0**-decimals if decimals or figure in ("mean", "sd") else 0.0
    return bool(np.isclose(number, expected, rtol=2e-3, atol=rounding).any())


def ends_in_sums(columns: list[Column]) -> bool:
    """Whether the last row is a totals row with some other label, or none."""
    numeric = [column.numbers for column in columns[:_COLUMNS_LOOKED_AT] if column.is_number]
    sums = [_ends_in_sum(numbers) for numbers in numeric if np.isfinite(numbers[-1])]
    unlabelled = any(column.values.null_count == 1 and not column.values[-1].is_valid for column in columns[:3])
    # Among a few small counts, one column can add up by chance.
    by_chance = sum(sums) == 1 and not unlabelled and len(numeric[0]) < 20
    return any(sums) and 2 * sum(sums) >= len(sums) and not by_chance


def _ends_in_sum(numbers: Floats) -> bool:
    last, rest = numbers[-1], numbers[:-1]
    if np.count_nonzero(np.abs(rest[:100]) >= abs(last)):
        return False
    rest = rest[np.isfinite(rest)]
    with np.errstate(over="ignore"):
        adds_up = np.isclose(last, rest.sum(), rtol=1e-6, atol=0)
    return bool(adds_up and np.count_nonzero(rest) > 3 and abs(last) > np.abs(rest).max())
