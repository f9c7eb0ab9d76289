"""Finds topics in TF-IDF vectors: k-means on their singular vectors starts, reassignment ends, and a score picks k."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.graphs import modularity, symmetric_graph
from umbel.methods.kmeans import fit_k_means, nearest_centres
from umbel.methods.text.reassignment import by_cosine, by_likelihood, term_sums
from umbel.methods.text.weighting import unit_rows

FEW_TEXTS, MOST_TOPICS_TRIED = 200, 50
_IN_K_MEANS, _IN_THE_GRAPH = 4000, 2500
_AXES, _PATIENCE, _BEYOND_CHANCE = 64, 5, 1.025
_KS = (*range(2, 13), 14, 16, 18, 21, 24, 28, 32, 37, 43, MOST_TOPICS_TRIED)


class TopicFinder(ABC):
    """Partitions a sample of texts, which come in no special order."""

    def __init__(self, seed: int) -> None:
        self._seed, self._partitions = seed, dict[tuple[int, bool], Ints]()

    @property
    @abstractmethod
    def is_chance(self) -> bool:
        """Whether the texts show no more topics than chance would give."""

    @property
    @abstractmethod
    def scores(self) -> dict[int, float]:
        """Of each k that is worth a look, if there are topics."""

    @property
    def best_k(self) -> int:
        return max(self.scores, key=self.scores.__getitem__)

    def partition(self, k: int, thorough: bool) -> Ints:
        if (k, thorough) not in self._partitions:
            self._partitions[k, thorough] = self._partition(k, thorough)
        return self._partitions[k, thorough]

    @abstractmethod
    def _partition(self, k: int, thorough: bool) -> Ints: ...

    def _k_means(self, places: Floats, k: int, runs: int, start: int = 0) -> Ints:
        sample = places[: max(_IN_K_MEANS, 20 * k)]
        fit = fit_k_means(sample, k, np.random.default_rng(self._seed + start), runs, iterations=30, tolerance=1e-3)
        return filled(nearest_centres(places, fit.centres), k)


def main_axes(vectors: sparse.csr_array, count: int, seed: int) -> Floats:
    """Each text's place on them. Few texts get all the axes."""
    if vectors.shape[0] <= FEW_TEXTS:
        squares, left = np.linalg.eigh((vectors @ vectors.T).toarray())
        return np.asarray(left * np.sqrt(np.maximum(squares, 0)))[:, ::-1]
    left, strengths, _ = randomized_svd(vectors, count, n_iter=5, random_state=seed % 2**32)
    return np.asarray(left * strengths)


