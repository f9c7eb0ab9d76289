"""What the default method and the textbook mixture share: each chooses on a sample, and finishes on every row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.methods.auto.artefacts import Artefact
from umbel.methods.auto.canonical import Canonical
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.propose import MOST_CLUSTERS
from umbel.methods.auto.represent import Representation
from umbel.methods.auto.settle import Settled
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture, StatisticsSource
from umbel.methods.mixture.pooling import pool_small_components
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts

SAMPLE_ROWS = 4000
_NO_MOVE = Stopping(iterations=0)


class LeftOut(Enum):
    RESTATES = auto()
    UNRELATED = auto()
    NO_HELP = auto()  # the clusters that were found with it were judged worse
    NO_CLUSTERS = auto()
    NOT_ASKED = auto()  # a category, which the textbook mixture takes only by name
    DRIFTS = auto()


@dataclass(frozen=True)
class Choice:
    """An answer on the sample."""

    representation: Representation
    settled: Settled
    is_weak: bool  # some of its clusters have no clear gap between them
    least_gap: float  # between two of them, in their own deviations
    sources: list[str] = field(default_factory=list)  # the methods that gave it
    is_forced: bool = False  # by a k that was asked for
    start: Mixture | None = None  # of the one run that gave it, which is then made again on every row

    @property
    def first_model(self) -> ClusterModel:
        return replace(self.model, mixture=self.start) if self.start else self.model

    @property
    def model(self) -> ClusterModel:
        settled, family = self.settled, self.settled.constraints.family.code
        space, owners = self.representation.space, settled.cluster_of_component
        return ClusterModel(space, settled.mixture, owners, (), family, settled.may_move)


@dataclass(frozen=True)
class Discovery:
    """An answer on every row."""

    search: "Search"
    choice: Choice
    model: ClusterModel
    fit: MixtureFit
    distances: Floats  # of each canonical row from its nearest component, squared

    @property
    def columns(self) -> list[int]:
        """Those that the model takes, in its order; numbered with the categories last."""
        return [int(self.search.rows.columns[column]) for column in self.choice.representation.columns]

    @property
    def is_weak(self) -> bool:
        return self.choice.is_weak and self.model.size > 1

    def with_stability(self) -> tuple["Discovery", Floats]:
        """And each cluster's, or NaN. The default method's probabilities then allow for it."""
        if self.model.size == 1:
            return self, np.full(1, np.nan)
        with serial_blas():
            stability = self.search.stability(self.choice, self.model)
        return replace(self, model=self.search.tempered(self.model, stability)), stability

    def refitted(self, source: StatisticsSource, sizes_of: Callable[[ClusterModel], Floats]) -> "Discovery":
        """Carried over to rows that are not in memory, which `source` passes over in the model's space."""
        start, constraints = self.model, self.fit.constraints
        may_move = self.choice.settled.may_move and start.mixture.size == self.choice.settled.mixture.size

        def announce(turn: int, _: float) -> None:
            progress.stage(f"Pass {turn + 1} over every row")

        is_whole = may_move and self.search.options.sets_the_run
        first = self.choice.first_model if is_whole else start
        fit = run_em(
            source, first.mixture, constraints, self.search.options.stopping if may_move else _NO_MOVE, announce, 0
        )
        fit, model = fit.scored(source) if is_whole else fit, replace(first, mixture=fit.mixture)
        if not (sizes := sizes_of(model)).all() and self.choice.is_forced:  # The start gave every cluster some rows.
            fit, model, sizes = run_em(source, start.mixture, constraints, _NO_MOVE), start, sizes_of(start)
        return replace(self, fit=fit, model=self.search.numbered(self.choice, model, sizes))

    def with_small_components_pooled(self, data: Data, sizes_of: Callable[[ClusterModel], Floats]) -> "Discovery":
        """For a model that both labels the rows and is stored."""
        mixture, kept = pool_small_components(self.model.mixture, self.model.space.place(data)[0])
        if mixture is self.model.mixture:
            return self
        model = replace(self.model, mixture=mixture, owners=np.unique(self.model.owners[kept], return_inverse=True)[1])
        return replace(self, model=self.search.numbered(self.choice, model, sizes_of(model)))


