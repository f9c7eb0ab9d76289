"""How far to trust a clustering: what resampling does to it, and which other answers the evidence allows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.threads import map_in_threads
from umbel.methods.auto.merge import Grouping, groupings
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.trial import Trial
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.mixture.em import MixtureFit, Stopping, run_em
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts, best_fits

RESAMPLES = 10
_SHORT_RUN, _LONG_RUN = Stopping(12, 1e-3), Stopping(30, 5e-4)
_RUNNERS_UP = 5
_CLOSE_SCORE = 10.0  # a difference in BIC that Kass and Raftery (1995) call very strong
_MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class RunnerUp:
    family: str
    components: int
    behind: float  # in the criterion
    clusters: int


@dataclass(frozen=True)
class Alternative:
    k: int
    source: Literal["coarser", "finer", "rival", "natural"]
    gap: float = 0.0


def stability(trial: Trial, fit: MixtureFit, model: ClusterModel, forced: bool, seed: int) -> list[float | None]:
    """Each cluster's mean Jaccard index with its likest cluster in bootstrap samples (Hennig 2007).

    Each resample is fitted from the present mixture and from new starts, and its components are joined anew.
    """
    size, labels = model.size, trial.labels(model.mixture, model.owners)
    if size == 1:
        return [None]

    def overlaps(number: int) -> Floats:
        random = np.random.default_rng([seed, number])
        chosen = random.integers(len(labels), size=len(labels))
        data = trial.searched.take(chosen)
        rows, starts, components = PackedRows(data), Starts(data, None, random, scale=False), fit.mixture.size
        fresh = [
            starts.mixture(starts.partition("k-means++", components), components, fit.constraints) for _ in range(2)
        ]
        short = best_fits(
            run_em(rows, start, fit.constraints, _SHORT_RUN, recoveries=0) for start in (fit.mixture, *fresh)
        )
        refit = run_em(rows, short[0].mixture, fit.constraints, _LONG_RUN, recoveries=0)
        path = groupings(trial.data.take(chosen), refit, trial.stands_out(fit))
        grouping = next(one for one in path if (one.size <= size if forced else trial.accepts(one)))
        return best_overlaps(labels, trial.labels(refit.mixture, grouping.owners), size)

    means = np.mean(map_in_threads(overlaps, range(RESAMPLES)), axis=0)
    return [None if np.isnan(mean) else float(mean) for mean in means]


def runners_up(trial: Trial) -> list[RunnerUp]:
    search = trial.search
    fits = search.ranked()[:_RUNNERS_UP] or [search.best()]
    return [
        RunnerUp(
            fit.constraints.family.code,
            fit.mixture.size,
            search.score(fit) - search.score(fits[0]),
            trial.natural_grouping(fit).size,
        )
        for fit in fits
    ]


def alternatives(trial: Trial, chosen: Grouping, rivals: list[RunnerUp]) -> list[Alternative]:
    fit, natural = trial.natural
    found = [Alternative(natural.size, "natural")]
    found += [Alternative(rival.clusters, "rival") for rival in rivals if rival.behind < _CLOSE_SCORE]
    path = trial.path(fit)
    wider = [
        one for one in path if 1 < one.size < natural.size and one.real and one.least_gap > 1.2 * natural.least_gap
    ]
    found += [
        Alternative(one.size, "coarser", one.least_gap) for one in sorted(wider, key=lambda one: -one.least_gap)[:2]
    ]
    finer = [one for one in path if one.size > natural.size > 1 and one.least_evidence > 0]
    found += [Alternative(one.size, "finer") for one in finer[-1:]]
    distinct = {one.k: one for one in reversed(found) if one.k != chosen.size}
    return sorted(list(distinct.values())[::-1][:_MOST_ALTERNATIVES], key=lambda one: one.k)
