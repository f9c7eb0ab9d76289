"""The whole method: search on a sample, finish on every row, and number the clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.methods.auto.canonical import Canonical, canonical
from umbel.methods.auto.merge import Grouping
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.selection import LeftOut, select
from umbel.methods.auto.trial import Settings, Trial, columns_of
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture, StatisticsSource
from umbel.methods.mixture.pooling import pool_small_components
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts

_SAMPLE_ROWS = 4000
_SAMPLE_ROWS_FOR_A_CLUSTER = 50
_MOST_CLUSTERS = 200
_MOST_PLAIN_COLUMNS = 500


@dataclass(frozen=True)
class Discovery:
    model: ClusterModel
    columns: list[int]  # those that the model takes, in its order; numbered with the categories last
    left_out: dict[int, LeftOut]
    restated: dict[int, list[int]]
    fit: MixtureFit  # on every row
    trial: Trial
    chosen: tuple[MixtureFit, Grouping]  # on the sample
    sampled: bool
    shuffled: Ints  # the rows in an order set by their content

    @property
    def weak(self) -> bool:
        """Whether some clusters have no clear border between them."""
        return self.model.size > 1 and not (self.chosen[1].real and self.trial.accepts(self.chosen[1]))


def discover(data: Data, weights: Floats | None, settings: Settings, times: Floats | None = None) -> Discovery:
    """`times` are columns of years or dates, which must not drive the result."""
    if settings.plain and data.values.shape[1] > _MOST_PLAIN_COLUMNS:
        raise UmbelError(
            Hint(
                "{:,} columns are too many for {method=gaussian}, which takes {}.",
                data.values.shape[1],
                _MOST_PLAIN_COLUMNS,
            ),
            remedy="Use the default method, or in Python the diagonal family of GaussianMixture.",
        )
    with serial_blas():
        rows = canonical(data, weights, settings.seed)
        k = settings.k or 1
        if k > len(rows.weights):
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(len(rows.weights), 'distinct row')}.")
        if k > _MOST_CLUSTERS:
            raise UmbelError(
                Hint("A mixture takes {k} up to {}.", _MOST_CLUSTERS),
                remedy=Hint("For more clusters use {method=ward}."),
            )
        sample = rows.sample(max(_SAMPLE_ROWS, _SAMPLE_ROWS_FOR_A_CLUSTER * k))
        moments = np.empty((len(sample), 0)) if times is None else times[rows.rows[sample]]
        selection = select(rows.data.take(sample), moments, settings)
        trial = selection.trial
        chosen = trial.with_size(settings.k) if settings.k else trial.natural
        fit, model = _finished(rows, trial, *chosen, settings)
    original = rows.columns.tolist()
    return Discovery(
        model,
        [original[column] for column in trial.columns],
        {original[column]: why for column, why in selection.left_out.items()},
        {original[column]: sorted(original[one] for one in others) for column, others in selection.restated.items()},
        fit,
        trial,
        chosen,
        sampled=len(sample) < rows.observations,
        shuffled=rows.shuffled,
    )


def _finished(
    rows: Canonical, trial: Trial, start: MixtureFit, grouping: Grouping, settings: Settings
) -> tuple[MixtureFit, ClusterModel]:
    progress.stage("Fitting every row")
    raw = columns_of(rows.data, trial.columns)
    placed = trial.space.place(raw)[0]
    source = PackedRows(placed, rows.weights)
    fit = run_em(source, start.mixture, start.constraints, settings.stopping, recoveries=0)
    model = ClusterModel(trial.space, fit.mixture, grouping.owners)
    sizes = _sizes(model, raw, rows.weights)
    if settings.k and not sizes.all():
        mixture, constraints = _around_centres(placed, start.constraints, settings)
        fit = run_em(source, mixture, constraints, Stopping(iterations=0))
        model = ClusterModel(trial.space, mixture, np.arange(settings.k))
        if not (sizes := _sizes(model, raw, rows.weights)).all():
            raise UmbelError(
                f"Cannot form {settings.k} clusters: the columns used tell only {np.count_nonzero(sizes)} apart.",
                remedy=Hint("Lower {k}, or name more columns with {columns}."),
            )
    return fit, _numbered(model, sizes)


def refitted(
    found: Discovery, source: StatisticsSource, sizes_of: Callable[[ClusterModel], Floats], settings: Settings
) -> Discovery:
    """Carries what was found on a sample over to all the rows, which `source` passes over in the model's space."""
    start, constraints = found.model, found.fit.constraints
    fit = run_em(
        source,
        start.mixture,
        constraints,
        settings.stopping,
        lambda turn, _: progress.stage(f"Pass {turn + 1} over every row"),
        0,
    )
    model = replace(start, mixture=fit.mixture)
    if not (sizes := sizes_of(model)).all() and settings.k:  # The start gave every cluster some rows.
        fit, model, sizes = run_em(source, start.mixture, constraints, Stopping(iterations=0)), start, sizes_of(start)
    return replace(found, fit=fit, model=_numbered(model, sizes))


def with_small_components_pooled(found: Discovery, data: Data, sizes_of: Callable[[ClusterModel], Floats]) -> Discovery:
    """For a model that both labels the rows and is stored."""
    mixture, kept = pool_small_components(found.model.mixture, found.model.space.place(data)[0])
    if mixture is found.model.mixture:
        return found
    model = replace(found.model, mixture=mixture, owners=np.unique(found.model.owners[kept], return_inverse=True)[1])
    return replace(found, model=_numbered(model, sizes_of(model)))


def _around_centres(data: Data, constraints: Constraints, settings: Settings) -> tuple[Mixture, Constraints]:
    """Round components of equal weight at the k-means centres. Each wins some rows, however much EM's overlap."""
    size = settings.k or 1
    starts = Starts(data.take(slice(_SAMPLE_ROWS)), None, np.random.default_rng(settings.seed), scale=False)
    constraints = replace(constraints, family=Family("EII"), background=None)
    mixture = starts.mixture(starts.partition("k-means++", size), size, constraints)
    return replace(mixture, weights=np.full(size, 1 / size)), constraints


def _sizes(model: ClusterModel, raw: Data, weights: Floats) -> Floats:
    return np.bincount(model.label(raw).labels + 1, weights, minlength=model.size + 1)[1:].astype(float)


def _numbered(model: ClusterModel, sizes: Floats) -> ClusterModel:
    """Largest first. A cluster that wins no row goes, with its components."""
    numbers: Ints = np.argsort(np.argsort(-np.round(sizes, 6), kind="stable"))
    kept = np.flatnonzero(sizes[model.owners] > 0)
    kept = kept[np.argsort(numbers[model.owners[kept]], kind="stable")]
    return replace(model, mixture=model.mixture.select(kept), owners=numbers[model.owners[kept]])
