"""Baskets that are written one to a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.steps.baskets.layouts import BASKET_WORDS, COMMENT_NAME, Baskets, baskets_from_cells
from umbel.tables.arrow.text import filled_cells
from umbel.tables.inference.spelling import is_value

SNIFFED_LINES, _LINES_ABOVE = 2000, 6
_HEADING = re.compile(rf"(?i)(({BASKET_WORDS}|item|product|article)(s|\(s\))?)?[\W_]*(id|no)?")
_NUMBERED = re.compile(r"(.*?)(\d+)")


def wandering_share(lines: Sequence[Sequence[str]]) -> float:
    """The share of the cells whose text also stands at another place in some line."""
    positions = defaultdict(set)
    for line in lines:
        for index, cell in enumerate(line):
            positions[cell].add(index)
    return float(np.mean([len(positions[cell]) > 1 for line in lines for cell in line] or [False]))


def are_lines(records: Sequence[Sequence[str]]) -> bool:
    """In a table a value keeps to its column, or many columns share a few. Items wander, and come once in a line."""
    records = [record for record in records[:SNIFFED_LINES] if any(record)]
    body = records[_heading_lines(records, len(records)) :]
    filled = [[cell for cell in record if cell] for record in body]
    if not body:
        return False
    has_gaps = sum(list(record[: len(line)]) != line for record, line in zip(body, filled, strict=True)) > len(body) / 5
    if _commonest_share(map(len, body)) < 0.6 and len(body) > 20 and not has_gaps:
        return True
    cells = [cell for line in filled for cell in line]
    wander = wandering_share(filled) > 0.3
    repeat = sum(len(set(line)) < len(line) for line in filled) > len(filled) / 2
    is_even = _commonest_share(map(len, filled)) > 0.8
    is_named = len(body) == len(records) and not set(filled[0]) & set(cells[len(filled[0]) :])
    has_amounts = all(map(is_value, filled[-1])) or sum("." in cell and is_value(cell) for cell in filled[-1]) > 1
    return wander and not repeat and not ((is_even or has_gaps) and (is_named or has_amounts))


def _are_items(records: Sequence[Sequence[str]]) -> bool:
    """Whether the cells take any place and hardly ever come twice in a line, as answers on one scale would."""
    lines = [[cell for cell in record if cell] for record in records]
    repeats = sum(len(set(line)) < len(line) for line in lines)
    return wandering_share(lines) > 0.7 and repeats <= len(lines) / 20


def _commonest_share(values: Iterable[int]) -> float:
    counts = Counter(values)
    return max(counts.values()) / counts.total()


def _heading_lines(records: Sequence[Sequence[str]], count: int) -> int:
    """A heading such as `Item 1, Item 2` or `items`, and any title above it, among the first of `count` records."""
    for index, record in enumerate(records[:_LINES_ABOVE]):
        cells = [cell for cell in record if cell]
        numbered = [match for cell in cells if (match := _NUMBERED.fullmatch(cell))]
        counts_up = len(numbered) > 1 and set(np.diff([int(match[2][:9]) for match in numbered])) == {1}
        is_heading = all(_HEADING.fullmatch(cell) or (counts_up and _NUMBERED.fullmatch(cell)) for cell in cells)
        if cells and COMMENT_NAME.fullmatch(cells[-1]):
            sizes = [sum(map(bool, line)) for line in records[index:SNIFFED_LINES]]
            is_heading = _commonest_share(sizes) <= 0.8 or max(set(sizes), key=sizes.count) > len(record)
            is_heading = is_heading or _are_items([line[:-1] for line in records[index + 1 : SNIFFED_LINES]])
        later = {cell for row in records[index + 1 : SNIFFED_LINES] for cell in row[not "".join(record[:1]) :]}
        if cells and is_heading and len(later & set(cells)) <= len(cells) // 2:
            return index + 1
        if later & set(cells):
            # Lines whose every item is seen once are titles, where baskets like that are rare.
            counts = Counter(cell for row in records[:SNIFFED_LINES] for cell in row)
            rest = records[index:SNIFFED_LINES]
            lone = sum(any(row) and all(counts[cell] == 1 for cell in row if cell) for row in rest)
            above = [row for row in records[:index] if any(row)]
            is_set_off = index and not any(records[index - 1])
            are_sentences = all(" " in row[0] and not any(row[1:]) for row in above) and count > 30
            return index if above and (is_set_off or are_sentences) and lone < count / 50 else 0
    return 0


def baskets_from_lines(records: pa.LargeListArray, header: int | None, may_have_comments: bool) -> Baskets:
    head = records[:SNIFFED_LINES].to_pylist()
    skipped = _heading_lines(head, len(records)) if header is None else header
    notes: list[str] = []
    if skipped:
        notes.append(Hint("{} at the top named no items. {header=0} keeps every line.", counted(skipped, "line")))
    lines = _where(records[skipped:], filled_cells(records[skipped:]) > 0)
    is_fence = np.asarray(pc.starts_with(pc.list_element(lines, 0), "```"))
    if fences := int(is_fence.sum()):
        notes.append(f"{counted(fences, 'line')} set aside (a Markdown fence).")
    firsts = pc.list_element(lines := _where(lines, ~is_fence), 0).unique()
    if len(firsts) == len(lines) > 3:
        rest, has_index = pc.list_slice(lines, 1), skipped and not "".join(records[skipped - 1].as_py()[:1])
        if has_index or not pc.is_in(rest.flatten(), firsts).true_count:
            lines = rest
            notes.append("The first cell of each line was taken as the basket's name, since none comes twice.")
    has_comments = may_have_comments and _comments(lines[:SNIFFED_LINES].to_pylist())
    cells, baskets = lines.flatten(), np.repeat(np.arange(len(lines)), np.asarray(lines.value_lengths()))
    if has_comments and (comments := _comments(lines.to_pylist())):
        is_comment = pc.is_in(cells, pa.array(list(comments), cells.type))
        example = shorten(cells.filter(is_comment)[0].as_py(), 40)
        cells = pc.if_else(is_comment, None, cells)
        note = f"Free text at the ends of lines, such as '{example}', was not taken as items."
        notes.append(note + Hint(" {form=lines} keeps it."))
    return baskets_from_cells(baskets, cells, len(lines), "one basket a line", notes)


def _where(lines: pa.LargeListArray, is_kept: Bools) -> pa.LargeListArray:
    return lines if is_kept.all() else lines.filter(is_kept)


def _comments(records: Sequence[Sequence[str]]) -> set[str]:
    """Cells that come once or are wordy, if such cells are common at the ends of lines and rare elsewhere."""
    lines = [line for record in records if (line := [cell for cell in record if cell])]
    if not lines:
        return set()
    counts = Counter(cell for line in lines for cell in line)
    usual_words = median(len(line[0].split()) for line in lines)
    odd = {cell for cell, count in counts.items() if count == 1 or len(cell.split()) >= usual_words + 2}
    ends = [max((index + 1 for index, cell in enumerate(line) if cell not in odd), default=0) for line in lines]
    inner = [cell for line, end in zip(lines, ends, strict=True) for cell in line[:end] if cell in odd]
    tails = [line[end:] for line, end in zip(lines, ends, strict=True) if 0 < end < len(line)]
    if len({tuple(tail) for tail in tails}) < 4 or len(tails) < max(len(lines) / 20, 10 * len(inner)):
        return set()
    comments = {cell for line, end in zip(lines, ends, strict=True) for cell in line[end:]} - set(inner)
    items = counts.keys() - odd
    joined = [tail[0] for tail in tails if any(tail[0][: gap.start()] in items for gap in re.finditer(r"\W", tail[0]))]
    if len(joined) > 0.6 * len(tails):
        remedy = Hint("Put a separator between them, or take such cells as items with {form=lines}.")
        raise UmbelError(f"Lines end in an item with free text, such as '{shorten(joined[0], 40)}'.", "form", remedy)
    # Where every line has a comment, a short one such as "thanks" is told by its place alone.
    last_only = {line[-1] for line in lines} - {cell for line in lines for cell in line[:-1]}
    return comments | last_only if all(line[-1] in last_only for line in lines) else comments
