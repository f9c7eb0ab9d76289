"""Finds where a table starts, and whether it has a header, from its first records."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest
from statistics import median

from umbel.tables.inference.spelling import is_blank, is_value, rough_number
from umbel.tables.layout.header_words import are_orange_lines, is_common_name, is_unit, opens_a_note
from umbel.tables.layout.numeric_names import labels_columns
from umbel.tables.layout.resemblance import MAX_SAMPLED_COLUMNS, RecordSample, shape_of

HEAD_RECORDS = 200
_MAX_TITLE_RECORDS, _MAX_NOTES_ABOVE_WORDS, _MAX_LINES_UNDER = 100, 12, 3
_MAX_WORDS_IN_A_ROW = 4  # different ones, in place of numbers
_CENSORED = re.compile(r"[<>≤≥~]=? ?[0-9.]")
_YEAR = re.compile(r"(?:19|20)\d\d")
_RULE = re.compile(r"[-=:+ ]+")


@dataclass(frozen=True)
class TableStart:
    """Positions among the records. Those before `body` that give no names are not part of the table."""

    header: int | None
    body: int
    tiers: tuple[int, ...] = ()  # further lines of names, for a header that leaves some columns without
    stray_rows: tuple[int, ...] = ()  # the lines above the header that look like rows


class _Head:
    """The first records, of which the later half is taken to be rows."""

    def __init__(self, written: list[list[str]]) -> None:
        self.written = [record[:MAX_SAMPLED_COLUMNS] for record in written]
        self.records = [[cell.strip() for cell in record] for record in self.written]
        self.present = [index for index, record in enumerate(self.records) if any(record)]
        self.later = self.present[len(self.present) // 2 :]
        self.rows = RecordSample([self.written[index] for index in self.later])
        self._below: dict[int, RecordSample] = {}

    @cached_property
    def usual(self) -> float:
        return median(sum(map(bool, self.records[index])) for index in self.later)

    @cached_property
    def filled(self) -> list[int]:
        """How many cells each record has. A short sentence with commas counts as one."""
        counts = [sum(map(bool, record)) for record in self.records]
        return [
            max(1, sum(bool(cell.strip()) for cell in self.rows.unspaced(written))) if 1 < count < self.usual else count
            for written, count in zip(self.written, counts, strict=True)
        ]

    @cached_property
    def is_ragged(self) -> bool:
        lengths = Counter(len(self.records[index]) for index in self.later)
        return len(lengths) > 2 and 2 * max(lengths.values()) < lengths.total()

    @cached_property
    def valued(self) -> list[int]:
        """The columns of numbers or dates."""
        width = max(len(self.records[index]) for index in self.later)
        return [column for column in range(width) if self.rows[column].holds_values]

    @cached_property
    def uncommented(self) -> list[int]:
        return [index for index in self.present if not _is_comment(self.records, index)] or self.present

    @cached_property
    def wide(self) -> list[int]:
        """A title is narrower than the table."""
        min_width = min(self.usual, max(2, 0.6 * self.usual))
        wide_enough = [
            index for index in self.uncommented[:_MAX_TITLE_RECORDS] if self._width_with_tiers(index) >= min_width
        ]
        return [index for index in wide_enough if not self._is_label(index)] or self.uncommented

    def _width_with_tiers(self, index: int) -> int:
        """A line of names that starts with blanks may leave the first columns to the lines above it."""
        record = self.records[index]
        if record[0] or self.filled[index] < 2 or any(map(is_value, record)):
            return self.filled[index]
        tiers = zip_longest(*self.records[max(index - 2, 0) : index + 1])
        return sum(map(any, tiers))

    def _is_label(self, index: int) -> bool:
        """As in `Source:,ONS`, which is neither a header nor a row."""
        first, *others = filter(None, self.records[index])
        are_rows_so = any(cell.endswith(":") for cell in self.rows[0].cells)
        return first.endswith(":") and not are_rows_so and not all(cell.endswith(":") for cell in others)

    def below(self, index: int) -> RecordSample:
        """The records under this one, except its copies."""
        if index not in self._below:
            others = [other for other in self.present if other > index and self.records[other] != self.records[index]]
            self._below[index] = RecordSample([self.written[other] for other in others])
        return self._below[index]

    def follows_gap(self, index: int) -> bool:
        return index > 0 and not any(self.records[index - 1])

    def is_sentence(self, index: int) -> bool:
        return self.rows.unspaced(self.written[index]) != self.written[index]

    def words_over_values(self, index: int) -> list[str]:
        record = self.records[index]
        cells = (record[column] for column in self.valued if column < len(record))
        return [cell for cell in cells if not is_blank(cell) and not is_value(cell)]

    def has_units(self, index: int) -> bool:
        words = self.words_over_values(index)
        return bool(words) and 2 * sum(map(is_unit, words)) >= len(words)


def find_start(records: list[list[str]]) -> TableStart:
    head = _Head(records)
    if not head.present:  # Its cells all lie past the columns looked at.
        return TableStart(None, 0)
    if len(records) > 3 and any(head.records[0]) and are_orange_lines(*head.records[1:3]):
        return TableStart(0, 3)
    candidates = _candidates_above_values(head) if head.valued else _candidates_above_words(head)
    if not candidates and len(first := head.records[0]) == head.usual - 1 and sum(map(is_common_name, first)) > 1:
        candidates = [0]  # One name short, so that none stands over the last column.
    if not candidates:
        untitled = (index for index in head.uncommented if not _is_title(head, index))
        return TableStart(None, next(untitled, head.present[0]))
    header = _best_header(head, candidates)
    body = header + 1
    while body <= header + _MAX_LINES_UNDER and body < len(records) - 1 and _continues_header(head, header, body):
        body += 1
    return TableStart(header, body, _tiers(head, header, body), _rows_above(head, header))


def _candidates_above_values(head: _Head) -> list[int]:
    """The records, before the rows begin, that have names where the rows have numbers or dates."""
    candidates: list[int] = []
    unnamed = 0
    for index in head.wide:
        is_apart = not unnamed or head.follows_gap(index) or not all(map(is_value, head.records[index]))
        if is_apart and _has_numeric_names(head, index):
            candidates.append(index)
        elif _names_columns(head.records[index], head.valued):
            may_be_row = not all(map(head.is_sentence, candidates)) or _rows_above(head, index)
            if not may_be_row or _is_unlike_rows(head, index):
                candidates.append(index)
        elif head.filled[index] >= head.usual:
            # Notes can have numbers too, but seldom ones that fit, or on many lines.
            unnamed += 1
            has_header = any(_name_score(head, other) >= 0.85 * head.usual for other in candidates)
            fits = candidates and not head.below(index).rejections(head.records[index])
            if unnamed > 5 or (fits and (has_header or unnamed > 1)):
                break
    return candidates


def _candidates_above_words(head: _Head) -> list[int]:
    """Among words, the first wide record is the header unless it is like the rows. A later one needs evidence."""
    candidates: list[int] = []
    for index in head.wide[:_MAX_NOTES_ABOVE_WORDS]:
        if _is_row_of_words(head, index):
            break
        is_settled = any(sum(map(is_common_name, head.records[other])) > 1 for other in candidates)
        if is_settled and head.filled[candidates[-1]] >= head.usual:
            break
        if not candidates or _is_unlike_rows(head, index) or _follows_notes(head, index, candidates):
            candidates.append(index)
        elif head.filled[index] >= head.usual and not head.below(index).rejections(head.records[index]):
            break
    return candidates


def _is_row_of_words(head: _Head, index: int) -> bool:
    """A header's cells seldom turn up again in their own columns, and it has some cell that no row would have."""
    record = head.records[index]
    cells = head.below(index).paired(record)
    if any(is_common_name(cell) and cell not in column.cells for cell, column in cells):
        return False
    copies = head.records[index + 1 :].count(record)
    if copies > max(1, 0.1 * len(head.present)):
        return True
    if head.is_ragged:  # As in baskets, a word has no column of its own.
        later = {cell for other in head.records[index + 1 :] for cell in other}
        return 2 * sum(cell in later for cell, _ in cells) >= len(cells)
    recognising = [column for cell, column in cells if column.recognises(cell)]
    against = head.below(index).rejections(record)
    categories = sum(column.is_categorical for column in recognising)
    return bool(recognising) and 2 * len(recognising) >= len(cells) and (not against or categories >= against)


