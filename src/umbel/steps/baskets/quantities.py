"""Finds how much of its item each row of a basket bought, net of returns."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from umbel.columns.encoding import Input, encode
from umbel.columns.kinds import is_named_as_code, words_of
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.steps.baskets.layouts import NO_WORDS, YES_WORDS
from umbel.steps.baskets.pairs import ISSUER_NAME, varies_within
from umbel.tables.table import Column, Table

_QUANTITY = {"quantity", "quantities", "qty", "qnty", "quant", "units", "pieces", "pcs", "count", "menge", "anzahl"}
_QUANTITY |= {"qte", "quantite", "quantita", "cantidad", "quantidade", "qtd", "aantal"}
_OF_A_SALE = {"order", "ordered", "item", "items", "product", "line", "sale", "sales", "sold", "bought", "purchased"}
_OF_A_SALE |= {"ship", "shipped", "invoiced", "billed", "delivered", "net", "gross", "total", "kg", "of", "in", "no"}
_RETURNS = {"return", "returns", "returned", "refund", "refunds", "refunded", "credited", "retour", "retoure"}
_RETURNS |= {"cancelled", "canceled", "void", "voided"}
_OTHER_AMOUNTS = {"stock", "inventory", "hand", "available", "reorder", "discount", "tax", "vat", "rating"}


def net_quantities(table: Table, others: Sequence[Column], baskets: Ints | None) -> tuple[Floats | None, str]:
    """The quantities, if any column gives them, and their columns in words. With no `baskets` each row is one."""
    returns = [column for column in others if _RETURNS & _name_words(column) and _marked_rows(column).any()]
    sold = _sold_column([column for column in others if not _RETURNS & _name_words(column)], baskets)
    quantities, source = (quantities_in(table, sold), shorten(sold.name)) if sold else (np.ones(len(table)), "")
    # A row whose quantity is below 0 has its return counted already.
    returns = [column for column in returns if (_marked_rows(column) & (quantities >= 0)).any()]
    if not returns or (sold and "net" in _name_words(sold)):
        return quantities if sold else None, source
    counts = [column for column in returns if _counts_returns(column)]
    if not sold or len(counts) != 1:
        raise _unclear(returns)
    returned = np.where(quantities >= 0, np.abs(np.nan_to_num(counts[0].numbers)), 0)
    return quantities - returned, f"{source} less {shorten(counts[0].name)}"


def quantities_in(table: Table, column: Column) -> Floats:
    """A line with no quantity still records a sale."""
    return np.nan_to_num(encode(table, [Input(column.name, "number")]).data.values[:, 0], nan=1.0)


def names_an_amount(column: Column) -> bool:
    return bool(_name_words(column) & (_QUANTITY | _RETURNS))


def _name_words(column: Column) -> set[str]:
    return set(words_of(unicodedata.normalize("NFD", column.name)))


def _is_named_as_quantity(words: set[str]) -> bool:
    """The words may also be run together, as in QTYSHIPPED."""
    joined = (pair for first in _QUANTITY for second in _OF_A_SALE for pair in (first + second, second + first))
    if len(words) == 1 and not words.isdisjoint(joined):
        return True
    return bool(words & _QUANTITY) and words <= _QUANTITY | _OF_A_SALE


def _sold_column(columns: Sequence[Column], baskets: Ints | None) -> Column | None:
    named = [column for column in columns if _is_named_as_quantity(_name_words(column))]
    named = named or [
        column for column in columns if column.name.lower() == "amount" and pa.types.is_integer(column.values.type)
    ]
    # Of several, such as ordered and shipped, any will do if they agree on what was bought.
    if len(named) > 1 and not all(column.is_number and not (column.numbers <= 0).any() for column in named):
        raise _unclear(named)
    if named:
        return named[0]
    if unclear := [column for column in columns if _may_be_quantity(column, baskets)]:
        raise _unclear(unclear)
    return None


def _may_be_quantity(column: Column, baskets: Ints | None) -> bool:
    """Mostly above 0, but now and then below it, or 0 among counts. A flag or a row's place in its basket is not."""
    words = _name_words(column)
    if not column.is_number or words & _OTHER_AMOUNTS or ISSUER_NAME.fullmatch(column.name):
        return False
    numbers = column.numbers[~np.isnan(column.numbers)]
    if not (nothing := int((numbers <= 0).sum())):
        return False
    if words & (_QUANTITY - {"count"}) or words & {"shipped", "delivered", "invoiced", "sold", "bought", "ordered"}:
        return True
    if nothing >= len(numbers) / 2 or (baskets is not None and not varies_within(column, baskets)):
        return False
    if numbers.min() < 0:
        return True
    if numbers.max() <= 1 or is_named_as_code(column.name):
        return False
    if baskets is None or (numbers % 1).any():
        return bool((numbers == 1).sum() > 1.5 * nothing)
    return varies_within(column, baskets, least_alike=0.01)


def _marked_rows(column: Column) -> Bools:
    """The rows with an amount or a yes. A date or a reason marks none."""
    if column.is_number:
        return np.asarray((np.nan_to_num(column.numbers) != 0) & (not is_named_as_code(column.name)))
    codes, levels = column.categories
    is_flag = {level.lower() for level in levels} <= YES_WORDS | NO_WORDS
    return np.asarray(np.array([*(is_flag and level.lower() in YES_WORDS for level in levels), False])[codes])


def _counts_returns(column: Column) -> bool:
    """A flag does not say how many came back, and a refund may be money."""
    words = _name_words(column)
    if not column.is_number:
        return False
    is_count = words <= {"returned", "returns"} and bool(np.nanmax(np.abs(column.numbers)) > 1)
    return is_count or _is_named_as_quantity(words - _RETURNS)


def _unclear(columns: Sequence[Column]) -> UmbelError:
    cause = f"{listing(column.name for column in columns)} may say how much was bought or returned."
    remedy = "Name the column of net quantities with {quantity}, or leave those that do not count out with {ignore}."
    return UmbelError(cause, "quantity", Hint(remedy))
