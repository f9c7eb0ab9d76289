"""Puts tables of the same subjects side by side, by their ids or else by position."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared
from umbel.lazy.notes import reading_notes
from umbel.lazy.opening import read
from umbel.lazy.plans.plan import Plan, PlanSource
from umbel.lazy.table import free_name
from umbel.steps.views.ids import ids_as_text, named_ids, shared_ids
from umbel.tables.layout.bad_lines import is_fault
from umbel.tables.table import Column, Reading, Table


@dataclass(frozen=True)
class Joined:
    table: Table
    columns: dict[str, dict[str, str]]  # for each source, its own name for a column and the name in the table
    id: str | None
    order: Ints  # of the subjects, whatever the order of the sources and of their rows


def named_tables(sources: Sequence[Any], options: Shared) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for place, source in enumerate(sources, 1):
        if isinstance(source, Mapping) and all(map(_is_a_table, source.values())):
            tables |= {free_name(str(name), tables): read(part, options) for name, part in source.items()}
        else:
            table = read(source, options)
            stem = PurePath(table.path.name.removesuffix(".gz")).stem if table.path else f"view{place}"
            tables[free_name(stem, tables)] = table
    return tables


def _is_a_table(source: object) -> bool:
    """And not a column."""
    return isinstance(source, str | PurePath) or has_table(source) or len(getattr(source, "shape", ())) == 2


def joined(tables: Mapping[str, Table], id: str | None) -> Joined:
    ids = named_ids(tables, id) if id else shared_ids(tables)
    notes = [f"{name}: " + note for name, table in tables.items() for note in reading_notes(table)]
    places, order, key = _by_id(tables, ids, notes) if ids else _by_position(tables, notes)
    columns_of = {
        name: [column for column in table.columns if column is not ids.get(name)] for name, table in tables.items()
    }
    uses = Counter(column.name.casefold() for group in (*columns_of.values(), [key] if key else []) for column in group)
    columns, names = [key] if key else [], dict[str, dict[str, str]]()
    for name, its in columns_of.items():
        is_apart = all(uses[column.name.casefold()] == 1 for column in its)
        names[name] = {column.name: column.name if is_apart else f"{name}.{column.name}" for column in its}
        rows = pa.array(places[name], mask=places[name] < 0)
        columns += [_taken(column, names[name][column.name], rows) for column in its]
    if len({column.name for column in columns}) < len(columns):
        cause = "Two columns would have one name once the views' names are put before them."
        raise UmbelError(cause, remedy="Rename one.")
    # A model replays one preparation, and these tables may each have their own.
    is_prepared = any(table.preparation and table.preparation.stages for table in tables.values())
    table = Table(
        listing(tables, 4),
        columns,
        Reading("joined tables", notes=notes),
        preparation=Plan(source=PlanSource(name="table", types={}, made_by="views")) if is_prepared else None,
        other_paths=tuple(path for table in tables.values() for path in table.paths),
    )
    return Joined(table, names, key.name if key else None, order)


def _taken(column: Column, name: str, rows: Any) -> Column:
    unscaled = column.unscaled and _taken(column.unscaled, name, rows)
    return replace(column, name=name, values=column.values.take(rows), cells=column.cells.take(rows), unscaled=unscaled)


def _by_position(tables: Mapping[str, Table], notes: list[str]) -> tuple[dict[str, Ints], Ints, Column | None]:
    if len(lengths := {len(table) for table in tables.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(table):,}" for name, table in tables.items())
        remedy = Hint("Name the id with {id}.")
        raise UmbelError(f"The views share no id, and differ in their rows: {sizes}.", "id", remedy)
    _check_no_gaps(tables)
    indexes = [table.index for table in tables.values() if table.index is not None]
    if any(not index.equals(indexes[0]) and set(index) == set(indexes[0]) for index in indexes):
        raise UmbelError("The data frames have one index, in different orders.", remedy="Sort them by it, or reset it.")
    if len(tables) > 1:
        notes.append("The views share no id, so their rows were matched by position.")
    rows = np.arange(lengths.pop())
    return dict.fromkeys(tables, rows), rows, None


def _check_no_gaps(tables: Mapping[str, Table]) -> None:
    """A blank or unread line may be a subject. If views lack different ones, later rows would pair wrongly."""
    gaps = {name: _gaps(table) for name, table in tables.items()}
    inner = {name: [gap for gap in lines if gap[0] < len(tables[name])] for name, lines in gaps.items()}
    # A sheet does not show the blank rows at its end.
    may_lack = [name for name, table in tables.items() if gaps[name] or table.reading.format == "workbook"]
    if len(may_lack) > 1 and len({tuple(row for row, _ in inner[name]) for name in may_lack}) > 1:
        where = "; ".join(
            f"{name} on line {listing((str(line) for _, line in inner[name]), 5)}" for name in may_lack if inner[name]
        )
        raise UmbelError(
            f"The views share no id, and lack rows in different places ({where}), so their rows cannot be matched"
            " by position.",
            "id",
            remedy=Hint("Give the files a column of ids, and name it with {id}."),
        )


def _gaps(table: Table) -> list[tuple[int, int]]:
    """For each line that may have been a row: how many rows come before it, and its number."""
    if table.line_numbers is None:
        return []
    reading = table.reading
    header = int(reading.choices.get("header", "").partition("line ")[2] or 0)
    lines = [line for line, why in reading.set_aside.items() if line > header and (why == "blank" or is_fault(why))]
    return list(zip(np.searchsorted(table.line_numbers, lines).tolist(), lines, strict=True))


def _by_id(
    tables: Mapping[str, Table], ids: dict[str, Column], notes: list[str]
) -> tuple[dict[str, Ints], Ints, Column]:
    as_numbers = any(column.is_number for column in ids.values())
    written = {name: ids_as_text(column, as_numbers) for name, column in ids.items()}
    for name, texts in written.items():
        if None in texts:
            raise UmbelError(
                f"In {name}, '{ids[name].name}' is blank in {counted(texts.count(None), 'row')}, "
                f"the first at {tables[name].place(texts.index(None))}.",
                "id",
            )
        if repeated := [str(text) for text, uses in Counter(texts).items() if uses > 1]:
            raise UmbelError(
                f"In {name}, '{ids[name].name}' has {counted(len(repeated), 'repeated value')}:"
                f" {listing(repeated, 5)}. A view takes one row for each subject.",
                "id",
                remedy="Sum them up with aggregate, or deduplicate them.",
            )
    can_fold = all(len({str(text).casefold() for text in texts}) == len(texts) for texts in written.values())
    keys = {
        name: [str(text).casefold() if can_fold else str(text) for text in texts] for name, texts in written.items()
    }
    shown: dict[str, str] = {}
    for name, view_keys in keys.items():
        for folded, text in zip(view_keys, ids_as_text(ids[name], False), strict=True):
            shown.setdefault(folded, str(text))
    rows_of = {name: {key: row for row, key in enumerate(view_keys)} for name, view_keys in keys.items()}
    places = {name: np.array([rows.get(key, -1) for key in shown]) for name, rows in rows_of.items()}
    every, holders = np.array(list(shown.values()), object), np.sum([rows >= 0 for rows in places.values()], axis=0)
    for name, rows in places.items():
        if len(tables) > 1 and not (holders[rows >= 0] > 1).any():
            raise UmbelError(
                f"No id of {name} is in another view. It has {listing(every[rows >= 0], 3)}; "
                f"they have {listing(every[rows < 0], 3)}.",
                "id",
            )
        if len(absent := every[rows < 0]):
            notes.append(f"{name} lacks {counted(len(absent), 'subject')}: {listing(map(shorten, absent), 20)}.")
    cells, first = pa.array(every, pa.large_string()), next(iter(ids.values()))
    is_whole = all(pa.types.is_integer(column.values.type) and not column.values.null_count for column in ids.values())
    values = cells.cast(pa.int64()) if is_whole else cells
    return places, np.argsort(np.array(list(shown))), Column(first.name, values, values)
