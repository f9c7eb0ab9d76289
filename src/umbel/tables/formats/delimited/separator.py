"""Finds the dialect of a text file: what separates its cells, and what encloses them."""

import re
from collections import Counter

from umbel.tables.formats.delimited.records import NO_SEPARATOR, WHITESPACE, CsvDialect
from umbel.tables.inference.spelling import digits_pattern, is_blank, is_date, is_value

_USUAL = "\t;|,"
# These are more often part of a cell, so they must cut nearly every line alike.
_UNUSUAL = "#~^:¦§¬\x01\x1f"
_MARKS = re.escape(_USUAL + _UNUSUAL)
_QUOTED = re.compile(rf'(?<![^{_MARKS} \r\n])"[^"]*(?:""[^"]*)*"')
_SINGLE_QUOTED = re.compile(rf"(?<![^{_MARKS} \r\n])'(?:[^'\r\n]|'(?=\w)|'')*+'(?![^{_MARKS} \r\n])")
_TIME_OR_ADDRESS = re.compile(r"\d:[0-5]\d(?::[0-5]\d)?(?![\d:])|:(?=[/\\])")
_COMMA_NUMBER = re.compile(digits_pattern(","))
_SAMPLE = 300_000
_LINES = 200


def find_dialect(text: str, separator: str | None) -> CsvDialect:
    """`separator` is the one that the user or the file has named."""
    lines = _first_lines(text)
    terminated = separator != ";" and _end_in_semicolons(lines)
    lines = [line.rstrip("; ") for line in lines] if terminated else lines
    if "'" in text[:_SAMPLE]:
        masked = [_SINGLE_QUOTED.sub("\0", line) for line in lines]
        if masked != lines and _single_quotes_enclose(lines, masked, mark := separator or _best_separator(masked)):
            return CsvDialect(mark, True, terminated and mark != ";")
    mark = separator or _best_separator(lines)
    return CsvDialect(mark, False, terminated and mark != ";")


def _first_lines(text: str) -> list[str]:
    """Each quoted cell is cut down to one letter, and each very long line to its start."""
    sample = _QUOTED.sub("q", text[:_SAMPLE].lstrip("\r\n"))
    lines = [line[:5000] for line in re.split(r"\r\n?|\n", sample, maxsplit=_LINES)[:_LINES] if line.strip()]
    return [line for line in lines if not line.startswith("# ")] or lines


def _end_in_semicolons(lines: list[str]) -> bool:
    """Whether they are there only at the end of each line, as in `1, I;`, while another mark is inside."""
    inner = [line.rstrip("; ") for line in lines]
    return (
        sum(not line.rstrip().endswith(";") for line in lines) <= len(lines) / 50
        and lines[:1] != inner[:1]
        and 2 * sum(";" in line for line in inner) < len(lines)
        and any(mark in inner[0] and mark in inner[-1] for mark in "\t|,")
        and not _one_column_of_numbers(inner)
    )


def _single_quotes_enclose(lines: list[str], masked: list[str], mark: str) -> bool:
    """They are apostrophes, unless they stand around a cell in most lines or make the lines more even."""
    separator = None if mark == WHITESPACE else mark
    before, after = ([line.split(separator) for line in version] for version in (lines, masked))
    gain = _commonest_length(after)[1] - _commonest_length(before)[1]
    cells = [cell.strip() for row in after for cell in row]
    enclosed, unclosed = cells.count("\0"), sum(cell.startswith("'") for cell in cells)
    return enclosed > 4 * unclosed and (gain > 0 or (gain == 0 and 2 * enclosed >= len(lines) and len(after[-1]) > 1))


def _commonest_length(rows: list[list[str]]) -> tuple[int, int]:
    """And how many rows have it."""
    return Counter(map(len, rows)).most_common(1)[0]


