"""Finds topics by sentence vectors and words together. The default method picks k, and each text then moves by both."""

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.methods.auto.contest import Contest
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.search import SAMPLE_ROWS
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.kmeans import fit_k_means
from umbel.methods.labels import cluster_means, without_gaps
from umbel.methods.text.reassignment import Likelihoods, by_likelihood, likelihood_without_self, nearness
from umbel.methods.text.topics import Topics, main_axes
from umbel.methods.text.weighting import membership, unit_rows

_WORD_AXES, _WORDS_SAY, _RUNS, _ROUNDS, _ROWS_FOR_A_CLUSTER = 50, 0.5, 3, 10, 20
_LIKELY = 0.01


def find_topics_by_meaning(meanings: Floats, vectors: sparse.csr_array, k: int | None, seed: int) -> Topics:
    """A text may have no words in `vectors`. As in the default method, the sample does not depend on the seed."""
    size = len(meanings)
    sample = np.random.default_rng(0).permutation(size)[: max(SAMPLE_ROWS, _ROWS_FOR_A_CLUSTER * (k or 0))]
    some, words = meanings[sample], vectors[sample]
    points = unit_rows(some - some.mean(axis=0)).astype(float)
    with serial_blas():
        progress.stage("Comparing partitions")
        contest = Contest(Data.of_values(points), MixtureOptions(by_angle=True))
        verdict, judged = contest.verdict, contest.offering(k).labels(k) if k != 1 else np.zeros(len(some), np.intp)
        chances = {own: verdict.chance_of(own) for own in np.unique(verdict.ks).tolist()}
        scores = {} if k else {own: chance for own, chance in chances.items() if own <= 10 or chance > _LIKELY}
        if (k := k or int(judged.max()) + 1) == 1:
            return Topics(np.zeros(size, np.intp), {}, not verdict.has_clusters)
        progress.stage("Placing every text")
        axes = unit_rows(main_axes(words, min(_WORD_AXES, *words.shape), 0))
        joined, random = (
            np.hstack([points, _WORDS_SAY * unit_rows(axes - axes.mean(axis=0))]),
            np.random.default_rng(seed),
        )
        starts = [without_gaps(fit_k_means(joined, k, random, 2, iterations=30).labels) for _ in range(_RUNS)]
        starts += [judged] if judged.max() + 1 == k else []
        ends = (by_likelihood(words, start, _ROUNDS, some) for start in starts)
        found = max(ends, key=lambda labels: likelihood_without_self(words, labels, some))
        if len(sample) == size:
            return Topics(found[np.argsort(sample)], scores, not verdict.has_clusters)
        likelihoods = Likelihoods.of(membership(found, found.max() + 1) @ words)
        labels = likelihoods.likeliest(vectors, nearness(meanings, cluster_means(some, found)))
        labels[sample] = found
        labels = by_likelihood(vectors, labels, _ROUNDS, meanings)
    return Topics(labels, scores, not verdict.has_clusters)