def _is_unlike_rows(head: _Head, index: int) -> bool:
    """Whether a record is surely not a row, even one with a word such as `absent` in place of a number."""
    record, rows = head.records[index], head.below(index)
    cells = rows.paired(record)
    # Price and Day are surnames too, so one common name among many cells is not enough.
    common = sum(is_common_name(cell) and cell not in column.cells for cell, column in cells)
    if common > 1 or 2 * common >= len(cells) > 0:
        return True
    if rows.recognises(record):
        return False
    texts = [column.rejects(cell) for cell, column in cells if not column.holds_values]
    words = set(head.words_over_values(index))
    if not head.valued:
        follows_notes = any(opens_a_note(head.records[other][0]) for other in head.present if other < index)
        return (len(texts) > 2 and all(texts)) or (follows_notes and 2 * sum(texts) >= len(texts))
    if any(map(_CENSORED.match, words)):
        return False
    return len(words) > 2 or head.follows_gap(index) or (all(texts) and len(words) > (0 if len(texts) > 1 else 1))


def _follows_notes(head: _Head, index: int, earlier: list[int]) -> bool:
    """Whether it is the first record to fill the table's width, under lines that are not one header with a gap."""
    if head.filled[index] <= max(head.filled[other] for other in earlier):
        return False
    above = head.wide.index(index)
    is_note = above > 1 or _name_score(head, earlier[0]) < head.filled[earlier[0]]
    return above <= 2 if head.follows_gap(index) else is_note and not head.below(index).recognises(head.records[index])


