"""Baskets that have a row for each item, or a cell that lists their items."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.steps.baskets.layouts import BASKET_WORDS, COMMENT_NAME, Baskets, baskets_from_cells
from umbel.steps.baskets.lines import SNIFFED_LINES, wandering_share
from umbel.tables.arrow.text import all_match
from umbel.tables.table import Column, Table

_BASKET = re.compile(rf"(?i)({BASKET_WORDS})[\W_]*(id|no\.?|nr|num|number|key)?")
_ITEMS = [re.compile(rf"(?i)(item|product|article|goods|sku|stock|description)s?[\W_]*{end}") for end in
          ("(name|description|title)?", "(id|no|code|number)")]  # fmt: skip
ISSUER_NAME = re.compile(
    r"(?i)(store|shop|branch|outlet|site|location|till|register|terminal|pos|filiale|customer|year)"
    r"[\W_]*(id|no\.?|nr|num|number|key|code|name)?"
)
_FEWEST_BASKETS, _LARGEST_MEAN_SIZE = 20, 50


def pair_columns(
    columns: Sequence[Column], keys: Sequence[Column], item: Column | None
) -> tuple[Sequence[Column], Column | None]:
    """Completes the columns of the basket and the item, by their names or values. With no item it is a table."""
    free = [column for column in columns if not any(column is named for named in (*keys, item))]
    item = item or next((column for name in _ITEMS for column in free if name.fullmatch(column.name)), None)
    keys = keys or [column for column in free if _BASKET.fullmatch(column.name)][:1]
    free = [column for column in free if not any(column is named for named in (*keys, item))]
    free = [column for column in free if not COMMENT_NAME.fullmatch(column.name)]
    if not item and (lists := [column for column in free if _lists_items(column)]):
        if len(lists) > 1:
            names = listing(column.name for column in lists)
            remedy = Hint("Name that of the items with {item}.")
            raise UmbelError(f"Several columns hold lists: {names}.", "item", remedy)
        item = lists[0]
    if is_guessed := not keys and not (item and _lists_items(item)):
        keys = _guessed_key(free, item, len(columns) == 2)
    if item or not keys:
        return keys, item
    free = [column for column in free if column is not keys[0]]
    if len(columns) == 2 and free:
        return keys, free[0]
    baskets = basket_numbers(keys)
    if baskets.max() + 1 >= 0.9 * len(baskets):
        return keys, None
    texts = [column for column in free if not column.is_number and not column.is_date]
    varying = [column for column in texts if varies_within(column, baskets)]
    # A table of many categories may well have one with many values.
    if is_guessed and (not varying or (len(varying) > 3 and not _is_in_runs(keys[0]))):
        return [], None
    if len(varying) != 1 or (is_guessed and not varies_within(varying[0], baskets, 0.5)):
        remedy = Hint("If they make a basket, give {basket} and {item}; if each row is one, give {form=table}.")
        remedy += f" The columns are: {listing(column.name for column in columns)}."
        raise UmbelError(f"Several rows share each {listing(key.name for key in keys)}.", "item", remedy)
    return keys, varying[0]


def _guessed_key(free: Sequence[Column], item: Column | None, is_one_of_two: bool) -> list[Column]:
    if is_one_of_two and any(map(_has_fractions, free)):
        return []
    candidates = [column for column in free if is_one_of_two or (len(column.categories[1]) > 3 and not column.is_date)]
    candidates = [column for column in candidates if not _has_fractions(column)]
    candidates.sort(key=lambda column: (not _is_in_runs(column), not _is_code(column), -len(column.categories[1])))
    for column in candidates:
        rows, count = len(column.values), len(column.categories[1])
        if is_one_of_two and (item or count > min(_FEWEST_BASKETS, rows / 8)):
            if _is_code(column) or _is_in_runs(column) or any(_never_repeats(other, column) for other in (*free, item)):
                return [column]
            if count > _FEWEST_BASKETS:
                remedy = "Give {basket} '{}' if that names one, or {form=table} if each row is one."
                raise UmbelError("It is not clear what makes a basket.", "basket", Hint(remedy, shorten(column.name)))
        is_many = count > _FEWEST_BASKETS or (_is_code(column) and count > max(rows / 8, 3))
        if not is_many or not rows / _LARGEST_MEAN_SIZE < count < 0.8 * rows:
            continue
        # Ages and scores are whole numbers too, but there are not hundreds of them.
        is_key = _is_code(column) and (not column.is_number or (count > 100 and _is_dense(column)))
        if is_key or _is_in_runs(column) or any(_never_repeats(other, column) for other in (*free, item)):
            return [column]
    return []


def _has_fractions(column: Column) -> bool:
    return column.is_number and bool((column.numbers % 1 > 0).any())


def _is_in_runs(column: Column) -> bool:
    codes, levels = column.categories
    return int(np.count_nonzero(np.diff(codes[codes >= 0]))) < len(levels)


def _is_code(column: Column) -> bool:
    return not column.is_date and all_match(pa.array(column.categories[1][:1000], pa.string()), r"^[\w#/-]*\d[\w/-]*$")


def _is_dense(column: Column) -> bool:
    return bool(len(column.categories[1]) > 0.8 * (np.nanmax(column.numbers) - np.nanmin(column.numbers)))


def _equal_pairs(*codes: Ints) -> float:
    combined = codes[0].astype(np.int64) * (codes[-1].max() + 2) + codes[-1]
    counts = np.unique(combined[codes[0] >= 0], return_counts=True)[1]
    return float(counts @ (counts - 1.0)) / 2


def _never_repeats(item: Column | None, key: Column) -> bool:
    """Whether rows of one key have the same item far less often than chance would give."""
    if item is None or item.is_number:
        return False
    keys, items, rows = key.categories[0], item.categories[0], len(key.values)
    expected = _equal_pairs(keys) * _equal_pairs(items) / max(rows * (rows - 1) / 2, 1)
    return expected > 10 and _equal_pairs(keys, items) < expected / 4


def varies_within(column: Column, baskets: Ints, most_alike: float = 0.9, least_alike: float = 0) -> bool:
    """By the share of the pairs of rows in one basket that have the same value."""
    pairs = _equal_pairs(baskets)
    return least_alike * pairs <= _equal_pairs(baskets, column.categories[0]) < most_alike * pairs


def _list_mark(column: Column) -> str | None:
    if column.is_number or column.is_date:
        return None
    shares = {mark: pc.mean(pc.match_substring(column.values, mark)).as_py() or 0 for mark in ";|,"}
    if mark := next((mark for mark in shares if shares[mark] > 0.2), None):
        return mark
    # Spaces part items only where a few words, in any order, make many cells.
    cells = [cell.split() for cell in set(column.values.drop_null()[:SNIFFED_LINES].to_pylist())]
    is_spaced = 4 * len({word for cell in cells for word in cell}) < len(cells) and wandering_share(cells) > 0.8
    return " " if is_spaced else None


def _lists_items(column: Column) -> bool:
    """The parts of a list change places from cell to cell. Those of a name such as 'Boots, brown' do not."""
    if not (mark := _list_mark(column)):
        return False
    cells = column.values.drop_null()[:SNIFFED_LINES].to_pylist()
    return wandering_share([[part.strip(" '\"[]{}") for part in cell.split(mark)] for cell in cells]) > 0.3


def basket_numbers(keys: Sequence[Column], notes: list[str] | None = None) -> Ints:
    """-1 for a row that names no basket."""
    codes, notes = np.column_stack([key.categories[0] for key in keys]), [] if notes is None else notes
    named, rows = np.flatnonzero((codes >= 0).all(axis=1)), len(codes)
    if len(named) < 0.8 * rows and len(np.unique(codes[named], axis=0)) == len(named) and 0 in named:
        codes = codes[named[np.searchsorted(named, np.arange(rows), "right") - 1]]
        notes.append("Each basket is named on one row only, so the unnamed rows beneath it were taken as its own.")
    is_named, baskets = (codes >= 0).all(axis=1), np.full(rows, -1)
    baskets[is_named] = np.unique(codes[is_named, 0] if len(keys) == 1 else codes[is_named], True, True, axis=0)[2]
    if not is_named.all():
        notes.append(f"{counted(int((~is_named).sum()), 'row')} named no basket.")
    return baskets


def check_key_is_whole(keys: Sequence[Column], item: Column, others: Sequence[Column]) -> None:
    """Receipt numbers may restart in each store or on each day. One order may also span stores, so the user decides."""
    baskets = basket_numbers(keys)
    if splitters := [column for column in others if _splits_baskets(column, baskets, item.categories[0])]:
        key = ",".join(shorten(column.name) for column in keys)
        full_key = ",".join(shorten(column.name) for column in (*splitters, *keys))
        cause = f"The same {key} comes with more than one {listing(column.name for column in splitters)}."
        remedy = "If those are different baskets, give {basket} '{}'; if they are one, give {basket} '{}'."
        raise UmbelError(cause, "basket", Hint(remedy, full_key, key))


def _splits_baskets(column: Column, baskets: Ints, items: Ints) -> bool:
    if _has_fractions(column) or (column.is_number and (column.numbers < 0).any()):
        return False
    codes, levels = column.categories
    is_filled = (codes >= 0) & (baskets >= 0)
    if len(levels) < 2 or not is_filled.any():
        return False
    codes, baskets, items = codes[is_filled], baskets[is_filled], items[is_filled]
    alike = _equal_pairs(baskets, codes) / pairs if (pairs := _equal_pairs(baskets)) else 1
    # An aisle or a price goes with the item.
    if alike == 1 or 0 < 0.9 * _equal_pairs(items) <= _equal_pairs(items, codes):
        return False
    if ISSUER_NAME.fullmatch(column.name):
        return True
    if alike > 0.7:
        return False
    sub_baskets = np.unique(baskets * len(levels) + codes, return_inverse=True)[1]
    runs = np.count_nonzero(np.diff(sub_baskets)) + 1
    is_apart = np.count_nonzero(np.diff(baskets)) + 1 > 1.3 * len(np.unique(baskets))
    if is_apart and runs == sub_baskets.max() + 1 < 0.7 * len(sub_baskets):
        return True
    # Merged baskets repeat their items, and the true ones hardly do.
    expected = alike * _equal_pairs(baskets, items)
    return expected > 10 and _equal_pairs(sub_baskets, items) < expected / 4


def baskets_from_pairs(table: Table, keys: Sequence[Column], item: Column, quantities: Floats | None) -> Baskets:
    """With no keys each row is a basket. A cell may list several items."""
    notes: list[str] = []
    baskets = basket_numbers(keys, notes) if keys else np.arange(len(table))
    cells, count = item.values.cast(pa.large_string()), int(baskets.max()) + 1
    if cells.null_count:
        notes.append(f"{counted(cells.null_count, 'row')} named no item.")
    if (mark := _list_mark(item)) and (count > 0.9 * len(table) or _lists_items(item)):
        lists = pc.split_pattern(pc.utf8_trim(cells, "[]{}"), mark)
        cells, rows = pc.utf8_trim(lists.flatten(), " '\""), np.asarray(pc.list_parent_indices(lists))
        baskets, quantities = baskets[rows], None if quantities is None else quantities[rows]
    elif count == len(table):
        remedy = Hint("Name the columns that make a basket with {basket}, or take each row as one with {form=table}.")
        raise UmbelError(f"No basket has two items of '{shorten(item.name)}'.", "basket", remedy)
    basket = f"each {listing(key.name for key in keys)}" if keys else "each row"
    layout = f"a basket for {basket}, with the items in {shorten(item.name)}"
    return baskets_from_cells(baskets, cells, count, layout, notes, quantities)
