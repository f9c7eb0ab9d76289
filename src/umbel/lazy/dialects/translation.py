"""Translates a query from DuckDB's dialect. SQLGlot does the grammar, and a dialect's rules keep the meaning."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
import sqlglot
from sqlglot import exp

from umbel.core.errors import UmbelError
from umbel.lazy import sql
from umbel.lazy.dialects.dialect import Call, Dialect, Rule, kind_of
from umbel.lazy.dialects.dialect import Relation as Relation
from umbel.lazy.dialects.kinds import mark_kinds
from umbel.lazy.origins import AS_DECLARED, CELL_OF_ROW

MOST_CELLS_SENT = 2_000_000
_FRAMES = 100_000
_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}


def translated(text: str, dialect: Dialect, relations: Mapping[str, Relation]) -> str:
    """A SELECT with the relations written into it. Its columns have their names for engines."""
    with _deep_recursion():
        tree = sqlglot.parse_one(sql.for_engines(text), read="duckdb")
        mark_kinds(tree, {name: relation.kinds for name, relation in relations.items()})
        for node in reversed(list(tree.walk())):
            if isinstance(node, exp.Select):
                dialect.finish_select(node)
            elif (written := _written(node, dialect, relations)) is not None:
                node.replace(raw(written)).meta["kind"] = kind_of(node)
        return tree.sql(dialect.name, copy=False)


def raw(text: str) -> exp.Var:
    """SQLGlot writes this as it is."""
    return exp.Var(this=text)


def _written(node: exp.Expr, dialect: Dialect, relations: Mapping[str, Relation]) -> str | None:
    if isinstance(node, exp.Table):
        if isinstance(node.this, exp.GenerateSeries):
            return dialect.series.format(node.this.args["end"].name, node.alias, *node.alias_column_names)
        return f"({relations[node.name].sql}) AS {node.alias_or_name}"
    if isinstance(node, exp.Subquery) and dialect.fence and _computes(node.this):
        return f"({node.this.sql(dialect.name, copy=False)}{dialect.fence}) AS {node.alias}"
    if isinstance(node, exp.Anonymous) and node.name in (CELL_OF_ROW, AS_DECLARED):
        value, word = node.expressions[0].sql(dialect.name, copy=False), node.expressions[1].name
        return f"CAST({value} AS {word})" if node.name == AS_DECLARED else dialect.cell_of(value, word)
    if isinstance(node, exp.Literal):
        if isinstance(node.parent, exp.Anonymous) and node.parent.name in (CELL_OF_ROW, AS_DECLARED):
            return None
        if node.is_string:
            return dialect.text(node.name) if {"\\", "$"} & set(node.name) and node.arg_key != "format" else None
        return dialect.number(float(node.name)) if kind_of(node) == "number" and dialect.name != "duckdb" else None
    name = node.name if isinstance(node, exp.Anonymous) else type(node).__name__
    rule = dialect.rules.get(name)
    template = rule(Call(node, dialect)) if callable(rule) else rule
    return None if template is None else f"({Call(node, dialect).filled(template)})"


def _computes(query: exp.Expr) -> bool:
    return isinstance(query, exp.Select) and any(
        not isinstance(term.unalias(), exp.Column | exp.Star) for term in query.expressions
    )


def between_dates(epoch: str) -> Rule:
    """`date_diff` counts the borders that are crossed. `epoch` is a template for a time's seconds."""

    def template(call: Call) -> str:
        unit = call.word("unit").removesuffix("S")
        month = "(EXTRACT(YEAR FROM @) * 12 + EXTRACT(MONTH FROM @) - 1)"
        counts = {"MONTH": month, "QUARTER": f"FLOOR({month} / 3)", "YEAR": "EXTRACT(YEAR FROM @)"}
        counts |= {name: f"FLOOR({epoch} / {seconds})" for name, seconds in _SECONDS.items()}
        if (count := counts.get("DAY" if unit == "WEEK" else unit)) is None:
            raise UmbelError(f"date_diff cannot count in {unit.lower()}s on {call.dialect.name}.")
        late, early = (count.replace("@", f"CAST({{{key}}} AS {{date}})") for key in ("this", "expression"))
        whole = f"CAST({late} - {early} AS BIGINT)"
        return f"CAST(({whole} - {whole} % 7) / 7 AS BIGINT)" if unit == "WEEK" else whole

    return template


