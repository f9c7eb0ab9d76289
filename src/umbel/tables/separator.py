"""Finds what separates a text file's cells."""

import re
from collections import Counter

from umbel.tables.spelling import digits_pattern, is_value

WHITESPACE = " "
_CANDIDATES = "\t;|,"
_QUOTED = re.compile(r'(?:^|(?<=[\t;|, \r\n]))"[^"]*(?:""[^"]*)*"')
_COMMA_NUMBER = re.compile(digits_pattern(","))
_SAMPLE = 300_000
_LINES = 200


def find_separator(text: str) -> str | None:
    """The mark that cuts the first lines most evenly and leaves fewest other marks inside cells; None for one column."""
    sample = _QUOTED.sub("q", text[:_SAMPLE])
    lines = [line[:5000] for line in re.split(r"\r\n?|\n", sample, maxsplit=_LINES)[:_LINES] if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    if not lines:
        return None
    if len(lines) > 1 and _one_column_of_numbers(lines):
        return None
    scores = {mark: _score([line.split(mark) for line in lines], mark) for mark in _CANDIDATES}
    best = max(scores, key=lambda mark: scores[mark])
    words = [line.split() for line in lines]
    # Spaces also stand inside names, dates and amounts, so they must cut evenly, the header too, and set numbers free.
    frees_numbers = any(map(is_value, words[-1])) and any(
        len(row) >= len(words[-1]) - 1 > 0 for row in words[:10] if not any(map(is_value, row))
    )
    only_numbers = all(map(is_value, words[0] + words[-1])) and len(words[0]) > 1
    if (frees_numbers or only_numbers or all(len(row) == len(words[0]) > 2 for row in words)) and _score(
        words, WHITESPACE
    ) > max(scores[best], 1.8):
        return WHITESPACE
    return best if scores[best] else None


def _one_column_of_numbers(lines: list[str]) -> bool:
    """One name above numbers with decimal commas, which would otherwise pass for a title above two columns."""
    name, *cells = lines
    return not re.search("[\t;|,]", name) and all(_COMMA_NUMBER.match(cell.strip(" +-")) for cell in cells)


def _score(rows: list[list[str]], mark: str) -> float:
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if lengths.total() < len(rows) / 3:
        return 0.0
    evenness = (lengths.total() + max(lengths.values())) / (2 * len(rows))
    used = sum(len(row) - 1 for row in rows)
    left = 0
    for cell in (cell for row in rows for cell in row):
        left += sum(cell.count(other) for other in _CANDIDATES[:-1])
        if "," in cell and not is_value(cell):
            left += cell.count(",") - (cell.count(", ") if mark != WHITESPACE else 0)
    if mark == WHITESPACE:
        left += sum(cell.endswith(",") for row in rows for cell in row)
    return evenness + used / (used + left)
