"""Forms the clusters of texts, by the recipe and the cut that were asked for."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.text import trees, weighting
from umbel.methods.text.meanings import find_topics_by_meaning
from umbel.methods.text.topics import find_topics
from umbel.methods.text.vocabulary import FrequencyBand
from umbel.methods.text.words import WordCounts

MOST_CLUSTERS = 500
_FEWEST_TO_NEED_A_REPEAT = 10


@dataclass(frozen=True)
class TopicOptions:
    recipe: str
    language: str | None
    min_share: float | None
    max_share: float | None
    stop_words: list[str]
    k: int | None = None
    similarity: float | None = None
    cut: str = "auto"
    seed: int = 0
    embed: str = "none"
    offline: bool = False

    @property
    def builds_a_tree(self) -> bool:
        return self.recipe == "counts" or self.similarity is not None or self.cut != "auto"

    @property
    def takes_meanings(self) -> bool:
        """A sentence model reads every word, so by default it gives way to options that leave words out."""
        if self.embed == "auto":
            return not (self.builds_a_tree or self.stop_words) and self.min_share is None and self.max_share is None
        if self.embed != "none" and self.builds_a_tree:
            raise UmbelError(Hint("{embed} does not go with {recipe}, {similarity} or {cut}."), "embed")
        return self.embed != "none"

    def band(self, word_counts: WordCounts) -> FrequencyBand:
        is_published = self.recipe == "counts"
        low = (0.15 if is_published else 0.0) if self.min_share is None else self.min_share
        high = (0.5 if is_published else 1.0) if self.max_share is None else self.max_share
        if low > high:
            cause = Hint("The band is empty: {min_share} {:g} is above {max_share} {:g}.", low, high)
            raise UmbelError(cause, "min_share")
        has_many = word_counts.counts.shape[0] >= _FEWEST_TO_NEED_A_REPEAT
        needs_a_repeat = not is_published and self.min_share is None and has_many
        return FrequencyBand(low, high, 2 if needs_a_repeat else 1)


@dataclass(frozen=True)
class TopicFit:
    labels: Ints
    tree: Tree | None  # if the clusters are its cut
    scores: dict[int, float]
    is_chance: bool
    how: str


def comparable(counts: sparse.csr_array, recipe: str) -> Bools:
    """A correlation needs counts that vary."""
    if recipe != "counts":
        return np.asarray(np.diff(counts.indptr) > 0)
    return np.asarray(counts.max(axis=1).toarray() > counts.min(axis=1).toarray())


def fit_topics(
    counts: sparse.csr_array, vectors: sparse.csr_array, meanings: Floats | None, settings: TopicOptions
) -> TopicFit:
    size, k = counts.shape[0], settings.k
    if size < max(k or 2, 2):
        what = f"form {counted(k, 'cluster')} from" if k else "cluster"
        raise UmbelError(f"Cannot {what} {counted(size, 'different text')} with words.", "k" if k else None)
    if not settings.builds_a_tree:
        if (k or 0) > MOST_CLUSTERS:
            cause = Hint("{k} takes up to {} clusters of texts. {similarity} can make more.", MOST_CLUSTERS)
            raise UmbelError(cause, "k")
        if meanings is not None:
            fit = find_topics_by_meaning(meanings, vectors, k, settings.seed)
            how = (
                "the default one on sentence vectors, and then each text to its likeliest cluster by meaning and words"
            )
        else:
            fit = find_topics(vectors, k, settings.seed)
            how = "TF-IDF, k-means on its main axes, and then each text to its likeliest cluster"
        return TopicFit(fit.labels, None, fit.scores, fit.is_chance, how)
    if size > trees.MOST_IN_A_TREE:
        raise UmbelError(
            f"A hierarchy takes up to {trees.MOST_IN_A_TREE:,} texts, and these are {size:,}.",
            remedy=Hint("Leave out {recipe}, {similarity} and {cut}, or take a sample."),
        )
    progress.stage("Building the hierarchy")
    scores: dict[int, float] = {}
    if settings.recipe == "counts":
        tree, how = trees.by_midpoints(counts), "midpoint merging by Pearson's correlation of counts"
    else:
        tree, how = trees.by_average(trees.cosine_distances(vectors)), "average linkage by the cosine of TF-IDF"
    if settings.similarity is not None:
        k, how = tree.k_at_height(1 - settings.similarity), f"{how}, cut at a similarity of {settings.similarity:g}"
    elif settings.cut == "gap":
        k, how = trees.k_at_a_usable_gap(tree), f"{how}, cut at the largest gap"
    elif not k:
        scores = trees.silhouettes(tree, np.maximum(1 - weighting.correlations(counts, counts), 0))
        k, how = max(scores, key=scores.__getitem__, default=1), f"{how}, cut at the best silhouette"
    return TopicFit(tree.cut(k), tree, scores, False, how)
