"""Moves each text to the cluster that suits it best, until few move.

A text is compared with its own cluster without itself, since its rare words would otherwise hold it there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.text.weighting import membership

_PRIOR = 2.0  # a cluster's words are mixed with so many mean clusters' worth of everyone's
# The weight of a sentence vector. That of the words grows with their number, so they lead in long texts.
_CONCENTRATION = 15.0
_CELLS_IN_A_BLOCK, _FEW_MOVE = 4_000_000, 0.001

Scores = Callable[[Floats, sparse.csr_array, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Likelihoods:
    """Multinomial clusters. A text scores its vector times `weights`, less its sum times `costs`."""

    weights: sparse.csr_array  # cluster, term
    costs: Floats

    @classmethod
    def of(cls, sums: sparse.csr_array) -> "Likelihoods":
        weights, prior = sums.astype(float), sums.sum(axis=0).astype(float) * _PRIOR / sums.shape[0]
        weights.data = np.log1p(weights.data / prior[weights.indices])
        return cls(weights, np.log1p(sums.sum(axis=1) / prior.sum()))

    def likeliest(self, vectors: sparse.csr_array, further: Floats | None = None) -> Ints:
        """`further` scores of each text for each cluster are added."""
        weights, labels = sparse.csr_array(self.weights.T), []
        is_small = math.prod(weights.shape) <= _CELLS_IN_A_BLOCK
        for rows in blocks_of(vectors.shape[0], len(self.costs)):
            block = vectors[rows]
            gains = block @ weights.toarray() if is_small else (block @ weights).toarray()
            scores = gains - np.outer(block.sum(axis=1), self.costs)
            labels.append((scores if further is None else scores + further[rows]).argmax(axis=1))
        return np.concatenate(labels)


def nearness(meanings: Floats, centres: Floats) -> Floats:
    """The log-likelihood of sentence vectors under round clusters, but for a constant."""
    centres = centres.astype(meanings.dtype)
    return np.asarray(_CONCENTRATION * (meanings @ centres.T - np.square(centres).sum(axis=1) / 2))


def blocks_of(rows: int, width: int) -> list[slice]:
    step = max(_CELLS_IN_A_BLOCK // width, 1)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def term_sums(vectors: sparse.csr_array, labels: Ints, size: int) -> Floats:
    """Term, cluster."""
    places = vectors.indices.astype(np.intp) * size + np.repeat(labels, np.diff(vectors.indptr))
    return np.bincount(places, vectors.data, vectors.shape[1] * size).reshape(-1, size).astype(np.float32)


def by_cosine(vectors: sparse.csr_array, labels: Ints, rounds: int) -> Ints:
    """Spherical k-means."""

    def scores(sums: Floats, block: sparse.csr_array, own: Ints) -> tuple[Floats, Floats]:
        dots, squares = block @ sums, np.square(sums).sum(axis=0)
        inside = dots[np.arange(len(own)), own]
        return dots / np.sqrt(squares), (inside - 1) / np.sqrt(np.maximum(squares[own] - 2 * inside + 1, 1e-6))

    return _settled(vectors, labels, rounds, scores)


def by_likelihood(vectors: sparse.csr_array, labels: Ints, rounds: int, meanings: Floats | None = None) -> Ints:
    """As `Likelihoods` scores them, with the `nearness` of any sentence vectors."""
    return _settled(vectors, labels, rounds, _word_scores(vectors, labels), meanings)


def likelihood_without_self(vectors: sparse.csr_array, labels: Ints, meanings: Floats) -> float:
    by_words = _word_scores(vectors, labels)(term_sums(vectors, labels, int(labels.max()) + 1), vectors, labels)[1]
    return float(by_words.sum() + _meaning_scores(meanings, labels)[1].sum())


def _word_scores(vectors: sparse.csr_array, labels: Ints) -> Scores:
    prior = np.maximum(vectors.sum(axis=0) * np.float32(_PRIOR / (labels.max() + 1)), 1e-20)

    def scores(sums: Floats, block: sparse.csr_array, own: Ints) -> tuple[Floats, Floats]:
        lengths, totals, terms = block.sum(axis=1), sums.sum(axis=0, dtype=float), block.indices
        others = np.maximum(sums[terms, np.repeat(own, np.diff(block.indptr))] - block.data, 0)
        gains = sparse.csr_array((block.data * np.log1p(others / prior[terms]), terms, block.indptr), block.shape)
        each = block @ np.log1p(sums / prior[:, None]) - np.outer(lengths, np.log1p(totals / prior.sum()))
        return each, gains.sum(axis=1) - lengths * np.log1p((totals[own] - lengths) / prior.sum())

    return scores


def _meaning_scores(meanings: Floats, labels: Ints) -> tuple[Floats, Floats]:
    sizes = np.bincount(labels)
    each = nearness(meanings, membership(labels, len(sizes)) @ meanings / sizes[:, None])
    # A vector of length 1 scores at most this. Without it, its own centre lies further off by a known factor.
    most, stretch = _CONCENTRATION / 2, sizes / np.maximum(sizes - 1, 1)
    return each, most - (most - each[np.arange(len(labels)), labels]) * stretch[labels] ** 2


def _settled(
    vectors: sparse.csr_array, labels: Ints, rounds: int, scores: Scores, meanings: Floats | None = None
) -> Ints:
    """`scores` gives each text's for every cluster, and for its own without it. No cluster is left empty."""
    size = int(labels.max()) + 1
    blocks = [(rows, vectors[rows]) for rows in blocks_of(len(labels), size)]
    for _ in range(rounds):
        sums, moved, is_alone = term_sums(vectors, labels, size), labels.copy(), np.bincount(labels) == 1
        further = None if meanings is None else _meaning_scores(meanings, labels)
        for rows, block in blocks:
            each, without = scores(sums, block, own := labels[rows])
            if further:
                each, without = each + further[0][rows], without + further[1][rows]
            each[np.arange(len(own)), own] = np.where(is_alone[own], np.inf, without + 1e-6)
            moved[rows] = each.argmax(axis=1)
        if not np.bincount(moved, minlength=size).all():
            break
        labels, before = moved, labels
        if (labels != before).mean() <= _FEW_MOVE:
            break
    return labels
