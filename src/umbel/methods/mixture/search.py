"""Searches covariance families and numbers of components for the best mixture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.families import FAMILIES
from umbel.core.threads import map_in_threads, using_threads
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, maximise, run_em, split
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts, best_fits, kinds_of_start

# These explore each size from fresh starts. The other families start from their best.
_LEADERS = ("VII", "EEI", "EEE", "VVV")
_SHORT_EM = Stopping(6, 1e-3)
_MEDIUM_EM = Stopping(40, 2e-4)
_FINAL_EM = Stopping(200, 2e-5)
_PATIENCE = 3
_CELLS_WORTH_THREADS = 100_000


@dataclass(frozen=True)
class SearchOptions:
    """What to search, and how hard."""

    families: Sequence[str] = tuple(FAMILIES)
    criterion: str = "bic"
    starts: int = 4
    start_kind: str = "mixed"
    most: int = 30


class MixtureSearch:
    def __init__(self, data: Data, template: Constraints, plan: SearchOptions, random: np.random.Generator) -> None:
        self.rows = PackedRows(data)
        self.fits: dict[tuple[str, int], MixtureFit] = {}
        self._starts = Starts(data, None, random, scale=False)
        self._template, self._plan = template, plan
        self._families = _distinct_families(plan.families, data.values.shape[1])
        self._leaders = [code for code in _LEADERS if code in self._families] or self._families[:1]
        self._cells = data.values.size + data.codes.size
        self._most = max(1, min(plan.most, len(data) // 3))

    def score(self, fit: MixtureFit) -> float:
        return fit.icl if self._plan.criterion == "icl" else fit.bic

    def best(self, size: int | None = None) -> MixtureFit:
        fits = [fit for (_, other), fit in self.fits.items() if size in (None, other)]
        return min(fits, key=lambda fit: (fit.collapsed, round(self.score(fit), 4)))

    def at(self, size: int) -> MixtureFit:
        """The best fit with exactly this many components."""
        self.explore(size, self._leaders)
        self.examine(size)
        return self.settle(self.best(size))

    def run(self) -> MixtureFit:
        """Add components until several more in a row have not helped, then look closer around the best."""
        leaders = self._leaders
        for size in range(1, self._most + 1):
            self.explore(size, leaders)
            # A rigid family needs more components than a supple one, and may still win in the end.
            leaders = [
                code for code in leaders if size < self._best_size(code) + _PATIENCE and self._could_win(code, size)
            ]
            if not leaders:
                break
        examined: set[int] = set()
        while todo := [near for near in self._near_best() if near not in examined]:
            for near in todo:
                self.examine(near)
            examined.update(todo)
        return self.settle(self.best())

    def explore(self, size: int, leaders: Sequence[str]) -> None:
        progress.stage(f"Trying {size} component{'s' if size > 1 else ''}")
        partitions = self._new_partitions(size)

        def lead(code: str) -> MixtureFit:
            constraints = self._constraints(code)
            mixtures = [self._starts.mixture(labels, size, constraints) for labels in partitions]
            if smaller := self.fits.get((code, size - 1)):
                mixtures += [split(smaller.mixture, component) for component in _broadest(smaller.mixture)]
            return self._improved(constraints, mixtures)

        self._keep(*self._each(lead, leaders, size))
        self._spread(size, leaders)

    def examine(self, size: int) -> None:
        """Try every family at this size, and the next size's best less one component."""
        if any(other == size + 1 for _, other in self.fits):
            larger = self.best(size + 1)
            lightest = np.argsort(larger.mixture.weights, kind="stable")[:4]
            starts = [larger.mixture.select(np.delete(np.arange(size + 1), component)) for component in lightest]
            self._keep(self._improved(larger.constraints, starts))
        self._spread(size, self._families)

    def settle(self, fit: MixtureFit) -> MixtureFit:
        settled = run_em(self.rows, fit.mixture, fit.constraints, _FINAL_EM, recoveries=0)
        self._keep(settled)
        return fit if settled.collapsed else settled

    def _new_partitions(self, size: int) -> list[Ints]:
        kinds = kinds_of_start(self._plan.start_kind, self._plan.starts if size > 1 else 1)
        return [self._starts.partition(kind, size) for kind in kinds]

    def _best_size(self, code: str) -> int:
        fits = [fit for (other, _), fit in self.fits.items() if other == code]
        return min(fits, key=lambda fit: (fit.collapsed, self.score(fit))).mixture.size

    def _could_win(self, code: str, size: int) -> bool:
        """Whether the family would catch up with the best before the last size, at its recent rate of gain."""
        if (code, size - _PATIENCE) not in self.fits or size < self.best().mixture.size + _PATIENCE:
            return True
        recent = [self.score(self.fits[code, size - back]) for back in range(_PATIENCE + 1)]
        rate = (recent[-1] - min(recent)) / _PATIENCE
        return min(recent) - rate * (self._most - size) < self.score(self.best())

    def _near_best(self) -> list[int]:
        sizes, best = {size for _, size in self.fits}, self.best().mixture.size
        return [size for size in (best + 1, best, best - 1, 1) if size in sizes]

    def _spread(self, size: int, families: Iterable[str]) -> None:
        """Start other families from the best fit of this size."""
        best = self.best(size)
        whole = replace(best.mixture, covariances=best.mixture.full_covariances(), axes=None)
        if all(Family(code).diagonal for code in self._families):
            whole = best.mixture
        statistics = self.rows.statistics(whole.with_background())
        variances = statistics
        if not whole.diagonal:
            variances = replace(statistics, scatters=np.einsum("kii->ki", statistics.scatters))

        def follow(code: str) -> MixtureFit:
            constraints = self._constraints(code)
            start = maximise(variances if constraints.family.diagonal else statistics, whole.means, constraints, None)
            return self._improved(constraints, [start], rival=best)

        self._keep(*self._each(follow, [code for code in families if code != best.constraints.family.code], size))

    def _each(self, work: Callable[[str], MixtureFit], families: Sequence[str], size: int) -> list[MixtureFit]:
        with using_threads(None if self._cells * size > _CELLS_WORTH_THREADS else 1):
            return map_in_threads(work, families)

    def _improved(
        self, constraints: Constraints, mixtures: list[Mixture], rival: MixtureFit | None = None
    ) -> MixtureFit:
        fit = best_fits(run_em(self.rows, mixture, constraints, _SHORT_EM, recoveries=0) for mixture in mixtures)[0]
        gaining = (fit.history[-1] - fit.history[max(len(fit.history) - 2, 0)]) * fit.total_weight
        hopeless = rival is not None and fit.bic - 2 * _MEDIUM_EM.iterations * gaining > rival.bic
        if not hopeless and fit.mixture.size > 1:
            fit = run_em(self.rows, fit.mixture, constraints, _MEDIUM_EM, recoveries=1)
        return fit

    def _keep(self, *fits: MixtureFit) -> None:
        for fit in fits:
            key = fit.constraints.family.code, fit.mixture.size
            self.fits[key] = best_fits([self.fits.get(key, fit), fit])[0]

    def _constraints(self, code: str) -> Constraints:
        return replace(self._template, family=Family(code))


