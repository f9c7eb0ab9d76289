"""Finds topics in TF-IDF vectors: k-means on their singular vectors starts, reassignment ends, and a score picks k."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.graphs import modularity, symmetric_graph
from umbel.methods.kmeans import fit_k_means, nearest_centres
from umbel.methods.text.reassignment import Likelihoods, by_cosine, by_likelihood, term_sums
from umbel.methods.text.weighting import membership, unit_rows

FEW_TEXTS = 200
_SAMPLED_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED, _IN_THE_GRAPH = 300_000, 4000, 20_000, 2500
_AXES, _PATIENCE, _BEYOND_CHANCE = 64, 5, 1.025
_KS = (*range(2, 13), 14, 16, 18, 21, 24, 28, 32, 37, 43, 50)


@dataclass(frozen=True)
class Topics:
    labels: Ints
    scores: dict[int, float]  # of each k that was tried
    is_chance: bool  # words go together no more than shuffled ones do


def find_topics(vectors: sparse.csr_array, k: int | None, seed: int) -> Topics:
    """The rows have length 1."""
    size, random = vectors.shape[0], np.random.default_rng(seed)
    count = max(int(np.clip(_SAMPLED_CELLS * size / vectors.nnz, _FEWEST_SAMPLED, _MOST_SAMPLED)), 20 * (k or 0))
    sample = random.permutation(size)[:count]
    with threadpool_limits(1), warnings.catch_warnings():  # With more threads the last digits would vary.
        warnings.simplefilter("ignore", UserWarning)  # That there are few different texts.
        search = _TopicSearch(vectors[sample], k, seed)
        is_chance = size > 2 and search.is_chance(random)
        if k == 1 or (not k and (is_chance or size < 3)):
            return Topics(np.zeros(size, np.intp), {}, is_chance)
        found, scores = (search.partition(k, thorough=True), {}) if k else search.best()
    if len(sample) == size:
        return Topics(found[np.argsort(sample)], scores, is_chance)
    progress.stage("Placing every text")
    labels = Likelihoods.of(membership(found, found.max() + 1) @ vectors[sample]).likeliest(vectors)
    labels[sample] = found
    return Topics(by_likelihood(vectors, labels, 8), scores, is_chance)


def main_axes(vectors: sparse.csr_array, count: int, seed: int) -> Floats:
    """Each text's place on them. Few texts get all the axes."""
    if vectors.shape[0] <= FEW_TEXTS:
        squares, left = np.linalg.eigh((vectors @ vectors.T).toarray())
        return np.asarray(left * np.sqrt(np.maximum(squares, 0)))[:, ::-1]
    left, strengths, _ = randomized_svd(vectors, count, n_iter=5, random_state=seed % 2**32)
    return np.asarray(left * strengths)


class _TopicSearch:
    def __init__(self, vectors: sparse.csr_array, k: int | None, seed: int) -> None:
        self.vectors, self._seed, self._size = vectors[:, np.unique(vectors.indices)], seed, vectors.shape[0]
        axes = min(max(_AXES, 2 * (k or 0)), 300, *self.vectors.shape)
        progress.stage("Finding the main themes")
        self._plain, self._evened = (main_axes(matrix, axes, seed) for matrix in (self.vectors, _evened(self.vectors)))

    def is_chance(self, random: np.random.Generator) -> bool:
        """Parallel analysis, with the words dealt out again. The first axis is only what all texts share."""
        own = self.vectors
        if min(own.shape) < 3:
            return False
        rows = random.permutation(np.repeat(np.arange(self._size), np.diff(own.indptr)))
        dealt = sparse.csr_array((own.data, (rows, own.indices)), own.shape)
        real, chance = (
            np.linalg.norm(axes[:, 1]) for axes in (self._evened, main_axes(_evened(dealt), 20, self._seed))
        )
        return bool(real <= _BEYOND_CHANCE * chance)

    def best(self) -> tuple[Ints, dict[int, float]]:
        most, found, scores = max(self._size // 2, 2), dict[int, Ints](), dict[int, float]()

        def attempt(k: int) -> None:
            progress.stage(f"Trying {k} clusters")
            found[k] = self.partition(k, thorough=self._size <= FEW_TEXTS)
            scores[k] = self._score(found[k])

        for k in (size for size in _KS if size <= most):
            attempt(k)
            if sum(tried > max(scores, key=scores.__getitem__) for tried in scores) == _PATIENCE:
                break
        for _ in range(4):
            k = max(scores, key=scores.__getitem__)
            for near in {min(k + 1, most, _KS[-1]), max(k - 1, 2)} - scores.keys():
                attempt(near)
        k = max(scores, key=scores.__getitem__)
        return max(found[k], self.partition(k, thorough=True), key=self._modularity), dict(sorted(scores.items()))

    def partition(self, k: int, thorough: bool) -> Ints:
        """The best of a few starts, since no number of axes suits every collection."""
        runs, rounds = (4 if k <= 50 else 1, 10) if thorough else (1, 3)
        widths = (k + 1, 2 * k + 2, k, self._plain.shape[1])[: 4 if thorough else 2]
        starts = [self._k_means(self._plain[:, :width], k, runs) for width in widths]
        if self._size <= FEW_TEXTS:
            starts.append(_filled(hierarchy.cut_tree(self._ward, k).ravel(), k))
        starts = [by_cosine(self.vectors, start, rounds) for start in starts]
        starts.append(self._k_means(self._evened[:, : k + 1], k, runs))
        return max((by_likelihood(self.vectors, start, rounds) for start in starts), key=self._modularity)

    def _k_means(self, places: Floats, k: int, runs: int) -> Ints:
        points = unit_rows(places)
        sample = points[: max(_FEWEST_SAMPLED, 20 * k)]
        fit = fit_k_means(sample, k, np.random.default_rng(self._seed), runs, iterations=30, tolerance=1e-3)
        return _filled(nearest_centres(points, fit.centres), k)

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


def _filled(labels: Ints, k: int) -> Ints:
    """Texts with the same words can leave a cluster empty."""
    labels = labels.astype(np.intp)
    for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[np.argmax(labels == np.bincount(labels).argmax())] = empty
    return labels
