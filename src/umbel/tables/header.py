"""Finds where a table starts, and whether it has a header, from its first records."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from umbel.core.errors import UmbelError
from umbel.tables.spelling import is_blank, is_value, rough_number

HEAD_RECORDS = 200
_MOST_TITLE_RECORDS = 100
_COLUMNS_LOOKED_AT = 200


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
    # A title is narrower than the table. A comment is one however wide it is.
    full = [
        place
        for place in present[:_MOST_TITLE_RECORDS]
        if filled[place] >= min(usual, max(2, 0.6 * usual)) and not _is_comment(records[place])
    ] or present
    if not valued:
        first = _best_header(
            full[:1] + [b for a, b in pairwise(full[:3]) if b > a + 1 and filled[b] > filled[a]], filled
        )
        others = [records[place] for place in present if place > first]
        return Start(None, first) if _recurs(records[first], others) else Start(first, first + 1)

    named: list[int] = []
    for place in full:
        if _names_columns(records[place], valued) or _counts_columns(records[place], later):
            named.append(place)
        elif filled[place] >= usual and (named or usual > 2 or place > full[0] + 5):
            break
    if not named:
        # With no header to mark the start, only a lone piece of text is safely not a row.
        rows = [place for place in present if not _is_comment(records[place]) and not _is_title(records[place], usual)]
        return Start(None, (rows or present)[0])
    header = _best_header(_leading(named, full, filled, usual), filled)
    body = header + 1
    while body in named and all(not is_value(cell) for cell in records[body]):
        body += 1  # A line of units, or a second line of names.
    return Start(header, body)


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
    if (
        _even_run(record) is None
        or sum(_even_run(other) is not None for other in later if other != record) > len(later) / 4
    ):
        return False
    first, length = _even_run(record) or (0.0, 0)
    fractions = any((number := rough_number(cell)) is not None and number % 1 for other in later for cell in other)
    size = median(abs(rough_number(cell) or 0.0) for other in later for cell in other if is_value(cell))
    is_year = 1800 <= first <= 2100 and not 1500 <= size <= 2500
    return (
        length >= 6
        or is_year
        or (fractions and first in (0, 1) and all(cell.isdigit() for cell in record if is_value(cell)))
    )


def _even_run(record: list[str]) -> tuple[float, int] | None:
    """The start and length of the record's leading run of evenly rising numbers, if it holds nearly all of them."""
    numbers = [number for cell in record if (number := rough_number(cell)) is not None]
    if len(numbers) < 2 or not numbers[0] < numbers[1]:
        return None
    step = numbers[1] - numbers[0]
    length = 1 + next(
        (i for i, (a, b) in enumerate(pairwise(numbers)) if abs(b - a - step) > 1e-6 * step), len(numbers) - 1
    )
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


def _is_comment(record: list[str]) -> bool:
    return record[0].startswith(("# ", "##", "//", "% ")) and not record[0].lower().startswith("# of ")


def _is_title(record: list[str], usual: float) -> bool:
    cells = [cell for cell in record if cell]
    return len(cells) == 1 and usual > 1 and not is_value(cells[0])
