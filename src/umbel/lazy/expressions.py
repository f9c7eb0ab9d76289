"""Users' expressions. Only scalar SQL from a fixed list passes, and what runs is written anew from its parse."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import cast

import sqlglot
from sqlglot import exp

from umbel.core.errors import UmbelError, shorten

LONGEST = 100_000
_LONGEST_PADDING = 1000


def _classes(names: str) -> frozenset[type[exp.Expr]]:
    return frozenset(getattr(exp, name) for name in names.split())


# None of these reads a file, a setting, the clock or another row. docs/preparation.md lists them by their SQL names.
_ALLOWED = _classes(
    """Column Identifier Literal Null Boolean Paren Var Interval DataType DataTypeParam Cast TryCast
    Add Sub Mul Div IntDiv Mod Pow Neg EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ And Or Not Is In Between
    Case If Coalesce Nullif Greatest Least
    Abs Sign Round Floor Ceil Trunc Sqrt Cbrt Exp Ln Log Pi Sin Cos Tan Asin Acos Atan Atan2 Radians Degrees
    Lower Upper Trim Length Substring Left Right Replace Reverse Concat DPipe Pad SplitPart StrPosition Chr
    Like ILike Escape StartsWith EndsWith Contains RegexpLike RegexpExtract RegexpReplace
    Year Quarter Month Week Day DayOfWeek DayOfWeekIso DayOfYear Hour Minute Second Extract
    DateDiff DateFromParts DateTrunc TimestampTrunc StrToTime TimeToStr TimeToUnix"""
)
_TESTS_OF_EQUALITY = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Nullif)
_TESTS_OF_ORDER = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_UNIFORM = "UMBEL_UNIFORM"
_WIDER = dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), "BIGINT") | {"FLOAT": "DOUBLE", "VARCHAR": "TEXT"}
_TYPES = {*_WIDER, "DOUBLE", "DECIMAL", "TEXT", "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMPNTZ"}
_BACKTICKS = re.compile(r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`((?:[^`]|``)*+)`""")

_PERCENTAGE = "\ue000"  # marks a text that was typed as a number
# A percent sign before a further operand is still the remainder.
_AS_TYPED = re.compile(
    r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`[^`]*+`"""
    r"|[\u2018\u201a](?P<single>.{1,1000}?)[\u2019\u2018](?!\w)|[\u201c\u201e](?P<double>.{1,1000}?)[\u201d\u201c]"
    r"|(?<![\w./-])(?P<date>\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?:19|20)\d\d|(?:19|20)\d\d-\d\d-\d\d)(?![\w./-])"
    r"|(?:(?P<test>[<>=] *)(?=-)|(?<![\w.]))(?P<percent>(?(test)-)(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})%)"
    r"(?=\s*(?:$|[),<>=!*/]|[-+]\s|(?i:and|or|then|else|end|when)\b))"
)

# SQLGlot logs a warning for the statements that it only half understands, and we refuse those ourselves.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def from_user(
    text: str, pick: Callable[[str], str], spell: Callable[[str, str, bool], str | float] = lambda _, text, __: text
) -> str:
    """The expression in Umbel's form, in which what has no value becomes a blank.

    `pick` gives the column that a name means, and `spell` what a text means beside a column,
    in a test of equality or of order.
    """
    if len(text) > LONGEST:
        raise UmbelError(f"An expression may have {LONGEST:,} characters, and this one has {len(text):,}.")
    # The rules that Umbel prints put awkward names in backticks.
    quoted = _BACKTICKS.sub(
        lambda match: match[0] if match[1] is None else '"' + match[1].replace("``", "`").replace('"', '""') + '"',
        _in_sql(text, pick),
    )
    root = exp.Paren(this=_parsed(re.sub(r"(?i)(\bin\s*)\[([^\[\]]*)\]|('(?:[^']|'')*+')", _in_list, quoted), False))
    bases = (power.this for power in root.find_all(exp.Pow))
    if re.search(r"\*\*|\^", text) and any(isinstance(base, exp.Neg | exp.Pow) for base in bases):
        raise UmbelError(
            f"'{shorten(text)}' needs brackets, as in -(x ** 2) or (-x) ** 2: SQL and algebra differ here."
        )
    for column, literal, is_equality in list(_compared(root)):
        meant = spell(_picked(column, pick), literal.name.removeprefix(_PERCENTAGE), is_equality)
        literal.replace(exp.Literal.string(meant) if isinstance(meant, str) else exp.Literal.number(meant))
    for literal in [node for node in root.find_all(exp.Literal) if node.name.startswith(_PERCENTAGE)]:
        literal.replace(exp.Paren(this=exp.Literal.number(float(f"{literal.name[1:-1]}e-2"))))
    for node in reversed(list(root.this.walk())):
        if isinstance(node, exp.Column):
            node.replace(exp.column(_picked(node, pick), quoted=True))
        else:
            _guard(node)
    return _written(root.this, text)


@lru_cache(maxsize=4096)
def from_file(text: str) -> str:
    """An expression that a stored plan holds, checked again."""
    tree = _parsed(text, True)
    for node in tree.find_all(exp.Column):
        node.this.set("quoted", node.name != "umbel_row" or node.this.quoted)
    return _written(tree, text)


def _in_sql(text: str, pick: Callable[[str], str]) -> str:
    """With straight quotes for curly ones, and with percentages and dates as values."""

    def rewritten(match: re.Match[str]) -> str:
        if (word := match["double"]) is not None:
            with suppress(UmbelError):
                return '"' + pick(word).replace('"', '""') + '"'
        if (word := match["double"] or match["single"] or match["date"]) is not None:
            return "'" + word.replace("'", "''") + "'"
        return f"{match['test'] or ''}'{_PERCENTAGE}{match['percent']}'" if match["percent"] else match[0]

    return _AS_TYPED.sub(rewritten, text)