class PlainSearch(MixtureSearch):
    """Every fit is one run of EM, from a start of the kind that was asked for until the given rule stops it."""

    def __init__(
        self, data: Data, template: Constraints, plan: SearchOptions, random: np.random.Generator, stopping: Stopping
    ) -> None:
        super().__init__(data, template, plan, random)
        self._stopping, self._partitions = stopping, dict[int, list[Ints]]()
        self.beginnings: dict[tuple[str, int], Mixture] = {}  # of the `fits`

    def explore(self, size: int, leaders: Sequence[str]) -> None:
        progress.stage(f"Trying {size} component{'s' if size > 1 else ''}")
        if size not in self._partitions:
            self._partitions[size] = self._new_partitions(size)

        def best_run(code: str) -> MixtureFit:
            constraints = self._constraints(code)
            starts = [self._starts.mixture(labels, size, constraints) for labels in self._partitions[size]]
            runs = [
                run_em(self.rows, own, constraints, self._stopping, recoveries=0).scored(self.rows) for own in starts
            ]
            best = best_fits(runs)[0]
            self.beginnings[code, size] = next(own for own, run in zip(starts, runs, strict=True) if run is best)
            return best

        self._keep(*self._each(best_run, [code for code in leaders if (code, size) not in self.fits], size))

    def examine(self, size: int) -> None:
        self.explore(size, self._families)

    def settle(self, fit: MixtureFit) -> MixtureFit:
        return fit


def _distinct_families(codes: Sequence[str], columns: int) -> list[str]:
    """With one measurement only the volume can differ, and with none nothing can."""
    if columns > 1:
        return list(codes)
    return list(dict.fromkeys(code[0] + "II" for code in codes))[: None if columns else 1]


def _broadest(mixture: Mixture) -> list[int]:
    """The components most likely to hold two clusters."""
    if not mixture.means.shape[1]:
        return []
    extents = mixture.weights * mixture.variances().sum(axis=1)
    return [int(component) for component in np.argsort(-extents, kind="stable")[:2]]
