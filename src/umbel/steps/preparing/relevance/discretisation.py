"""Fits each column's bins or groups, and makes a stage of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.lazy import cells, sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.lazy.plans.plan import Operation
from umbel.lazy.sql import FieldType
from umbel.lazy.table import LazyTable, no_default_columns
from umbel.methods.discretisation.bins import SUPERVISED, Binning, Bins, at_cuts, find_bins
from umbel.methods.discretisation.kex import value_groups
from umbel.methods.discretisation.ordering import ordered
from umbel.methods.training_set import LOPSIDED, cross_table
from umbel.results.evaluation.target import guidance_note
from umbel.steps.preparing.cleaning.fills import is_category
from umbel.steps.preparing.relevance import training_data
from umbel.steps.preparing.relevance.training_data import TrainingData
from umbel.steps.preparing.reshaping.summaries import unseen
from umbel.steps.preparing.transforming.bins import bin_names, bin_sql, group_names, group_sql, split_on_ramps

TITLES = {
    "width": "equal width",
    "frequency": "equal frequency",
    "mdl": "MDL",
    "hellinger": "Lee-Shin",
    "kex": "KEX",
    "fuzzy": "fuzzy KEX",
    "given": "given cuts",
    "group": "KEX grouping",
}
MOST_GROUPED_VALUES = 20_000


@dataclass(frozen=True)
class DiscretiseOptions:
    binning: Binning
    target: str | None
    columns: list[str] | None
    cuts: Mapping[str, str]
    group: list[str]
    weight: str | None
    codes: bool
    seed: int


@dataclass(frozen=True)
class ColumnBins:
    """One column."""

    field: Field
    index: int  # among those fetched
    method: str
    names: list[str]
    bins: Bins | None = None
    groups: Ints | None = None  # for each of a category's levels

    def codes(self, values: Floats) -> Ints:
        if self.bins:
            return self.bins.codes(values)
        assert self.groups is not None
        return np.asarray(np.append(self.groups, len(self.names) - 1)[np.nan_to_num(values, nan=-1).astype(int)])


def fit(table: LazyTable, options: DiscretiseOptions) -> tuple[list[ColumnBins], TrainingData]:
    target, weight = (table.field(name) if name else None for name in (options.target, options.weight))
    others = [field.name for field in (target, weight) if field]
    user_cuts = {table.field(name): text for name, text in options.cuts.items()}
    grouped = table.fields(options.group)
    cut = list(dict.fromkeys([*_to_cut(table, options, others), *user_cuts]))
    for field in (*cut, *grouped):
        if field.name in others or (field in cut and field in grouped):
            raise UmbelError(f"'{shorten(field.name)}' is to be discretised, and has another part too.", "columns")
        if field in cut and not cells.has_amounts(field.type) and table.kinds[field.name] != Kind.EMPTY:
            cause = field.remark or Hint("Name it in {group}, or cast codes such as 0202 with derive.")
            raise UmbelError(f"'{shorten(field.name)}' holds neither numbers nor dates.", "columns", remedy=cause)
    rest = training_data.candidates(table, None, others)[0] if target else []
    fields = list(dict.fromkeys([*cut, *grouped, *rest]))
    categories = [
        field
        for field in fields
        if not cells.has_amounts(field.type) or (field not in cut and (field in grouped or is_category(table, field)))
    ]
    needs_classes = bool(grouped) or (options.binning.method in SUPERVISED and len(user_cuts) < len(cut))
    data = training_data.fetch(table, fields, categories, target, weight, options.seed, not needs_classes)
    examples, fitted, binning = data.examples, [], options.binning
    sizes = np.bincount(examples.classes, examples.weights)
    if (grouped or binning.method in ("kex", "fuzzy")) and sizes.max() > LOPSIDED * sizes.sum():
        binning = replace(binning, by_lift=True)
        data.notes.append("One class has most rows, so KEX went by each value's most over-represented class.")
    weights = None if (examples.weights == 1).all() else examples.weights
    for index, field in enumerate(fields[: len(cut) + len(grouped)]):
        progress.stage(f"Cutting {shorten(field.name)}")
        if field in grouped:
            fitted.append(_grouped(data, index, binning))
            continue
        column = ordered(examples.values[:, index], examples.classes, weights, examples.class_count)
        bins = (
            at_cuts(_given_cuts(field, user_cuts[field]), column) if field in user_cuts else find_bins(column, binning)
        )
        method = "given" if field in user_cuts else options.binning.method
        fitted.append(ColumnBins(field, index, method, bin_names(bins, field.type == "date"), bins))
    return sorted(fitted, key=lambda binned: table.columns.index(binned.field.name)), data


def _to_cut(table: LazyTable, options: DiscretiseOptions, others: list[str]) -> list[Field]:
    if options.columns is not None:
        return table.fields(options.columns)
    if options.cuts or options.group:
        return []
    if not (fields := [field for field in table.numbers(None) if field.name not in others]):
        raise no_default_columns("No measurement is left to cut.")
    return fields


def _given_cuts(field: Field, text: str) -> Floats:
    try:
        kind: FieldType = "date" if field.type == "date" else "number"
        cuts = [cells.parsed(word.strip(), kind, field.name) for word in text.split(",")]
    except UmbelError as error:
        raise error.restated(option="cuts") from None
    numbers = np.array(cuts, "datetime64[us]").astype(np.int64) / 1e6 if field.type == "date" else np.array(cuts, float)
    if (np.diff(numbers) <= 0).any():
        raise UmbelError(
            f"The cuts of '{shorten(field.name)}' must rise.", "cuts", remedy="Write a fraction with a point: 2.5."
        )
    return numbers


def _grouped(data: TrainingData, index: int, options: Binning) -> ColumnBins:
    examples, field, levels = data.examples, data.fields[index], data.levels[index]
    if len(levels) > MOST_GROUPED_VALUES:
        raise UmbelError(f"'{shorten(field.name)}' has over {MOST_GROUPED_VALUES:,} values to group.", "group")
    present = examples.rows(~np.isnan(examples.values[:, index]))
    counts = cross_table(present.values[:, index].astype(int), present.classes, present.weights, examples.class_count)
    groups = value_groups(counts, options.alpha, options.by_lift) if levels else np.empty(0, int)
    return ColumnBins(field, index, "group", group_names(levels, groups, counts.sum(axis=1).tolist()), groups=groups)


def apply_bins(table: LazyTable, fitted: list[ColumnBins], data: TrainingData, options: DiscretiseOptions) -> LazyTable:
    operations: list[Operation] = []
    moved: dict[Field, str] = {}
    columns, flags, notes, weight = {}, {}, list(data.notes), None
    if fuzzy := {
        binned.field: binned.bins for binned in fitted if binned.bins and binned.bins.is_fuzzy and len(binned.bins.cuts)
    }:
        operations, moved, factors, flags["on too many ramps for partial rows"] = split_on_ramps(table, fuzzy)
        weights = dict.fromkeys([table.query.weight, options.weight and table.field(options.weight).name])
        earlier = [sql.column(name) for name in weights if name]
        weight = table.query.weight or table.free_name("weight")
        columns[weight] = sql.chained("*", [*earlier, *factors])
        splitting = f"A row on a ramp is split into parts, and '{shorten(weight)}' says how much each counts."
        notes.append(splitting + Hint(" A command that reads them from a file needs that as its {weight}."))
    for binned in fitted:
        results: list[Cell] = list(range(len(binned.names)) if options.codes else binned.names)
        if binned.bins:
            number = cells.as_number(binned.field.sql, binned.field.type)
            columns[binned.field.name] = bin_sql(moved.get(binned.field, number), binned.bins, results)
        elif binned.groups is not None:
            columns[binned.field.name] = group_sql(binned.field.sql, data.levels[binned.index], binned.groups, results)
            flags[f"unseen value of {binned.field.name}"] = unseen(binned.field, data.levels[binned.index])
    working = [name for name in table.preview(operations).fields if name not in table.query.fields]
    aside = {weight: "the weight"} if weight else {}
    may_lack = [*working, *(field.name for field in fuzzy)]
    operations.append(Compute(columns=columns, drop=working, weight=weight, aside=aside, may_lack=may_lack))
    if options.target and any(binned.method in (*SUPERVISED, "group") for binned in fitted):
        notes.append(guidance_note("bins", table.field(options.target).name))
    methods = listing(dict.fromkeys(TITLES[binned.method] for binned in fitted))
    if options.columns is None and not options.cuts and not options.group:
        notes += table.passed_over(None, [options.target, options.weight])
    account = f"Discretised {counted(len(fitted), 'column')} by {methods}."
    learned, notes = any(binned.method != "given" for binned in fitted), notes + _uncut(fitted, data)
    return table.with_stage("discretise", account, *operations, learned=learned, flags=flags, notes=notes)


def _uncut(fitted: list[ColumnBins], data: TrainingData) -> list[str]:
    causes: dict[str, list[str]] = {}
    for binned in (binned for binned in fitted if binned.bins and not len(binned.bins.cuts)):
        values = data.examples.values[:, binned.index]
        finite = values[np.isfinite(values)]
        cause = {0: "no value", 1: "one value"}.get(len(np.unique(finite)), "no cut that the classes bear out")
        causes.setdefault(cause, []).append(binned.field.name)
    return ["Left with a single bin, having " + cause + f": {listing(names, 8)}." for cause, names in causes.items()]
