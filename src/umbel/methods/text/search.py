"""Any number of topics: found on a sample, extended to every text, and sought again for their stability."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.auto.discover import LEVELS
from umbel.methods.auto.search import SAMPLE_ROWS
from umbel.methods.compiling import serial_blas
from umbel.methods.labels import cluster_means
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.text.meanings import ByMeaning
from umbel.methods.text.reassignment import Likelihoods, by_likelihood, nearness
from umbel.methods.text.topics import MOST_TOPICS_TRIED, ByWords, TopicFinder
from umbel.methods.text.weighting import membership

RERUNS = 2
_SAMPLED_CELLS, _MOST_SAMPLED, _TEXTS_FOR_A_TOPIC, _ROUNDS = 300_000, 20_000, 20, 10
_RERUN_SHARE, _FEWEST_TO_RERUN, _UNSTABLE = 0.8, 10, 0.6
_FEW_TERMS, _FEWEST_FOR_CHANCE = 10, 10
_CLOSE_SCORE, _OTHER_LEVELS = 0.1, 2


class TopicSearch:
    """By words, and by `meanings` if there are any. `vectors` has the TF-IDF of each different text."""

    def __init__(self, vectors: sparse.csr_array, meanings: Floats | None, seed: int, most_k: int = 0) -> None:
        self._vectors, self._meanings, self._seed = vectors, meanings, seed
        self._most_k, self.size = max(most_k, MOST_TOPICS_TRIED), vectors.shape[0]
        count = SAMPLE_ROWS if meanings is not None else _SAMPLED_CELLS * self.size // vectors.nnz
        count = max(min(count, _MOST_SAMPLED), SAMPLE_ROWS, _TEXTS_FOR_A_TOPIC * self._most_k)
        # As in the default method, what the judge sees does not depend on the seed.
        self.sample = np.random.default_rng(seed if meanings is None else 0).permutation(self.size)[:count]
        self._larger: dict[int, TopicSearch] = {}
        progress.stage("Finding the main themes")
        with _steady():
            self._finder = self._finder_on(self.sample)

    def offering(self, k: int) -> "TopicSearch":
        """Itself, or for very many topics a search with more texts and axes."""
        if k > self._most_k and k not in self._larger:
            self._larger[k] = TopicSearch(self._vectors, self._meanings, self._seed, k)
        return self._larger.get(k, self)

    @cached_property
    def is_chance(self) -> bool:
        with _steady():
            return self.size > 2 and self._finder.is_chance

    @cached_property
    def has_topics(self) -> bool:
        """Short texts share too few words for the lack of a pattern in those to mean anything."""
        are_short = self._meanings is None and self._vectors.nnz < _FEW_TERMS * self.size
        return self.size > 2 and (not self.is_chance or (are_short and self.size >= _FEWEST_FOR_CHANCE))

    @cached_property
    def scores(self) -> dict[int, float]:
        with _steady():
            return self._finder.scores if self.size > 2 else {}

    @cached_property
    def recommended_k(self) -> int | None:
        """Even where there are no topics, one split is the least arbitrary."""
        return self._finder.best_k if self.scores else None

    @property
    def natural_k(self) -> int:
        return (self.recommended_k or 1) if self.has_topics else 1

    @cached_property
    def levels(self) -> list[int]:
        """The usual small ks, the recommended one, and its closest rivals beyond those."""
        scores, best = self.scores, self.recommended_k or 2
        finer = [k for k in scores if best != k > LEVELS[-1] and scores[k] > _CLOSE_SCORE * abs(scores[best])]
        rivals = sorted(finer, key=lambda k: -scores[k])[: _OTHER_LEVELS * self.has_topics]
        return sorted({*(k for k in LEVELS if k <= self.size), *rivals, best})

    def sample_labels(self, k: int, thorough: bool = True) -> Ints:
        with _steady():
            return self._finder.partition(k, thorough) if k > 1 else np.zeros(len(self.sample), np.intp)

    def labels(self, k: int) -> Ints:
        found, sample, meanings = self.sample_labels(k), self.sample, self._meanings
        if k == 1 or len(sample) == self.size:
            return found[np.argsort(sample)] if k > 1 else np.zeros(self.size, np.intp)
        progress.stage("Placing every text")
        with _steady():
            further = None if meanings is None else nearness(meanings, cluster_means(meanings[sample], found))
            labels = Likelihoods.of(membership(found, k) @ self._vectors[sample]).likeliest(self._vectors, further)
            labels[sample] = found
            return by_likelihood(self._vectors, labels, _ROUNDS, meanings)

    def stability(self, labels: Ints, k: int) -> Floats:
        """Each cluster's mean overlap with itself in the reruns; NaN if unknown. The `labels` are the sample's."""
        with _steady():
            overlaps = [
                best_overlaps(labels[rows], finder.partition(k, thorough=False), k)
                for rows, finder in self._reruns
                if 1 < k < len(rows)
            ]
        table = np.reshape(overlaps, (-1, k))
        counts = np.isfinite(table).sum(axis=0)
        return np.where(counts > 0, np.nansum(table, axis=0) / np.maximum(counts, 1), np.nan)

    def is_weak(self, stability: float | None) -> bool:
        """For a level with this mean stability."""
        return self.is_chance or (stability is not None and stability < _UNSTABLE)

    def prepare(self, ks: list[int], thorough: bool) -> None:
        """Finds these levels and their reruns on all cores, so that later calls need only look them up."""
        progress.stage("Trying other numbers of topics")
        with _steady():
            jobs = [(self._finder, k, thorough) for k in ks]
            jobs += [(own, k, False) for rows, own in self._reruns for k in ks if k < len(rows)]
            map_in_threads(lambda job: job[0].partition(job[1], job[2]), jobs)

    @cached_property
    def _reruns(self) -> list[tuple[Ints, TopicFinder]]:
        """Each lacks another fifth of the sample; and the places in it that it has."""
        if (size := len(self.sample)) < _FEWEST_TO_RERUN:
            return []
        parts = [np.roll(np.arange(size), -run * size // RERUNS)[: int(_RERUN_SHARE * size)] for run in range(RERUNS)]
        return map_in_threads(lambda rows: (rows, self._finder_on(self.sample[rows])), parts)

    def _finder_on(self, rows: Ints) -> TopicFinder:
        if self._meanings is None:
            return ByWords(self._vectors[rows], self._most_k, self._seed)
        return ByMeaning(self._meanings[rows], self._vectors[rows], self._seed)


@contextmanager
def _steady() -> Iterator[None]:
    with serial_blas(), warnings.catch_warnings():  # With more threads the last digits would vary.
        warnings.simplefilter("ignore", UserWarning)  # That there are few different texts.
        yield
