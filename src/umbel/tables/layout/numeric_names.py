"""Tells a header made of numbers or dates, such as years or wavelengths, from a first row."""

from itertools import pairwise, takewhile
from statistics import median

from umbel.tables.inference.spelling import is_clock, is_date, is_value, rough_number


def labels_columns(record: list[str], rows: list[list[str]]) -> bool:
    """Whether the values in `record` name the columns of numbers in `rows`."""
    below: dict[int, list[float]] = {}
    for row in rows:
        for column, number in _numbers(row).items():
            below.setdefault(column, []).append(number)
    below = {column: numbers for column, numbers in below.items() if len(numbers) > len(rows) / 3}
    if not below:
        return False
    cells = [record[column] for column in below if column < len(record) and is_value(record[column])]
    # Dates, times or percentages above plain numbers.
    are_labels = all(is_date(cell) or is_clock(cell) or cell.endswith("%") for cell in cells)
    if are_labels and len(cells) > max(1, len(below) / 2):
        return True
    header = _numbers(record)
    size = median(abs(number) for numbers in below.values() for number in numbers)
    return bool(header) and (_stands_out(header, below, size) or _counts_columns(record, rows, below, size))


def _numbers(record: list[str]) -> dict[int, float]:
    return {column: number for column, cell in enumerate(record) if (number := rough_number(cell)) is not None}


def _stands_out(header: dict[int, float], below: dict[int, list[float]], size: float) -> bool:
    """Rising numbers that are years above other amounts, or each far from everything in its column."""
    if not all(a < b for a, b in pairwise(header.values())):
        return False
    years = all(1800 <= number <= 2100 and number.is_integer() for number in header.values())
    years = years and not 1500 <= size <= 2500
    far = all(_is_far(number, below.get(column, [])) for column, number in header.items())
    return (years and (far or len(header) > 1)) or (far and len(header) > 2)


def _is_far(number: float, others: list[float]) -> bool:
    return len(set(others)) > 1 and abs(number - median(others)) > 50 * (max(others) - min(others))


def _counts_columns(record: list[str], rows: list[list[str]], below: dict[int, list[float]], size: float) -> bool:
    """Numbers in even steps, which the rows do not have."""
    run = _even_run(record)
    if not run or sum(_even_run(row) is not None for row in rows) > len(rows) / 4:
        return False
    first, length = run
    if length >= 6 or (1800 <= first <= 2100 and (length > 2 or not 1500 <= size <= 2500)):
        return True
    # A short run from 0 or 1 could be a row, unless the columns below it hold fractions or far greater numbers.
    with_fractions = sum(any(number % 1 for number in numbers) for numbers in below.values())
    unlike = with_fractions >= max(2, length - 1) or (length > 3 and size > 3 * length)
    return first in (0, 1) and unlike and all(cell.isdigit() for cell in record if is_value(cell))


def _even_run(record: list[str]) -> tuple[float, int] | None:
    """The start and length of the record's leading run of evenly rising numbers, if it holds nearly all of them."""
    numbers = list(_numbers(record).values())
    if len(numbers) < 2 or not numbers[0] < numbers[1]:
        return None
    step = numbers[1] - numbers[0]
    length = 1 + len(list(takewhile(lambda pair: abs(pair[1] - pair[0] - step) <= 1e-6 * step, pairwise(numbers))))
    enough = length >= 0.75 * len(numbers) and (length > 2 or step == 1)
    return (numbers[0], length) if enough else None
