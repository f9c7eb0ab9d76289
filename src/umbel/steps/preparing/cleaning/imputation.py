"""The `impute` step: settles each column's method, and puts the methods' work together."""

from collections.abc import Mapping, Sequence

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.lazy import cells, sql
from umbel.lazy.cells import ColumnTypeError, Facts
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Filter
from umbel.lazy.statistics import count_incomplete, counts_where
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.cleaning.choices import STATISTICS, ColumnAction, ImputeOptions
from umbel.steps.preparing.cleaning.fills import Fills, is_category, is_informative
from umbel.steps.preparing.cleaning.impute_by_drawing import fill_at_random, fill_in_part
from umbel.steps.preparing.cleaning.impute_by_statistic import fill_with_statistics

_WEIGHT = "weight"


def impute(table: LazyTable, options: ImputeOptions) -> LazyTable:
    query, fills = table.query, Fills(table)
    by = table.field(options.by) if options.by else None
    sound = [column for column in query.fields.values() if not (column.aside or column.doubt)]
    offered = [column for column in sound if column.name != query.weight]
    named = table.fields(options.named)
    counted_columns = list(dict.fromkeys([*offered, *named] if options.covers_all else named))
    blank_counts = counts_where(query, [f"{column.sql} IS NULL" for column in counted_columns])
    blanks = {column.name: count for column, count in zip(counted_columns, blank_counts, strict=True)}
    chosen = _methods(fills, options, blanks, by)
    _learn(fills, options, chosen, offered, by)
    to_fill = [column.name for column, choice in chosen.items() if choice.action != "drop"]
    if unfilled := [name for name in to_fill if name not in fills.values]:
        fills.notes.append(f"Left blank, having no value to learn from: {listing(unfilled, 8)}.")
    chosen = {column: choice for column, choice in chosen.items() if column.name not in unfilled}
    filled = [name for name in table.columns if name in fills.values]
    marked = [name for name in filled if blanks[name] or name in options.named] if options.indicators else []
    if fills.values:
        fills.operations.append(_filling(fills, chosen, marked))
    methods = {column.name: choice.action for column, choice in chosen.items()}
    facts: Facts = [
        {"column": name, "blanks": blanks[name], "method": method, "fill": fills.shown.get(name)}
        for name, method in methods.items()
        if blanks[name] or name in options.named
    ]
    if by and any(blanks[column.name] for column, choice in chosen.items() if choice.action in STATISTICS):
        warning = Hint(
            "The filled cells give '{}' away. Do not predict it from these rows: the score would be far better"
            " than on new rows. For that, impute without {by}.",
            shorten(by.name),
        )
        fills.notes.append(warning)
    if not any(blanks.values()):
        fills.notes.append("No cell was blank. New rows may have blanks, and those will be treated.")
    return table.with_stage(
        "impute",
        _account(chosen, by),
        *fills.operations,
        learned=any(choice.action not in ("drop", "unknown", "constant") for choice in chosen.values()),
        flags={f"{name} was filled in": f"{sql.column(name)} IS NULL" for name in fills.values} | fills.flags,
        redactions=fills.redactions,
        notes=fills.notes,
        facts={"Blanks": facts} if facts else {},
    )


def _methods(
    fills: Fills, options: ImputeOptions, blanks: Mapping[str, int], by: Field | None
) -> dict[Field, ColumnAction]:
    table, general, named = fills.table, options.methods.general, set(options.named)
    chosen, unsuited, left = dict[Field, ColumnAction](), dict[str, ColumnTypeError](), dict[str, list[str]]()
    for column in table.query.fields.values():
        choice = options.methods.of(column.name, "auto")
        if choice.action == "keep" or column.name not in blanks:
            continue
        if column.name not in named and (reason := _reason_to_leave(table, column, choice, blanks[column.name], by)):
            left.setdefault(reason, []).extend([column.name] if blanks[column.name] else [])
            continue
        try:
            _check(table, column, choice, column.name in named)
        except ColumnTypeError as error:
            if not choice.is_general:
                raise error.restated(option="method") from None
            unsuited[column.name], choice = error, ColumnAction("auto")
        chosen[column] = _usual(table, column) if choice.action == "auto" else choice
    if general and unsuited:
        if general not in chosen.values():
            raise UmbelError(f"{general.action} suits none of the columns. {next(iter(unsuited.values()))}", "method")
        if affected := [name for name in unsuited if blanks[name]]:
            fills.notes.append(
                f"The usual method was used where {general.action} does not apply: {listing(affected, 8)}."
            )
    if options.covers_all and (doubted := [column.name for column in table.query.fields.values() if column.doubt]):
        left["since their values can be read in two ways"] = doubted
    fills.notes += ["Left alone, " + reason + f": {listing(names, 8)}." for reason, names in left.items() if names]
    return chosen


