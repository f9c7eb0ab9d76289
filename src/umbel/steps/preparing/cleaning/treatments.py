"""The `clean` step: counts each column's tags, and treats the cells that have them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.lazy import cells, sql
from umbel.lazy.cells import ColumnTypeError, Facts
from umbel.lazy.plans.operations import Compute, Filter
from umbel.lazy.plans.plan import Operation
from umbel.lazy.query import Query
from umbel.lazy.statistics import Operand, count_where, counts_where, frequencies, statistic
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.cleaning import strays
from umbel.steps.preparing.cleaning.choices import STATISTICS, ColumnAction
from umbel.steps.preparing.cleaning.rules import NO_BOUNDS, TAGS, CleanOptions, Fence, have_bounds
from umbel.steps.preparing.cleaning.tags import TaggedColumn, tag_columns

_STRAYS_NAMED = 5


@dataclass(frozen=True)
class _TreatedColumn:
    tagged: TaggedColumn
    choices: dict[str, ColumnAction]  # by tag, for those that are not kept

    @property
    def name(self) -> str:
        return self.tagged.column.name

    def tags(self, action: str) -> list[str]:
        return [tag for tag, choice in self.choices.items() if choice.action == action]


def clean(table: LazyTable, options: CleanOptions, with_tags: bool) -> LazyTable:
    query, notes = table.query, list[str]()
    columns = _with_treatments(tag_columns(table, options, notes), options, notes)
    counts = _counts(query, columns)
    figures = _figures(query, columns, notes)
    dropping = [column.tagged.has(*tags) for column in columns if (tags := column.tags("drop"))]
    operations: list[Operation] = [Filter(where=f"NOT ({condition})") for condition in dropping if condition != "FALSE"]
    values = {column.name: _value(query, column, figures, notes) for column in columns}
    changed = {name: value for name, value in values.items() if value != sql.column(name)}
    marks, aside = dict[str, str](), {}
    for column in columns if with_tags else ():
        name = table.free_name(f"{column.name}_tag", marks)
        marks[name] = column.tagged.by_tag({tag: sql.value(tag) for tag in TAGS}, sql.value("valid"))
        aside[name] = f"the tag of {column.name}"
    if changed or marks:
        units = {name: sql.column(name) for name in changed}
        operations.append(Compute(columns=changed | marks, units=units, aside=aside))
    if dropping and (dropped := count_where(query, sql.chained("OR", dropping))):
        notes.append(f"Dropped {dropped:,} of {counted(query.size, 'row')}.")
    if not any(column.choices for column in columns):
        notes.append(Hint("No cell was changed. Choose treatments with {on_missing}, {on_invalid} and {on_outlier}."))
    has_fences = any(isinstance(rule, Fence) for column in columns for rule in column.tagged.rules["outlier"])
    learned = bool(operations) and (has_fences or bool(figures))
    flags = {
        f"{column.name} is {'an outlier' if tag == 'outlier' else tag}": column.tagged.has(tag)
        for column in columns
        for tag in TAGS
        if column.tagged.conditions[tag] and (tag in column.choices or tag == "invalid")
    }
    account, facts = _account(columns), _facts(columns, counts)
    return table.with_stage("clean", account, *operations, learned=learned, flags=flags, notes=notes, facts=facts)


def _with_treatments(columns: Sequence[TaggedColumn], options: CleanOptions, notes: list[str]) -> list[_TreatedColumn]:
    treated = [_TreatedColumn(column, {}) for column in columns]
    for tag, choices in options.treatments.items():
        unsuited: dict[str, ColumnTypeError] = {}
        for column in treated:
            choice = choices.of(column.name, "keep")
            can_have_tag = tag == "missing" or column.tagged.rules[tag]
            if choice.action == "keep" or (choice.is_general and not can_have_tag):
                continue
            try:
                _check(column.tagged, tag, choice)
                column.choices[tag] = choice
            except ColumnTypeError as error:
                if not choice.is_general:
                    raise error.restated(option=f"on_{tag}") from None
                unsuited[column.name] = error
        if not (general := choices.general) or general.action == "keep":
            continue
        # With no rules, the same options must serve a table that has nothing to treat.
        is_used = any(column.choices.get(tag) == general for column in treated)
        if not is_used and (unsuited or options.has_own_rules):
            reason = next(iter(unsuited.values()), Hint("No column is left that has a rule in {}.", flag(f"{tag}_if")))
            raise UmbelError(Hint("{} would do nothing. {}", flag(f"on_{tag}", general.action), reason), f"on_{tag}")
        if unsuited:
            notes.append(f"The {tag} cells were kept where {general.action} does not apply: {listing([*unsuited], 8)}.")
        elif not is_used:
            notes.append(flag(f"on_{tag}") + " did nothing, since no column has a rule for that tag.")
    return treated


def _check(column: TaggedColumn, tag: str, choice: ColumnAction) -> None:
    name = column.column.name
    if tag != "missing" and not column.rules[tag]:
        raise ColumnTypeError(
            f"No rule tags a cell of '{shorten(name)}' as {tag}.", remedy=Hint("Give one with {}.", flag(f"{tag}_if"))
        )
    if choice.action == "constant":
        cells.parsed(choice.constant, column.type, name)
    if choice.action in ("mean", "median") and not cells.has_amounts(column.type):
        raise ColumnTypeError(f"'{shorten(name)}' has no {choice.action}: it holds {cells.TYPE_WORDS[column.type]}.")
    if choice.action == "clip" and not have_bounds(column.rules[tag]):
        raise ColumnTypeError(f"'{shorten(name)}' has a rule with no bounds. {NO_BOUNDS}")


def _counts(query: Query, columns: Sequence[_TreatedColumn]) -> list[dict[str, int]]:
    tests = [column.tagged.has(tag) for column in columns for tag in TAGS if column.tagged.conditions[tag]]
    try:
        totals = iter(counts_where(query, tests))
    except UmbelError as error:
        raise error.restated("A rule cannot be applied to these rows. ") from None
    counts = [{tag: next(totals) if column.tagged.conditions[tag] else 0 for tag in TAGS} for column in columns]
    return [{"valid": query.size - sum(by_tag.values())} | by_tag for by_tag in counts]


def _figures(query: Query, columns: Sequence[_TreatedColumn], notes: list[str]) -> dict[tuple[str, str], str]:
    """SQL for each column and function that a treatment asks for."""
    figures, lacking = {}, []
    for function in STATISTICS:
        asking = [column for column in columns if column.tags(function)]
        operands = [Operand(column.tagged.valid_value, column.tagged.type) for column in asking]
        for column, figure in zip(asking, statistic(query, function, operands), strict=True):
            figures[column.name, function] = sql.value(figure)
            if figure is None:
                lacking.append(column.name)
    if lacking:
        notes.append(f"With no valid cell to learn from, treated cells are blank in {listing(lacking, 8)}.")
    return figures


def _value(query: Query, column: _TreatedColumn, figures: Mapping[tuple[str, str], str], notes: list[str]) -> str:
    cleaned, results = column.tagged, {}
    for tag, choice in column.choices.items():
        if choice.action == "blank":
            results[tag] = "NULL"
        elif choice.action == "constant":
            results[tag] = sql.value(cells.parsed(choice.constant, cleaned.type, column.name))
        elif choice.action == "clip":
            results[tag] = _clipped(cleaned, tag)
        elif choice.action != "drop":
            results[tag] = figures[column.name, choice.action]
    if cleaned.stray_tag and not _loses_its_strays(query, column, notes):
        return cleaned.by_tag({tag: f"CAST({result} AS TEXT)" for tag, result in results.items()}, cleaned.column.sql)
    return cleaned.by_tag(results, cleaned.value)


def _clipped(column: TaggedColumn, tag: str) -> str:
    ends = zip("<>", column.bounds.get(tag, (None, None)), strict=True)
    return sql.cases(
        (f"{column.value} {sign} {sql.value(end)}", sql.value(end)) for sign, end in ends if end is not None
    )


def _loses_its_strays(query: Query, column: _TreatedColumn, notes: list[str]) -> bool:
    """Text becomes numbers only if no word that is to be kept would be lost."""
    cleaned, text = column.tagged, column.tagged.column.sql
    is_stray = strays.is_stray(text)
    untreated = [tag for tag in TAGS if tag not in column.choices]
    staying = f"{is_stray} AND {cleaned.has(*untreated)}"
    stays_text = cleaned.stray_tag in untreated or count_where(query, staying)
    commonest = frequencies(query, sql.cases([(staying if stays_text else is_stray, text)]), _STRAYS_NAMED + 1)
    words = ", ".join(f"'{shorten(word, 30)}'" for word, _ in commonest[:_STRAYS_NAMED])
    if len(commonest) > _STRAYS_NAMED:
        words += " and others"
    if commonest and stays_text:
        notes.append(f"'{shorten(column.name)}' stays text while it keeps {words}. Blank them to make it numeric.")
    elif commonest:
        notes.append(f"'{shorten(column.name)}' now holds numbers, without {words}.")
    return not stays_text


def _account(columns: Sequence[_TreatedColumn]) -> str:
    actions = {
        tag: dict.fromkeys(column.choices[tag].action for column in columns if tag in column.choices) for tag in TAGS
    }
    treated = "; ".join(f"{tag}: {', '.join(names)}" for tag, names in actions.items() if names)
    size = counted(len(columns), "column")
    return f"Cleaned {size} ({treated})." if treated else f"Tagged the cells of {size}."


def _facts(columns: Sequence[_TreatedColumn], counts: Sequence[Mapping[str, int]]) -> dict[str, Facts]:
    cells_by_tag: Facts = [{"column": column.name, **count} for column, count in zip(columns, counts, strict=True)]
    bounds: Facts = [
        {"column": column.name, "tag": tag, "below": cells.stored(low), "above": cells.stored(high)}
        for column in columns
        for tag, (low, high) in column.tagged.bounds.items()
    ]
    return {title: rows for title, rows in (("Cells", cells_by_tag), ("Bounds", bounds)) if rows}