class ByWords(TopicFinder):
    def __init__(self, vectors: sparse.csr_array, most_k: int, seed: int) -> None:
        """The rows have length 1."""
        super().__init__(seed)
        self.vectors, self._size = vectors[:, np.unique(vectors.indices)], vectors.shape[0]
        axes = min(_AXES if most_k <= MOST_TOPICS_TRIED else 2 * most_k, 300, *self.vectors.shape)
        self._plain, self._evened = (main_axes(matrix, axes, seed) for matrix in (self.vectors, _evened(self.vectors)))

    @cached_property
    def is_chance(self) -> bool:
        """Parallel analysis, with the words dealt out again. The first axis is only what all texts share."""
        own = self.vectors
        if min(own.shape) < 3:
            return False
        rows = np.random.default_rng(self._seed).permutation(np.repeat(np.arange(self._size), np.diff(own.indptr)))
        dealt = sparse.csr_array((own.data, (rows, own.indices)), own.shape)
        real, chance = (
            np.linalg.norm(axes[:, 1]) for axes in (self._evened, main_axes(_evened(dealt), 20, self._seed))
        )
        return bool(real <= _BEYOND_CHANCE * chance)

    @cached_property
    def scores(self) -> dict[int, float]:
        most, scores = max(self._size // 2, 2), dict[int, float]()

        def attempt(k: int) -> None:
            progress.stage(f"Trying {k} clusters")
            scores[k] = self._score(self.partition(k, thorough=self._size <= FEW_TEXTS))

        for k in (size for size in _KS if size <= most):
            attempt(k)
            if sum(tried > max(scores, key=scores.__getitem__) for tried in scores) == _PATIENCE:
                break
        for _ in range(4):
            k = max(scores, key=scores.__getitem__)
            for near in {min(k + 1, most, _KS[-1]), max(k - 1, 2)} - scores.keys():
                attempt(near)
        return dict(sorted(scores.items()))

    def _partition(self, k: int, thorough: bool) -> Ints:
        """The best of a few starts, since no number of axes suits every collection."""
        runs, rounds = (4 if k <= MOST_TOPICS_TRIED else 1, 10) if thorough else (1, 3)
        widths = (k + 1, 2 * k + 2, k, self._plain.shape[1])[: 4 if thorough else 2]
        starts = [self._k_means(unit_rows(self._plain[:, :width]), k, runs) for width in widths]
        if self._size <= FEW_TEXTS:
            starts.append(filled(hierarchy.cut_tree(self._ward, k).ravel(), k))
        starts = [by_cosine(self.vectors, start, rounds) for start in starts]
        starts.append(self._k_means(unit_rows(self._evened[:, : k + 1]), k, runs))
        ends = [by_likelihood(self.vectors, start, rounds) for start in starts]
        ends += [self.partition(k, thorough=False)] if thorough else []
        return max(ends, key=self._score if self._size <= FEW_TEXTS else self._modularity)

    @cached_property
    def _ward(self) -> Floats:
        return np.asarray(hierarchy.linkage(unit_rows(self._plain), "ward"))

    @cached_property
    def _graph(self) -> sparse.coo_array:
        """Each of the first texts, joined to the likest."""
        some = self.vectors[:_IN_THE_GRAPH]
        likeness = (some @ some.T).toarray()
        count = min(int(np.clip(0.7 * some.shape[0] ** 0.5, 3, 30)), self._size - 1)
        np.fill_diagonal(likeness, -1)
        others = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
        weights = np.maximum(np.take_along_axis(likeness, others, 1), 1e-6)
        return sparse.coo_array(symmetric_graph(weights, others))

    def _modularity(self, labels: Ints) -> float:
        return modularity(self._graph, labels)

    def _score(self, labels: Ints) -> float:
        """The graph of neighbours favours fine clusters, and all pairs favour broad ones. Their product does best."""
        sums, sizes = term_sums(self.vectors, labels, int(labels.max()) + 1).astype(float), np.bincount(labels)
        if self._size > FEW_TEXTS:
            degrees = sums.sum(axis=1) @ sums - sizes
            whole = max(degrees.sum(), 1e-9)
            overall = (np.square(sums).sum(axis=0) - sizes).sum() / whole - np.square(degrees / whole).sum()
        else:  # A silhouette of similarities, which unlike modularity can see a small cluster.
            dots, own = self.vectors @ sums, (np.arange(self._size), labels)
            inside, means = (dots[own] - 1) / np.maximum(sizes[labels] - 1, 1), dots / sizes
            means[own] = 0
            overall = np.mean((inside - means.max(axis=1)) / np.maximum(np.maximum(inside, means.max(axis=1)), 1e-9))
        return float(overall * max(self._modularity(labels), 1e-6))


def _evened(vectors: sparse.csr_array) -> sparse.csr_array:
    """With its columns of nearly one length. In short texts each common word would otherwise take an axis."""
    lengths = np.sqrt(vectors.power(2).sum(axis=0))
    return sparse.csr_array(normalize(sparse.csr_array(vectors / (lengths + lengths.mean()))))


def filled(labels: Ints, k: int) -> Ints:
    """Texts with the same words can leave a cluster empty."""
    labels = labels.astype(np.intp)
    for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[np.argmax(labels == np.bincount(labels).argmax())] = empty
    return labels
