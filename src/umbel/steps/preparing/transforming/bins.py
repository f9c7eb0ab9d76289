"""Bins and groups of values: their names, and their SQL."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from umbel.core import wording
from umbel.core.arrays import Ints
from umbel.core.errors import listing
from umbel.lazy import cells, sql
from umbel.lazy.cells import Cell, name_of
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.plans.plan import Operation
from umbel.lazy.table import LazyTable, free_name
from umbel.methods.discretisation.bins import MOST_PARTS_OF_A_ROW, Bins, check_parts

BLANK, UNSEEN = "blank", "other"
_DIGITS, _NAME_LENGTH = 6, 40


def bin_names(bins: Bins, is_date: bool = False) -> list[str]:
    """The last is the blanks'."""
    gaps = zip(bins.cuts.tolist(), bins.gaps.tolist(), strict=True)
    ends = [cut_text(cut, low, high, is_date) for cut, (low, high) in gaps]
    if len(set(ends)) < len(ends):
        ends = [cut_text(cut, cut, math.nextafter(cut, math.inf), is_date) for cut in bins.cuts.tolist()]
    if not ends:
        return ["all", BLANK]
    return [f"<= {ends[0]}", *(f"({low}, {high}]" for low, high in pairwise(ends)), f"> {ends[-1]}", BLANK]


def cut_text(cut: float, below: float, above: float, is_date: bool) -> str:
    """With enough digits that the values on either side stay there."""
    if is_date:
        day = cut // cells.SECONDS_IN_A_DAY * cells.SECONDS_IN_A_DAY
        return wording.date((day if day >= below else cut) / cells.SECONDS_IN_A_DAY, with_time=True)
    style = np.format_float_positional if not cut or 1e-5 <= abs(cut) < 1e15 else np.format_float_scientific
    whole_digits = len(f"{abs(cut):.0f}") if abs(cut) < 1e15 else 0
    rounded = (float(f"{cut:.{digits}g}") for digits in range(max(_DIGITS, whole_digits + 1), 18))
    return str(style(next((number for number in rounded if below <= number < above), cut) + 0.0, trim="-"))


def bin_sql(number: str, bins: Bins, results: Sequence[Cell]) -> str:
    """`results` has one for each bin, and then the blanks'."""
    *inside, blank = map(sql.value, results)
    return sql.cases([(f"{number} IS NULL", blank)], cells.by_interval(number, bins.cuts.tolist(), inside))


def group_names(levels: Sequence[Any], groups: Ints, sizes: Sequence[float]) -> list[str]:
    """Each lists its commonest values. The last two are the unseen values' and the blanks'."""
    members: list[list[str]] = [[] for _ in range(int(groups.max(initial=-1)) + 1)]
    for index in sorted(range(len(levels)), key=lambda index: -sizes[index]):
        members[groups[index]].append(name_of(levels[index]))
    names: list[str] = []
    lengths = [np.cumsum([len(member) + 2 for member in group]) for group in members]
    titles = [
        listing(group, 1 + int(ends.searchsorted(_NAME_LENGTH))) for group, ends in zip(members, lengths, strict=True)
    ]
    for name in (*titles, UNSEEN, BLANK):
        names.append(free_name(name, names))
    return names


def group_sql(column: str, levels: Sequence[Any], groups: Ints, results: Sequence[Cell]) -> str:
    *inside, unseen, blank = map(sql.value, results)
    listed = (
        ", ".join(sql.value(levels[index]) for index in np.flatnonzero(groups == group).tolist())
        for group in range(len(inside))
    )
    tests = [(f"{column} IN ({members})", result) for members, result in zip(listed, inside, strict=True)]
    return sql.cases([(f"{column} IS NULL", blank), *tests], unseen)


def split_on_ramps(
    table: LazyTable, fuzzy: Mapping[Field, Bins]
) -> tuple[list[Operation], dict[Field, str], list[str], str]:
    """Splits a row in two for each ramp that it is on, and moves each part to one end of the ramp.

    Returns the operations, each column's moved value, the factors of a part's weight, and the condition under which a
    new row stays whole because it would have too many parts.
    """
    numbers = {field: cells.as_number(field.sql, field.type) for field in fuzzy}
    ramps = {
        field: sql.cases(
            (f"{numbers[field]} > {sql.value(low)} AND {numbers[field]} < {sql.value(high)}", str(index))
            for index, (low, high) in enumerate(bins.gaps.tolist())
        )
        for field, bins in fuzzy.items()
    }
    count = sql.chained("+", [sql.cases([(f"{ramp} IS NULL", "0")], "1") for ramp in ramps.values()])
    check_parts(*np.array(table.query.ask(f"SELECT {count}, COUNT(*) FROM {table.query.table} GROUP BY 1")).T)
    too_many, is_whole = f"{count} > {round(math.log2(MOST_PARTS_OF_A_ROW))}", table.free_name("stays whole")
    operations: list[Operation] = [Compute(columns={is_whole: too_many}, may_lack=[field.name for field in fuzzy])]
    moved, factors = {}, []
    for index, (field, bins) in enumerate(fuzzy.items()):
        near, far = (table.free_name(f"{end} end {index}") for end in ("near", "far"))
        ends: dict[str, list[Cell]] = {near: [*bins.gaps.ravel().tolist()], far: [*bins.gaps[:, ::-1].ravel().tolist()]}
        key = sql.cases([(f"NOT {sql.column(is_whole)}", ramps[field])])
        operations.append(Lookup(on=key, keys=[end // 2 for end in range(bins.gaps.size)], columns=ends))
        near, far = sql.column(near), sql.column(far)
        moved[field] = f"COALESCE({near}, {numbers[field]})"
        factors.append(f"COALESCE(({numbers[field]} - {far}) / ({near} - {far}), 1)")
    return operations, moved, factors, too_many
