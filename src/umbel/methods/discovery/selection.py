"""Decides on evidence which columns form the clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import numpy as np
from scipy.special import fdtrc

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.discovery.trial import Settings, Trial, columns_of
from umbel.methods.features.dependence import shares_structure
from umbel.methods.features.drift import drifting_column
from umbel.methods.features.repeats import restatements
from umbel.methods.features.scales import Scale, fit_scale
from umbel.methods.features.valleys import has_valley
from umbel.methods.mixture.model import Data

# With fewer columns noise cannot drown the rest, and with fewer rows the tests would miss real dependence.
_LEAST_COLUMNS_TO_SCREEN, _LEAST_ROWS_TO_SCREEN = 4, 60
_MOST_COLUMNS_FOR_VALLEYS = 200
_BY_CHANCE = 0.01


class LeftOut(Enum):
    RESTATES = auto()
    UNRELATED = auto()
    NOT_NEEDED = auto()  # a category, beside measurements with structure of their own
    NO_HELP = auto()  # a category that brought out no clusters
    NOT_ASKED = auto()  # a category, which the plain mixture takes only by name
    SAME_IN_ALL = auto()
    DRIFTS = auto()


@dataclass(frozen=True)
class Selection:
    trial: Trial
    left_out: dict[int, LeftOut]
    restated: dict[int, int]


def select(sample: Data, times: Floats, settings: Settings) -> Selection:
    width = sample.values.shape[1]
    every = list(range(width + len(sample.levels)))

    @cache
    def scale(column: int) -> Scale:
        return fit_scale(sample.values[:, column], allow_log=not settings.plain)

    def attempt(columns: Sequence[int]) -> Trial:
        return Trial(sample, columns, [scale(column) for column in columns if column < width], settings)

    if not settings.choose_columns:
        return Selection(attempt(every), {}, {})
    if settings.plain:
        return Selection(
            attempt(every[: width or None]), dict.fromkeys(every[width:] if width else (), LeftOut.NOT_ASKED), {}
        )
    progress.stage("Choosing columns")
    restated = restatements(sample)
    candidates = [column for column in every if column not in restated]
    measurements = [column for column in candidates if column < width]
    left_out = dict.fromkeys(every, LeftOut.UNRELATED) | dict.fromkeys(restated, LeftOut.RESTATES)
    related = _related(sample, candidates)
    if not measurements:
        trial = attempt(related or candidates)
    else:
        few = len(measurements) < _LEAST_COLUMNS_TO_SCREEN or len(sample) < _LEAST_ROWS_TO_SCREEN
        trial = attempt(measurements if few else _related(sample, measurements) or measurements)
        if trial.natural[1].size == 1 and 1 < len(measurements) <= _MOST_COLUMNS_FOR_VALLEYS:
            peaked = [column for column in measurements if has_valley(scale(column).apply(sample.values[:, column]))]
            trial = _more_telling(trial, attempt(peaked)) if peaked and peaked != trial.columns else trial
        while (drifting := _drifting(trial, times)) is not None:
            steadier = attempt([column for column in trial.columns if column != drifting])
            if steadier.natural[1].size == 1:
                break
            trial, left_out[drifting] = steadier, LeftOut.DRIFTS
            related = [column for column in related if column != drifting]
        categories = [column for column in related if column >= width]
        left_out |= dict.fromkeys(categories, LeftOut.NOT_NEEDED if trial.clear else LeftOut.NO_HELP)
        if categories and not trial.clear:
            trial = _more_telling(trial, attempt(related))
    if settings.k in (None, trial.natural[1].size) and (idle := _idle_columns(trial)):
        narrower = attempt([column for column in trial.columns if column not in idle])
        if narrower.natural[1].size >= trial.natural[1].size:
            trial, left_out = narrower, left_out | dict.fromkeys(idle, LeftOut.SAME_IN_ALL)
    used = set(trial.columns)
    return Selection(trial, {column: why for column, why in left_out.items() if column not in used}, restated)


def _related(sample: Data, columns: list[int]) -> list[int]:
    return [
        column for column, shares in zip(columns, shares_structure(columns_of(sample, columns)), strict=True) if shares
    ]


def _more_telling(first: Trial, second: Trial) -> Trial:
    return second if second.natural[1].size > 1 else first


def _drifting(trial: Trial, times: Floats) -> int | None:
    if not times.shape[1] or trial.space.axes or len(trial.columns) < 2:
        return None
    place = drifting_column(np.nan_to_num(trial.data.values), trial.natural_labels, times)
    return None if place is None else trial.columns[place]


def _idle_columns(trial: Trial) -> list[int]:
    """The measurements that tell the clusters apart neither alone nor together with the others."""
    if trial.natural[1].size == 1 or trial.space.axes or trial.data.values.shape[1] < 2:
        return []
    idle = _same_in_all(np.nan_to_num(trial.data.values), trial.natural_labels)
    return [] if idle.all() else [trial.columns[place] for place in np.flatnonzero(idle)]


def _same_in_all(values: Floats, labels: Ints) -> Bools:
    """F tests of each column's means, of its spreads, and of its means given the other columns (Wilks's F-to-remove)."""
    rows, columns = values.shape
    members = labels[:, None] == np.unique(labels)
    between, free = members.shape[1] - 1, rows - members.shape[1] - columns
    if between < 1 or free < _LEAST_ROWS_TO_SCREEN:
        return np.zeros(columns, bool)

    def within(table: Floats) -> Floats:
        return np.asarray(table - members @ (members.T @ table / members.sum(axis=0)[:, None]))

    def scatter(table: Floats) -> Floats:
        return table.T @ table + 1e-6 * np.eye(columns)

    inside, whole, spreads = scatter(within(values)), scatter(values - values.mean(axis=0)), np.abs(within(values))
    ratios = [
        np.diag(whole) / np.diag(inside),
        np.diag(np.linalg.inv(inside)) / np.diag(np.linalg.inv(whole)),
        (spreads.var(axis=0) + 1e-9) / (within(spreads).var(axis=0) + 1e-9),
    ]
    excess = np.maximum(np.max(ratios, axis=0) - 1, 0.0)
    return np.asarray(fdtrc(between, free, excess * free / between) > _BY_CHANCE / 3)
