"""Opens a source of baskets, in whichever layout it has."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.kinds import Kind
from umbel.prepare.kinds import kind_of
from umbel.prepare.notes import reading_notes, source_of
from umbel.prepare.recipe import weights_of
from umbel.report.summary import Source
from umbel.steps.options import Shared, column_names, read, request_of
from umbel.tables import basket_layouts as layouts
from umbel.tables.basket_layouts import Baskets
from umbel.tables.sources import lines_of, path_of
from umbel.tables.table import Table

_MOST_BASKETS = 50_000_000


@dataclass(frozen=True)
class Layout:
    """What the user said of it."""

    form: str | None
    basket: list[str] | None
    item: str | None
    columns: list[str] | None
    ignore: list[str]
    weight: str | None

    @property
    def names_columns(self) -> bool:
        return any((self.basket, self.item, self.columns, self.ignore, self.weight))


def read_baskets(source: Any, told: Layout, options: Shared) -> tuple[Baskets, Source, list[Path]]:
    if told.form == "lines" and told.names_columns:
        raise UmbelError("With --form lines there are no columns to name.", "form")
    may_be_lines = told.form in (None, "lines") and not told.names_columns
    if may_be_lines and isinstance(source, list | tuple) and all(isinstance(one, list | tuple | set) for one in source):
        records = [[str(item) for item in one if item is not None] for one in source]
        return layouts.of_lines(records, 0), Source("the baskets", "list", {}, None, {}, []), []
    path = None if options.get("spark") else path_of(source)
    if may_be_lines and path and (lines := lines_of(path, request_of(options))):
        head = list(islice(lines, layouts.LINES_LOOKED_AT))
        if told.form or layouts.are_lines(head):
            found = layouts.of_lines(records := [*head, *lines], options.get("header"))
            return found, Source(path.name, "text", {}, len(records), {}, []), [path]
    table = read(source, options)
    if may_be_lines and (told.form or layouts.are_lines(_records(table, layouts.LINES_LOOKED_AT))):
        found = layouts.of_lines(_records(table, len(table)), None if table.reading.header_lines else 0)
    else:
        found = _of_columns(table, told)
    return replace(found, notes=[*reading_notes(table), *found.notes]), source_of(table), table.paths


def _records(table: Table, count: int) -> list[list[str]]:
    """What was read as a header may have been the first basket."""
    columns = [one.values[:count].cast(pa.large_string()).fill_null("").to_pylist() for one in table.columns]
    names = ["" if name.startswith("column_") else name for name in table.by_name]
    return [names] * bool(table.reading.header_lines) + list(map(list, zip(*columns, strict=True)))


def _of_columns(table: Table, told: Layout) -> Baskets:
    if told.form == "table" and (told.basket or told.item):
        raise UmbelError("--basket and --item go with --form pairs.", "form")
    is_table = told.form == "table" or bool(told.columns or told.weight)
    basket, item = (None, None) if is_table else layouts.pair_columns(table)
    item = table.column(told.item) if told.item else item
    keys = (
        [table.column(name) for name in column_names(table, told.basket)] if told.basket else [*filter(None, [basket])]
    )
    if item and told.weight:
        raise UmbelError(
            "--weight counts the rows of a table. Among pairs an item counts once in its basket.", "weight"
        )
    if item:
        return layouts.of_pairs(table, [one for one in keys if one is not item], item)
    if told.basket or told.form == "pairs" or (basket and len(basket.categories[1]) < 0.9 * len(table)):
        raise UmbelError(f"Name the column of items with --item. The columns are: {listing(table.by_name)}.", "item")
    found, weight = _of_rows(table, told), told.weight or table.weight
    if not weight:
        return found
    repeats = weights_of(table, table.column(weight))
    if (repeats != repeats.round()).any() or repeats.sum() > _MOST_BASKETS:
        raise UmbelError(f"'{shorten(weight)}' must count baskets: whole numbers, {_MOST_BASKETS:,} at most.", "weight")
    return replace(found, matrix=found.matrix[np.repeat(np.arange(len(table)), repeats.astype(int))])


def _of_rows(table: Table, told: Layout) -> Baskets:
    named, left_out = (
        column_names(table, told.columns or []),
        column_names(table, [*told.ignore, *filter(None, [told.weight])]),
    )
    columns = [one for one in map(table.column, named or table.by_name) if one.name not in left_out and not one.aside]
    tallies = [one for one in columns if layouts.is_tally(one)]
    # Among categories, a no says as much as a yes.
    tallies = tallies if 2 * len(tallies) > len(columns) else []
    kinds = {one.name: kind_of(one).kind for one in columns if not any(one is tally for tally in tallies)}
    categories = [name for name, kind in kinds.items() if named or kind in (Kind.CATEGORY, Kind.YEAR)]
    unused = listing(f"{shorten(name, 30)} ({kind})" for name, kind in kinds.items() if name not in categories)
    hint = " discretise turns a measurement into items." * (Kind.MEASUREMENT in kinds.values())
    notes = [f"Not taken as items: {unused}.{hint}"] * bool(unused)
    if len(tallies) + len(categories) < 2:
        raise UmbelError(
            f"{table.name} has fewer than two columns of items. If each row is one item, "
            f"give --basket and --item. {''.join(notes)}"
        )
    return layouts.of_table(len(table), tallies, [table.by_name[name] for name in categories], notes)