def _reason_to_leave(table: LazyTable, column: Field, choice: ColumnAction, blanks: int, by: Field | None) -> str:
    if blanks == len(table) and choice.action not in ("unknown", "constant"):
        return "being blank in every row"
    if choice.action == "drop":
        return ""
    if column == by:
        return "being the class"
    if column.remark:
        return "being text because of a few stray values, which clean can blank"
    return "" if is_informative(table, column) else Hint("being identifiers or free text ({columns} fills them too)")


def _check(table: LazyTable, column: Field, choice: ColumnAction, is_named: bool) -> None:
    name, holdings = shorten(column.name), cells.TYPE_WORDS[column.type]
    if choice.action == "constant":
        cells.parsed(choice.constant, column.type, column.name)
    elif choice.action in ("mean", "median", "min", "max") and not cells.has_amounts(column.type):
        if table.kinds[column.name] != Kind.EMPTY:
            raise ColumnTypeError(f"'{name}' has no {choice.action}: it holds {holdings}.", remedy=column.remark)
    elif choice.action == "unknown" and not is_category(table, column):
        raise ColumnTypeError(f"'{name}' holds {holdings}, and unknown would make it text.", remedy="Use a constant.")
    elif choice.action == "partial" and not is_named and not is_category(table, column):
        raise ColumnTypeError(f"'{name}' is no category.", remedy="Name it to split its blanks even so.")


def _usual(table: LazyTable, column: Field) -> ColumnAction:
    return ColumnAction("mode" if is_category(table, column) else "median")


def _learn(
    fills: Fills, options: ImputeOptions, chosen: dict[Field, ColumnAction], offered: Sequence[Field], by: Field | None
) -> None:
    """Every method learns from the table as it comes, so none sees another's fills."""
    table = fills.table

    def having(action: str) -> list[Field]:
        return [column for column, choice in chosen.items() if choice.action == action]

    if columns := having("drop"):
        fills.operations += [Filter(where=f"{column.sql} IS NOT NULL") for column in columns]
        if dropped := count_incomplete(table.query, columns):
            fills.notes.append(f"Dropped {dropped:,} of {counted(len(table), 'row')}.")
    for column in having("unknown"):
        fills.values[column.name], fills.shown[column.name] = sql.value("unknown"), "unknown"
    for column in having("constant"):
        constant = cells.parsed(chosen[column].constant, column.type, column.name)
        fills.values[column.name], fills.shown[column.name] = sql.value(constant), cells.stored(constant)
    if columns := having("model"):
        from umbel.steps.preparing.cleaning.impute_by_model import fill_by_model

        inputs = table.fields(options.using or []) or [field for field in offered if is_informative(table, field)]
        if unfitted := fill_by_model(fills, columns, inputs, options.seed):
            chosen |= {column: _usual(table, column) for column in unfitted}
            names = listing((column.name for column in unfitted), 8)
            fills.notes.append(f"The usual method was used where there was too little to fit a model on: {names}.")
    if by_function := {function: columns for function in STATISTICS if (columns := having(function))}:
        fill_with_statistics(fills, by_function, by)
    if columns := having("random"):
        fill_at_random(fills, columns, options.seed)
    if columns := having("partial"):  # Last, so that the parts of a row share its other fills.
        fill_in_part(fills, columns)


def _filling(fills: Fills, chosen: Mapping[Field, ColumnAction], marked: Sequence[str]) -> Compute:
    table, columns, units = fills.table, {}, dict[str, str]()
    for column in (column for column in chosen if column.name in fills.values):
        becomes_text = chosen[column].action == "unknown" and column.type != "text"
        value = f"CAST({column.sql} AS TEXT)" if becomes_text else column.sql
        columns[column.name] = f"COALESCE({value}, {fills.values[column.name]})"
        units |= {} if becomes_text else {column.name: column.sql}
    for name in marked:
        columns[table.free_name(f"{name}_was_blank", columns)] = f"{sql.column(name)} IS NULL"
    weight, aside = None, {}
    if fills.weight_factors:
        earlier = table.query.weight
        weight = earlier or table.free_name(_WEIGHT, columns)
        columns[weight] = sql.chained("*", [*([sql.column(earlier)] if earlier else []), *fills.weight_factors])
        aside[weight] = "the weight"
        fills.notes.append(
            f"A row with a blank is split into parts, and '{shorten(weight)}' says how much each counts."
        )
    return Compute(
        columns=columns, drop=fills.working, units=units, aside=aside, may_lack=fills.may_lack, weight=weight
    )


def _account(chosen: Mapping[Field, ColumnAction], by: Field | None) -> str:
    methods = dict.fromkeys(choice.action for choice in chosen.values())
    if not methods:
        return "Left the blanks as they were."
    within = f", within each {shorten(by.name)}" if by else ""
    size = counted(len(chosen), "column")
    return f"Treated any blanks, now or in new rows, in {size} ({', '.join(methods)}){within}."