def _best_header(head: _Head, candidates: list[int]) -> int:
    """Of the fullest, the one that reads most like names. Notes come before a header, and one more line may follow."""
    width = max(len(head.records[index]) for index in head.later)
    if any(head.filled[index] == width for index in candidates):
        candidates = [index for index in candidates if head.filled[index] <= width]
    fullest = max(head.filled[index] for index in candidates)
    finalists = [index for index in candidates if head.filled[index] >= fullest - 1]
    scores = {index: _name_score(head, index) for index in finalists}
    under_names = {index + 1 for index in finalists if scores[index] >= head.filled[index]}
    scores = {index: score for index, score in scores.items() if index not in under_names or not head.has_units(index)}
    best = [index for index in scores if scores[index] == max(scores.values())]
    # Among words, a later candidate is there because of its evidence.
    return best[0] if best[-1] - best[0] == 1 and head.valued else best[-1]


def _name_score(head: _Head, index: int) -> float:
    """One for each different name, and less for a phrase or a number."""
    record = head.records[index]
    number = 0.9 if head.valued and _has_numeric_names(head, index) else 0
    score = 0.0 if record[0] or not all(record[1:]) else 1.0  # Row names often have no name of their own.
    for cell in set(record) - {""}:
        is_phrase = len(cell.split()) > 3 or cell.endswith((":", ".", "}"))
        score += number if is_value(cell) else 0.5 if is_phrase else 1
    return round(score - 0.05 if opens_a_note(record[0]) or head.is_sentence(index) else score, 2)


def _continues_header(head: _Head, header: int, index: int) -> bool:
    """Whether this is a rule, a line of units or more names, and not a first row with words in place of numbers."""
    record = head.records[index]
    if any(record) and all(_RULE.fullmatch(cell) for cell in record if cell) and max(map(len, record)) > 2:
        return True
    if _is_line_of_years(head, index):
        return True
    words = head.words_over_values(index)
    if _names_the_rest(head, header, index) and (len(words) > 1 or _has_numeric_names(head, index)):
        return not head.below(index).recognises(record)
    if not words or any(map(is_value, record)) or head.below(index).recognises(record):
        return False
    has_other_words = len(head.rows.paired(record)) > len(words)
    if head.has_units(index):
        return len(words) > 1 or not has_other_words or _is_unlike_rows(head, index)
    # A row would have something in the columns of text, if there are any.
    has_text_columns = len(head.valued) < head.usual
    if not has_other_words:
        is_tier = len(set(words)) == len(words) > 1 or head.filled[header] < head.usual
        return _is_unlike_rows(head, index) or (has_text_columns and is_tier)
    is_named_unlike_rows = head.below(index).rejections(record) > len(words)
    return _is_unlike_rows(head, index) and (is_named_unlike_rows or len(set(words)) > _MAX_WORDS_IN_A_ROW)


