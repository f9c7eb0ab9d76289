"""Opens a source of baskets, in whichever layout it has."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.columns.encoding import weights_of
from umbel.columns.kinds import kind_of
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.core.shared_options import Shared
from umbel.lazy.notes import described, notes_on, reading_notes, source_of
from umbel.lazy.opening import read
from umbel.report.summary import SourceFacts
from umbel.steps.baskets.layouts import COMMENT_NAME, Baskets, baskets_from_table, tallies_among
from umbel.steps.baskets.lines import SNIFFED_LINES, are_lines, baskets_from_lines
from umbel.steps.baskets.pairs import basket_numbers, baskets_from_pairs, check_key_is_whole, pair_columns
from umbel.steps.baskets.quantities import names_an_amount, net_quantities, quantities_in
from umbel.steps.options import column_names
from umbel.tables.arrow.text import TEXT_LISTS
from umbel.tables.inference.column_types import kept_as_text
from umbel.tables.read_options import read_options_of
from umbel.tables.sources import check_options_apply, lines_of, parse_options_of, path_of
from umbel.tables.table import Column, Table

_MOST_BASKETS = 50_000_000


@dataclass(frozen=True)
class LayoutOptions:
    """What the user said of the source's layout."""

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
            raise UmbelError(Hint("With {form=lines} there are no columns to name."), "form")
        if self.weight and (self.form == "pairs" or self.basket or self.item):
            raise UmbelError(Hint("{weight} counts the rows of a table. Among pairs, give {quantity}."), "weight")
        if self.is_table and (self.form == "pairs" or self.basket or self.item or self.quantity):
            cause = Hint("{basket}, {item} and {quantity} go with {form=pairs}, and {columns} with a table.")
            raise UmbelError(cause, "form")


def read_baskets(source: object, layout: LayoutOptions, options: Shared) -> tuple[Baskets, SourceFacts, list[Path]]:
    may_be_lines = layout.form in (None, "lines") and not layout.names_columns
    if may_be_lines and isinstance(source, list | tuple) and all(isinstance(row, list | tuple | set) for row in source):
        records = [[str(item) for item in row if item is not None] for row in source]
        baskets = baskets_from_lines(pa.array(records, TEXT_LISTS), 0, False)
        if empty := len(records) - baskets.matrix.shape[0]:
            baskets.notes.append(f"{counted(empty, 'empty basket')} took no part.")
        return baskets, SourceFacts("the baskets", "list", {}, None, {}, []), []
    path = None if options.get("spark") else path_of(source)
    lines = lines_of(path, read_options_of(options)) if may_be_lines and path else None
    if path and lines and (layout.form or are_lines(lines.first(SNIFFED_LINES))):
        check_options_apply(lines.reading.format, read_options_of(options))
        lists = lines.every()
        if missing := {word.strip().lower() for word in parse_options_of(read_options_of(options)).missing}:
            is_blank = pc.is_in(pc.utf8_lower(lists.values), pa.array(list(missing), pa.large_string()))
            lists = pa.LargeListArray.from_arrays(lists.offsets, pc.if_else(is_blank, "NA", lists.values))
        baskets = baskets_from_lines(lists, options.get("header"), not layout.form)
        notes = [*notes_on(lines.reading), *baskets.notes]
        return replace(baskets, notes=notes), described(path.name, lines.reading), [path]
    table = read(source, options)
    if may_be_lines and (layout.form or _holds_lines(table)):
        header = None if table.reading.header_lines else 0
        baskets = baskets_from_lines(pa.array(_records(table, len(table)), TEXT_LISTS), header, not layout.form)
    else:
        baskets = _read_columns(table, layout)
    return replace(baskets, notes=[*reading_notes(table), *baskets.notes]), source_of(table), table.paths


def _holds_lines(table: Table) -> bool:
    """Small numbers, such as an invoice's and a quantity, share values by chance. Words beside them must wander too."""
    words = [
        column.values[:SNIFFED_LINES].cast(pa.large_string()).drop_null().to_pylist()
        for column in table.columns
        if not column.is_number and not COMMENT_NAME.fullmatch(column.name)
    ]
    repeated = [cells for cells in words if 2 * len(set(cells)) < len(cells)]
    keeps_words = repeated and not any(set(first) & set(second) for first, second in combinations(words, 2))
    if keeps_words and all(column.values.null_count < len(table) / 5 for column in table.columns if column.is_number):
        return False
    return are_lines(_records(table, SNIFFED_LINES))


