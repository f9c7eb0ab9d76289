"""Matches the rows of several results by an id, and says who moved between the first and the last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import linear_sum_assignment

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, shorten
from umbel.lazy.table import free_name
from umbel.steps.compare.summary import Migration
from umbel.tables.arrow.conversions import as_text
from umbel.tables.keys import keys_of, labels_of
from umbel.tables.table import Column, Table, table_of

MOVES = ("stayed", "moved", "new", "left")
_MOST_SHOWN = 30


@dataclass(frozen=True)
class Source:
    """One clustering among those compared."""

    title: str
    table: Table
    labels: Ints  # from 0, and -1 for none
    codes: list[str]  # what its column calls each cluster
    names: list[str]  # empty if it has none

    @property
    def headings(self) -> list[str]:
        return (
            [f"{code}: {name}" for code, name in zip(self.codes, self.names, strict=True)] if self.names else self.codes
        )


def places_by_id(tables: Sequence[Table], id: str) -> tuple[Column, Ints]:
    """Every id, as it was first written; and its row in each table, or -1."""
    columns = [_id_column(table, id) for table in tables]
    keys = _keys(columns)
    for table, column, own in zip(tables, columns, keys, strict=True):
        _check_unique(table, column, own)
    every = pa.concat_arrays(keys).dictionary_encode()
    numbers, places = np.asarray(every.indices), np.full((len(tables), len(every.dictionary)), -1)
    for row, own in zip(places, np.split(numbers, np.cumsum(list(map(len, keys)))), strict=False):
        row[own] = np.arange(len(own))
    are_alike = len({column.cells.type for column in columns}) == len({column.values.type for column in columns}) == 1
    firsts = np.unique(numbers, return_index=True)[1]
    cells = pa.concat_arrays([column.cells if are_alike else as_text(column.cells) for column in columns]).take(firsts)
    values = pa.concat_arrays([column.values for column in columns]).take(firsts) if are_alike else cells
    return Column(columns[0].name, values, cells, declared=columns[0].declared if are_alike else None), places


def _id_column(table: Table, id: str) -> Column:
    try:
        column = table.column(id)
    except UmbelError as error:
        raise error.restated(f"In {table.name}: ", "id") from None
    return column.unscaled or column


def _keys(columns: Sequence[Column]) -> list[pa.Array]:
    """Letter case and leading zeros count only where they tell a table's own rows apart."""
    if all(pa.types.is_integer(column.values.type) for column in columns):
        return [column.values for column in columns]
    loose = [pa.array(keys_of(column), pa.large_string()) for column in columns]
    if all(len(keys.unique()) == len(keys) for keys in loose):
        return loose
    return [pa.array(labels_of(column), pa.large_string()) for column in columns]


def _check_unique(table: Table, column: Column, keys: pa.Array) -> None:
    where = f"'{shorten(column.name)}' cannot match the rows: in {table.name} it is"
    if keys.null_count:
        raise UmbelError(f"{where} blank at {table.place(pc.index(keys.is_null(), True).as_py())}.", "id")
    if len(
        repeats := np.flatnonzero(np.diff(np.maximum.accumulate(keys.dictionary_encode().indices), prepend=-1) == 0)
    ):
        cell = shorten(str(keys[int(repeats[0])]), 30)
        raise UmbelError(f"{where} '{cell}' more than once, as at {table.place(int(repeats[0]))}.", "id")