def _compared(root: exp.Expr) -> Iterator[tuple[exp.Column, exp.Literal, bool]]:
    for literal in (node for node in root.find_all(exp.Literal) if node.is_string):
        test = literal.parent
        if isinstance(test, exp.If) and literal.arg_key == "this" and isinstance(test.parent, exp.Case):
            test = test.parent
        elif not isinstance(test, (*_TESTS_OF_EQUALITY, *_TESTS_OF_ORDER)):
            continue
        if isinstance(other := test.expression if test.this is literal else test.this, exp.Column):
            yield other, literal, not isinstance(test, _TESTS_OF_ORDER)


def _in_list(match: re.Match[str]) -> str:
    return match[3] or f"{match[1]}({match[2]})"


def _picked(node: exp.Column, pick: Callable[[str], str]) -> str:
    try:
        return pick(node.name)
    except UmbelError as error:
        test = node.parent
        if isinstance(test, (*_TESTS_OF_EQUALITY, exp.Like, exp.ILike)) and test.this is not node:
            remedy = f"If that is a value, put it in single quotes: '{shorten(node.name, 30)}'."
            raise UmbelError(f"There is no column '{shorten(node.name)}'.", remedy=remedy) from None
        raise error.restated(remedy="Text goes in single quotes." if node.this.quoted else "") from None


def _parsed(text: str, stored: bool) -> exp.Expr:
    try:
        statements = [statement for statement in sqlglot.parse(text, read="duckdb") if statement]
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError, IndexError) as error:
        near = next((detail.get("highlight") for detail in getattr(error, "errors", ())), None)
        where = f" near '{shorten(near, 30)}'" if near else ""
        cause = f"'{shorten(text.replace(_PERCENTAGE, ''))}' is not a SQL expression: it cannot be read{where}."
        is_bare = "'" not in text and re.search(r"=\s*\w+ +\w", text)
        raise UmbelError(cause, remedy="Text goes in single quotes." if is_bare else "") from None
    if len(statements) != 1:
        raise UmbelError(f"'{shorten(text)}' is not one SQL expression.")
    for node in statements[0].walk():
        if problem := _problem(node, stored):
            raise UmbelError(f"'{shorten(text)}' is not allowed: {problem}.")
    return statements[0]


def _problem(node: exp.Expr, stored: bool) -> str:
    if isinstance(node, exp.Anonymous):
        return "" if stored and node.this == _UNIFORM else f"there is no function {shorten(node.name.lower(), 30)} here"
    if isinstance(node, exp.Alias):
        return "it has two words side by side. A name with spaces goes in double quotes, and a value in single ones"
    if isinstance(node, exp.AggFunc | exp.Window):
        return "an expression sees one row. Use the aggregate or join step to sum up several"
    if type(node) not in _ALLOWED:
        if isinstance(node, exp.Func):
            return f"there is no function {node.sql_name().lower()} here"
        return "an expression has only columns, values, operators and functions of them"
    if isinstance(node, exp.Column) and (node.table or not isinstance(node.this, exp.Identifier)):
        return "a name with a dot goes in double quotes"
    if isinstance(node, exp.Identifier) and not isinstance(node.parent, exp.Column):
        return f"'{shorten(node.name, 30)}' is out of place"
    if isinstance(node, exp.In) and not node.expressions:
        return "IN takes a list in brackets"
    if isinstance(node, exp.Var) and not re.fullmatch("[A-Za-z]+", node.name):
        return f"'{shorten(node.name, 30)}' is not a part of a date"
    if isinstance(node, exp.DataType) and node.this.name not in _TYPES:
        return "a cast gives an integer, a double, text, a date, a timestamp or a boolean"
    if isinstance(node, exp.Pad) and not (node.expression.is_int and node.expression.to_py() <= _LONGEST_PADDING):
        return f"padding takes a length of at most {_LONGEST_PADDING:,}"
    return ""


def _guard(node: exp.Expr) -> None:
    """Engines disagree on dividing by zero and the like: an error, an infinity or a blank. Here it is a blank."""
    if isinstance(node, exp.Div | exp.IntDiv | exp.Mod) and not (node.right.is_number and node.right.to_py()):
        _wrap(node.right, "NULLIF(x, 0)")
    if isinstance(node, exp.IntDiv):
        _wrap(node, "CAST(TRUNC(x) AS BIGINT)")
    elif isinstance(node, exp.Ln | exp.Log):
        _wrap(node.args.get("expression") or node.this, "NULLIF(GREATEST(x, 0), 0)")
    elif isinstance(node, exp.DataType) and node.this.name in _WIDER:
        node.replace(exp.DataType.build(_WIDER[node.this.name]))
    elif isinstance(node, exp.Sqrt | exp.Pow | exp.Asin | exp.Acos) or (
        isinstance(node, exp.Cast) and node.to.is_type("DOUBLE")
    ):
        _wrap(node, "NULLIF(x, CAST('NaN' AS DOUBLE))")


def _wrap(node: exp.Expr, template: str) -> None:
    outer = sqlglot.parse_one(template, read="duckdb")
    node.replace(outer)
    cast(exp.Column, outer.find(exp.Column)).replace(node)


def _written(tree: exp.Expr, text: str) -> str:
    try:
        return tree.sql("duckdb", comments=False, copy=False)
    except RecursionError:
        raise UmbelError(f"'{shorten(text)}' is nested too deeply.") from None
