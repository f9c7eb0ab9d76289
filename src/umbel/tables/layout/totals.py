"""Finds the rows that summarise the others: totals, subtotals, means and the like."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from umbel.core.arrays import Floats
from umbel.tables.arrow.text import may_hold, rows_where
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.layout.footers import footnote_rows
from umbel.tables.layout.grid import list_whole_records, without_rows
from umbel.tables.layout.resemblance import MAX_SAMPLED_COLUMNS
from umbel.tables.table import Cells, Column, Reading

_LABEL_COLUMNS = 3
_MAX_SUMMARIES = 8
_SEVERAL_ROWS, _MORE_THAN_RATINGS = 5, 10
_SUMS = ("sum", "subtotal", "all")
_MAY_EQUAL_A_ROW = ("min", "max", "median", "count")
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


def without_summaries(cells: Cells, options: ParseOptions) -> tuple[Cells, list[Column]]:
    """The rows that are neither footnotes nor totals, and their typed columns."""
    cells = without_rows(cells, footnote_rows(cells), "below the table")
    claims = _labelled_totals(cells)
    columns = typed_columns(without_rows(cells, claims), options)
    if claims:
        arrays = [array.take(list(claims)) for array in cells.arrays]
        alone = replace(cells, arrays=arrays, line_numbers=None, reading=Reading(cells.reading.format))
        suspects = typed_columns(alone, replace(options, decimal=cells.reading.choices.get("decimal", ".")))
        confirmed = _confirmed_totals(claims, suspects, columns)
        cells = without_rows(cells, confirmed, "a totals row")
        columns = columns if len(confirmed) == len(claims) else typed_columns(cells, options)
    if _ends_in_sums(columns):
        cells = without_rows(cells, [len(cells.arrays[0]) - 1], "a totals row")
        columns = typed_columns(cells, options)
    assert cells.line_numbers is not None
    list_whole_records(cells.reading, cells.line_numbers)
    return cells, columns


def _labelled_totals(cells: Cells) -> dict[int, str]:
    """The figure that each such row claims to hold. They are suspects only: Total is a company and Max a name."""
    count = len(cells.arrays[0])
    if count < 3:
        return {}
    labels = cells.arrays[0] if may_hold(cells.arrays[0], b"lLmM") else cells.arrays[0][:0]
    suspects = dict.fromkeys(rows_where(pc.match_substring_regex(labels, _SUBTOTAL)).tolist(), "subtotal")
    for row in range(count - 1, max(count - 1 - _MAX_SUMMARIES, 1), -1):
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


def _confirmed_totals(claims: dict[int, str], suspects: list[Column], others: list[Column]) -> list[int]:
    """The suspects that are what they claim, on evidence that an ordinary row would not give by chance."""
    pairs = list(zip(suspects[:MAX_SAMPLED_COLUMNS], others, strict=False))
    numeric = [(suspect.numbers, other.numbers) for suspect, other in pairs if suspect.is_number and other.is_number]
    # How many ordinary rows lie above each suspect; a subtotal covers those since the suspect before it.
    cuts = [0, *(row - index for index, row in enumerate(claims))]
    agreeing, confirmed = [], []
    for index, (row, figure) in enumerate(claims.items()):
        covered = slice(cuts[index], cuts[index + 1]) if figure == "subtotal" else slice(None)
        figures = [
            (float(cells[index]), _finite(rest[covered])) for cells, rest in numeric if np.isfinite(cells[index])
        ]
        misfit = any(_is_misfit(suspect, other, index) for suspect, other in pairs)
        matches = [(number, rest) for number, rest in figures if _is_figure(number, figure, rest)]
        if figure in _SUMS and (_adds_up(figures) or (misfit and figure != "subtotal" and _exceeds_the_rows(figures))):
            confirmed.append(row)
        elif len(matches) > 0.7 * len(figures):
            agreeing.append(row)
            # Max may be a person who left a cell blank and has the best score.
            is_odd = misfit and (figure not in _MAY_EQUAL_A_ROW or len(matches) > 1)
            confirmed += [row] if is_odd or _is_beyond_chance(figure, matches) else []
    # Several summaries together bear each other out, unless the rows are few enough to be a scale of ratings.
    together = sorted({*confirmed, *agreeing})
    return together if len(together) > 1 and (confirmed or len(others[0].values) > 3) else confirmed


def _finite(numbers: Floats) -> Floats:
    return numbers[np.isfinite(numbers)]


def _adds_up(figures: list[tuple[float, Floats]]) -> bool:
    """A sum of zeros or of one number proves nothing, and nor does one small count among other numbers."""
    sums = [number for number, rest in figures if np.count_nonzero(rest) > 1 and _is_figure(number, "sum", rest)]
    return len(sums) > 1 or any(abs(number) >= 10 or number % 1 or (number and len(figures) == 1) for number in sums)


def _exceeds_the_rows(figures: list[tuple[float, Floats]]) -> bool:
    """As a total does if some of its rows are not in the file."""
    exceeding = sum(abs(number) > min(np.abs(rest).sum(), 2 * np.abs(rest).max(initial=0)) for number, rest in figures)
    return 2 * exceeding >= len(figures)


def _is_beyond_chance(figure: str, matches: list[tuple[float, Floats]]) -> bool:
    """Any row may hold a column's least, middle or greatest value, and among a few rows its mean."""
    rows = min(len(rest) for _, rest in matches)
    columns = len({number for number, _ in matches})
    if figure in _SUMS and figure != "all":
        return False
    if figure in _MAY_EQUAL_A_ROW:
        return rows >= _SEVERAL_ROWS and columns > 2
    is_computed = any(_decimals(number) > max(map(_decimals, rest[:100])) for number, rest in matches)
    return rows >= _MORE_THAN_RATINGS or (rows >= _SEVERAL_ROWS and columns > 2) or (rows > 2 and is_computed)


