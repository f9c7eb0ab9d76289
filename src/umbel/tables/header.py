"""Finds where a table starts, and whether it has a header, from its first records."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median

from umbel.core.errors import UmbelError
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
    if not present:
        raise UmbelError("There is nothing in it.")
    later = [records[place] for place in present[len(present) // 2 :]]
    usual = median(filled[place] for place in present[len(present) // 2 :])
    valued = _columns_of_values(later)
    # A title is narrower than the table; a comment may be wider too.
    full = [
        place
        for place in present[:_MOST_TITLE_RECORDS]
        if filled[place] >= min(usual, max(2, 0.6 * usual)) and not _is_comment(records[place], usual)
    ] or present
    if not valued:
        after_gaps = [b for a, b in pairwise(full[:3]) if not filled[b - 1] and filled[b] > filled[a]]
        first = _best_header(full[:1] + after_gaps, filled)
        others = [records[place] for place in present if place > first]
        if not _recurs(records[first], others):
            return Start(first, first + 1)
        # A short line above is a row too if its words turn up again.
        words = {cell for record in others for cell in record}
        return Start(None, next(place for place in present if place == first or words.issuperset(records[place])))

    named: list[int] = []
    for place in full:
        if _names_columns(records[place], valued) or _counts_columns(records[place], later):
            named.append(place)
        elif filled[place] >= usual and (named or usual > 2 or place > full[0] + 5):
            break
    if not named:
        # With no header to mark the start, only a lone piece of text is safely not a row.
        rows = [place for place in present if not _is_preamble(records[place], usual)]
        return Start(None, (rows or present)[0])
    header = _best_header(_leading(named, full, filled, usual), filled)
    body = header + 1
    while body < min(header + 4, len(records) - 1) and _continues_header(records[body], records[body + 1 :], valued):
        body += 1
    return Start(header, body)


def _continues_header(record: list[str], below: list[list[str]], valued: list[int]) -> bool:
    """Whether this is a rule, a line of units or more names, and not a first row with words in place of numbers."""
    if any(record) and all(_RULE.fullmatch(cell) for cell in record if cell) and max(map(len, record)) > 3:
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


def _counts_columns(record: list[str], later: list[list[str]]) -> bool:
    """Whether the names are numbers in even steps, such as years, wavelengths or 0, 1, 2."""
    run = _even_run(record)
    rows = [other for other in later if other != record]
    if not run or not rows or sum(_even_run(other) is not None for other in rows) > len(rows) / 4:
        return False
    first, length = run
    numbers = [(column, n) for row in rows for column, cell in enumerate(row) if (n := rough_number(cell)) is not None]
    size = median(abs(number) for _, number in numbers) if numbers else 0
    if length >= 6 or (1800 <= first <= 2100 and not 1500 <= size <= 2500):
        return True
    # A short run from 0 or 1 could be a row, unless the columns below it hold fractions.
    with_fractions = {column for column, number in numbers if number % 1}
    whole = all(cell.isdigit() for cell in record if is_value(cell))
    return first in (0, 1) and whole and len(with_fractions) >= max(2, length - 1)


def _even_run(record: list[str]) -> tuple[float, int] | None:
    """The start and length of the record's leading run of evenly rising numbers, if it holds nearly all of them."""
    numbers = [number for cell in record if (number := rough_number(cell)) is not None]
    if len(numbers) < 2 or not numbers[0] < numbers[1]:
        return None
    step = numbers[1] - numbers[0]
    length = 1 + len(list(takewhile(lambda pair: abs(pair[1] - pair[0] - step) <= 1e-6 * step, pairwise(numbers))))
    enough = length >= 0.75 * len(numbers) and (length > 2 or step == 1)
    return (numbers[0], length) if enough else None


def _recurs(first: list[str], others: list[list[str]]) -> bool:
    """Among words, a header's cells do not turn up again in their own columns."""
    unlike = [record for record in others if record != first]
    if len(unlike) < 0.9 * len(others) and len(others) - len(unlike) > 1:
        return True
    again = sum(
        any(record[column : column + 1] == [cell] for record in unlike) for column, cell in enumerate(first) if cell
    )
    return 2 * again >= sum(map(bool, first))


def _is_comment(record: list[str], usual: float) -> bool:
    # Unless it is as wide as the table: "% fat" and "# of visits" name columns, and "# x" is how NumPy starts a header.
    return record[0].startswith(("# ", "##", "//", "% ")) and sum(map(bool, record)) != usual


def _is_preamble(record: list[str], usual: float) -> bool:
    cells = [cell for cell in record if cell]
    return _is_comment(record, usual) or (len(cells) == 1 and usual > 1 and not is_value(cells[0]))
