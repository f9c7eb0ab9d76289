"""The whole method: search on a sample, finish on every row, and number the clusters."""

from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.compiling import serial_blas
from umbel.methods.discovery.canonical import Canonical, canonical
from umbel.methods.discovery.model import ClusterModel
from umbel.methods.discovery.selection import LeftOut, select
from umbel.methods.discovery.trial import Settings, Trial, columns_of
from umbel.methods.mixture.em import Fit, run_em
from umbel.methods.mixture.merge import Grouping
from umbel.methods.mixture.model import Data
from umbel.methods.mixture.rows import Rows

_SAMPLE_ROWS = 4000
_SAMPLE_ROWS_FOR_A_CLUSTER = 50
MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Discovery:
    model: ClusterModel
    columns: list[int]  # those that the model takes, in its order; categories are numbered after the measurements
    left_out: dict[int, LeftOut]
    restated: dict[int, int]
    fit: Fit  # on every row
    trial: Trial
    chosen: tuple[Fit, Grouping]  # on the sample
    sampled: bool


def discover(data: Data, weights: Floats | None, settings: Settings) -> Discovery:
    with serial_blas():
        rows = canonical(data, weights, settings.seed)
        k = settings.k or 1
        if k > len(rows.weights):
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(len(rows.weights), 'distinct row')}.")
        sample = rows.sample(max(_SAMPLE_ROWS, _SAMPLE_ROWS_FOR_A_CLUSTER * k))
        selection = select(sample, settings)
        trial = selection.trial
        chosen = trial.with_size(settings.k) if settings.k else trial.natural
        fit, model = _finished(rows, trial, *chosen, settings)
    original = rows.columns.tolist()
    return Discovery(
        model,
        [original[column] for column in trial.columns],
        {original[column]: why for column, why in selection.left_out.items()},
        {original[column]: original[other] for column, other in selection.restated.items()},
        fit,
        trial,
        chosen,
        sampled=len(sample) < rows.observations,
    )


def _finished(rows: Canonical, trial: Trial, start: Fit, grouping: Grouping, settings: Settings) -> tuple[Fit, ClusterModel]:
    progress.stage("Fitting every row")
    raw = columns_of(rows.data, trial.columns)
    source = Rows(trial.space.place(raw)[0], rows.weights)
    fit = run_em(source, start.mixture, start.constraints, settings.stopping, recoveries=0)
    model = ClusterModel(trial.space, fit.mixture, grouping.owners)
    return fit, _numbered(model, _sizes(model, raw, rows.weights))


def _sizes(model: ClusterModel, raw: Data, weights: Floats) -> Floats:
    return np.bincount(model.label(raw).labels + 1, weights, minlength=model.size + 1)[1:]


def _numbered(model: ClusterModel, sizes: Floats) -> ClusterModel:
    """Largest first. A cluster that wins no row goes, with its components."""
    numbers: Ints = np.argsort(np.argsort(-np.round(sizes, 6), kind="stable"))
    kept = np.flatnonzero(sizes[model.owners] > 0)
    kept = kept[np.argsort(numbers[model.owners[kept]], kind="stable")]
    return replace(model, mixture=model.mixture.select(kept), owners=numbers[model.owners[kept]])
