"""Chooses a mixture on a sample, and fits and describes it where the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from umbel.columns.encoding import encode, weights_of
from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy.sql import ROW
from umbel.lazy.table import LazyTable
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.search import Discovery
from umbel.methods.auto.small_groups import Tail, tail_length
from umbel.methods.compiling import serial_blas
from umbel.methods.mixture.families import Family
from umbel.results.assignment import Assignment
from umbel.results.baseline import baseline_of
from umbel.results.build import in_order_of, used_columns
from umbel.results.description import Description, features_of
from umbel.results.figures import RowStatistics
from umbel.results.levels import with_counted_sizes
from umbel.results.privacy import model_fields
from umbel.results.summary import summarise_clusters
from umbel.steps.mixture import findings
from umbel.steps.mixture.fit import TableSearch, search_table
from umbel.steps.mixture.in_place import sql_statistics
from umbel.steps.mixture.in_place.backends import DISTANCE, Backend, SparkBackend, SqlBackend, StreamingBackend
from umbel.steps.mixture.in_place.column_sums import counted_bins
from umbel.steps.mixture.in_place.figures import AggregateFigures, sizes_of
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows, LargeClustering
from umbel.steps.mixture.in_place.sampling import Usages, fetched_sample, sampled_rows, summed_up_sample
from umbel.steps.mixture.in_place.scoring import MOST_BLANKABLE
from umbel.steps.mixture.in_place.sql_columns import MOST_PATTERNS, SqlColumns, checked_weight, data_of
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import layout_in_place
from umbel.steps.mixture.scatters import MixtureScatters
from umbel.tables.table import Table

_FEWEST_ROWS_WITHOUT_FETCHING = 100


@dataclass(frozen=True)
class ComputeOptions:
    compute: str  # auto, sql or local
    no_fetch: bool


def find_clusters_in_place(
    table: LazyTable,
    usages_of: Callable[[Table], Usages],
    weight: str | None,
    options: ComputeOptions,
    settings: MixtureOptions,
    earlier: MixtureModel | None = None,
) -> LargeClustering:
    table.check_has_rows()
    query, backend_type = table.query, backend_for(table, options.compute)
    mass = checked_weight(query, table.field(weight).name) if weight else None
    if options.no_fetch and settings.k is None and len(table) < _FEWEST_ROWS_WITHOUT_FETCHING:
        raise UmbelError(
            f"Summaries of {counted(len(table), 'row')} are too coarse to show how many clusters there are.",
            "k",
            remedy=Hint("Give {k}, or leave out {no_fetch}."),
        )
    if options.no_fetch:
        sample, offered = summed_up_sample(table, settings.seed, usages_of, mass)
    else:
        sample, offered = fetched_sample(table, settings.seed, usages_of)
    if backend_type is StreamingBackend:
        query.announce(len(table))
    notes = [_sample_note(table, sample, options, backend_type.manner, settings.is_textbook)]
    return _Fitter(table, sample, offered, weight, mass, options, settings, notes, earlier).at(settings.k)


@dataclass(frozen=True)
class _Fitter:
    """Searches the sample once, and fits any of its levels to every row."""

    table: LazyTable
    sample: Table
    offered: Usages
    weight: str | None  # its column
    mass: str | None  # each row's weight, in SQL
    options: ComputeOptions
    settings: MixtureOptions
    notes: list[str]
    earlier: MixtureModel | None

    def weights_in(self, sample: Table) -> Floats | None:
        """Stand-ins for rows have theirs built in."""
        return weights_of(sample, sample.column(self.weight)) if self.weight and not self.options.no_fetch else None

    @cached_property
    def found(self) -> TableSearch:
        found = search_table(
            self.sample,
            self.offered,
            self.weights_in(self.sample),
            self.settings,
            not self.options.no_fetch,
            self.earlier,
        )
        return replace(found, rows=len(self.table))

    def _backend(self, discovery: Discovery) -> tuple[Backend, list[int], str]:
        """And what `_patterns` gives."""
        columns = SqlColumns.of(self.table.query, inputs := self.found.inputs(discovery), self.mass)
        backend = backend_for(self.table, self.options.compute)(columns, columns.stats([own.name for own in inputs]))
        return backend, *(_patterns(backend, discovery) if isinstance(backend, SqlBackend) else ([], ""))

    @cached_property
    def described(self) -> Table:
        """The sample, and the rows of any clusters that were too small for it. The search takes those in."""
        search, rows = self.found.search, len(self.table)
        if self.options.no_fetch or len(self.sample) == rows or not tail_length(rows):
            return self.sample
        if not isinstance(search, DefaultSearch):
            return self.sample
        backend, _, obstacle = self._backend(natural := search.discovery(None))
        if obstacle:
            return self.sample
        progress.stage("Looking for small clusters")
        with serial_blas():
            far = backend.farthest(natural.model, tail_length(rows))
            data, weights = data_of(far, len(backend.columns.values), backend.columns.levels)
            total = self.table.query.totals([f"FSUM({self.mass})"])[0] if self.mass else rows
            shares = (np.ones(len(data)) if weights is None else weights) / total
            members = search.take_in(Tail(data, shares, np.asarray(far[DISTANCE])))
        keys = np.asarray(far[ROW])[members].tolist()
        return sampled_rows(self.table, self.settings.seed, keys) if keys else self.sample

    def at(self, k: int | None) -> LargeClustering:
        described, found = self.described, self.found
        backend, patterns, obstacle = self._backend(discovery := found.search.discovery(k))
        if obstacle:
            return self._with_independent_columns(discovery, obstacle).at(k)
        with serial_blas():
            sizes = partial(sizes_of, backend)
            discovery = discovery.refitted(backend.source(discovery.model.space, patterns), sizes)
            if len(self.sample) == found.rows or discovery.model.mixture.weights.min() * found.rows < MIN_GROUP_SIZE:
                discovery = discovery.with_small_components_pooled(found.data.columns(discovery.columns), sizes)
            result = _describe(self, described, discovery, backend, k)
        result.other_level = self.at if isinstance(found.search, DefaultSearch) else None
        return cast(LargeClustering, found.finished(result, discovery))

    def _with_independent_columns(self, discovery: Discovery, obstacle: str) -> "_Fitter":
        simpler = [code for code in self.settings.search.families if Family(code).diagonal]
        if not simpler or self.earlier or discovery.model.mixture.diagonal:
            remedy = Hint("Give {compute=local}, or fewer {columns}.")
            raise UmbelError(f"One query cannot fit this model: {obstacle}.", "compute", remedy)
        template = "Only families with independent columns were tried, since {}. {compute=local} has no such limit."
        settings = replace(self.settings, search=replace(self.settings.search, families=simpler))
        return replace(self, settings=settings, notes=[*self.notes, Hint(template, obstacle)])


def backend_for(table: LazyTable, compute: str) -> type[Backend]:
    server = table.query.server
    if compute == "auto":
        return StreamingBackend if not server else SparkBackend if server.dialect.name == "spark" else SqlBackend
    return SqlBackend if compute == "sql" else StreamingBackend


def _patterns(backend: Backend, discovery: Discovery) -> tuple[list[int], str]:
    """The patterns of blanks, and why SQL cannot fit the mixture, if it cannot."""
    columns, mixture = backend.columns, discovery.model.mixture.with_background()
    width, max_columns = mixture.means.shape[1], columns.query.engine.dialect.most_columns
    room = MOST_PATTERNS if backend.stats.blank.any() else 0
    if not sql_statistics.fits(width, sum(columns.levels), mixture.size, room, mixture.diagonal, max_columns):
        return [], f"{width:,} measurements in {mixture.size} components need more columns than a query may have"
    patterns = [] if mixture.diagonal or discovery.model.space.axes else columns.patterns(backend.stats.blank)
    if len(patterns) > MOST_PATTERNS or (patterns and backend.stats.blank.sum() > MOST_BLANKABLE):
        return [], f"the rows have over {MOST_PATTERNS} patterns of blanks, or blanks in over {MOST_BLANKABLE} columns"
    return patterns, ""


def _sample_note(table: LazyTable, sample: Table, options: ComputeOptions, manner: str, is_textbook: bool) -> str:
    fitted = f"The fit and its figures are of every row, {manner}."
    if options.no_fetch:
        return (
            "No row was fetched. The columns, the number of clusters, the start and the rules were chosen from the "
            f"moments of small parts of a sample. {fitted}"
        )
    rows = f"a sample of {counted(len(sample), 'row')}" if len(sample) < len(table) else f"all {len(sample):,} rows"
    how = f"Fetched {rows}" if table.query.server else f"Took {rows}"
    count = tail_length(len(table)) * (len(sample) < len(table) and not is_textbook)
    tail = f", and the {count:,} most unusual to look for small clusters" if count else ""
    return f"{how} to choose the columns, the number of clusters, the start and the rules{tail}. {fitted}"


def _describe(fitter: _Fitter, sample: Table, discovery: Discovery, backend: Backend, k: int | None) -> LargeClustering:
    table, found, options, search = fitter.table, fitter.found, fitter.options, fitter.found.search
    discovery, stability = discovery.with_stability()
    progress.stage("Describing the clusters")
    usages = {name: replace(usage, column=sample.by_name[name]) for name, usage in found.usages(discovery).items()}
    model, data = MixtureModel(inputs := found.inputs(discovery), discovery.model), encode(sample, inputs).data
    labelling, weights = discovery.model.label(data), fitter.weights_in(sample)
    figures = RowStatistics(labelling.labels, weights, search.rows.shuffled, discovery.model.size)
    plots = MixtureScatters(model, data, labelling.labels + 1, labelling.unlike, [])
    survey = AggregateFigures(backend, model, Description(features_of(usages.values()), figures), figures, plots)
    description = Description(survey.features, survey)
    stretch = 0.0 if discovery.model.space.axes else backend.columns.log_jacobian(discovery.model.space.scales)
    rows = Assignment(model, sample, as_labels(labelling, {}))
    totals = findings.FitTotals(len(table), stretch, survey.quality)
    levels = with_counted_sizes(found.levels, survey.sizes)
    make_summary = partial(findings.summarise, discovery, levels, inputs, totals, k)
    clusters = description.clusters(findings.with_blanks_as_none(stability))
    summary = summarise_clusters(make_summary, rows, usages, clusters, description.profiles, search.options.seed)
    unlike = [f"{counted(survey.unlike, 'row')} noted 'unlike any cluster'."] if survey.unlike else []
    notes = [*fitter.notes, *unlike, *found.notes(discovery, data)]
    evidence = replace(summary.evidence, sampled=options.no_fetch or summary.evidence.searched_rows < len(table))
    summary = replace(summary, unassigned=survey.unassigned, outliers=survey.unlike, notes=notes, evidence=evidence)
    used = [(sample.column(column.name), column) for column in used_columns(usages, description.ranked)]
    baseline = baseline_of(used, labelling.labels, survey.sizes, partial(counted_bins, table.query))
    names = [cluster.name for cluster in clusters]
    model = replace(model, **model_fields(sample, [], clusters, {}), names=names, baseline=baseline)
    labelled = LabelledRows(table, model, backend, summary.notes, [survey.unassigned, *survey.sizes])
    page, described = layout_in_place(survey.scatters), in_order_of(description.ranked, survey.features)
    result = LargeClustering(labelled, summary, page, described)
    result.writes_rows = not (options.no_fetch or (table.query.server and not isinstance(backend, SparkBackend)))
    result.scatters = survey.scatters
    return result
