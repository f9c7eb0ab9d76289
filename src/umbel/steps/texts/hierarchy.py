"""The hierarchy of texts that a recipe builds, and the cut that was asked for."""

from dataclasses import dataclass

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.text import trees
from umbel.methods.text.count_metrics import distances_between, midpoint_tree
from umbel.steps.texts.options import TopicOptions
from umbel.steps.texts.terms import ComparedTexts

_METRICS = {
    "correlation": "Pearson's correlation",
    "cosine": "the cosine",
    "euclidean": "the Euclidean distance",
    "manhattan": "the Manhattan distance",
}


@dataclass(frozen=True)
class CutTree:
    tree: Tree
    k: int
    scores: dict[int, float]  # of the cuts, if they decided
    merging: str
    cutting: str = ""

    @property
    def how(self) -> str:
        return f"{self.merging}, {self.cutting}" if self.cutting else self.merging


def cut_tree(texts: ComparedTexts, settings: TopicOptions) -> CutTree:
    if len(texts) > trees.MOST_IN_A_TREE:
        raise UmbelError(
            f"A hierarchy takes up to {trees.MOST_IN_A_TREE:,} texts, and these are {len(texts):,}.",
            remedy=Hint("Leave out {recipe}, {similarity} and {cut}, or take a sample."),
        )
    progress.stage("Building the hierarchy")
    if metric := settings.count_metric:
        tree, how = midpoint_tree(texts.counts, metric), f"midpoint merging by {_METRICS[metric]} of counts"
    else:
        tree, how = trees.by_average(trees.cosine_distances(texts.vectors)), "average linkage by the cosine of TF-IDF"
    if settings.similarity is not None:
        k = tree.k_at_height(1 - settings.similarity)
        return CutTree(tree, k, {}, how, f"cut at a similarity of {settings.similarity:g}")
    if settings.cut == "gap":
        return CutTree(tree, trees.k_at_a_usable_gap(tree), {}, how, "cut at the largest gap")
    if settings.k:
        return CutTree(tree, settings.k, {}, how)
    scores = trees.silhouettes(tree, distances_between(texts.counts, texts.counts, tree.metric))
    return CutTree(tree, max(scores, key=scores.__getitem__, default=1), scores, how, "cut at the best silhouette")
