"""Baskets as a matrix of baskets by items, from their cells or from a table that has a row for each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted
from umbel.tables.inference.column_types import usual_spellings
from umbel.tables.inference.spelling import is_blank
from umbel.tables.table import Column

BASKET_WORDS = "basket|transaction|trans|txn|tid|order|invoice|receipt|ticket|cart|session|bill"
COMMENT_NAME = re.compile(r"(?i)(comment|note|remark|memo|feedback)s?")
YES_WORDS, NO_WORDS = {"1", "true", "yes", "y", "t", "x"}, {"0", "false", "no", "n", "f"}


@dataclass(frozen=True)
class Baskets:
    matrix: sparse.csr_array  # basket by item
    items: list[str]
    layout: str  # in words
    notes: list[str] = field(default_factory=list)


def baskets_from_cells(
    baskets: Ints, cells: pa.Array, count: int, layout: str, notes: Sequence[str] = (), quantities: Floats | None = None
) -> Baskets:
    """From each cell's basket and its Arrow text. An item counts once in a basket, however it is spelled."""
    encoded = cells.cast(pa.large_string()).dictionary_encode("encode")
    names, codes = pc.utf8_trim_whitespace(encoded.dictionary).fill_null("").to_pylist(), np.asarray(encoded.indices)
    uses = Counter[str]()
    for name, times in zip(names, np.bincount(codes).tolist(), strict=True):
        uses[name] += times
    usual = usual_spellings(uses)
    items = sorted({usual.get(name, name) for name in names if not is_blank(name)})
    code_of = {item: code for code, item in enumerate(items)}
    codes = np.array([code_of.get(usual.get(name, name), -1) for name in names], np.int32)[codes]
    is_item = (codes >= 0) & (baskets >= 0)
    at, shape = (baskets.astype(np.int32)[is_item], codes[is_item]), (count, len(items))
    matrix = sparse.csr_array((np.ones(is_item.sum(), bool), at), shape)
    if quantities is None:
        return Baskets(matrix, items, layout, list(notes))
    # The margin keeps 0.1 + 0.2 - 0.3 from counting as a purchase.
    bought = sparse.csr_array((quantities[is_item] - 1e-12 * np.abs(quantities[is_item]), at), shape) > 0
    has_items, is_sold = bought.sum(axis=1) > 0, bought.sum(axis=0) > 0
    if unbought := matrix.nnz - bought.nnz:
        notes = [*notes, f"Not counted as bought: {counted(unbought, 'item')} with a net quantity of 0 or less."]
    if empty := int((~has_items).sum()):
        notes = [*notes, f"{counted(empty, 'basket')} with nothing bought took no part."]
    sold = [item for item, is_kept in zip(items, is_sold, strict=True) if is_kept]
    return Baskets(bought[has_items][:, is_sold], sold, layout, list(notes))


def tallies_among(columns: Sequence[Column]) -> list[Column]:
    """The columns of ticks or quantities, if most are. Among categories, a no says as much as a yes."""
    plain = [column for column in columns if _is_tally(column)]
    # Beside those, a quantity that is seldom 0 is that of a popular product.
    tallies = [column for column in columns if any(column is tally for tally in plain) or _share_of(column, 0) >= 0.05]
    is_all = len(tallies) == len(columns) and any(len(column.categories[1]) > 3 for column in columns)
    return tallies if is_all or (2 * len(plain) >= len(columns) and 2 * len(tallies) > len(columns)) else []


def _share_of(column: Column, *numbers: float) -> float:
    return float(np.isin(np.nan_to_num(column.numbers), numbers).mean()) if column.is_number else 0.0


def _is_tally(column: Column) -> bool:
    """Ticks, or quantities that are mostly nothing. A few returns or halves do not change that."""
    if column.is_number:
        return _share_of(column, 0) >= 0.5 or _share_of(column, -1, 0, 1) >= 0.8
    return {level.lower() for level in column.categories[1]} <= YES_WORDS | NO_WORDS


def baskets_from_table(
    rows: int, tallies: Sequence[Column], categories: Sequence[Column], notes: Sequence[str]
) -> Baskets:
    """A tally is an item where it is ticked or above 0. A category has an item for each of its values."""
    blocks, items = [], []
    for column in (*tallies, *categories):
        codes, levels = column.categories
        if any(column is tally for tally in tallies):
            is_ticked = [float(level) > 0 if column.is_number else level.lower() not in NO_WORDS for level in levels]
            codes, names = np.where(np.array([*is_ticked, False])[codes], 0, -1), [column.name]
        else:
            names = [f"{column.name}={level}" for level in levels]
        holders = np.flatnonzero(codes >= 0)
        blocks.append(sparse.csr_array((np.ones(len(holders), bool), (holders, codes[holders])), (rows, len(names))))
        items += names
    return Baskets(sparse.hstack(blocks, "csr"), items, "one basket a row of a table", list(notes))