def _decimals(number: float) -> int:
    return len(np.format_float_positional(number).partition(".")[2])


def _is_misfit(suspect: Column, other: Column, index: int) -> bool:
    """Whether the row has a word among numbers or dates, or leaves blank what every other row fills."""
    if not suspect.values[index].is_valid:
        return not other.is_number and not other.values.null_count
    return (other.is_number and not suspect.is_number) or (other.is_date and not suspect.is_date)


def _is_figure(number: float, figure: str, amounts: Floats) -> bool:
    if not len(amounts):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        expected = {
            "sum": [amounts.sum()],
            "subtotal": [amounts.sum()],
            "all": [amounts.sum(), amounts.mean()],
            "mean": [amounts.mean()],
            "median": [np.median(amounts)],
            "min": [amounts.min()],
            "max": [amounts.max()],
            "count": [len(amounts)],
            "sd": [amounts.std(), amounts.std(ddof=len(amounts) > 1)],
        }[figure]
    decimals = _decimals(number)
    rounding = 0.5 * 10.0**-decimals if decimals or figure in ("mean", "sd") else 0.0
    return bool(np.isclose(number, expected, rtol=2e-3, atol=rounding).any())


def _ends_in_sums(columns: list[Column]) -> bool:
    """Whether the last row is a totals row with some other label, or none."""
    numeric = [column.numbers for column in columns[:MAX_SAMPLED_COLUMNS] if column.is_number]
    numeric = [numbers for numbers in numeric if np.isfinite(numbers[-1])]
    # In a series that doubles, every number is the sum of those before it.
    added_up = [_ends_in_sum(numbers) and not _ends_in_sum(numbers[:-1]) for numbers in numeric]
    sums = {numbers[-1] for numbers, is_sum in zip(numeric, added_up, strict=True) if is_sum}
    unlabelled = any(column.values.null_count == 1 and not column.values[-1].is_valid for column in columns[:3])
    # Among a few small counts, one column can add up by chance.
    by_chance = len(sums) == 1 and not unlabelled and (len(numeric[0]) < 20 or sums <= set(range(100)))
    return bool(sums) and 2 * sum(added_up) >= len(numeric) and not by_chance


def _ends_in_sum(numbers: Floats) -> bool:
    last, rest = numbers[-1], numbers[:-1]
    if np.count_nonzero(np.abs(rest[:100]) >= abs(last)):
        return False
    rest = _finite(rest)
    with np.errstate(over="ignore"):
        adds_up = np.isclose(last, rest.sum(), rtol=1e-6, atol=0)
    return bool(adds_up and np.count_nonzero(rest) > 3 and abs(last) > np.abs(rest).max())
