"""Spark's dialect. Times have no zone, so that the session's does not matter."""

import math
import re

from sqlglot import exp

from umbel.lazy.dialects.dialect import Call, Dialect, Rule
from umbel.lazy.dialects.translation import between_dates, raw, rounded, without_escapes

_START = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_EPOCH = f"(TIMESTAMPDIFF(MICROSECOND, {_START}, CAST(@ AS TIMESTAMP_NTZ)) / 1e6)"
_FROM_EPOCH = (
    f"{_START} + MAKE_DT_INTERVAL(CAST(FLOOR(@ / 86400) AS INT), 0, 0, CAST(PMOD(@, 86400) AS DECIMAL(18, 6)))"
)


def _text(text: str) -> str:
    """Spark puts a setting or a variable of the environment in place of ${name}, even in a string."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\u0027").replace("$", "\\u0024") + "'"


def _number(value: float) -> str:
    return f"({value!r}D)" if math.isfinite(value) else f"CAST('{value}' AS DOUBLE)"


def _cast(call: Call) -> str | None:
    source, target = call.kind(), call.node.meta["kind"]
    function = "TRY_CAST" if isinstance(call.node, exp.TryCast) else "CAST"
    if source == "number" and target == "text":
        whole = "CAST(CAST({this} AS BIGINT) AS STRING) || '.0'"
        return f"IF({{this}} % 1 = 0 AND ABS({{this}}) < 1e15, {whole}, CAST({{this}} AS STRING))"
    if target == "integer" and source in ("number", "text"):
        rounded = "BROUND({this})" if source == "number" else f"{function}({{this}} AS DECIMAL(38, 0))"
        return f"{function}({rounded} AS BIGINT)"
    return None


def _of_amounts(aggregate: str) -> Rule:
    def template(call: Call) -> str:
        if call.kind() != "date":
            return f"{aggregate}(CAST({{this}} AS DOUBLE))"
        return _FROM_EPOCH.replace("@", f"{aggregate}({_EPOCH.replace('@', '{this}')})")

    return template


def _formatted(call: Call) -> str | None:
    """SQLGlot leaves the day of the year unpadded."""
    if "%j" not in call.argument("format").name:
        return None
    parts = call.argument("format").name.split("%j")
    date = call.argument("this")
    texts = [call.sql(exp.TimeToStr(this=date.copy(), format=exp.Literal.string(part))) for part in parts]
    return " || DATE_FORMAT({this}, 'DDD') || ".join(text.replace("{", "{{").replace("}", "}}") for text in texts)


def _replaced(call: Call) -> str:
    """Spark replaces every match, and writes $1 for a group."""
    if isinstance(given := call.argument("replacement"), exp.Var):
        given.replace(raw(re.sub(r"\\\\(\d)", r"\\u0024\1", given.name.replace("\\u0024", "\\\\\\u0024"))))
    pattern = "'(?i)' || {expression}" if "I" in call.word("modifiers") else "{expression}"
    if "G" in call.word("modifiers"):
        return f"REGEXP_REPLACE({{this}}, {pattern}, {{replacement}})"
    found, place = f"REGEXP_SUBSTR({{this}}, {pattern})", f"REGEXP_INSTR({{this}}, {pattern})"
    new = f"REGEXP_REPLACE({found}, '\\\\A(?:' || {pattern} || ')', {{replacement}})"
    return f"IF({found} IS NULL, {{this}}, OVERLAY({{this}}, {new}, {place}, LENGTH({found})))"


def _one_generator(select: exp.Select) -> None:
    """Several UNNESTs go through their lists in step, and Spark takes only one."""
    lists = [term for term in select.expressions if isinstance(term.unalias(), exp.Explode)]
    if len(lists) > 1:
        zipped = ", ".join(term.unalias().this.sql("spark", copy=False) for term in lists)
        lists[0].replace(raw(f"INLINE(ARRAYS_ZIP({zipped})) AS ({', '.join(term.alias for term in lists)})"))
        for other in lists[1:]:
            other.pop()


_RULES: dict[str, Rule] = {
    "Cast": _cast,
    "TryCast": _cast,
    "Div": "CAST({this} AS DOUBLE) / {expression}",
    "IntDiv": lambda call: None if call.kind() == call.kind("expression") == "integer" else "{this} / {expression}",
    "Floor": "CAST({all} AS DOUBLE)",
    "Ceil": "CAST({all} AS DOUBLE)",
    "Round": rounded("0.5"),
    "Trunc": rounded("0"),
    "Sign": "CAST({all} AS BIGINT)",
    "Log": lambda call: None if call.argument("expression") else "LOG10({this})",
    "Left": "LEFT({this}, IF({expression} < 0, LENGTH({this}) + {expression}, {expression}))",
    "Right": "RIGHT({this}, IF({expression} < 0, LENGTH({this}) + {expression}, {expression}))",
    "Substring": lambda call: (
        "SUBSTR({this}, {start}, {length} - IF({start} = 0, 1, 0))" if call.argument("length") else None
    ),
    "Like": without_escapes("LIKE"),
    "ILike": without_escapes("ILIKE"),
    "TimeToStr": _formatted,
    "Concat": "CONCAT_WS('', {each})",
    "RegexpExtract": lambda call: (
        f"REGEXP_EXTRACT({{this}}, {{expression}}, {'{group}' if call.argument('group') else 0})"
    ),
    "RegexpReplace": _replaced,
    "Week": "WEEKOFYEAR({this})",
    "TimeToUnix": lambda call: (
        "CAST(CAST(CAST({this} AS INTERVAL SECOND) AS DECIMAL(38, 6)) AS DOUBLE)"
        if call.kind() == "interval"
        else _EPOCH.replace("@", "{this}")
    ),
    "DateDiff": between_dates(_EPOCH),
    "TimestampTrunc": "CAST({all} AS TIMESTAMP_NTZ)",
    "StrToTime": "CAST({all} AS TIMESTAMP_NTZ)",
    "FSUM": "SUM(CAST({0} AS DOUBLE))",
    "FAVG": "AVG(CAST({0} AS DOUBLE))",
    "Avg": _of_amounts("AVG"),
    "Median": _of_amounts("MEDIAN"),
    "PercentileCont": "PERCENTILE({this}, {expression})",
    "Mode": "MODE({this}, TRUE)",
    "ArgMin": "MIN_BY({this}, IF({this} IS NULL, NULL, {expression}))",
    "ArgMax": "MAX_BY({this}, IF({this} IS NULL, NULL, {expression}))",
    "UMBEL_LIST": "TRY_CAST(SPLIT({0}, ',') AS ARRAY<DOUBLE>)",
    "UMBEL_ELEMENT": "TRY_ELEMENT_AT({0}, {1})",
    "UMBEL_UNIFORM": "CAST(CONV(LEFT(MD5({0}), 13), 16, 10) AS BIGINT) / 4503599627370496",
}

SPARK = Dialect(
    "spark",
    {"integer": "BIGINT", "number": "DOUBLE", "text": "STRING", "date": "TIMESTAMP_NTZ", "boolean": "BOOLEAN"},
    number=_number,
    text=_text,
    quote=lambda name: "`" + name.replace("`", "``") + "`",
    rules=_RULES,
    finish_select=_one_generator,
    row_number="MONOTONICALLY_INCREASING_ID()",
    whole_row="STRUCT({0}.*)",
    in_turn="EXPLODE(ARRAY({0}))",
    listed="COLLECT_LIST({0})",
    of_any_type={
        "date": "IF(TYPEOF({0}) = 'timestamp', TIMESTAMPADD(MICROSECOND, UNIX_MICROS(CAST({0} AS TIMESTAMP)), "
        f"{_START}), CAST({{0}} AS TIMESTAMP_NTZ))"
    },
)
