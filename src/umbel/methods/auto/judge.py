"""The third stage: small neural networks score each candidate from its measures.

Their weights are in judge.json, which `python -m benchmarks.judge` fits again.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

import numpy as np
from scipy.special import expit, softmax

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.auto.pool import Pool

# A network's outputs. ACCURACY serves only to steady its training.
MERIT, ACCURACY, SUPPORT, CLARITY = range(4)
FENCE = 5.0
_LEAST_SUPPORT, _PLAUSIBLE, _ARTEFACT_PENALTY = 0.5, 0.3, 30.0
_PARSIMONY = 6.0
_REACH, _ALIKE, _EVENNESS, _OWN_SAY = 3.0, 0.85, 1.5, 1.5


@dataclass(frozen=True)
class Judge:
    names: list[str]  # of the measures, in the order in which it takes them
    centres: Floats
    spreads: Floats
    networks: list[list[Floats]]  # each a list of matrices, whose last rows are the biases

    def outputs(self, measures: Floats) -> Floats:
        """The networks' mean, for each candidate."""
        inputs = np.clip((measures - self.centres) / self.spreads, -FENCE, FENCE)
        return np.asarray(np.mean([activations(network, inputs)[-1] for network in self.networks], axis=0))


def activations(network: list[Floats], inputs: Floats) -> list[Floats]:
    """The inputs, the hidden layers and the outputs."""
    layers = [inputs]
    for matrix in network:
        sums = layers[-1] @ matrix[:-1] + matrix[-1]
        layers.append(sums if matrix is network[-1] else np.maximum(sums, 0))
    return layers


def read_judge(text: str) -> Judge:
    stored = json.loads(text)
    networks = [[np.array(matrix) for matrix in network] for network in stored["networks"]]
    return Judge(stored["names"], np.array(stored["centres"]), np.array(stored["spreads"]), networks)


@cache
def packaged_judge() -> Judge:
    return read_judge(resources.files(__package__).joinpath("judge.json").read_text("utf-8"))


@dataclass(frozen=True)
class Verdict:
    """On every candidate of a pool."""

    ks: Ints
    agreement: Floats
    outputs: Floats
    least_shares: Floats  # the log of the smallest cluster's size over the mean size
    is_artefact: Bools
    has_strays: Bools  # as a cluster: a few outliers, which only a k that was asked for may set apart
    has_profiles: bool = False  # so it has segments worth having, though ratings never leave a gap
    reruns: Sequence[tuple[Floats, "Verdict"]] = ()  # on parts of the rows, and how our candidates agree with theirs
    reruns_are_large: bool = True  # Far fewer rows show fewer clusters, so such reruns have no say on k.

    @cached_property
    def _admitted_merits(self) -> Floats:
        return np.asarray(self.outputs[:, MERIT] - _ARTEFACT_PENALTY * (self.is_artefact | self.has_strays))

    @cached_property
    def support(self) -> float:
        """The chance that the rows have clusters at all."""
        return float(softmax(self._admitted_merits) @ expit(self.outputs[:, SUPPORT]))

    @cached_property
    def merits(self) -> Floats:
        """The likelier it is that nothing calls for any k, the more a few parts are preferred, as steadier."""
        return np.asarray(self._admitted_merits - _PARSIMONY * np.log(self.ks) * (1 - self.support) ** 2)

    @property
    def has_clusters(self) -> bool:
        return self.has_profiles or self.support > _LEAST_SUPPORT

    def is_clear(self, candidate: int) -> bool:
        """Whether gaps part all its clusters, which needs there to be so many."""
        are_enough = self._may_have(self.ks[candidate]) or candidate == self.best()
        return self.support > _LEAST_SUPPORT and bool(are_enough and self.outputs[candidate, CLARITY] > 0)

    def _may_have(self, k: int) -> bool:
        """Whether there may well be k clusters or more."""
        return bool(softmax(self.merits)[self.ks >= k].sum() > _PLAUSIBLE)

    def best(self, k: int | None = None) -> int | None:
        """Of the likeliest k, the leading candidate that agrees most with the others, or a better one very like it.

        Each counts by its chance of being best. This is steadier than the single highest merit.
        """
        if k in (None, self.ks[self._overall]):
            return self._overall
        return self._chosen(k) if k in self.ks else None

    @cached_property
    def _overall(self) -> int:
        return self._chosen(None)

    def _chosen(self, k: int | None) -> int:
        """Where no gap settles the matter, many partitions are nearly as good, so the reruns vote too."""
        own = self._consensus(k or self._likeliest_k(()), (), k is not None)
        if self.outputs[own, CLARITY] > 0 or not self.reruns:
            return own
        likeliest = self._likeliest_k(self.reruns if self.reruns_are_large else ())
        return self._consensus(k or likeliest, self.reruns, k is not None)

    def _likeliest_k(self, reruns: Sequence[tuple[Floats, "Verdict"]]) -> int:
        ks = np.unique(self.ks[self.merits > self.merits.max() - _REACH]).tolist()
        return int(max(ks, key=lambda k: _OWN_SAY * self.chance_of(k) + sum(run.chance_of(k) for _, run in reruns)))

    def _merits_for(self, k: int, is_asked: bool) -> Floats:
        merits = self.outputs[:, MERIT] - _ARTEFACT_PENALTY * (self.is_artefact | (self.has_strays & (not is_asked)))
        # Where no gap calls for k clusters, a sliver would change least, and be of least use.
        is_too_many = is_asked and not self._may_have(k)
        merits += _EVENNESS * self.least_shares * (1 if is_too_many else expit(-self.outputs[:, CLARITY]))
        return np.where(self.ks == k, merits, -np.inf)

    def _consensus(self, k: int, reruns: Sequence[tuple[Floats, "Verdict"]], is_asked: bool) -> int:
        merits, votes = self._merits_for(k, is_asked), np.zeros(len(self.ks))
        for agreement, run in [(_OWN_SAY * self.agreement, self), *reruns]:
            if k in run.ks:
                votes += np.maximum(agreement, 0) @ softmax(run._merits_for(k, is_asked))
        central = np.where(merits > merits.max() - _REACH, votes, -1).round(9).argmax()
        return int(np.where(self.agreement[central] > _ALIKE, merits, -np.inf).argmax())

    def chance_of(self, k: int) -> float:
        """That the best partition has k clusters, if there are any."""
        return float(softmax(self.merits)[self.ks == k].sum())


def judged(pool: Pool, is_artefact: Bools, has_profiles: bool) -> Verdict:
    rows = len(pool.candidates[0].labels)
    has_strays = np.exp(pool.measures["least rows"]) < min(MIN_GROUP_SIZE, rows // 8) - 0.5
    judge = packaged_judge()
    outputs = judge.outputs(np.column_stack([pool.measures[name] for name in judge.names]))
    return Verdict(
        np.array([candidate.k for candidate in pool.candidates]),
        pool.agreement,
        outputs,
        pool.measures["least share"],
        is_artefact,
        has_strays,
        has_profiles,
    )