def moves_between(old: Source, new: Source, ids: Column, places: Ints) -> tuple[Migration, Table]:
    """`places` are each id's rows in the two. After the clusters come "none" and then "absent"."""
    is_in_either = (places >= 0).any(axis=0)
    ids, places, sizes = (
        ids.taken(np.flatnonzero(is_in_either)),
        places[:, is_in_either],
        (len(old.codes), len(new.codes)),
    )
    before, after = (
        np.where(rows < 0, size + 1, source.labels[rows] % (size + 1))
        for source, rows, size in zip((old, new), places, sizes, strict=True)
    )
    counts = np.bincount(before * (sizes[1] + 2) + after, minlength=(sizes[0] + 2) * (sizes[1] + 2)).reshape(
        -1, sizes[1] + 2
    )
    partners = _partners(old, new, counts[:-2, :-2])
    moves = np.select(
        [places[0] < 0, places[1] < 0, np.append(partners, [sizes[1], -1])[before] == after], [2, 3, 0], 1
    )
    added = {}
    for side, source, labels in (("old", old, before), ("new", new, after)):
        codes = [int(code) for code in source.codes] if all(map(str.isdecimal, source.codes)) else source.codes
        added[f"cluster_{side}"] = pa.array([*codes, None, None]).take(labels)
        added |= {f"name_{side}": pa.array([*source.names, None, None]).take(labels)} if source.names else {}
    added["move"] = pa.array(MOVES).take(moves)
    table = table_of("moves", pa.table({free_name(name, [ids.name]): cells for name, cells in added.items()}))
    stayed, moved, arrived, left = np.bincount(moves, minlength=len(MOVES)).tolist()
    down, across, shown = _shown(old, new, counts, partners)
    migration = Migration(
        ids.name,
        old.title,
        new.title,
        stayed,
        moved,
        arrived,
        left,
        down,
        across,
        shown.tolist(),
        *_colours(old, new, partners, down, across),
    )
    return migration, Table("moves", [ids, *table.columns], table.reading)


def _partners(old: Source, new: Source, shared: Ints) -> Ints:
    """Each old cluster's new self, or -1: the one of its name, or else the pairing under which most rows stay."""
    firsts, seconds = (own.names or ["" if code.isdecimal() else code for code in own.codes] for own in (old, new))
    is_namesake = (np.array(firsts, str)[:, None] == np.array(seconds, str)) & np.array(firsts, bool)[:, None]
    is_same_code = np.array(old.codes, str)[:, None] == np.array(new.codes, str)
    rows, columns = linear_sum_assignment(
        shared + (shared.sum() + 1) * is_namesake + 0.1 * is_same_code / max(shared.shape), maximize=True
    )
    partners = np.full(len(old.codes), -1)
    partners[rows] = columns
    return partners


def _shown(old: Source, new: Source, counts: Ints, partners: Ints) -> tuple[list[str], list[str], Ints]:
    """The new clusters stand in their partners' order. Past the first of each side, they are summed up as one."""
    order = [*partners[partners >= 0].tolist(), *np.setdiff1d(np.arange(len(new.codes)), partners).tolist()]
    sides, counts = [], counts[:, [*order, -2, -1]]
    for headings, absent in ((old.headings, "new"), ([new.headings[place] for place in order], "left")):
        if len(headings) > _MOST_SHOWN + 1:
            counts = np.vstack([counts[:_MOST_SHOWN], counts[_MOST_SHOWN:-2].sum(axis=0), counts[-2:]])
            headings = [*headings[:_MOST_SHOWN], "the others"]
        is_kept = np.append(np.ones(len(headings), bool), counts[-2:].any(axis=1))
        sides.append(np.array([*headings, "no cluster", absent], object)[is_kept].tolist())
        counts = counts[is_kept].T
    return sides[0], sides[1], counts


def _colours(
    old: Source, new: Source, partners: Ints, down: list[str], across: list[str]
) -> tuple[list[int], list[int]]:
    """The colour of each heading, which an old cluster shares with its new self; 0 is grey."""
    colours = {heading: place + 1 for place, heading in enumerate(old.headings)}
    inherited = {new.headings[partner]: place + 1 for place, partner in enumerate(partners.tolist()) if partner >= 0}
    fresh = {heading: len(colours) + place + 1 for place, heading in enumerate(new.headings)} | inherited
    return [colours.get(heading, 0) for heading in down], [fresh.get(heading, 0) for heading in across]
