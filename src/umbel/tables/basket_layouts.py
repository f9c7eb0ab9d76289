"""Tells the three layouts of baskets apart, and reads each as a matrix of baskets by items."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.tables.column_types import usual_spellings
from umbel.tables.spelling import is_blank, is_value
from umbel.tables.table import Column, Table

LINES_LOOKED_AT, _LINES_ABOVE = 2000, 6
_BASKET_WORDS = "basket|transaction|trans|txn|tid|order|invoice|receipt|ticket|cart|session|bill"
_BASKET = re.compile(rf"(?i)({_BASKET_WORDS})[\W_]*(id|no\.?|nr|num|number|key)?")
_ITEMS = [re.compile(rf"(?i)(item|product|article|goods|sku|stock|description)s?[\W_]*{end}") for end in
          ("(name|description|title)?", "(id|no|code|number)")]  # fmt: skip
_HEADING = re.compile(rf"(?i)(({_BASKET_WORDS}|item|product|article)(s|\(s\))?)?[\W_]*(id|no)?")
_NUMBERED = re.compile(r"(.*?)(\d+)")
_YES, _NO = {"1", "true", "yes", "y", "t", "x"}, {"0", "false", "no", "n", "f"}


@dataclass(frozen=True)
class Baskets:
    matrix: Any  # sparse, basket by item
    items: list[str]
    layout: str  # in words
    notes: list[str] = field(default_factory=list)


def gathered(baskets: Ints, cells: Any, count: int, layout: str, notes: Sequence[str] = ()) -> Baskets:
    """From each cell's basket and its Arrow text. An item counts once in a basket, however it is spelled."""
    encoded = pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("").dictionary_encode()
    names, codes = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
    usual = usual_spellings(dict(zip(names, np.bincount(codes).tolist(), strict=True)))
    items = sorted({usual.get(name, name) for name in names if not is_blank(name)})
    places = {item: place for place, item in enumerate(items)}
    codes = np.array([places.get(usual.get(name, name), -1) for name in names], np.int64)[codes]
    known = (codes >= 0) & (baskets >= 0)
    matrix = sparse.csr_array((np.ones(known.sum(), bool), (baskets[known], codes[known])), (count, len(items)))
    return Baskets(matrix, items, layout, list(notes))


def are_lines(records: Sequence[Sequence[str]]) -> bool:
    """In a table a value keeps to its column, or many columns share a few. Items wander, and come once in a line."""
    records = [record for record in records[:LINES_LOOKED_AT] if any(record)]
    body = records[_heading_lines(records) :]
    filled = [[cell for cell in record if cell] for record in body]
    if not body:
        return False
    has_gaps = sum(list(one[: len(own)]) != own for one, own in zip(body, filled, strict=True)) > len(body) / 5
    if _commonest_share(map(len, body)) < 0.6 and len(body) > 20 and not has_gaps:
        return True
    columns = defaultdict(set)
    for cells in filled:
        for place, cell in enumerate(cells):
            columns[cell].add(place)
    cells = [cell for own in filled for cell in own]
    wander = sum(len(columns[cell]) > 1 for cell in cells) > 0.3 * len(cells)
    repeat = sum(len(set(own)) < len(own) for own in filled) > len(filled) / 2
    is_even = _commonest_share(map(len, filled)) > 0.8
    is_named = len(body) == len(records) and not set(filled[0]) & set(cells[len(filled[0]) :])
    return wander and not repeat and not ((is_even or has_gaps) and (is_named or all(map(is_value, filled[-1]))))


def _commonest_share(values: Iterable[int]) -> float:
    counts = Counter(values)
    return max(counts.values()) / counts.total()


def _heading_lines(records: Sequence[Sequence[str]]) -> int:
    """A heading such as `Item 1, Item 2` or `items`, and any title above it."""
    for place, record in enumerate(records[:_LINES_ABOVE]):
        cells = [cell for cell in record if cell]
        numbered = [found for cell in cells if (found := _NUMBERED.fullmatch(cell))]
        counts_up = len(numbered) > 1 and set(np.diff([int(one[2][:9]) for one in numbered])) == {1}
        is_heading = all(_HEADING.fullmatch(cell) or (counts_up and _NUMBERED.fullmatch(cell)) for cell in cells)
        later = {cell for one in records[place + 1 : LINES_LOOKED_AT] for cell in one[not "".join(record[:1]) :]}
        if cells and is_heading and len(later & set(cells)) <= len(cells) // 2:
            return place + 1
        if later & set(cells):
            # Lines whose every item is seen once are titles, where baskets like that are rare.
            counts = Counter(cell for one in records[:LINES_LOOKED_AT] for cell in one)
            lone = sum(
                any(one) and all(counts[cell] == 1 for cell in one if cell) for one in records[place:LINES_LOOKED_AT]
            )
            above = [one for one in records[:place] if any(one)]
            is_set_off = place and not any(records[place - 1])
            are_sentences = all(" " in one[0] and not any(one[1:]) for one in above) and len(records) > 30
            return place if above and (is_set_off or are_sentences) and lone < len(records) / 50 else 0
    return 0


