"""From a table to its clustering, with every decision recorded."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.columns.ratings import as_ordered_categories
from umbel.columns.roles import ColumnUsage
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing
from umbel.core.families import FAMILIES
from umbel.core.hints import Hint
from umbel.core.kinds import Kind, Role
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.refit import RefitSearch
from umbel.methods.auto.search import Discovery, LeftOut, Search
from umbel.methods.auto.textbook import TextbookSearch
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.pooling import pool_small_components
from umbel.results.build import FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.levels import with_counted_sizes
from umbel.results.privacy import agreement_notes, without_rare_levels
from umbel.results.refit import with_changes
from umbel.results.summary import Level
from umbel.steps.mixture import findings
from umbel.steps.mixture.levels import levels_of
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import layout_in_memory, sampled_scatters
from umbel.steps.mixture.refit import carried_over, findings_of
from umbel.steps.mixture.vectors import inputs_of, with_vectors
from umbel.tables.table import Column, Table

_SURELY_ENOUGH_ROWS = 100
_REASONS = {
    LeftOut.UNRELATED: "no relation to another column was found",
    LeftOut.NO_HELP: "the clusters were no better with it",
    LeftOut.NO_CLUSTERS: "it brought out no clusters",
    LeftOut.NOT_ASKED: Hint("a category; name it in {columns} to use it"),
    LeftOut.DRIFTS: "shifts over time within the clusters",
}


def family_codes(families: list[str] | None) -> tuple[str, ...]:
    names = ",".join(families or FAMILIES).split(",")
    return tuple(dict.fromkeys(Family.named(name.strip()).code for name in names))


@dataclass(frozen=True)
class TableSearch:
    """A search in a table's own terms. Each of its levels is made from this."""

    table: Table
    offered: dict[str, ColumnUsage]  # before the evidence has chosen among the candidates
    candidates: list[Input]
    data: Data  # theirs
    search: Search
    rows: int  # of which `table` may be a sample
    earlier: MixtureModel | None  # the model that it starts from

    @cached_property
    def levels(self) -> list[Level]:
        return levels_of(self.search, self.data, self.rows)

    def inputs(self, discovery: Discovery) -> list[Input]:
        return [self.candidates[column] for column in discovery.columns]

    def name_of(self, column: int) -> str:
        """By the search's number for it."""
        return self.candidates[int(self.search.rows.columns[column])].name

    def usages(self, discovery: Discovery) -> dict[str, ColumnUsage]:
        usages, used = dict(self.offered), {column.name for column in self.inputs(discovery)}
        for column, why in self.search.left_out(discovery.choice).items():
            originals = sorted(map(self.name_of, self.search.restated.get(column, ())))
            reason = f"restates {listing(originals, most=4)}" if originals else _REASONS[why]
            if (name := self.name_of(column)) not in used:
                usages[name] = replace(usages[name], role=Role.DESCRIBED, reason=reason)
        for input, scale in zip(self.inputs(discovery), discovery.model.space.scales, strict=False):
            if scale.width and input.element is None:
                usages[input.name] = replace(usages[input.name], reason="skewed, so on a log scale")
        return usages

    def finished(self, result: Clustering, discovery: Discovery) -> Clustering:
        """With what only the search knows: its own k, for a later refit, and what a refit has found."""
        if isinstance(self.search, DefaultSearch) and result.model.baseline:
            baseline = result.model.baseline.model_copy(update={"natural_k": self.search.discovery(None).model.size})
            result = result.changed(replace(result.model, baseline=baseline))
        if self.earlier and isinstance(self.search, RefitSearch) and discovery.model.size == self.search.earlier.k:
            result = with_changes(result, self.earlier, self.table, *findings_of(self.search, self.earlier, self.rows))
        return result

    def notes(self, discovery: Discovery, data: Data) -> list[str]:
        """`data` has the discovery's columns."""
        zeros = findings.suspect_zeros(self.inputs(discovery), data, self.search.rows.shuffled)
        return [*findings.artefact_notes(self.search, self.name_of), *findings.fitting_notes(discovery), *zeros]


