"""Decides on evidence which columns form the clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import compress

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.methods.auto.redundancy import same_in_all, tells_more
from umbel.methods.auto.trial import Settings, Trial, columns_of
from umbel.methods.data import Data
from umbel.methods.screening.dependence import shares_structure
from umbel.methods.screening.drift import drifting_column
from umbel.methods.screening.repeats import restatements
from umbel.methods.screening.scales import Scale, fit_scale
from umbel.methods.screening.valleys import has_valley

# With fewer columns noise cannot drown the rest, and with fewer rows the tests would miss real dependence.
_LEAST_COLUMNS_TO_SCREEN, _LEAST_ROWS_TO_SCREEN = 4, 60
_MOST_COLUMNS_FOR_VALLEYS = 200
_LEADING_AXES = 3
_SEVERAL = 3
_GENTLE_BEND = 10.0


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
    restated: dict[int, list[int]]


def select(sample: Data, times: Floats, settings: Settings) -> Selection:
    """`times` are the years and dates of the sample's rows."""
    selector = _Selector(sample, settings)
    every, width = list(range(sample.values.shape[1] + len(sample.levels))), sample.values.shape[1]
    if not settings.choose_columns or (settings.plain and not width):
        return Selection(selector.attempt(every), {}, {})
    if settings.plain:
        return Selection(selector.attempt(every[:width]), dict.fromkeys(every[width:], LeftOut.NOT_ASKED), {})
    progress.stage("Choosing columns")
    restated = restatements(sample)
    candidates = [column for column in every if column not in restated]
    if measurements := [column for column in candidates if column < width]:
        trial = selector.without_drift(selector.from_measurements(measurements), times)
        trial = selector.with_categories(trial, [column for column in candidates if column not in selector.left_out])
        trial = selector.without_idle(trial)
    else:
        trial = selector.attempt(selector.related(candidates) or candidates)
    reasons = selector.left_out | dict.fromkeys(restated, LeftOut.RESTATES)
    unused = sorted(set(every) - set(trial.columns))
    return Selection(trial, {column: reasons.get(column, LeftOut.UNRELATED) for column in unused}, restated)


class _Selector:
    def __init__(self, sample: Data, settings: Settings) -> None:
        self._sample, self._settings, self._width = sample, settings, sample.values.shape[1]
        self._scales: dict[int, Scale] = {}
        self._settled: set[int] = set()
        self.left_out: dict[int, LeftOut] = {}

    def attempt(self, columns: Sequence[int]) -> Trial:
        measurements = [column for column in columns if column < self._width]
        scales = [self._scale(column) for column in measurements]
        trial = Trial(self._sample, columns, scales, self._settings)
        # Clusters of unequal size can make a column look a little skewed, so gentle logs must earn their place.
        if not trial.space.axes and (straighter := list(map(self._straighter, measurements))) != scales:
            rival = Trial(self._sample, columns, straighter, self._settings)
            if not trial.could_beat(rival) or rival.score_in_own_units < trial.score_in_own_units:
                trial, scales = rival, straighter
            self._scales |= zip(measurements, scales, strict=True)
            self._settled.update(measurements)
        # The score charges a component for every dimension, which can hide clusters that lie along a few.
        if trial.k == 1 and trial.data.values.shape[1] > 2 * _LEADING_AXES and not self._settings.plain:
            trial = _if_clustered(Trial(self._sample, columns, scales, self._settings, _LEADING_AXES), trial)
        return trial

    def related(self, columns: list[int]) -> list[int]:
        return list(compress(columns, shares_structure(columns_of(self._sample, columns))))

    def from_measurements(self, measurements: list[int]) -> Trial:
        few = len(measurements) < _LEAST_COLUMNS_TO_SCREEN or len(self._sample) < _LEAST_ROWS_TO_SCREEN
        trial = self.attempt(measurements if few else self.related(measurements) or measurements)
        if trial.k > 1 or not 1 < len(measurements) <= _MOST_COLUMNS_FOR_VALLEYS:
            return trial
        # The clusters may lie in one column, which then shares them with no other.
        peaked = [one for one in measurements if has_valley(self._scale(one).apply(self._sample.values[:, one]))]
        return _if_clustered(self.attempt(peaked), trial) if peaked and peaked != trial.columns else trial

    def without_drift(self, trial: Trial, times: Floats) -> Trial:
        while times.shape[1] and not trial.space.axes and len(trial.columns) > 1:
            place = drifting_column(trial.tame_values, trial.natural_labels, times)
            if place is None or (steadier := self.attempt(trial.columns[:place] + trial.columns[place + 1 :])).k == 1:
                break
            self.left_out[trial.columns[place]], trial = LeftOut.DRIFTS, steadier
        return trial

    def with_categories(self, trial: Trial, candidates: list[int]) -> Trial:
        related = self.related(candidates) if candidates[-1] >= self._width else []
        categories = [column for column in related if column >= self._width]
        # A lone category could only redraw the measurements' clusters along its own, known, lines.
        enough = trial.clear or (trial.k > 1 and len(categories) < 2)
        self.left_out |= dict.fromkeys(categories, LeftOut.NOT_NEEDED if enough else LeftOut.NO_HELP)
        columns = sorted({*related, *(trial.columns if trial.k > 1 else ())})
        if categories and not enough:
            joint = self.attempt(columns)
            return joint if trial.k == 1 and self._settings.k else _if_clustered(joint, trial)
        # Several categories together may settle a border that the measurements only hint at.
        components = trial.natural[0].mixture
        if len(categories) >= _SEVERAL and components.size > trial.k and (joint := self.attempt(columns)).k > trial.k:
            hints = trial.labels(components, np.arange(components.size))
            return joint if tells_more(trial.natural_labels, joint.natural_labels, hints, joint.data.codes) else trial
        return trial

    def without_idle(self, trial: Trial) -> Trial:
        if trial.k == 1 or trial.space.axes or self._settings.k not in (None, trial.k):
            return trial
        idle = list(compress(trial.columns, same_in_all(trial.tame_values, trial.natural_labels)))
        if not 0 < len(idle) < len(trial.columns):
            return trial
        narrower = self.attempt([column for column in trial.columns if column not in idle])
        if narrower.k < trial.k:
            return trial
        self.left_out |= dict.fromkeys(idle, LeftOut.SAME_IN_ALL)
        return narrower

    def _scale(self, column: int) -> Scale:
        if column not in self._scales:
            self._scales[column] = fit_scale(self._sample.values[:, column], allow_log=not self._settings.plain)
        return self._scales[column]

    def _straighter(self, column: int) -> Scale:
        values, scale = self._sample.values[:, column], self._scale(column)
        doubtful = column not in self._settled and 1 < scale.bend(values) < _GENTLE_BEND
        return fit_scale(values, allow_log=False) if doubtful else scale


def _if_clustered(trial: Trial, otherwise: Trial) -> Trial:
    return trial if trial.k > 1 else otherwise