class Search(ABC):
    """Columns are numbered as the canonical rows have them, unless a docstring says otherwise."""

    def __init__(self, rows: Canonical, sample_rows: Ints, options: MixtureOptions) -> None:
        self.rows, self.options, self.sample = rows, options, rows.data.take(sample_rows)
        self.is_sampled = len(sample_rows) < rows.observations
        check_k(options.k)
        self.restated: dict[int, list[int]] = {}
        self._discoveries: dict[int | None, Discovery] = {}

    @property
    @abstractmethod
    def resamples(self) -> int: ...

    @property
    def levels(self) -> list[int]:
        """The ks that are set side by side."""
        return []

    @property
    def recommended_k(self) -> int | None:
        return None

    @property
    def set_aside(self) -> Artefact | None:
        """What would have been chosen, if that was an artefact."""
        return None

    @abstractmethod
    def choice(self, k: int | None) -> Choice:
        """With no k, the one that the evidence gives."""

    @abstractmethod
    def left_out(self, choice: Choice) -> dict[int, LeftOut]: ...

    @abstractmethod
    def fits(self, choice: Choice) -> list[MixtureFit]:
        """The mixtures that were compared in the choice's representation."""

    @abstractmethod
    def stability(self, choice: Choice, model: ClusterModel) -> Floats:
        """Each cluster's Jaccard index with its likest in resamples (Hennig 2007). NaN if the sample lacks it."""

    def tempered(self, model: ClusterModel, stability: Floats) -> ClusterModel:
        """With probabilities that allow for its clusters' stability, if the method's do."""
        return model

    def discovery(self, k: int | None) -> Discovery:
        check_k(k)
        if k is not None and k > len(self.rows.weights):
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(len(self.rows.weights), 'distinct row')}.")
        if k not in self._discoveries:
            with serial_blas():
                self._discoveries[k] = self._discovered(k)
        return self._discoveries[k]

    def _discovered(self, k: int | None) -> Discovery:
        """A k that was asked for is kept, by ever plainer means if EM on every row would lose a cluster."""
        choice = self.choice(k)
        progress.stage("Fitting every row")
        runs = [(choice.first_model, self.options.stopping)] if choice.settled.may_move else []
        for start, stopping in [*runs, (choice.model, _NO_MOVE)]:
            discovery = self._on_every_row(choice, start, stopping)
            if discovery.model.size == choice.model.size or not k:
                return discovery
        settled = around_centres(choice.representation, choice.settled.constraints, choice.model.size)
        choice = replace(choice, settled=settled, sources=[])
        if (size := (discovery := self._on_every_row(choice, choice.model)).model.size) < choice.model.size:
            raise UmbelError(
                f"Cannot form {k} clusters: the columns used tell only {size} apart.",
                remedy=Hint("Lower {k}, or name more columns with {columns}."),
            )
        return discovery

    def _on_every_row(self, choice: Choice, start: ClusterModel, stopping: Stopping = _NO_MOVE) -> Discovery:
        raw, weights = self.rows.data.columns(choice.representation.columns), self.rows.weights
        source = PackedRows(start.space.place(raw)[0], weights)
        fit = run_em(source, start.mixture, choice.settled.constraints, stopping, recoveries=0)
        fit = fit.scored(source) if choice.start and stopping.iterations else fit
        labelling = (model := replace(start, mixture=fit.mixture)).label(raw)
        sizes = np.bincount(labelling.labels + 1, weights, minlength=model.size + 1)[1:].astype(float)
        return Discovery(self, choice, self.numbered(choice, model, sizes), fit, labelling.distances)

    def numbered(self, choice: Choice, model: ClusterModel, sizes: Floats) -> ClusterModel:
        """Largest first. A cluster that wins no row goes, with its components."""
        numbers: Ints = np.argsort(np.argsort(-np.round(sizes, 6), kind="stable"))
        kept = np.flatnonzero(sizes[model.owners] > 0)
        kept = kept[np.argsort(numbers[model.owners[kept]], kind="stable")]
        return replace(model, mixture=model.mixture.select(kept), owners=numbers[model.owners[kept]])

    def sample_labels(self, choice: Choice, model: ClusterModel) -> Ints:
        return np.maximum(model.label(self.sample.columns(choice.representation.columns)).labels, 0)


def check_k(k: int | None) -> None:
    if k is not None and k > MOST_CLUSTERS:
        remedy = Hint("For more clusters use {method=ward}.")
        raise UmbelError(Hint("A mixture takes {k} up to {}.", MOST_CLUSTERS), remedy=remedy)


def around_centres(representation: Representation, constraints: Constraints, k: int) -> Settled:
    """Round components of equal weight at the k-means centres. Each wins some rows, however much EM's overlap."""
    starts = Starts(representation.data, None, np.random.default_rng(0), scale=False)
    constraints = replace(constraints, family=Family("EII"), background=None)
    mixture = starts.mixture(starts.partition("k-means++", k), k, constraints)
    return Settled(replace(mixture, weights=np.full(k, 1 / k)), constraints, np.arange(k), False)
