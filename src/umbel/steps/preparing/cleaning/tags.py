"""Turns the rules of `clean` into SQL that gives each cell its tag."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.kinds import Kind
from umbel.lazy import cells, expressions, sql
from umbel.lazy.cells import ColumnTypeError
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.sql import FieldType
from umbel.lazy.statistics import moments, quantiles
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.cleaning import strays
from umbel.steps.preparing.cleaning.rules import TAGS, CleanOptions, Equal, Fence, Outside, Rule, SqlCondition, Stray


@dataclass
class TaggedColumn:
    """A column with its rules."""

    column: Field
    rules: dict[str, list[Rule]]
    conditions: dict[str, list[str]] = field(default_factory=lambda: {tag: [] for tag in TAGS})
    bounds: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # by tag; None for an open end

    @property
    def stray_tag(self) -> str | None:
        """The tag of a word among numbers, if this is text that holds numbers."""
        return next((tag for tag in TAGS if Stray() in self.rules[tag]), None)

    @property
    def type(self) -> FieldType:
        return "number" if self.stray_tag else self.column.type

    @property
    def value(self) -> str:
        return strays.number_in(self.column.sql) if self.stray_tag else self.column.sql

    @property
    def valid_value(self) -> str:
        return self.by_tag(dict.fromkeys(TAGS, "NULL"), self.value)

    def by_tag(self, results: Mapping[str, str], otherwise: str) -> str:
        """The result for each cell's tag. Rules that cannot change it are left out, with the columns they read."""
        tests = {tag: sql.chained("OR", self.conditions[tag]) for tag in TAGS if self.conditions[tag]}
        branches = [(test, results.get(tag, otherwise)) for tag, test in tests.items()]
        while branches and branches[-1][1] == otherwise:
            branches.pop()
        return sql.cases(branches, otherwise)

    def has(self, *tags: str) -> str:
        """A condition that is never blank."""
        return self.by_tag(dict.fromkeys(tags, "TRUE"), "FALSE")

    def bound(self, tag: str, low: Any, high: Any) -> None:
        ends = (("<", low), (">", high))
        self.conditions[tag] += [f"{self.value} {sign} {sql.value(end)}" for sign, end in ends if end is not None]
        pairs = zip((low, high), self.bounds.get(tag, (None, None)), strict=True)
        lows, highs = ([end for end in pair if end is not None] for pair in pairs)
        low, high = self.bounds[tag] = max(lows, default=None), min(highs, default=None)
        if lows and highs and low > high:
            raise UmbelError(
                f"No value of '{shorten(self.column.name)}' could pass: the lower bound, {cells.stored(low)}, is above "
                f"the upper one, {cells.stored(high)}.",
                f"{tag}_if",
            )


def tag_columns(table: LazyTable, options: CleanOptions, notes: list[str]) -> list[TaggedColumn]:
    columns = _columns_to_clean(table, options, notes)
    _add_conditions(table, columns)
    for column in columns:
        column.conditions["missing"].append(f"{column.column.sql} IS NULL")
        for tag in TAGS:
            try:
                for rule in column.rules[tag]:
                    if isinstance(rule, Equal):
                        rule = Equal(table.spelling_of(column.column.name, rule.word))
                    _add_rule(column, tag, rule)
            except ColumnTypeError as error:
                raise error.restated(option=f"{tag}_if", remedy=column.column.remark) from None
    _add_fences(table.query, columns, notes)
    return columns


def _columns_to_clean(table: LazyTable, options: CleanOptions, notes: list[str]) -> list[TaggedColumn]:
    named, columns, doubted = {table.field(name).name for name in options.named}, [], []
    has_general_rules, reached = any(options.general_rules.values()), False
    for name, column in table.query.fields.items():
        is_offered = not column.aside and name != table.query.weight
        if name not in named and not (is_offered and (options.covers_all or options.covers_measurements)):
            continue
        if column.doubt:
            doubted.append(name)
            continue
        named_rules = {tag: list(options.rules[tag].get(name, ())) for tag in TAGS}
        is_numeric_text = _is_numeric_text(table.query, column, named_rules, notes)
        is_listed = column.is_number and name in (options.columns or ())
        is_measured = has_general_rules and (
            is_numeric_text or is_listed or (column.is_number and table.kinds[name] == Kind.MEASUREMENT)
        )
        is_measured = is_measured and (options.columns is None or name in options.columns)
        if name in named or is_measured or options.covers_all:
            rules = {tag: named_rules[tag] or list(options.general_rules[tag] if is_measured else ()) for tag in TAGS}
            if not is_numeric_text:
                rules = {tag: [rule for rule in rules[tag] if rule != Stray()] for tag in TAGS}
            elif not any(Stray() in tag_rules for tag_rules in rules.values()):
                rules["invalid"].append(Stray())
            columns.append(TaggedColumn(column, rules))
            reached |= is_measured
    if options.has_own_rules and has_general_rules and not reached:
        option = next(f"{tag}_if" for tag in TAGS if options.general_rules[tag])
        raise UmbelError(
            "A rule with no column is for every measurement, and there is none.", option, remedy="Name a column."
        )
    if doubted:
        notes.append(f"Left alone, since their values can be read in two ways: {listing(doubted, 8)}.")
    return columns


