"""Fits each column's bins or groups, and makes a stage of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import Kind
from umbel.lazy import cells, sql
from umbel.lazy.plans.operations import Cell, Compute
from umbel.lazy.plans.plan import Operation, Stage
from umbel.lazy.query import Field
from umbel.lazy.table import LazyTable
from umbel.methods.discretisation.bins import SUPERVISED, Binning, Bins, at_cuts, find_bins
from umbel.methods.discretisation.kex import value_groups
from umbel.methods.discretisation.ordering import ordered
from umbel.methods.examples import LOPSIDED, cross_table
from umbel.results.evaluation.target import guidance_note
from umbel.steps.preparing.cleaning.fills import is_category
from umbel.steps.preparing.relevance import training_data
from umbel.steps.preparing.relevance.training_data import Fetched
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
class Discretising:
    binning: Binning
    target: str | None
    columns: list[str] | None
    cuts: Mapping[str, str]
    group: list[str]
    weight: str | None
    codes: bool
    seed: int


@dataclass(frozen=True)
class Fitted:
    """One column."""

    field: Field
    place: int  # among those fetched
    method: str
    names: list[str]
    bins: Bins | None = None
    groups: Ints | None = None  # for each of a category's levels

    def codes(self, values: Floats) -> Ints:
        if self.bins:
            return self.bins.codes(values)
        assert self.groups is not None
        return np.asarray(np.append(self.groups, len(self.names) - 1)[np.nan_to_num(values, nan=-1).astype(int)])


def fit(table: LazyTable, how: Discretising) -> tuple[list[Fitted], Fetched]:
    target, weight = (table.field(name) if name else None for name in (how.target, how.weight))
    others = [one.name for one in (target, weight) if one]
    given = {table.field(name): text for name, text in how.cuts.items()}
    grouped = table.fields(how.group)
    cut = list(dict.fromkeys([*_to_cut(table, how, others), *given]))
    for field in (*cut, *grouped):
        if field.name in others or (field in cut and field in grouped):
            raise UmbelError(f"'{shorten(field.name)}' is to be discretised, and has another part too.", "columns")
        if field in cut and not cells.has_amounts(field.type) and table.kinds[field.name] != Kind.EMPTY:
            cause = field.remark or "Name it in --group, or cast codes such as 0202 with derive."
            raise UmbelError(f"'{shorten(field.name)}' holds neither numbers nor dates. {cause}", "columns")
    rest = training_data.candidates(table, None, others)[0] if target else []
    fields = list(dict.fromkeys([*cut, *grouped, *rest]))
    categories = [
        one
        for one in fields
        if not cells.has_amounts(one.type) or (one not in cut and (one in grouped or is_category(table, one)))
    ]
    needs_classes = bool(grouped) or (how.binning.method in SUPERVISED and len(given) < len(cut))
    fetched = training_data.fetch(table, fields, categories, target, weight, how.seed, not needs_classes)
    examples, fitted, binning = fetched.examples, [], how.binning
    sizes = np.bincount(examples.classes, examples.weights)
    if (grouped or binning.method in ("kex", "fuzzy")) and sizes.max() > LOPSIDED * sizes.sum():
        binning = replace(binning, by_lift=True)
        fetched.notes.append("One class has most rows, so KEX went by each value's most over-represented class.")
    weights = None if (examples.weights == 1).all() else examples.weights
    for place, field in enumerate(fields[: len(cut) + len(grouped)]):
        progress.stage(f"Cutting {shorten(field.name)}")
        if field in grouped:
            fitted.append(_grouped(fetched, place, binning))
            continue
        column = ordered(examples.values[:, place], examples.classes, weights, examples.class_count)
        bins = at_cuts(_given_cuts(field, given[field]), column) if field in given else find_bins(column, binning)
        method = "given" if field in given else how.binning.method
        fitted.append(Fitted(field, place, method, bin_names(bins, field.type == "date"), bins))
    return sorted(fitted, key=lambda one: table.columns.index(one.field.name)), fetched


def _to_cut(table: LazyTable, how: Discretising, others: list[str]) -> list[Field]:
    if how.columns is not None:
        return table.fields(how.columns)
    if how.cuts or how.group:
        return []
    if not (fields := [one for one in table.numbers(None) if one.name not in others]):
        raise UmbelError("No measurement is left to cut. Name the columns with --columns.", "columns")
    return fields


def _given_cuts(field: Field, text: str) -> Floats:
    try:
        cuts = [
            cells.parsed(word.strip(), "date" if field.type == "date" else "number", field.name)
            for word in text.split(",")
        ]
    except UmbelError as error:
        raise UmbelError(str(error), "cuts") from None
    numbers = np.array(cuts, "datetime64[us]").astype(np.int64) / 1e6 if field.type == "date" else np.array(cuts, float)
    if (np.diff(numbers) <= 0).any():
        raise UmbelError(f"The cuts of '{shorten(field.name)}' must rise. Write a fraction with a point: 2.5.", "cuts")
    return numbers


def _grouped(fetched: Fetched, place: int, how: Binning) -> Fitted:
    examples, field, levels = fetched.examples, fetched.fields[place], fetched.levels[place]
    if len(levels) > MOST_GROUPED_VALUES:
        raise UmbelError(f"'{shorten(field.name)}' has over {MOST_GROUPED_VALUES:,} values to group.", "group")
    known = examples.rows(~np.isnan(examples.values[:, place]))
    counts = cross_table(known.values[:, place].astype(int), known.classes, known.weights, examples.class_count)
    groups = value_groups(counts, how.alpha, how.by_lift) if levels else np.empty(0, int)
    return Fitted(field, place, "group", group_names(levels, groups, counts.sum(axis=1).tolist()), groups=groups)


def staged(table: LazyTable, fitted: list[Fitted], fetched: Fetched, how: Discretising) -> LazyTable:
    operations: list[Operation] = []
    moved: dict[Field, str] = {}
    columns, flags, notes, weight = {}, {}, list(fetched.notes), None
    if fuzzy := {one.field: one.bins for one in fitted if one.bins and one.bins.is_fuzzy and len(one.bins.cuts)}:
        operations, moved, factors, flags["on too many ramps for partial rows"] = split_on_ramps(table, fuzzy)
        earlier = [
            sql.column(one)
            for one in dict.fromkeys([table.query.weight, how.weight and table.field(how.weight).name])
            if one
        ]
        weight = table.query.weight or table.free_name("weight")
        columns[weight] = sql.chained("*", [*earlier, *factors])
        notes.append(
            f"A row on a ramp is split into parts, and '{shorten(weight)}' says how much each counts. "
            "A command that reads them from a file needs that as its --weight."
        )
    for one in fitted:
        results: list[Cell] = list(range(len(one.names)) if how.codes else one.names)
        if one.bins:
            number = cells.as_number(one.field.sql, one.field.type)
            columns[one.field.name] = bin_sql(moved.get(one.field, number), one.bins, results)
        elif one.groups is not None:
            columns[one.field.name] = group_sql(one.field.sql, fetched.levels[one.place], one.groups, results)
            flags[f"unseen value of {one.field.name}"] = unseen(one.field, fetched.levels[one.place])
    working = [name for name in table.preview(operations).fields if name not in table.query.fields]
    aside = {weight: "the weight"} if weight else {}
    operations.append(
        Compute(
            columns=columns, drop=working, weight=weight, aside=aside, may_lack=[*working, *(one.name for one in fuzzy)]
        )
    )
    if how.target and any(one.method in (*SUPERVISED, "group") for one in fitted):
        notes.append(guidance_note("bins", table.field(how.target).name))
    methods = listing(dict.fromkeys(TITLES[one.method] for one in fitted))
    if how.columns is None and not how.cuts and not how.group:
        notes += table.passed_over(None, [how.target, how.weight])
    return table.then(
        Stage(
            step="discretise",
            account=f"Discretised {counted(len(fitted), 'column')} by {methods}.",
            operations=operations,
            learned=any(one.method != "given" for one in fitted),
            flags=flags,
            notes=notes + _uncut(fitted, fetched),
        )
    )


def _uncut(fitted: list[Fitted], fetched: Fetched) -> list[str]:
    causes: dict[str, list[str]] = {}
    for one in (one for one in fitted if one.bins and not len(one.bins.cuts)):
        values = fetched.examples.values[:, one.place]
        known = values[np.isfinite(values)]
        cause = (
            "no value"
            if not len(known)
            else "one value"
            if known.min() == known.max()
            else "no cut that the classes bear out"
        )
        causes.setdefault(cause, []).append(one.field.name)
    return [f"Left with a single bin, having {cause}: {listing(names, 8)}." for cause, names in causes.items()]
