"""PostgreSQL's dialect. It raises errors where DuckDB gives NaN, and takes 1e-3 for an exact decimal."""

import re
from collections.abc import Callable

from sqlglot import exp

from umbel.lazy.dialects.dialect import Call, Dialect, Rule
from umbel.lazy.dialects.translation import between_dates, raw, rounded, without_escapes
from umbel.tables.engine import literal

_EPOCH = "CAST(EXTRACT(EPOCH FROM @) AS FLOAT8)"
_FROM_EPOCH = "TO_TIMESTAMP(@) AT TIME ZONE 'UTC'"
_NUMBER = r"^\s*[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]{{1,2}})?|inf(inity)?)\s*$"
_READABLE = {
    "integer": r"^\s*[-+]?([0-9]{{1,18}}([.][0-9]*)?|[0-9]{{1,9}}([.][0-9]*)?e[-+]?[0-9])\s*$",
    "number": _NUMBER,
    "boolean": r"^\s*(t|f|true|false|y|n|yes|no|1|0)\s*$",
    "date": r"^\s*[0-9]{{4}}-(0?[1-9]|1[0-2])-(0?[1-9]|[12][0-9]|3[01])([ T][0-9]{{1,2}}:[0-9:.]+)?\s*$",
}
_NO_SUCH_DAY = (
    r"-(0?2-3[01]|(0?[469]|11)-31)|^\s*(?![0-9]{{2}}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
    "[0-9]{{4}}-0?2-29"
)
_PARTS = {"DayOfWeek": "DOW", "DayOfWeekIso": "ISODOW", "DayOfYear": "DOY"}
_PARTS |= {name: name.upper() for name in ("Year", "Quarter", "Month", "Week", "Day", "Hour", "Minute", "Second")}


def _text(text: str) -> str:
    """An E string means the same whatever standard_conforming_strings is."""
    return "E" + literal(text.replace("\\", "\\\\")) if "\\" in text else literal(text)


def _cast(call: Call) -> str | None:
    source, target = call.kind(), call.node.meta["kind"]
    if source == "number" and target == "text":
        is_whole = "{this} = TRUNC({this}) AND ABS({this}) < 1e15"
        return f"CAST({{this}} AS TEXT) || CASE WHEN {is_whole} THEN '.0' ELSE '' END"
    if target == "boolean" and source in ("integer", "number"):
        return "{this} <> 0"
    if target in ("integer", "number") and source in ("boolean", "text"):
        step = "INTEGER" if source == "boolean" else "NUMERIC" if target == "integer" else "FLOAT8"
        return f"CAST(CAST({{this}} AS {step}) AS {{{target}}})"
    return 'CAST({this} AS TEXT) COLLATE "C"' if target == "text" else None


def _try_cast(call: Call) -> str:
    target = call.node.meta["kind"]
    cast = _cast(call) or f"CAST({{this}} AS {call.argument('to').sql('postgres')})"
    if call.kind() == "text" and target != "text":
        unless = f" AND {{this}} !~ {_text(_NO_SUCH_DAY)}" if target == "date" else ""
        return f"CASE WHEN {{this}} ~* {_text(_READABLE[target])}{unless} THEN {cast} END"
    may_overflow = (call.kind(), target) == ("number", "integer")
    return f"CASE WHEN ABS({{this}}) < 9.2e18 THEN {cast} END" if may_overflow else cast


def _of_amounts(aggregate: str) -> Rule:
    """Dates have no mean here, but their seconds do."""

    def template(call: Call) -> str:
        if call.kind() != "date":
            return aggregate.replace("@", "CAST({this} AS FLOAT8)")
        return _FROM_EPOCH.replace("@", aggregate.replace("@", _EPOCH.replace("@", "{this}")))

    return template


def _both_whole(call: Call) -> bool:
    return call.kind() == call.kind("expression") == "integer"


def _extracted(call: Call) -> str:
    group = "{group}" if call.argument("group") else "0"
    found = f"(REGEXP_MATCH({{this}}, '(' || {{expression}} || ')'))[{group} + 1]"
    return f"CASE WHEN {{this}} IS NOT NULL THEN COALESCE({found}, '') END"


def _with_word_borders(rule: Callable[[Call], str | None]) -> Rule:
    """Here \\b is a backspace, and \\y the border of a word."""

    def template(call: Call) -> str | None:
        if isinstance(pattern := call.argument("expression"), exp.Var) and pattern.name.startswith("E'"):
            borders = {"b": "y", "B": "Y"}
            text = re.sub(r"(\\\\)(\\\\|.)", lambda match: match[1] + borders.get(match[2], match[2]), pattern.name)
            pattern.replace(raw(text))
        return rule(call)

    return template


def _first_by(order: str) -> str:
    return f"(ARRAY_AGG({{this}} ORDER BY {{expression}} {order}) FILTER (WHERE {{this}} IS NOT NULL))[1]"


