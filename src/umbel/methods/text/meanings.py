"""Finds topics by sentence vectors and words together. The default method picks k, and each text then moves by both."""

from functools import cached_property

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.contest import Contest
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.data import Data
from umbel.methods.text.reassignment import by_likelihood, likelihood_without_self
from umbel.methods.text.topics import TopicFinder, main_axes
from umbel.methods.text.weighting import unit_rows

_WORDS_SAY = (0.5, 1.2)  # against the meaning, in the starts. Long texts do better with more.
_WORD_AXES, _AXES, _STARTS, _FOLLOWED, _ROUNDS = 50, 60, 2, 2, 10
_LIKELY = 0.01


class ByMeaning(TopicFinder):
    def __init__(self, meanings: Floats, vectors: sparse.csr_array, seed: int) -> None:
        """A text may have no words in `vectors`."""
        super().__init__(seed)
        self._meanings, self._vectors = meanings, vectors
        self._points = unit_rows(meanings - meanings.mean(axis=0)).astype(float)
        axes = unit_rows(main_axes(vectors, min(_WORD_AXES, *vectors.shape), 0))
        words = unit_rows(axes - axes.mean(axis=0))
        self._spaces = [_on_main_axes(np.hstack([self._points, say * words])) for say in _WORDS_SAY]

    @cached_property
    def _contest(self) -> Contest:
        progress.stage("Comparing partitions")
        return Contest(Data.of_values(self._points), MixtureOptions(by_angle=True))

    @property
    def is_chance(self) -> bool:
        return not self._contest.verdict.has_clusters

    @cached_property
    def scores(self) -> dict[int, float]:
        verdict = self._contest.verdict
        chances = {k: verdict.chance_of(k) for k in np.unique(verdict.ks).tolist()}
        return {k: chance for k, chance in chances.items() if k <= 10 or chance > _LIKELY}

    @property
    def best_k(self) -> int:
        return int(self._contest.verdict.ks[self._contest.winner()])

    def _partition(self, k: int, thorough: bool) -> Ints:
        runs = range(_STARTS if thorough else 1)
        starts = [self._k_means(space, k, 2, start) for space in self._spaces for start in runs]
        if thorough and k in self._contest.verdict.ks:
            starts.append(self._contest.labels(k))
        likeliest = sorted(starts, key=self._likelihood, reverse=True)[: _FOLLOWED if thorough else 1]
        ends = [by_likelihood(self._vectors, start, _ROUNDS, self._meanings) for start in likeliest]
        return max(ends, key=self._likelihood)

    def _likelihood(self, labels: Ints) -> float:
        return likelihood_without_self(self._vectors, labels, self._meanings)


def _on_main_axes(points: Floats) -> Floats:
    return unit_rows(points @ np.linalg.eigh(points.T @ points)[1][:, -_AXES:])
