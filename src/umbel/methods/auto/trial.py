"""Clusters one choice of columns of the sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.merge import Grouping, cluster_posteriors, groupings
from umbel.methods.auto.model import Space
from umbel.methods.data import Data
from umbel.methods.decomposition import MOST_AXES, fit_axes, too_wide
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.floors import variance_floors
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.search import MixtureSearch, SearchOptions
from umbel.methods.screening.dependence import shares_structure
from umbel.methods.screening.scales import Scale
from umbel.methods.screening.ties import has_pile, loosened, tie_floors

_DEGREES = 8.0
_TAILS = (math.inf, 4.0)
_LEAST_ROWS = 6  # Fewer rows, far from the rest, are outliers and not a cluster.
_LEAST_ROWS_FOR_NOISE = 20
_TAME = 6.0
_RANGE_BITS = 4
_WITHIN_REACH = 0.05  # of the score, for each row
_BULK = 0.8
_STRONG_EVIDENCE = 2.5
_CLEAR_GAP = 3.8
# Evidence and gap. The two halves of flat noise have a gap of about 3.
_PLAIN_TO_SEE = ((4.2, 0.0), (3.0, _CLEAR_GAP), (1.5, 4.5), (-math.inf, 5.5))
_SHARP_ELBOW = 12.0
_COLUMNS_FOR_CLASSES, _OFF_THE_LINE = 4, 0.25
_RIVALS = 8


@dataclass(frozen=True)
class Settings:
    k: int | None = None
    plain: bool = False  # the textbook mixture: Gaussian components on the standardised columns, one for each cluster
    choose_columns: bool = True
    plan: SearchOptions = field(default_factory=SearchOptions)
    stopping: Stopping = field(default_factory=lambda: Stopping(100, 1e-4))
    seed: int = 0


def columns_of(data: Data, columns: Sequence[int]) -> Data:
    """The categories are numbered after the measurements."""
    width = data.values.shape[1]
    categories = [column - width for column in columns if column >= width]
    values = data.values[:, [column for column in columns if column < width]]
    return Data(values, data.codes[:, categories], tuple(data.levels[column] for column in categories))


class Trial:
    def __init__(
        self,
        sample: Data,
        columns: Sequence[int],
        scales: Sequence[Scale],
        settings: Settings,
        most_axes: int = MOST_AXES,
    ) -> None:
        self.columns, self._settings = list(columns), settings
        random = np.random.default_rng(settings.seed)
        self._raw = raw = columns_of(sample, columns)
        self._picked_from = (sample.values.shape[1] + len(sample.levels)) / len(columns)
        self.space = Space(tuple(scales))
        scaled = self.space.scaled(raw.values)
        if settings.plain:
            self.data = self.searched = replace(raw, values=scaled)
            template = Constraints(Family("VVV"), variance_floors(scaled), raw.levels)
        else:
            floors, loose = tie_floors(scaled), loosened(scaled, random)
            if too_wide(len(scaled), len(scales), most_axes):
                axes = fit_axes(scaled, most_axes)
                self.space = replace(self.space, axes=axes)
                floors = np.maximum(axes.directions**2 @ floors, axes.residual + 1e-9)
                scaled, loose = axes.project(scaled)[0], axes.project(loose)[0]
            self.data, self.searched = replace(raw, values=scaled), replace(raw, values=loose)
            template = Constraints(
                Family("VVV"),
                floors,
                raw.levels,
                _DEGREES,
                prior_rows=1.0,
                prior_tally=1.0,
                least_rows=min(_LEAST_ROWS, len(raw) / max(20, 4 * (settings.k or 1))),
                background=_noise(self.data),
            )
        self.search = MixtureSearch(
            self.searched, template, replace(settings.plan, tails=() if settings.plain else _TAILS), random
        )
        self._paths: dict[int, tuple[MixtureFit, list[Grouping]]] = {}

    def path(self, fit: MixtureFit) -> list[Grouping]:
        if id(fit) not in self._paths:
            self._paths[id(fit)] = fit, list(groupings(self.data, fit, self.stands_out(fit)))
        return self._paths[id(fit)][1]

    def stands_out(self, fit: MixtureFit) -> bool:
        """Whether the components are more than patches on a shape, which would each gain less than the last."""
        return self.search.elbow(fit) > _SHARP_ELBOW or (fit is self.best and self._are_latent_classes(fit.mixture))

    def _are_latent_classes(self, mixture: Mixture) -> bool:
        """Whether Gaussians with independent columns explain all the dependence, and not as steps along one factor."""
        if self.space.axes or mixture.means.shape[1] < _COLUMNS_FOR_CLASSES or mixture.size < 2:
            return False
        if not (mixture.diagonal and math.isinf(mixture.degrees)):
            return False
        extents = np.linalg.svd(mixture.means - mixture.means.mean(axis=0), compute_uv=False)
        return bool(mixture.size == 2 or extents[1] > _OFF_THE_LINE * extents[0])

    def accepts(self, grouping: Grouping) -> bool:
        """Independent columns have clusters only where one of them has gaps, and chance leaves faint gaps in any."""
        if self._settings.plain or grouping.size == 1:
            return True
        plain_to_see = any(
            grouping.least_evidence >= evidence and grouping.least_gap >= gap for evidence, gap in _PLAIN_TO_SEE
        )
        return grouping.real and (plain_to_see or self._dependent)

    def natural_grouping(self, fit: MixtureFit) -> Grouping:
        return next(grouping for grouping in self.path(fit) if self.accepts(grouping))

    @cached_property
    def _dependent(self) -> bool:
        """These columns may have been picked from many for seeming related, so the test allows for that."""
        return bool(shares_structure(self._raw, strictness=self._picked_from**2).any())

    @cached_property
    def best(self) -> MixtureFit:
        return self.search.run()

    @cached_property
    def natural(self) -> tuple[MixtureFit, Grouping]:
        """The best fit, with its components joined until every border is real."""
        best, grouping = self.best, self.natural_grouping(self.best)
        if grouping.shares.max() > _BULK and not self._settings.plain and not has_pile(self.data.values):
            # Components that bridge a valley hide it. A simpler fit may show it, and must then show it beyond doubt.
            # Beside a pile, though, a simpler fit would only show the pile.
            for rival in takewhile(lambda fit: fit.mixture.size > 1, self.search.ranked()[:_RIVALS]):
                for other in self.path(rival):
                    if other.least_evidence >= _STRONG_EVIDENCE and other.shares.max() <= _BULK and self.accepts(other):
                        return rival, other
        return best, grouping

    def with_size(self, k: int) -> tuple[MixtureFit, Grouping]:
        if not self._settings.plain and self.k == k:
            return self.natural
        fit = self.search.at(k)
        return fit, self.path(fit)[0]

    @property
    def score_in_own_units(self) -> float:
        return self._in_own_units(self.best)

    def could_beat(self, other: "Trial") -> bool:
        """A quick look before a whole search: how the other trial's best components fare on these scales."""
        size = other.best.mixture.size
        fit = self.search.fitted_from(other.labels(other.best.mixture, np.arange(size)), other.best)
        return self._in_own_units(fit) < other.score_in_own_units + _WITHIN_REACH * len(self.data)

    def _in_own_units(self, fit: MixtureFit) -> float:
        """The fit's score, made comparable between scales. A logarithm costs one parameter."""
        logs = sum(bool(scale.width) for scale in self.space.scales)
        stretch = self.space.log_stretch(self._raw.values).sum()
        return float(self.search.score(fit) - 2 * stretch + logs * math.log(len(self.data)))

    @property
    def tame_values(self) -> Floats:
        """With neither blanks nor wild values, for statistics that can take neither."""
        return np.clip(np.nan_to_num(self.data.values), -_TAME, _TAME)

    @property
    def k(self) -> int:
        return self.natural[1].size

    @property
    def natural_labels(self) -> Ints:
        return self.labels(self.natural[0].mixture, self.natural[1].owners)

    @property
    def clear(self) -> bool:
        """Whether wide, real borders divide the bulk of the rows."""
        return any(
            grouping.real and grouping.least_gap >= _CLEAR_GAP and grouping.shares.max() <= 0.5 + _BULK / 2
            for grouping in self.path(self.natural[0])
        )

    def labels(self, mixture: Mixture, owners: Ints) -> Ints:
        return np.asarray(cluster_posteriors(PackedRows(self.data).scores(mixture).posteriors, owners).argmax(1))


def _noise(data: Data) -> Mixture | None:
    """One broad component over the whole range of the rows, which takes the outliers."""
    if not data.values.shape[1] or len(data) < _LEAST_ROWS_FOR_NOISE:
        return None
    values = np.nan_to_num(data.values)
    low, high = values.min(axis=0), values.max(axis=0)
    # A model keeps this component, and the exact ends would be single rows' values.
    step = 2.0 ** np.ceil(np.log2(np.maximum(high - low, 1.0)) - _RANGE_BITS + 1e-6)
    low, high = np.round(low / step + 1e-6) * step, np.round(high / step - 1e-6) * step
    variances: Floats = np.maximum(0.4 * (high - low), 1.0) ** 2
    tallies = data.indicators().sum(axis=0) + 1.0
    shares = [part / part.sum() for part in np.split(tallies, np.cumsum(data.levels, dtype=int))[:-1]]
    return Mixture(np.array([0.02]), ((low + high) / 2)[None], variances[None], np.concatenate([[], *shares])[None])