def search_table(
    table: Table,
    usages: dict[str, ColumnUsage],
    weights: Floats | None,
    options: MixtureOptions,
    has_times: bool = True,
    earlier: MixtureModel | None = None,
) -> TableSearch:
    if len(table) < 2:
        raise UmbelError(f"Cannot cluster {table.name}: it has only one row.")
    if options.has_latent_classes:
        usages = as_ordered_categories(usages)
    elif not options.is_textbook:
        usages, by_angle = with_vectors(usages, not options.chooses_columns)
        options = replace(options, by_angle=by_angle)
    used = (usage for usage in usages.values() if usage.role == Role.USED)
    candidates = [input for usage in used for input in inputs_of(usage, not options.has_latent_classes)]
    candidates.sort(key=lambda column: (column.type == "category", column.name))
    search: Search
    if earlier:
        candidates, start = carried_over(earlier, table, usages)
        options = replace(options, chooses_columns=not options.are_centred, by_angle=start.model.space.by_angle)
        search = RefitSearch(data := encode(table, candidates).data, weights, options, start)
    elif options.is_textbook:
        ordered = [column.is_ordered for column in candidates if column.type == "category"]
        search = TextbookSearch(data := encode(table, candidates).data, weights, options, ordered)
    else:
        described = [usage for usage in usages.values() if usage.role == Role.DESCRIBED]
        times = [usage.column.numbers for usage in described if has_times and usage.kind in (Kind.YEAR, Kind.DATE)]
        data = encode(table, candidates).data
        search = DefaultSearch(data, weights, options, np.reshape(times, (len(times), len(table))).T)
    return TableSearch(table, usages, candidates, data, search, len(table), earlier)


def fit_mixture(
    table: Table,
    usages: dict[str, ColumnUsage],
    weight: Column | None,
    id: Column | None,
    missing: list[str],
    options: MixtureOptions,
    earlier: MixtureModel | None = None,
) -> Clustering:
    weights = weights_of(table, weight) if weight else None
    return _clustering(search_table(table, usages, weights, options, earlier=earlier), weight, id, missing, options.k)


def _clustering(
    found: TableSearch, weight: Column | None, id: Column | None, missing: list[str], k: int | None
) -> Clustering:
    table, search = found.table, found.search
    weights = weights_of(table, weight) if weight else None
    discovery, stability = search.discovery(k).with_stability()
    model = MixtureModel(inputs := found.inputs(discovery), discovery.model)
    data, remarks = encode(table, inputs)
    with serial_blas():
        labelling = discovery.model.label(data)
    progress.stage("Describing the clusters")
    labels, totals = as_labels(labelling, remarks), findings.fit_totals(discovery, data, labelling, weights)
    notes, sizes = (
        [*findings.sample_notes(discovery), *found.notes(discovery, data)],
        np.bincount(labels.labels, minlength=discovery.model.size + 1)[1:],
    )
    if (shared := without_small_groups(model, table, data, weights)) is not model:
        notes += agreement_notes(float((shared.label(table).labels == labels.labels).mean()))
    levels = with_counted_sizes(found.levels, sizes.tolist())
    usages, shuffled, seed = found.usages(discovery), search.rows.shuffled, search.options.seed
    result = build_clustering(
        FittedClusters(
            table,
            usages,
            labels,
            shared,
            shuffled,
            id,
            missing,
            seed,
            notes,
            weights,
            k=discovery.model.size,
            weight=weight.name if weight else None,
        ),
        partial(findings.summarise, discovery, levels, inputs, totals, k),
        layout_in_memory(model, data, labelling, not isinstance(search, DefaultSearch)),
        lambda description: description.clusters(findings.with_blanks_as_none(stability)),
    )
    assert result.layout and result.layout.rows
    result.scatters = partial(sampled_scatters, model, data, labelling, result.layout.rows)
    result.other_level = partial(_clustering, found, weight, id, missing) if isinstance(search, DefaultSearch) else None
    return found.finished(result, discovery)


def without_small_groups(model: MixtureModel, table: Table, data: Data, weights: Floats | None) -> MixtureModel:
    """With no component or level that rests on only a few rows. Most models come back as they are."""
    clusters = model.clusters
    mixture = clusters.mixture
    kept: Ints = np.arange(mixture.size)
    if weights is not None or mixture.with_background().weights[kept].min() * len(data) < _SURELY_ENOUGH_ROWS:
        is_counted = ~data.is_blank()
        rows = np.flatnonzero(is_counted if weights is None else is_counted & (weights > 0))
        with serial_blas():
            mixture, kept = pool_small_components(mixture, clusters.space.place(data.take(rows))[0])
    inputs, is_kept = without_rare_levels(table, model.inputs)
    if not len(kept) or not inputs:
        return replace(model, is_withheld=True)
    if mixture is clusters.mixture and is_kept.all():
        return model
    noise = mixture.background and replace(mixture.background, shares=mixture.background.shares[:, is_kept])
    mixture = replace(mixture, shares=mixture.shares[:, is_kept], background=noise)
    owners = clusters.owners[kept]
    steadiness = clusters.steadiness[: owners.max() + 1]
    return replace(
        model, inputs=inputs, clusters=replace(clusters, mixture=mixture, owners=owners, steadiness=steadiness)
    )