def of_lines(records: Sequence[Sequence[str]], header: int | None) -> Baskets:
    skipped = _heading_lines(records) if header is None else header
    lines = [record for record in records[skipped:] if any(record) and not record[0].startswith("```")]
    notes = [f"{counted(skipped, 'line')} at the top named no items. --header 0 keeps every line."] * bool(skipped)
    firsts = {line[0] for line in lines}
    has_index = skipped and not "".join(records[skipped - 1][:1])
    if len(firsts) == len(lines) > 3 and (has_index or not any(cell in firsts for line in lines for cell in line[1:])):
        lines = [line[1:] for line in lines]
        notes.append("The first cell of each line was taken as the basket's name, since none comes twice.")
    cells = pa.array([cell for line in lines for cell in line], pa.large_string())
    baskets = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    return gathered(baskets, cells, len(lines), "one basket a line", notes)


def pair_columns(table: Table) -> tuple[Column | None, Column | None]:
    """The columns of the basket and of the item, as far as their names or their values show."""
    basket, *items = (
        next((one for one in table.columns if name.fullmatch(one.name)), None) for name in (_BASKET, *_ITEMS)
    )
    item = items[0] or items[1]
    if len(table.columns) == 2:
        runs = {one.name: 1 + np.count_nonzero(np.diff(one.categories[0])) for one in table.columns}
        sizes = {one.name: len(one.categories[1]) for one in table.columns}
        likeliest = min(table.columns, key=lambda one: (runs[one.name] > sizes[one.name], -sizes[one.name]))
        if basket or item or sizes[likeliest.name] > min(20, len(table) / 8):
            basket = basket or next(one for one in (likeliest, *table.columns) if one is not item)
            item = next(one for one in table.columns if one is not basket)
    return basket, item


def of_pairs(table: Table, keys: Sequence[Column], item: Column) -> Baskets:
    """With no keys each row is a basket. A cell may list several items."""
    baskets, notes = np.arange(len(table)), []
    if keys:
        codes = np.column_stack([one.categories[0] for one in keys])
        named = np.flatnonzero((codes >= 0).all(axis=1))
        if len(np.unique(codes[named], axis=0)) == len(named) < 0.8 * len(table) and 0 in named:
            codes = codes[named[np.searchsorted(named, np.arange(len(table)), "right") - 1]]
            notes.append("Each basket is named on one row only, so the unnamed rows beneath it were taken as its own.")
        known, baskets = (codes >= 0).all(axis=1), np.full(len(table), -1)
        baskets[known] = np.unique(codes[known, 0] if len(keys) == 1 else codes[known], True, True, axis=0)[2]
        notes += [f"{counted(int((~known).sum()), 'row')} named no basket."] * (not known.all())
    cells, count = item.values.cast(pa.large_string()), int(baskets.max()) + 1
    if count > 0.9 * len(table) and (mark := _list_mark(cells)):
        lists = pc.split_pattern(pc.utf8_trim(cells, "[]{}"), mark)
        cells, baskets = pc.utf8_trim(lists.flatten(), " '\""), baskets[np.asarray(pc.list_parent_indices(lists))]
    elif count == len(table):
        raise UmbelError(
            f"No basket has two items of '{shorten(item.name)}'. Name the columns that make a basket with --basket, "
            "or take each row as one with --form table.",
            "basket",
        )
    basket = f"each {listing(one.name for one in keys)}" if keys else "each row"
    return gathered(baskets, cells, count, f"a basket for {basket}, with the items in {shorten(item.name)}", notes)


def _list_mark(cells: Any) -> str | None:
    shares = {mark: pc.mean(pc.match_substring(cells, mark)).as_py() or 0 for mark in ";|,"}
    return next((mark for mark in shares if shares[mark] > 0.2), None)


def is_tally(column: Column) -> bool:
    """Ticks, or counts that are mostly nothing."""
    if column.is_number:
        numbers = np.nan_to_num(column.numbers)
        return bool((numbers == np.abs(numbers.round())).all() and (numbers.max() <= 1 or np.median(numbers) == 0))
    return {level.lower() for level in column.categories[1]} <= _YES | _NO


def of_table(rows: int, tallies: Sequence[Column], categories: Sequence[Column], notes: Sequence[str]) -> Baskets:
    """A tally is an item where it is ticked. A category has an item for each of its values."""
    blocks, items = [], []
    for column in (*tallies, *categories):
        codes, levels = column.categories
        if any(column is one for one in tallies):
            codes, names = np.array([*(-(one.lower() in _NO) for one in levels), -1])[codes], [column.name]
        else:
            names = [f"{column.name}={level}" for level in levels]
        known = np.flatnonzero(codes >= 0)
        blocks.append(sparse.csr_array((np.ones(len(known), bool), (known, codes[known])), (rows, len(names))))
        items += names
    return Baskets(sparse.hstack(blocks, "csr"), items, "one basket a row of a table", list(notes))