_RULES: dict[str, Rule] = {
    "Cast": _cast,
    "TryCast": _try_cast,
    "Div": "CAST({this} AS FLOAT8) / {expression}",
    "IntDiv": lambda call: "{this} / {expression}" if _both_whole(call) else "CAST({this} AS FLOAT8) / {expression}",
    "Mod": lambda call: (
        None if _both_whole(call) else "CAST(MOD(CAST({this} AS NUMERIC), CAST({expression} AS NUMERIC)) AS FLOAT8)"
    ),
    "Pow": lambda call: (
        None
        if call.argument("expression").is_int
        else "CASE WHEN {this} > 0 OR {this} = 0 AND {expression} >= 0 "
        "OR {this} < 0 AND {expression} = FLOOR({expression}) THEN {all} END"
    ),
    "Sqrt": "CASE WHEN {this} >= 0 THEN {all} END",
    "Asin": "CASE WHEN ABS({this}) <= 1 THEN {all} END",
    "Acos": "CASE WHEN ABS({this}) <= 1 THEN {all} END",
    "Exp": "CASE WHEN {this} < -708 THEN 0 WHEN {this} > 709.78 THEN CAST('Infinity' AS FLOAT8) ELSE {all} END",
    "Log": lambda call: "LN({expression}) / LN({this})" if call.argument("expression") else None,
    "Round": rounded("0.5"),
    "Trunc": rounded("0"),
    "Sign": "CAST({all} AS BIGINT)",
    # Under the collation that sorts as DuckDB does, only ASCII letters have a case.
    "Lower": 'LOWER({this} COLLATE "default") COLLATE "C"',
    "Upper": 'UPPER({this} COLLATE "default") COLLATE "C"',
    "Like": without_escapes("LIKE"),
    "ILike": without_escapes("ILIKE", ' COLLATE "default"'),
    "RegexpLike": _with_word_borders(lambda call: None),
    "RegexpReplace": _with_word_borders(lambda call: None),
    "DPipe": "CAST({this} AS TEXT) || CAST({expression} AS TEXT)",
    "Left": "LEFT({this}, CAST({expression} AS INTEGER))",
    "Right": "RIGHT({this}, CAST({expression} AS INTEGER))",
    "Substring": lambda call: (
        "SUBSTR({this}, CAST(CASE WHEN {start} < 0 THEN LENGTH({this}) + {start} + 1 ELSE {start} END AS INTEGER)"
        + (", CAST({length} AS INTEGER))" if call.argument("length") else ")")
    ),
    "SplitPart": "SPLIT_PART({this}, {delimiter}, CAST({part_index} AS INTEGER))",
    "Contains": "STRPOS({this}, {expression}) > 0",
    "EndsWith": "RIGHT({this}, LENGTH({expression})) = {expression}",
    "RegexpExtract": _with_word_borders(_extracted),
    **{name: f"CAST(FLOOR(EXTRACT({part} FROM {{this}})) AS BIGINT)" for name, part in _PARTS.items()},
    "Extract": "CAST(FLOOR({all}) AS BIGINT)",
    "TimeToUnix": _EPOCH.replace("@", "{this}"),
    "DateDiff": between_dates(_EPOCH),
    "DateFromParts": "MAKE_DATE(CAST({year} AS INTEGER), CAST({month} AS INTEGER), CAST({day} AS INTEGER))",
    "StrToTime": "CAST({all} AS TIMESTAMP)",
    "Min": lambda call: "BOOL_AND({this})" if call.kind() == "boolean" else None,
    "Max": lambda call: "BOOL_OR({this})" if call.kind() == "boolean" else None,
    "FSUM": "SUM(CAST({0} AS FLOAT8))",
    "FAVG": "AVG(CAST({0} AS FLOAT8))",
    "Avg": _of_amounts("AVG(@)"),
    "Median": _of_amounts("PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY @)"),
    "Mode": "MODE() WITHIN GROUP (ORDER BY {this})",
    "ArgMin": _first_by("ASC"),
    "ArgMax": _first_by("DESC"),
    "UMBEL_LIST": "CAST(STRING_TO_ARRAY({0}, ',') AS FLOAT8[])",
    "UMBEL_ELEMENT": "{0}[{1}]",
    "UMBEL_UNIFORM": "CAST(CAST(CAST('x' || LEFT(MD5({0}), 13) AS BIT(52)) AS BIGINT) AS FLOAT8) / 4503599627370496",
}

POSTGRESQL = Dialect(
    "postgres",
    {"integer": "BIGINT", "number": "FLOAT8", "text": "TEXT", "date": "TIMESTAMP", "boolean": "BOOLEAN"},
    number=lambda value: f"'{value!r}'::FLOAT8",
    text=_text,
    rules=_RULES,
    # A plain OFFSET 0 is a fence too, but it ends parallel aggregation.
    fence=" OFFSET '0'",
    series="GENERATE_SERIES(CAST(0 AS BIGINT), {0} - 1) AS {1}({2})",
    in_turn="UNNEST(ARRAY[{0}])",
    parts_of="({0})",
    has_exact_text=True,
    collated='{0} COLLATE "C"',
    of_any_type={
        "date": "TO_TIMESTAMP(EXTRACT(EPOCH FROM CASE WHEN ISFINITE({0}) THEN {0} END)) AT TIME ZONE 'UTC'",
        "number": "CASE PG_TYPEOF({0})::TEXT WHEN 'money' THEN {0}::TEXT::MONEY::NUMERIC::FLOAT8 "
        "WHEN 'interval' THEN EXTRACT(EPOCH FROM {0}::TEXT::INTERVAL)::FLOAT8 ELSE {0}::TEXT::FLOAT8 END",
    },
    no_nan="NULLIF({0}, 'NaN'::FLOAT8)",
)
