"""Follows cells through an expression that only chooses among them, such as COALESCE(x, 0)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from umbel.lazy import sql
from umbel.lazy.origins import Origin, merged
from umbel.lazy.query import Query

if TYPE_CHECKING:
    from sqlglot.expressions import Expr

_CHOICE = re.compile(r"\(*(?:CASE|COALESCE|IF|NULLIF)\b")
_COLUMN_AS_RESULT = re.compile(r'(?:THEN|ELSE|COALESCE|NULLIF|,) ?\(*(?:CAST\()?"')


def traced(query: Query, expression: str, is_text: bool, scaled: str | None = None) -> tuple[Origin, str] | None:
    """The origin of the expression's cells, and the SQL of their carrier.

    A scaled column's cells are those from before scaling, so they count only for the column named `scaled`.
    """
    fields = {name: query.fields[name] for name in sql.columns_in(expression)}
    origins = {name: field.origin if name == scaled or not field.unscaled else None for name, field in fields.items()}
    if not any(origins.values()):
        return None
    for name, origin in origins.items():
        if origin and expression.strip("()") == sql.column(name):
            return origin, origin.sql
    if not (_CHOICE.match(expression) and _COLUMN_AS_RESULT.search(expression)):
        return None
    import sqlglot

    tree = sqlglot.parse_one(expression, read="duckdb")
    results = list(_results(tree))
    names = list(dict.fromkeys(name for name in map(_column_of, results) if name is not None))
    if not (common := merged([origins[name] for name in names], is_text)):
        return None
    origin, terms = common
    if is_text and not origin.has_text and any(query.fields[name].type != "text" for name in names):
        return None
    is_edited = origin.is_edited or any(_column_of(result) is None and result.key != "null" for result in results)
    return replace(origin, is_edited=is_edited), _carrier(tree, dict(zip(names, terms, strict=True)))


def _branches(node: "Expr") -> list[tuple[Any, "Expr"]] | None:
    """Each condition and its result, if the node is a choice. The last condition may be None, for otherwise."""
    from sqlglot import exp

    match node:
        case exp.Paren():
            return [(None, node.this)]
        case exp.Case():
            ifs = node.args["ifs"]
            whens = [(node.this.eq(when.this) if node.this else when.this, when.args["true"]) for when in ifs]
            return [*whens, (None, node.args.get("default") or exp.Null())]
        case exp.If():
            return [(node.this, node.args["true"]), (None, node.args.get("false") or exp.Null())]
        case exp.Coalesce():
            *firsts, last = node.this, *node.expressions
            return [*((exp.not_(exp.paren(first).is_(exp.Null())), first) for first in firsts), (None, last)]
        case exp.Nullif():
            return [(node.this.eq(node.expression), exp.Null()), (None, node.this)]
    return None


def _results(node: "Expr") -> Iterator["Expr"]:
    if (branches := _branches(node)) is None:
        yield node
    for _, result in branches or ():
        yield from _results(result)


def _column_of(result: Any) -> str | None:
    """A cast to text changes no cell. It makes room for a word among numbers."""
    if result.key == "cast" and result.to.is_type("text", "varchar"):
        result = result.this
    return result.name if result.key == "column" and result.this.quoted else None


def _carrier(node: "Expr", terms: dict[str, str]) -> str:
    if (branches := _branches(node)) is None:
        name = _column_of(node)
        return "NULL" if name is None else terms[name]
    *whens, (_, otherwise) = [(condition, _carrier(result, terms)) for condition, result in branches]
    while whens and whens[-1][1] == otherwise:
        whens.pop()
    return sql.cases(((condition.sql("duckdb"), term) for condition, term in whens), otherwise)