def _records(table: Table, count: int) -> list[list[str]]:
    """What was read as a header may have been the first basket."""
    table = kept_as_text(table, table.by_name)
    columns = [column.values[:count].cast(pa.large_string()).fill_null("").to_pylist() for column in table.columns]
    names = ["" if name.startswith("column_") else name for name in table.by_name]
    records = list(map(list, zip(*columns, strict=True)))
    return [names, *records] if table.reading.header_lines else records


def _read_columns(table: Table, layout: LayoutOptions) -> Baskets:
    if not layout.is_table and (pairs := _read_pairs(table, layout)):
        return pairs
    baskets, weight = _read_rows(table, layout), layout.weight or table.weight
    if not weight:
        return baskets
    repeats = weights_of(table, table.column(weight))
    if (repeats != repeats.round()).any() or repeats.sum() > _MOST_BASKETS:
        raise UmbelError(f"'{shorten(weight)}' must count baskets: whole numbers, {_MOST_BASKETS:,} at most.", "weight")
    return replace(baskets, matrix=baskets.matrix[np.repeat(np.arange(len(table)), repeats.astype(int))])


def _read_pairs(table: Table, layout: LayoutOptions) -> Baskets | None:
    """None if the table has a row for each basket."""
    left_out = column_names(table, layout.ignore)
    quantity = table.column(layout.quantity) if layout.quantity else None
    columns = [column for column in table.columns if column.name not in left_out and column is not quantity]
    named_keys = [table.column(name) for name in column_names(table, layout.basket or [])]
    keys, item = pair_columns(columns, named_keys, table.column(layout.item) if layout.item else None)
    if not item:
        if layout.basket or layout.quantity or layout.form == "pairs":
            raise UmbelError(Hint("Give {basket} and {item}. The columns are: {}.", listing(table.by_name)), "item")
        return None
    names = [column.name for column in (*keys, item)]
    if len(set(names)) < len(names):
        raise UmbelError(Hint("{basket} and {item} both name '{}'.", shorten(item.name)), "item")
    others = [column for column in columns if column.name not in names]
    if keys and not named_keys:
        check_key_is_whole(keys, item, [column for column in others if not names_an_amount(column)])
    quantities: Floats | None
    if quantity:
        quantities, source = quantities_in(table, quantity), shorten(quantity.name)
    else:
        quantities, source = net_quantities(table, others, basket_numbers(keys) if keys else None)
    # The codes 1.10 and 1.1 are two.
    *keys, item = map(kept_as_text(table, names).column, names)
    baskets = baskets_from_pairs(table, keys, item, quantities)
    return replace(baskets, layout=f"{baskets.layout} and how many in {source}") if source else baskets


def _read_rows(table: Table, layout: LayoutOptions) -> Baskets:
    named = column_names(table, layout.columns or [])
    left_out = column_names(table, [*layout.ignore, *filter(None, [layout.weight])])
    offered = map(table.column, named or table.by_name)
    columns = [column for column in offered if column.name not in left_out and not column.aside]
    tallies = tallies_among([column for column in columns if not _is_label(column)])
    ticked = {column.name for column in tallies}
    kinds = {column.name: kind_of(column).kind for column in columns if column.name not in ticked}
    kinds |= {name: Kind.TEXT for name in kinds if COMMENT_NAME.fullmatch(name)}
    categories = [name for name, kind in kinds.items() if named or kind in (Kind.CATEGORY, Kind.YEAR)]
    unused = listing(f"{shorten(name, 30)} ({kind})" for name, kind in kinds.items() if name not in categories)
    hint = " discretise turns a measurement into items." if Kind.MEASUREMENT in kinds.values() else ""
    notes = [f"Not taken as items: {unused}.{hint}"] if unused else []
    if len(tallies) + len(categories) < 2:
        remedy = Hint("If each row is one item, give {basket} and {item}. {}", "".join(notes))
        raise UmbelError(f"{table.name} has fewer than two columns of items.", remedy=remedy)
    return baskets_from_table(len(table), tallies, [table.by_name[name] for name in categories], notes)


def _is_label(column: Column) -> bool:
    """A column that names or dates the rows says nothing of whether the others are ticks."""
    has_zeros = column.is_number and (column.numbers == 0).sum() > 1
    return not has_zeros and kind_of(column).kind in (Kind.ID, Kind.DATE)