def _best_separator(lines: list[str]) -> str:
    """The mark that cuts the lines most evenly and leaves fewest other marks in cells."""
    if not lines or (len(lines) > 1 and (_one_column_of_numbers(lines) or _one_column_of_spaced_values(lines))):
        return NO_SEPARATOR
    marks = [*_USUAL, *(mark for mark in _UNUSUAL if _may_separate(mark, lines))]
    cuts = {mark: [line.split(mark) for line in lines] for mark in marks}
    scores = {mark: _score(rows, mark, marks) + _alone_cuts_header(mark, cuts) for mark, rows in cuts.items()}
    best = max(scores, key=lambda mark: scores[mark])
    words = [line.split() for line in lines]
    even_tabs = best == "\t" and len({len(row) for row in cuts[best] if len(row) > 1}) == 1 and scores[best] > 1.5
    if not even_tabs and _may_be_spaced(words) and _score(words, WHITESPACE, marks) > max(scores[best], 1.8):
        return WHITESPACE
    return best if scores[best] else NO_SEPARATOR


def _may_separate(mark: str, lines: list[str]) -> bool:
    """Whether an unusual mark cuts the lines evenly, from the header down, and is no punctuation as in `flat #3`."""
    if sum(mark in line for line in lines) < max(2, 0.7 * len(lines)):
        return False
    lines = [_TIME_OR_ADDRESS.sub("", line) for line in lines] if mark == ":" else lines
    if _has_plain_rival(mark, lines) or not (cut := [line for line in lines if mark in line]):
        return False
    rows = [line.split(mark) for line in lines[lines.index(cut[0]) :]]
    length, even = _commonest_length(rows)
    # Under a line that it does not cut, it must cut a header. Otherwise that line is the header.
    is_under_title = " " in lines[0] and not re.search(r"\d", cut[0]) and any(map(is_value, rows[-1]))
    has_header = cut[0] == lines[0] or is_under_title
    one_sided = re.compile(rf"(?:^|[{_USUAL}]) *{re.escape(mark)}| {re.escape(mark)}\S|\S{re.escape(mark)} ")
    punctuated = sum(bool(one_sided.search(line)) for line in cut)
    return length > 1 and even >= 0.9 * len(rows) - 1 and has_header and 2 * punctuated < len(cut)


def _has_plain_rival(mark: str, lines: list[str]) -> bool:
    """Whether a usual mark cuts every line alike, as no comma in a sentence does, and frees as many numbers."""
    for rival in _USUAL:
        counts = {line.count(rival) - line.count(f"{rival} ") for line in lines}
        if len(counts) == 1 and counts != {0}:
            ours, theirs = (sum(map(is_value, lines[-1].split(separator))) for separator in (mark, rival))
            if mark == ":" or theirs >= ours:
                return True
    return False


def _alone_cuts_header(mark: str, cuts: dict[str, list[list[str]]]) -> bool:
    """A list inside a cell, such as a|b|c, can cut every row evenly, but not the header too."""
    lengths = [len(row) for row in cuts[mark]]
    usual, even = _commonest_length(cuts[mark])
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


def _one_column_of_spaced_values(lines: list[str]) -> bool:
    """A name above values that have spaces in them, such as 15 March 2024 or 70 kg."""
    name, *cells = (line.strip() for line in lines)
    if re.search("[\t;|,]", name) or any(map(is_value, name.split())) or not all(map(is_value, cells)):
        return False
    units = {cell.split()[-1] for cell in cells}
    return all(map(is_date, cells)) or (len(units) == 1 and not is_value(min(units)))


def _score(rows: list[list[str]], mark: str, marks: list[str]) -> float:
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if lengths.total() < len(rows) / 3:
        return 0.0
    evenness = (lengths.total() + max(lengths.values())) / (2 * len(rows))
    used = sum(len(row) - 1 for row in rows)
    left, rivals = 0, [other for other in marks if other != ","]
    for cell in (cell for row in rows for cell in row):
        left += sum(cell.count(other) for other in rivals)
        if "," in cell and not is_value(cell):
            left += cell.count(",") - (cell.count(", ") if mark != WHITESPACE else 0)
    if mark == WHITESPACE:
        left += sum(cell.endswith(",") for row in rows for cell in row)
    return evenness + used / (used + left)