def _is_numeric_text(query: Query, column: Field, rules: Mapping[str, Sequence[Rule]], notes: list[str]) -> bool:
    stray_tag = next((tag for tag in TAGS if Stray() in rules[tag]), None)
    if stray_tag and column.type in ("date", "boolean"):
        raise UmbelError(
            f"'{shorten(column.name)}' holds {cells.TYPE_WORDS[column.type]}, not numbers.", f"{stray_tag}_if"
        )
    if column.type != "text" or not (stray_tag or strays.has_strays(column)):
        return False
    if obstacle := strays.obstacle(query, column):
        if stray_tag:
            raise UmbelError(obstacle, f"{stray_tag}_if")
        notes.append(obstacle)
    return not obstacle


def _add_conditions(table: LazyTable, columns: Sequence[TaggedColumn]) -> None:
    numeric = {column.column.name for column in columns if column.stray_tag}
    sql_rules = [
        (column, tag, rule.about(column.column.name))
        for column in columns
        for tag in TAGS
        for rule in column.rules[tag]
        if isinstance(rule, SqlCondition)
    ]
    checked = (
        expressions.from_user(text, lambda name: table.field(name).name, table.literal_for) for *_, text in sql_rules
    )
    written = [strays.with_numbers(condition, numeric) for condition in checked]
    all_pass = _are_conditions(table.query, written)
    for (column, tag, text), condition in zip(sql_rules, written, strict=True):
        try:
            is_sound = all_pass or _are_conditions(table.query, [condition])
            column.conditions[tag].append(f"({condition})" if is_sound else table.condition(text))
        except UmbelError as error:
            raise error.restated(f"In the rule for '{shorten(column.column.name)}': ", f"{tag}_if") from None


def _are_conditions(query: Query, written: Sequence[str]) -> bool:
    try:
        return not written or set(query.types_of(written)) == {"BOOLEAN"}
    except UmbelError:
        return False


def _add_rule(column: TaggedColumn, tag: str, rule: Rule) -> None:
    name, kind = column.column.name, column.type
    if isinstance(rule, Stray):
        column.conditions[tag].append(strays.is_stray(column.column.sql))
    elif isinstance(rule, Equal):
        try:
            condition = sql.equals(column.value, cells.parsed(rule.word, kind, name))
        except ColumnTypeError:
            if not column.stray_tag:
                raise
            condition = sql.equals(column.column.sql, rule.word)
        column.conditions[tag].append(condition)
    elif isinstance(rule, Outside | Fence):
        if not cells.has_amounts(kind) or (kind == "date" and isinstance(rule, Fence)):
            needed = "numbers" if isinstance(rule, Fence) else "numbers or dates"
            raise ColumnTypeError(
                f"The rule for '{shorten(name)}' needs {needed}, and it holds {cells.TYPE_WORDS[kind]}."
            )
        if isinstance(rule, Outside):
            column.bound(tag, *(end and cells.parsed(end, kind, name) for end in (rule.low, rule.high)))


def _add_fences(query: Query, columns: Sequence[TaggedColumn], notes: list[str]) -> None:
    """All are learned from the cells that no fixed rule took."""
    by_fence: dict[Fence, list[tuple[TaggedColumn, str]]] = {}
    for column in columns:
        for fence in dict.fromkeys(rule for rule in column.rules["outlier"] if isinstance(rule, Fence)):
            by_fence.setdefault(fence, []).append((column, cells.finite(column.valid_value, column.type)))
    flat = []
    for fence, pairs in by_fence.items():
        for (column, _), ends in zip(pairs, _ends(query, fence, [value for _, value in pairs]), strict=True):
            if ends and ends[0] < ends[1]:
                column.bound("outlier", *(cells.from_number(end, column.type) for end in ends))
            elif ends:
                flat.append(column.column.name)
    if flat:
        notes.append(f"No bounds for outliers were learned where most values are equal: {listing(flat, 8)}.")


def _ends(query: Query, fence: Fence, values: Sequence[str]) -> list[tuple[float, float] | None]:
    if fence.kind == "z":
        return [
            (moment.mean - fence.size * moment.sd, moment.mean + fence.size * moment.sd) if moment.count else None
            for moment in moments(query, values)
        ]
    tail, reach = (0.25, fence.size) if fence.kind == "iqr" else (fence.size / 100, 0.0)
    return [
        None if low is None or high is None else (low - reach * (high - low), high + reach * (high - low))
        for low, high in quantiles(query, values, [tail, 1 - tail])
    ]
