"""Finds what separates a text file's cells."""

import re
from collections import Counter

from umbel.tables.spelling import digits_pattern, is_blank, is_value

WHITESPACE = " "
_CANDIDATES = "\t;|,"
_QUOTED = re.compile(r'(?:^|(?<=[\t;|, \r\n]))"[^"]*(?:""[^"]*)*"')
_COMMA_NUMBER = re.compile(digits_pattern(","))
_SAMPLE = 300_000
_LINES = 200


def find_separator(text: str) -> str | None:
    """The mark that cuts the first lines most evenly and leaves fewest other marks in cells. None for one column."""
    lines = _first_lines(text)
    if not lines or (len(lines) > 1 and _one_column_of_numbers(lines)):
        return None
    cuts = {mark: [line.split(mark) for line in lines] for mark in _CANDIDATES}
    scores = {mark: _score(rows, mark) + _alone_cuts_header(mark, cuts) for mark, rows in cuts.items()}
    best = max(scores, key=lambda mark: scores[mark])
    words = [line.split() for line in lines]
    even_tabs = best == "\t" and len({len(row) for row in cuts[best] if len(row) > 1}) == 1 and scores[best] > 1.5
    if not even_tabs and _may_be_spaced(words) and _score(words, WHITESPACE) > max(scores[best], 1.8):
        return WHITESPACE
    return best if scores[best] else None


def _first_lines(text: str) -> list[str]:
    """Each quoted cell is cut down to one letter, and each very long line to its start."""
    sample = _QUOTED.sub("q", text[:_SAMPLE])
    lines = [line[:5000] for line in re.split(r"\r\n?|\n", sample, maxsplit=_LINES)[:_LINES] if line.strip()]
    return [line for line in lines if not line.startswith("# ")] or lines


def _alone_cuts_header(mark: str, cuts: dict[str, list[list[str]]]) -> bool:
    """A list inside a cell, such as a|b|c, can cut every row evenly, but not the header too."""
    lengths = [len(row) for row in cuts[mark]]
    usual, even = Counter(lengths).most_common(1)[0]
    rival = max(([len(row) > 1 for row in rows] for other, rows in cuts.items() if other != mark), key=sum)
    return usual > 1 and even > sum(rival) > len(lengths) / 2 and lengths.index(usual) < rival.index(True)


def _may_be_spaced(words: list[list[str]]) -> bool:
    """Spaces also stand inside names, dates and amounts, so they must cut the header too, or set only numbers free."""
    first, last = words[0], words[-1]
    names = [row for row in words[:10] if not any(map(is_value, row))]
    frees_numbers = any(map(is_value, last)) and any(len(row) >= max(len(last) - 1, 2) for row in names)
    only_numbers = len(first) > 1 and all(map(is_value, first + last))
    return frees_numbers or only_numbers or all(len(row) == len(first) > 2 for row in words)


def _one_column_of_numbers(lines: list[str]) -> bool:
    """One name above numbers with decimal commas, which would otherwise pass for a title above two columns."""
    name, *cells = lines
    numbers = [cell.strip(" +-") for cell in cells if not is_blank(cell)]
    return (
        not re.search("[\t;|,]", name)
        and not _may_be_spaced([name.split(), cells[-1].split()])
        and all(map(_COMMA_NUMBER.match, numbers))
    )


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