def _is_line_of_years(head: _Head, index: int) -> bool:
    """Years over the amounts, and nothing in the columns of text that every row fills."""
    record, rows = head.records[index], head.below(index)
    years = [column for column, cell in enumerate(record) if _YEAR.fullmatch(cell)]
    if len(years) < 2 or len(years) < head.filled[index] or record[0] or rows[0].holds_values:
        return False
    has_years = all(_YEAR.fullmatch(cell) for column in years for cell in rows[column].cells)
    return not has_years and all(head.records[other][0] for other in head.present if other > index)


def _names_the_rest(head: _Head, header: int, index: int) -> bool:
    """Whether it has a cell in some column, past the first, that the header leaves without a name."""
    names = head.records[header]
    return any(cell and not name for name, cell in zip(names[1:], head.records[index][1:], strict=False))


def _tiers(head: _Head, header: int, body: int) -> tuple[int, ...]:
    """The lines of names that adjoin the header."""
    top = header
    while top and _is_tier(head, top - 1, header):
        top -= 1
    under = [index for index in range(header + 1, body) if _names_the_rest(head, header, index)]
    return (*range(top, header), *(index for index in under if not head.has_units(index)))


def _is_tier(head: _Head, index: int, header: int) -> bool:
    """A title has one cell, at the left, and a note has phrases or is narrower than the table."""
    record = head.records[index]
    if not any(record[1:]) or index not in head.uncommented or len(record) < min(3, len(head.records[header])):
        return False
    is_note = any(cell.endswith(":") for cell in record) or opens_a_note(record[0]) or len(record[0].split()) > 4
    return (head.filled[index] > 1 or not record[0]) and not is_note


def _rows_above(head: _Head, header: int) -> tuple[int, ...]:
    """The records just above this one that fit the rows in every cell."""
    rows, top = head.below(header), header
    while head.valued and top and top - 1 in head.wide:
        record = head.records[top - 1]
        fits = any(is_value(cell) for cell in record) and not rows.rejections(record)
        is_whole = head.filled[top - 1] >= head.usual or rows.recognises(record)
        if not fits or not is_whole or _has_numeric_names(head, top - 1):
            break
        top -= 1
    return tuple(range(top, header))


def _has_numeric_names(head: _Head, index: int) -> bool:
    record = head.records[index]
    rows = [head.records[other] for other in head.later if head.records[other] != record]
    # In a file sorted by group, the first row is unlike the later ones, but so is the second.
    following = head.records[index + 1] if index + 1 < len(head.records) else []
    return any(map(is_value, record)) and labels_columns(record, rows) and not labels_columns(following, rows)


def _names_columns(record: list[str], valued: list[int]) -> bool:
    cells = [record[column] for column in valued if column < len(record) and record[column]]
    names = sum(not is_value(cell) and not is_blank(cell) for cell in cells)
    numbers = [number for cell in cells if (number := rough_number(cell)) is not None]
    rising = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))
    return names > 0 and (2 * names >= sum(map(is_value, cells)) + names or rising)


def _is_comment(records: list[list[str]], index: int) -> bool:
    if not records[index][0].startswith(("# ", "##", "//", "% ")) and records[index][0] != "#":
        return False
    # "% fat" and "# of visits" name columns, and NumPy writes a header as a comment.
    below = records[index + 1] if index + 1 < len(records) else []
    fits = len(below) in (len(records[index]), len(records[index]) - (records[index][0] == "#"))
    return not (fits and sum(map(bool, records[index])) > 1 and any(map(is_value, below)))


def _is_title(head: _Head, index: int) -> bool:
    """With no header to mark the start, only a lone piece of text that is unlike its column is safely not a row."""
    cell, column = next(iter(head.below(index).paired(head.records[index])), ("", None))
    if column is None or head.filled[index] > 1 or head.usual <= 1 or is_value(cell):
        return False
    if any(cell in record for record in head.records[index + 1 :]):
        return False
    return head.follows_gap(index + 1) or " " in cell or shape_of(cell) not in column.shapes