def without_escapes(operator: str, collation: str = "") -> Rule:
    """In DuckDB's patterns a backslash is a character like any other."""

    def template(call: Call) -> str | None:
        if call.node.parent and call.node.parent.key == "escape":
            return None
        single, double = (call.dialect.text("\\" * count) for count in (1, 2))
        test = ("NOT " if call.argument("negate") else "") + operator
        return f"{{this}}{collation} {test} REPLACE({{expression}}, {single}, {double})"

    return template


def rounded(lift: str) -> Rule:
    """As DuckDB does it, by a double's exact value: 0.15 is a little less than that, and becomes 0.1."""

    def template(call: Call) -> str:
        digits = "{decimals}" if call.argument("decimals") else "0"
        up, down = (f"POWER(CAST(10 AS {{number}}), GREATEST({sign}{digits}, 0))" for sign in ("", "-"))
        size = f"(ABS({{this}}) * {up} / {down})"
        is_whole = f"{digits} >= 0" if call.kind() == "integer" else f"{size} >= 4e15"
        steps = f"CAST(FLOOR({size} + {lift}) AS {{number}})"
        if lift != "0" and call.argument("decimals"):  # Veltkamp's split gives what the product rounded away.
            high = "(ABS({this}) * 134217729e0 - (ABS({this}) * 134217729e0 - ABS({this})))"
            lost = f"({high} * {up} - {size} * {down}) + (ABS({{this}}) - {high}) * {up}"
            steps = f"({steps} - CASE WHEN {steps} - {size} = {lift} AND {lost} < 0 THEN 1 ELSE 0 END)"
        near = f"SIGN({{this}}) * {steps} * {down} / {up}"
        kind = "{integer}" if call.kind() == "integer" else "{number}"
        return f"CASE WHEN {is_whole} THEN {{this}} ELSE CAST({near} AS {kind}) END"

    return template


def kinds_of_arrow(table: pa.Table) -> dict[str, str]:
    return {name: sql.kind_of_array(table[name]) for name in table.column_names}


def listed_rows(table: pa.Table, dialect: Dialect) -> Relation:
    """Rows from memory, written out."""
    if len(table) * table.num_columns > MOST_CELLS_SENT:
        cause = f"A table of {len(table):,} rows is too large to send along with a query."
        raise UmbelError(cause, remedy="Write it to the server first.")

    def cell(value: object) -> str:
        if isinstance(value, bool) or value is None:
            return sql.value(value)
        return dialect.text(repr(value) if isinstance(value, float) else str(value))

    kinds = kinds_of_arrow(table)
    rows = zip(*(column.to_pylist() or [None] for column in table.columns), strict=True)
    values = ", ".join(f"({', '.join(map(cell, row))})" for row in rows)
    casts = [f"CAST(c{place} AS {dialect.types[kind]})" for place, kind in enumerate(kinds.values())]
    terms = [
        f"{dialect.collated.format(cast) if kind == 'text' else cast} AS {dialect.quote(name)}"
        for cast, (name, kind) in zip(casts, kinds.items(), strict=True)
    ]
    names = ", ".join(f"c{place}" for place in range(len(kinds)))
    where = "" if len(table) else " WHERE FALSE"
    return Relation(f"SELECT {', '.join(terms)} FROM (VALUES {values}) AS umbel_values({names}){where}", kinds)


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """Each step nests a query, and the parser takes some thirty frames for that."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
