"""Chooses a mixture on a sample, and fits and describes it where the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.core import progress
from umbel.core.errors import UmbelError, counted
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import fetching
from umbel.lazy.table import LazyTable
from umbel.methods.auto.discover import Discovery, refitted, with_small_components_pooled
from umbel.methods.auto.trial import Settings
from umbel.methods.compiling import serial_blas
from umbel.methods.mixture.families import Family
from umbel.results.assignment import Assignment
from umbel.results.description import Description, features_of
from umbel.results.figures import RowFigures
from umbel.results.privacy import model_fields
from umbel.steps.mixture import findings
from umbel.steps.mixture.fit import chosen_mixture, mixture_summary
from umbel.steps.mixture.in_place import sql_statistics
from umbel.steps.mixture.in_place.backends import InSql, OnExecutors, Streamed, Workplace
from umbel.steps.mixture.in_place.inputs import MOST_PATTERNS, Cells, checked_weight
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows
from umbel.steps.mixture.in_place.result import LargeClustering
from umbel.steps.mixture.in_place.sampling import Parts, fetched_sample, summed_up_sample
from umbel.steps.mixture.in_place.scoring import MOST_BLANKABLE
from umbel.steps.mixture.in_place.survey import Survey, sizes_of
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import mixture_page
from umbel.steps.mixture.scatters import Plots
from umbel.steps.mixture.summary import Exhibits
from umbel.tables.table import Table

_FEWEST_ROWS_WITHOUT_FETCHING = 100


@dataclass(frozen=True)
class Where:
    compute: str  # auto, sql or local
    no_fetch: bool


def find_clusters_in_place(
    table: LazyTable, parts_of: Callable[[Table], Parts], weight: str | None, where: Where, settings: Settings
) -> LargeClustering:
    fetching.check_has_rows(table)
    query, kind = table.query, workplace_for(table, where.compute)
    mass = checked_weight(query, table.field(weight).name) if weight else None
    if where.no_fetch and settings.k is None and len(table) < _FEWEST_ROWS_WITHOUT_FETCHING:
        raise UmbelError(
            f"Summaries of {counted(len(table), 'row')} are too coarse to show how many clusters there are. "
            "Give -k, or leave out --no-fetch.",
            "k",
        )
    if where.no_fetch:
        (sample, offered), weights = summed_up_sample(table, settings.seed, parts_of, mass), None
    else:
        sample, offered = fetched_sample(table, settings.seed, parts_of)
        weights = weights_of(sample, sample.column(weight)) if weight else None
    if kind is Streamed:
        query.announce(len(table))
    notes = [_about_the_sample(table, sample, where, kind)]
    while True:
        found, parts, inputs = chosen_mixture(sample, offered, weights, settings, has_times=not where.no_fetch)
        cells = Cells.of(query, inputs, mass)
        work = kind(cells, cells.census([one.name for one in inputs]))
        patterns, obstacle = _patterns(work, found) if kind is InSql else ([], "")
        if not obstacle:
            break
        simpler = [code for code in settings.plan.families if Family(code).diagonal]
        if not simpler or found.model.mixture.diagonal:
            raise UmbelError(
                f"One query cannot fit this model: {obstacle}. Give --compute local, or fewer --columns.", "compute"
            )
        notes.append(
            f"Only families with independent columns were tried, since {obstacle}. --compute local has no such limit."
        )
        settings = replace(settings, plan=replace(settings.plan, families=simpler))
    with serial_blas():
        found = refitted(found, work.source(found.model.space, patterns), partial(sizes_of, work), settings)
        if len(sample) == len(table) or found.model.mixture.weights.min() * len(table) < MIN_GROUP_SIZE:
            found = with_small_components_pooled(found, encode(sample, inputs).data, partial(sizes_of, work))
        return _described(table, sample, parts, inputs, found, work, weights, settings, notes, where)


def workplace_for(table: LazyTable, compute: str) -> type[Workplace]:
    server = table.query.server
    if compute == "auto":
        return Streamed if not server else OnExecutors if server.dialect.name == "spark" else InSql
    return InSql if compute == "sql" else Streamed


def _patterns(work: Workplace, found: Discovery) -> tuple[list[int], str]:
    """The patterns of blanks, and why SQL cannot fit the mixture, if it cannot."""
    cells, mixture = work.cells, found.model.mixture.with_background()
    width, most = mixture.means.shape[1], cells.query.engine.dialect.most_columns
    if not sql_statistics.fits(
        width, sum(cells.levels), mixture.size, MOST_PATTERNS * bool(work.census.blank.any()), mixture.diagonal, most
    ):
        return [], f"{width:,} measurements in {mixture.size} components need more columns than a query may have"
    patterns = [] if mixture.diagonal or found.model.space.axes else cells.patterns(work.census.blank)
    if len(patterns) > MOST_PATTERNS or (patterns and work.census.blank.sum() > MOST_BLANKABLE):
        return [], f"the rows have over {MOST_PATTERNS} patterns of blanks, or blanks in over {MOST_BLANKABLE} columns"
    return patterns, ""


def _about_the_sample(table: LazyTable, sample: Table, where: Where, kind: type[Workplace]) -> str:
    place = {InSql: "by aggregate queries", Streamed: "a batch at a time", OnExecutors: "on the executors"}[kind]
    if where.no_fetch:
        return (
            "No row was fetched. The columns, the number of clusters, the start and the rules were chosen from the "
            f"moments of small parts of a sample. The fit and its figures are of every row, {place}."
        )
    rows = f"a sample of {counted(len(sample), 'row')}" if len(sample) < len(table) else f"all {len(sample):,} rows"
    how = f"Fetched {rows}" if table.query.server else f"Took {rows}"
    return (
        f"{how} to choose the columns, the number of clusters, the start and the rules. "
        f"The fit and its figures are of every row, {place}."
    )


def _described(
    table: LazyTable,
    sample: Table,
    parts: Parts,
    inputs: list[Input],
    found: Discovery,
    work: Workplace,
    weights: np.ndarray | None,
    settings: Settings,
    notes: list[str],
    where: Where,
) -> LargeClustering:
    progress.stage("Describing the clusters")
    model = MixtureModel(inputs, found.model)
    data = encode(sample, inputs).data
    labelling = found.model.label(data)
    figures = RowFigures(labelling.labels, weights, found.shuffled, found.model.size)
    plots = Plots(model, data, labelling.labels + 1, labelling.unlike, [])
    survey = Survey(work, model, Description(features_of(parts.values()), figures), figures, plots)
    description = Description(survey.features, survey)
    stretch = 0.0 if found.model.space.axes else work.cells.stretch(found.model.space.scales)
    rows = Assignment(model, sample, as_labels(labelling, {}))
    found = replace(found, sampled=False)
    summary = mixture_summary(
        found, rows, parts, description, data, settings, findings.Overall(len(table), stretch, survey.quality)
    )
    notes += [f"{counted(survey.unlike, 'row')} noted 'unlike any cluster'."] * bool(survey.unlike)
    summary = replace(
        summary,
        unassigned=survey.unassigned,
        outliers=survey.unlike,
        notes=[*notes, *findings.fitting_notes(found, settings), *findings.suspect_zeros(inputs, data, found.shuffled)],
        evidence=replace(summary.evidence, sampled=where.no_fetch or summary.evidence.searched_rows < len(table)),
    )
    model = replace(model, **model_fields(sample, [], summary.clusters, {}))
    labelled = LabelledRows(table, model, work, summary.notes, [survey.unassigned, *survey.sizes])
    keeps_rows = where.no_fetch or (table.query.server and not isinstance(work, OnExecutors))
    return LargeClustering(
        labelled, summary, lambda: mixture_page(summary, Exhibits(survey.scatters(), len(table), None)), not keeps_rows
    )
