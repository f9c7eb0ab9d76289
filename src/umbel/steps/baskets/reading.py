"""Opens a source of baskets, in whichever layout it has."""

from dataclasses import dataclass, replace
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.encoding import weights_of
from umbel.columns.kinds import kind_of
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import Kind
from umbel.core.shared_options import Shared
from umbel.lazy.notes import described, notes_on, reading_notes, source_of
from umbel.lazy.opening import read
from umbel.report.summary import SourceFacts
from umbel.steps.baskets.layouts import COMMENT_NAME, Baskets, of_table, tallies_among
from umbel.steps.baskets.lines import LINES_LOOKED_AT, are_lines, of_lines
from umbel.steps.baskets.pairs import basket_numbers, check_key_is_whole, of_pairs, pair_columns
from umbel.steps.baskets.quantities import names_an_amount, net_quantities, quantities_in
from umbel.steps.options import column_names
from umbel.tables.column_types import kept_as_text
from umbel.tables.read_options import read_options_of
from umbel.tables.sources import check_options_apply, lines_of, path_of, spelling_of
from umbel.tables.table import Column, Table

_MOST_BASKETS = 50_000_000


@dataclass(frozen=True)
class Layout:
    """What the user said of it."""

    form: str | None
    basket: list[str] | None
    item: str | None
    quantity: str | None
    columns: list[str] | None
    ignore: list[str]
    weight: str | None

    @property
    def names_columns(self) -> bool:
        return any((self.basket, self.item, self.quantity, self.columns, self.ignore, self.weight))

    @property
    def is_table(self) -> bool:
        return self.form == "table" or bool(self.columns or self.weight)

    def __post_init__(self) -> None:
        if self.form == "lines" and self.names_columns:
            raise UmbelError("With --form lines there are no columns to name.", "form")
        if self.weight and (self.form == "pairs" or self.basket or self.item):
            raise UmbelError("--weight counts the rows of a table. Among pairs, give --quantity.", "weight")
        if self.is_table and (self.form == "pairs" or self.basket or self.item or self.quantity):
            raise UmbelError(
                "--basket, --item and --quantity go with --form pairs, and --columns with a table.", "form"
            )


def read_baskets(source: Any, told: Layout, options: Shared) -> tuple[Baskets, SourceFacts, list[Path]]:
    may_be_lines = told.form in (None, "lines") and not told.names_columns
    if may_be_lines and isinstance(source, list | tuple) and all(isinstance(one, list | tuple | set) for one in source):
        records = [[str(item) for item in one if item is not None] for one in source]
        found = of_lines(records, 0, False)
        if empty := len(records) - found.matrix.shape[0]:
            found.notes.append(f"{counted(empty, 'empty basket')} took no part.")
        return found, SourceFacts("the baskets", "list", {}, None, {}, []), []
    path = None if options.get("spark") else path_of(source)
    if may_be_lines and path and (lines := lines_of(path, read_options_of(options))):
        head = list(islice(lines, LINES_LOOKED_AT))
        if told.form or are_lines(head):
            check_options_apply(lines.reading.format, read_options_of(options))
            records = [*head, *lines]
            if missing := {word.strip().lower() for word in spelling_of(read_options_of(options)).missing}:
                records = [["NA" if cell.lower() in missing else cell for cell in record] for record in records]
            found = of_lines(records, options.get("header"), not told.form)
            notes = [*notes_on(lines.reading), *found.notes]
            return replace(found, notes=notes), described(path.name, lines.reading), [path]
    table = read(source, options)
    if may_be_lines and (told.form or _holds_lines(table)):
        found = of_lines(_records(table, len(table)), None if table.reading.header_lines else 0, not told.form)
    else:
        found = _of_columns(table, told)
    return replace(found, notes=[*reading_notes(table), *found.notes]), source_of(table), table.paths


def _holds_lines(table: Table) -> bool:
    """Small numbers, such as an invoice's and a quantity, share values by chance. Words beside them must wander too."""
    words = [
        column.values[:LINES_LOOKED_AT].cast(pa.large_string()).drop_null().to_pylist()
        for column in table.columns
        if not column.is_number and not COMMENT_NAME.fullmatch(column.name)
    ]
    repeated = [cells for cells in words if 2 * len(set(cells)) < len(cells)]
    keeps_words = repeated and not any(set(first) & set(second) for first, second in combinations(words, 2))
    if keeps_words and all(column.values.null_count < len(table) / 5 for column in table.columns if column.is_number):
        return False
    return are_lines(_records(table, LINES_LOOKED_AT))


