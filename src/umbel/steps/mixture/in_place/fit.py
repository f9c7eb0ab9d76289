"""Chooses a mixture on a sample, and fits and describes it where the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.encoding import weights_of
from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy.table import LazyTable
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.search import Discovery
from umbel.methods.compiling import serial_blas
from umbel.methods.mixture.families import Family
from umbel.results.assignment import Assignment
from umbel.results.description import Description, features_of
from umbel.results.figures import RowStatistics
from umbel.results.privacy import model_fields
from umbel.results.summary import summarise_clusters
from umbel.steps.mixture import findings
from umbel.steps.mixture.fit import TableSearch, search_table
from umbel.steps.mixture.in_place import sql_statistics
from umbel.steps.mixture.in_place.backends import Backend, SparkBackend, SqlBackend, StreamingBackend
from umbel.steps.mixture.in_place.figures import AggregateFigures, sizes_of
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows, LargeClustering
from umbel.steps.mixture.in_place.sampling import Usages, fetched_sample, summed_up_sample
from umbel.steps.mixture.in_place.scoring import MOST_BLANKABLE
from umbel.steps.mixture.in_place.sql_columns import MOST_PATTERNS, SqlColumns, checked_weight
from umbel.steps.mixture.levels import in_proportion
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import mixture_page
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
        (sample, offered), weights = summed_up_sample(table, settings.seed, usages_of, mass), None
    else:
        sample, offered = fetched_sample(table, settings.seed, usages_of)
        weights = weights_of(sample, sample.column(weight)) if weight else None
    if backend_type is StreamingBackend:
        query.announce(len(table))
    notes = [_sample_note(table, sample, options, backend_type.manner)]
    found = search_table(sample, offered, weights, settings, has_times=not options.no_fetch)
    return _at_level(table, found, weights, mass, options, notes, settings.k)


def _at_level(
    table: LazyTable,
    found: TableSearch,
    weights: Floats | None,
    mass: str | None,
    options: ComputeOptions,
    notes: list[str],
    k: int | None,
) -> LargeClustering:
    backend_type, settings, discovery = (
        backend_for(table, options.compute),
        found.search.options,
        found.search.discovery(k),
    )
    columns = SqlColumns.of(table.query, inputs := found.inputs(discovery), mass)
    backend = backend_type(columns, columns.stats([column.name for column in inputs]))
    patterns, obstacle = _patterns(backend, discovery) if backend_type is SqlBackend else ([], "")
    if obstacle:
        simpler = [code for code in settings.search.families if Family(code).diagonal]
        if not simpler or discovery.model.mixture.diagonal:
            remedy = Hint("Give {compute=local}, or fewer {columns}.")
            raise UmbelError(f"One query cannot fit this model: {obstacle}.", "compute", remedy)
        template = "Only families with independent columns were tried, since {}. {compute=local} has no such limit."
        settings = replace(settings, search=replace(settings.search, families=simpler))
        simpler_search = search_table(found.table, found.offered, weights, settings, has_times=not options.no_fetch)
        return _at_level(table, simpler_search, weights, mass, options, [*notes, Hint(template, obstacle)], k)
    with serial_blas():
        sizes = partial(sizes_of, backend)
        discovery = discovery.refitted(backend.source(discovery.model.space, patterns), sizes)
        if len(found.table) == len(table) or discovery.model.mixture.weights.min() * len(table) < MIN_GROUP_SIZE:
            discovery = discovery.with_small_components_pooled(found.data.columns(discovery.columns), sizes)
        result = _describe(table, found, discovery, backend, weights, notes, options, k)
    result.other_level = (
        None if settings.is_textbook else partial(_at_level, table, found, weights, mass, options, notes)
    )
    return result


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


def _sample_note(table: LazyTable, sample: Table, options: ComputeOptions, manner: str) -> str:
    fitted = f"The fit and its figures are of every row, {manner}."
    if options.no_fetch:
        return (
            "No row was fetched. The columns, the number of clusters, the start and the rules were chosen from the "
            f"moments of small parts of a sample. {fitted}"
        )
    rows = f"a sample of {counted(len(sample), 'row')}" if len(sample) < len(table) else f"all {len(sample):,} rows"
    how = f"Fetched {rows}" if table.query.server else f"Took {rows}"
    return f"{how} to choose the columns, the number of clusters, the start and the rules. {fitted}"


def _describe(
    table: LazyTable,
    found: TableSearch,
    discovery: Discovery,
    backend: Backend,
    weights: Floats | None,
    notes: list[str],
    options: ComputeOptions,
    k: int | None,
) -> LargeClustering:
    discovery, stability = discovery.with_stability()
    progress.stage("Describing the clusters")
    sample, usages, inputs, search = found.table, found.usages(discovery), found.inputs(discovery), found.search
    model, data = MixtureModel(inputs, discovery.model), found.data.columns(discovery.columns)
    labelling = discovery.model.label(data)
    figures = RowStatistics(labelling.labels, weights, search.rows.shuffled, discovery.model.size)
    plots = MixtureScatters(model, data, labelling.labels + 1, labelling.unlike, [])
    survey = AggregateFigures(backend, model, Description(features_of(usages.values()), figures), figures, plots)
    description = Description(survey.features, survey)
    stretch = 0.0 if discovery.model.space.axes else backend.columns.log_jacobian(discovery.model.space.scales)
    rows = Assignment(model, sample, as_labels(labelling, {}))
    totals = findings.FitTotals(len(table), stretch, survey.quality)
    levels = [
        replace(
            level,
            sizes=survey.sizes
            if level.k == len(survey.sizes)
            else in_proportion(np.array(level.sizes), sum(survey.sizes)),
        )
        for level in found.levels
    ]
    make_summary = partial(findings.summarise, discovery, levels, inputs, totals, k)
    clusters = description.clusters(findings.with_blanks_as_none(stability))
    summary = summarise_clusters(make_summary, rows, usages, clusters, description.profiles, search.options.seed)
    unlike = [f"{counted(survey.unlike, 'row')} noted 'unlike any cluster'."] if survey.unlike else []
    notes = [*notes, *unlike, *found.notes(discovery, data)]
    evidence = replace(summary.evidence, sampled=options.no_fetch or summary.evidence.searched_rows < len(table))
    summary = replace(summary, unassigned=survey.unassigned, outliers=survey.unlike, notes=notes, evidence=evidence)
    model = replace(model, **model_fields(sample, [], summary.clusters, {}))
    labelled = LabelledRows(table, model, backend, summary.notes, [survey.unassigned, *survey.sizes])
    keeps_rows = options.no_fetch or (table.query.server and not isinstance(backend, SparkBackend))
    return LargeClustering(
        labelled, summary, lambda: mixture_page(summary, survey.scatters(), len(table), None), not keeps_rows
    )
