"""Turns categories into numbers."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.lazy import sql
from umbel.lazy.cells import Cell, Facts, name_of
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.plans.plan import Operation
from umbel.lazy.statistics import common_values, frequencies
from umbel.lazy.table import LazyTable, free_name, no_default_columns
from umbel.steps.preparing.reshaping.summaries import MOST_NEW_COLUMNS, unseen
from umbel.tables.inference.column_types import fold_case

MOST_CODES = 100_000


def one_hot(table: LazyTable, names: list[str] | None, most: int | None, drop_first: bool) -> LazyTable:
    """A blank stays blank in every new column. Past the `most` commonest, values share one."""
    columns, flags, taken = dict[str, str](), {}, {name.casefold() for name in table.columns}
    facts: Facts = []
    fields = _categories(table, names)
    for field in fields:
        counts = frequencies(table.query, field.sql, (most or MOST_NEW_COLUMNS) + 1)
        levels = sorted(level for level, _ in counts[:most])
        tests = [(name_of(level), sql.equals(field.sql, level)) for level in levels]
        if len(counts) > len(levels):
            tests.append(("other", unseen(field, levels)))
        else:
            flags[f"unseen value of {field.name}"] = unseen(field, levels)
        if len(columns) + len(tests) > MOST_NEW_COLUMNS:
            cause = f"With '{shorten(field.name)}' there would be over {MOST_NEW_COLUMNS:,} new columns."
            raise UmbelError(cause, "most", remedy=Hint("Keep only the commonest values, with {most}."))
        for title, test in tests[drop_first:]:
            name = f"{field.name}_{title}"
            name = free_name(name, taken) if name.casefold() in taken else name
            taken.add(name.casefold())
            columns[name] = sql.cases([(test, "1"), (f"{field.sql} IS NOT NULL", "0")])
        facts.append({"column": field.name, "new columns": len(tests[drop_first:])})
    if not columns:
        raise UmbelError(f"There are no values to encode in {listing(field.name for field in fields)}.", "columns")
    operation = Compute(columns=columns, drop=[field.name for field in fields])
    account = f"Made a 0/1 column for each value of {listing(operation.drop, 6)}."
    return table.with_stage("encode", account, operation, learned=True, flags=flags, facts={"Encoded": facts})


def encode_as_numbers(table: LazyTable, names: list[str] | None, method: str, orders: Mapping[str, str]) -> LazyTable:
    """Each value becomes its place in an order, from 0, or its share of the rows."""
    orders = {table.field(name).name: order for name, order in orders.items()}
    fields = _categories(table, [*(names or []), *orders] or None)
    operations, flags, facts, redactions = list[Operation](), {}, list[dict[str, Cell]](), {}
    for field in fields:
        counts = frequencies(table.query, field.sql, MOST_CODES + 1)
        if not 0 < len(counts) <= MOST_CODES:
            amount = f"over {MOST_CODES:,} different values" if counts else "no values"
            raise UmbelError(f"'{shorten(field.name)}' has {amount}.", "columns")
        codes: Mapping[Any, Cell]
        if method == "frequency":
            total = sum(count for _, count in counts)
            codes = {level: count / total for level, count in counts}
        else:
            codes = _places(field, sorted(level for level, _ in counts), orders.get(field.name))
        key, levels = _as_keys(field, list(codes))
        flags[f"unseen value of {field.name}"] = unseen(field, codes)
        # The values of an order that the user gave did not come from the rows.
        common = set(codes) if field.name in orders else common_values(table.query, field.sql)
        rare = [index for index, level in enumerate(codes) if level not in common]
        redactions[unseen(field, codes)] = unseen(field, (level for level in codes if level in common))
        operations.append(Lookup(on=key, keys=levels, columns={field.name: list(codes.values())}, withheld=rare))
        facts.extend(
            {"column": field.name, "value": name_of(level), "code": codes[level]} for level in islice(codes, 50)
        )
    unordered = [field.name for field in fields if field.type == "text" and field.name not in orders]
    note = Hint("The order is alphabetical in {}. {order} gives another.", listing(unordered, 8))
    what = "their places in order" if method == "ordinal" else "their shares of the rows"
    return table.with_stage(
        "encode",
        f"Replaced the values of {listing((field.name for field in fields), 6)} with {what}.",
        *operations,
        learned=True,
        flags=flags,
        notes=[note] if method == "ordinal" and unordered else [],
        facts={"Codes": facts},
        redactions=redactions,
    )


def _as_keys(field: Field, levels: list[Any]) -> tuple[str, list[Cell]]:
    """A lookup holds no dates."""
    return (f"CAST({field.sql} AS TEXT)", list(map(str, levels))) if field.type == "date" else (field.sql, levels)


def _places(field: Field, levels: Sequence[Any], order: str | None) -> dict[Any, int]:
    if order is None:
        return {level: index for index, level in enumerate(levels)}
    words = [word.strip() for word in order.split(",")]
    indices = {fold_case(word): index for index, word in enumerate(words)}
    if len(indices) < len(words):
        raise UmbelError(f"The order of '{shorten(field.name)}' names a value twice.", "order")
    if absent := [name_of(level) for level in levels if fold_case(name_of(level)) not in indices]:
        lacking = counted(len(absent), "value")
        raise UmbelError(f"The order of '{shorten(field.name)}' lacks {lacking}: {listing(absent)}.", "order")
    known = {indices[fold_case(name_of(level))]: level for level in levels}
    # A step of the scale that no row is on may come in new rows.
    every = dict(enumerate(words)) | known if field.type == "text" else known
    return {level: index for index, level in sorted(every.items())}


def _categories(table: LazyTable, names: list[str] | None) -> list[Field]:
    if names is not None:
        return table.fields(names)
    offered = [field for field in table.query.fields.values() if not field.is_number and not field.aside]
    fields = [field for field in offered if table.kinds[field.name] == Kind.CATEGORY]
    if not fields:
        raise no_default_columns(f"{table.name} has no categories.")
    return fields
