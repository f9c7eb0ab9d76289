"""Works out the type of each part of a query, since how a cast or a function is spelled can depend on it."""

from collections.abc import Mapping

from sqlglot import exp

from umbel.lazy.dialects.dialect import kind_of
from umbel.lazy.origins import AS_DECLARED, CELL_OF_ROW

_BY_CLASS = {
    name: kind
    for kind, names in {
        "boolean": "Boolean Not And Or RegexpLike StartsWith EndsWith Contains LogicalAnd LogicalOr Escape",
        "text": """Lower Upper Trim Substring Left Right Replace Reverse Concat DPipe Pad SplitPart Chr RegexpExtract
            RegexpReplace TimeToStr""",
        "integer": """Count RowNumber Length StrPosition Sign Year Quarter Month Week Day DayOfWeek DayOfWeekIso
            DayOfYear Hour Minute Second Extract DateDiff""",
        "date": "DateFromParts DateTrunc TimestampTrunc StrToTime",
        "interval": "Interval",
    }.items()
    for name in names.split()
}
_AS_THEIR_ARGUMENT = (
    *(exp.Paren, exp.Alias, exp.Neg, exp.Abs, exp.Min, exp.Max, exp.Sum, exp.Window, exp.Lag, exp.Lead, exp.ArgMin),
    *(exp.ArgMax, exp.Nullif, exp.Round, exp.Trunc, exp.Explode, exp.Mode),
)
_AS_THEIR_WIDEST = (exp.Add, exp.Sub, exp.Mul, exp.IntDiv, exp.Mod, exp.Coalesce, exp.Greatest, exp.Least, exp.Array)
_OF_CASTS = {"BIGINT": "integer", "INT": "integer", "DOUBLE": "number", "DECIMAL": "number", "BOOLEAN": "boolean"}
_OF_CASTS |= {"TEXT": "text", "VARCHAR": "text"}
_WIDEST_FIRST = ("date", "interval", "number", "integer", "boolean", "text", "blank")


def mark_kinds(query: exp.Expr, tables: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Puts each expression's kind in its `meta`, and returns those of the columns that come out."""
    if isinstance(query, exp.Subquery):
        return mark_kinds(query.this, tables)
    if isinstance(query, exp.Union):
        return mark_kinds(query.expression, tables) | mark_kinds(query.this, tables)
    if isinstance(query, exp.Table):
        return dict(tables.get(query.name) or dict.fromkeys(query.alias_column_names, "integer"))
    columns: dict[str, str] = {}
    for source in filter(None, (query.args.get("from_"), *(query.args.get("joins") or ()))):
        columns |= mark_kinds(source.this, tables)
    for node in reversed(list(query.walk(prune=lambda part: isinstance(part, exp.Subquery)))):
        node.meta["kind"] = _kind(node, columns)
    given = {child.alias_or_name: kind_of(child) for child in query.expressions}
    return columns | given if "*" in given else given


def _kind(node: exp.Expr, columns: Mapping[str, str]) -> str:
    if isinstance(node, exp.Column):
        return columns.get(node.name, "number")
    if isinstance(node, exp.Literal):
        return "text" if node.is_string else "integer" if node.name.isdecimal() else "number"
    if isinstance(node, exp.Anonymous) and node.name in (CELL_OF_ROW, AS_DECLARED):
        return "text"  # So that no rule for numbers applies.
    if isinstance(node, exp.Cast):
        return _OF_CASTS.get(node.to.this.name, "date")
    if isinstance(node, exp.Null | exp.Predicate):
        return "blank" if isinstance(node, exp.Null) else "boolean"
    if isinstance(node, _AS_THEIR_ARGUMENT):
        return kind_of(node.this)
    if isinstance(node, exp.Median | exp.Avg):
        return "date" if kind_of(next(node.iter_expressions())) == "date" else "number"
    if isinstance(node, exp.If | exp.Case):
        results = (*(node.args.get("ifs") or ()), *map(node.args.get, ("true", "false", "default")))
        return min((kind_of(child) for child in results if child), key=_WIDEST_FIRST.index)
    if isinstance(node, _AS_THEIR_WIDEST):
        kinds = [kind_of(child) for child in node.iter_expressions()]
        is_interval = isinstance(node, exp.Sub) and kinds == ["date", "date"]
        return "interval" if is_interval else min(kinds, key=_WIDEST_FIRST.index)
    return _BY_CLASS.get(type(node).__name__, "number")