def _records(table: Table, count: int) -> list[list[str]]:
    """What was read as a header may have been the first basket."""
    table = kept_as_text(table, table.by_name)
    columns = [one.values[:count].cast(pa.large_string()).fill_null("").to_pylist() for one in table.columns]
    names = ["" if name.startswith("column_") else name for name in table.by_name]
    return [names] * bool(table.reading.header_lines) + list(map(list, zip(*columns, strict=True)))


def _of_columns(table: Table, told: Layout) -> Baskets:
    if not told.is_table and (pairs := _of_pairs(table, told)):
        return pairs
    found, weight = _of_rows(table, told), told.weight or table.weight
    if not weight:
        return found
    repeats = weights_of(table, table.column(weight))
    if (repeats != repeats.round()).any() or repeats.sum() > _MOST_BASKETS:
        raise UmbelError(f"'{shorten(weight)}' must count baskets: whole numbers, {_MOST_BASKETS:,} at most.", "weight")
    return replace(found, matrix=found.matrix[np.repeat(np.arange(len(table)), repeats.astype(int))])


def _of_pairs(table: Table, told: Layout) -> Baskets | None:
    """None if the table has a row for each basket."""
    left_out = column_names(table, told.ignore)
    quantity = table.column(told.quantity) if told.quantity else None
    columns = [column for column in table.columns if column.name not in left_out and column is not quantity]
    named_keys = [table.column(name) for name in column_names(table, told.basket or [])]
    keys, item = pair_columns(columns, named_keys, table.column(told.item) if told.item else None)
    if not item:
        if told.basket or told.quantity or told.form == "pairs":
            raise UmbelError(f"Give --basket and --item. The columns are: {listing(table.by_name)}.", "item")
        return None
    names = [column.name for column in (*keys, item)]
    if len(set(names)) < len(names):
        raise UmbelError(f"--basket and --item both name '{shorten(item.name)}'.", "item")
    others = [column for column in columns if column.name not in names]
    if keys and not named_keys:
        check_key_is_whole(keys, item, [column for column in others if not names_an_amount(column)])
    quantities, source = (
        (quantities_in(table, quantity), shorten(quantity.name))
        if quantity
        else net_quantities(table, others, basket_numbers(keys) if keys else None)
    )
    # The codes 1.10 and 1.1 are two.
    *keys, item = map(kept_as_text(table, names).column, names)
    found = of_pairs(table, keys, item, quantities)
    return replace(found, layout=f"{found.layout} and how many in {source}") if source else found


def _of_rows(table: Table, told: Layout) -> Baskets:
    named, left_out = (
        column_names(table, told.columns or []),
        column_names(table, [*told.ignore, *filter(None, [told.weight])]),
    )
    columns = [one for one in map(table.column, named or table.by_name) if one.name not in left_out and not one.aside]
    tallies = tallies_among([column for column in columns if not _is_label(column)])
    kinds = {one.name: kind_of(one).kind for one in columns if not any(one is tally for tally in tallies)}
    kinds |= {name: Kind.TEXT for name in kinds if COMMENT_NAME.fullmatch(name)}
    categories = [name for name, kind in kinds.items() if named or kind in (Kind.CATEGORY, Kind.YEAR)]
    unused = listing(f"{shorten(name, 30)} ({kind})" for name, kind in kinds.items() if name not in categories)
    hint = " discretise turns a measurement into items." * (Kind.MEASUREMENT in kinds.values())
    notes = [f"Not taken as items: {unused}.{hint}"] * bool(unused)
    if len(tallies) + len(categories) < 2:
        raise UmbelError(
            f"{table.name} has fewer than two columns of items. If each row is one item, "
            f"give --basket and --item. {''.join(notes)}"
        )
    return of_table(len(table), tallies, [table.by_name[name] for name in categories], notes)


def _is_label(column: Column) -> bool:
    """A column that names or dates the rows says nothing of whether the others are ticks."""
    return bool(not column.is_number or (column.numbers == 0).sum() <= 1) and kind_of(column).kind in (
        Kind.ID,
        Kind.DATE,
    )
