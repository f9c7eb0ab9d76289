"""Chooses, renames and derives columns."""

from collections.abc import Mapping

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.lazy import sql
from umbel.lazy.plans.operations import Compute, Select
from umbel.lazy.plans.plan import Operation
from umbel.lazy.statistics import count_where
from umbel.lazy.table import LazyTable


def select(table: LazyTable, names: dict[str, str]) -> LazyTable:
    """`names` has each new name, and its old one."""
    notes, weight = [], table.query.weight
    if weight and weight not in names.values():
        names = names | {table.free_name(weight, names) if weight in names else weight: weight}
        notes.append(f"'{shorten(weight)}' was kept, since it says how much each row counts.")
    renamed = [f"{old} to {new}" for new, old in names.items() if new != old]
    renaming = f", and renamed {listing(renamed, 6)}" if renamed else ""
    account = f"Kept {counted(len(names), 'column')}{renaming}."
    return table.with_stage("select", account, Select(columns=names), notes=notes)


def derive(table: LazyTable, definitions: Mapping[str, str]) -> LazyTable:
    """Each may use those before it. Those that do not are computed side by side, to keep the query shallow."""
    operations, notes, together = list[Operation](), [], dict[str, str]()
    growing = before = table
    for typed_name, text in definitions.items():
        alike = (name for name in growing.columns if name.casefold() == typed_name.casefold())
        name = typed_name if typed_name in growing.columns else next(alike, typed_name)
        expression = growing.expression(text)
        if not {name, *sql.columns_in(expression)}.isdisjoint(together):
            operations.append(Compute(columns=together))
            before, together = table.extended("derive", *operations), {}
        # Counting also meets any value that the expression cannot take, so the error comes from this step.
        not_blank = [f"{sql.column(used)} IS NOT NULL" for used in sql.columns_in(expression)]
        try:
            lost = count_where(before.query, " AND ".join([f"({expression}) IS NULL", *not_blank]))
        except UmbelError as error:
            raise error.restated(f"Cannot compute '{shorten(name)}'. ", "columns") from None
        if lost:
            notes.append(f"'{shorten(name)}' is blank in {counted(lost, 'row')} whose inputs are not.")
        together = together | {name: expression}
        growing = growing.extended("derive", Compute(columns={name: expression}))
    if together:
        operations.append(Compute(columns=together))
    account = f"Derived {listing((f'{name} = {text}' for name, text in definitions.items()), 6)}."
    return table.with_stage("derive", account, *operations, notes=notes)
