"""Columns of numbers that stayed text because of a few other words."""

import re
from collections.abc import Collection

import sqlglot
from sqlglot import exp

from umbel.core.errors import shorten
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.statistics import frequencies
from umbel.tables.inference import spelling

_MOST_STRAYS_SEEN = 10_000
_PLAIN = r"^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$"
_MARKED = re.compile(
    rf"[-+(\u2212]?(?:{spelling.CURRENCY})?\s?-?\d{{1,3}}(?:(?:[.,{spelling.GROUP_SPACES}]\d{{3}})*|\d*)(?:[.,]\d+)?"
    rf"\s?(?:%|{spelling.CURRENCY})?\)?"
)
_TAKE_TEXT = (
    *(exp.Is, exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Left, exp.Right),
    *(exp.Reverse, exp.Concat, exp.DPipe),
)


def has_strays(field: Field) -> bool:
    return field.type == "text" and field.remark.startswith("It holds numbers")


def number_in(column: str) -> str:
    """Blank for a stray. Engines differ in what else a cast would take, such as nan or 1_000."""
    text = f"TRIM(CAST({column} AS TEXT))"
    return sql.cases([(f"REGEXP_MATCHES({text}, {sql.value(_PLAIN)})", f"TRY_CAST({text} AS DOUBLE)")])


def is_stray(column: str) -> str:
    return f"({column} IS NOT NULL AND {number_in(column)} IS NULL)"


def obstacle(query: Query, field: Field) -> str:
    """Why taking the column as plain numbers would lose good values, if it would."""
    strays = frequencies(query, sql.cases([(is_stray(field.sql), field.sql)]), _MOST_STRAYS_SEEN)
    for word, _ in strays:
        if _MARKED.fullmatch(word.strip()):
            return Hint(
                "'{}' has numbers with marks, such as '{}', which only reading can interpret. Name its other"
                " words with {missing}.",
                shorten(field.name),
                shorten(word, 30),
            )
    return ""


def with_numbers(condition: str, names: Collection[str]) -> str:
    """These columns count as numbers, except where the condition plainly means their text."""
    if not any(name in names for name in sql.columns_in(condition)):
        return condition
    tree = exp.Paren(this=sqlglot.parse_one(condition, read="duckdb"))
    for node in list(tree.find_all(exp.Column)):
        beside = node.parent.iter_expressions() if node.parent else ()
        is_text = isinstance(node.parent, _TAKE_TEXT) or any(sibling.is_string for sibling in beside)
        if node.name in names and not is_text:
            node.replace(sqlglot.parse_one(number_in(sql.column(node.name)), read="duckdb"))
    return tree.sql("duckdb")
