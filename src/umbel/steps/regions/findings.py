"""Puts a hierarchy and how it was made into the summary's terms."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted, listing
from umbel.core.hints import Hint
from umbel.core.wording import number, percent
from umbel.methods.hierarchy.refine import explained_share
from umbel.methods.hierarchy.silhouette import sampled_rows
from umbel.methods.spatial.graphs import Graph, graph_of, pieces_of
from umbel.steps.regions.cut import ScoredTree, TreeCut, is_lopsided, is_weak
from umbel.steps.regions.geography import Geography
from umbel.steps.regions.options import HierarchyOptions
from umbel.steps.regions.summary import TreeFacts, UnconstrainedFacts

_SCALES = {
    "z": "as z-scores",
    "range": "scaled from 0 to 1",
    "log": "as z-scores, after a log if skewed",
    "none": "as they are",
}
_FILLS = {"mean": "mean", "min": "minimum", "max": "maximum", "drop": "mean"}
_CUTS = {
    "k": "the k that was asked for",
    "height": "the height that was asked for",
    "gap": "its largest gap",
    "silhouette": "its best silhouette",
    "elbow": "the level past which further regions explain little more",
}


def answer(rows: int, cut: TreeCut, on_a_map: bool, are_territories: bool) -> str:
    subjects, groups = ("places", "contiguous region") if on_a_map else ("rows", "cluster")
    opening = f"The {rows:,} {subjects} form {counted(cut.k, groups)}."
    if cut.silhouette is None:
        return opening
    if are_territories:  # Their sizes were asked for, and no gaps between them.
        return f"{opening} They meet every bound, and explain {percent(cut.explained)} of the variation."
    if is_lopsided(cut.labels):
        remedies = Hint("{min_size}, {scale=log} or a larger {k}") if on_a_map else Hint("{scale=log} or a larger {k}")
        cause = "The split is weak: nearly all are in one, and the rest may be outliers."
        return f"{opening} {cause} Try " + remedies + "."
    separation = "they are well apart" if cut.silhouette > 0.5 else "they overlap"
    strength = "the split is weak" if is_weak(cut.labels, cut.silhouette) else separation
    explained = f"They explain {percent(cut.explained)} of the variation"
    return f"{opening} {explained}; {strength} (silhouette {cut.silhouette:.2f})."


def tree_facts(
    values: Floats,
    rows: Ints,
    cut: TreeCut,
    rival: ScoredTree | None,
    filled: dict[str, int],
    options: HierarchyOptions,
    geography: Geography | None,
) -> TreeFacts:
    neighbours = geography.neighbours if geography else None
    return TreeFacts(
        linkage=options.linkage,
        metric=options.distance.metric,
        scale=options.distance.scale,
        column_weights=options.distance.column_weights,
        filled=filled,
        cut=cut.way,
        silhouette=cut.silhouette,
        silhouette_rows=sampled_rows(len(rows)),
        explained=cut.explained,
        explained_by_cut=cut.explained_by_cut,
        neighbours=neighbours.how if neighbours else None,
        coordinates=geography.places.how if geography and geography.places else None,
        pieces=neighbours.pieces if neighbours else 1,
        links=(rows[neighbours.links] + 1).tolist() if neighbours else [],
        unconstrained=_unconstrained_facts(values, rival, neighbours.graph) if rival and neighbours else None,
        how=_method_sentences(len(rows), cut, filled, options, geography),
    )


def _unconstrained_facts(values: Floats, rival: ScoredTree, graph: Graph) -> UnconstrainedFacts:
    score, pieces = rival.curve[rival.labels.max() + 1], None
    if len(rival.positions) == len(values):
        first, second = graph.nonzero()
        same = rival.labels[first] == rival.labels[second]
        pieces = pieces_of(graph_of(first[same], second[same], len(values)))[0]
    explained = explained_share(values[rival.positions], rival.labels)
    return UnconstrainedFacts(len(rival.positions), None if np.isnan(score) else float(score), explained, pieces)


def _method_sentences(
    rows: int, cut: TreeCut, filled: dict[str, int], options: HierarchyOptions, geography: Geography | None
) -> list[str]:
    metric, scale = options.distance.metric, _SCALES[options.distance.scale]
    lines = [f"{options.linkage.capitalize()} linkage by {metric} distance, with the measurements {scale}."]
    if weights := options.distance.column_weights:
        lines.append(f"Column weights: {listing(f'{name} {weight:g}' for name, weight in weights.items())}.")
    if filled:
        counts = listing((f"{count:,} in {name}" for name, count in filled.items()), most=8)
        fill = _FILLS[options.distance.blanks]
        lines.append(f"Blanks were filled with the column's {fill} (a category's commonest): {counts}.")
    if geography:
        lines += [geography.places.how] if geography.places else []
        lines.append(f"Neighbours: {geography.neighbours.how}.")
    sample = f", scored on a sample of {sampled_rows(rows):,} rows" if sampled_rows(rows) < rows else ""
    if cut.way == "max":
        lines.append("These are the most regions that the search could fit within the bounds.")
    else:
        lines.append(f"The tree was cut at {_CUTS[cut.way]}{sample if cut.way == 'silhouette' else ''}.")
    floors = [counted(options.cut.min_size, "row")] if options.cut.min_size else []
    if floors := floors + [f"{number(least)} of {name}" for name, least in options.cut.floors.items()]:
        lines.append(f"Every region has at least {' and '.join(floors)}.")
    if ceilings := [f"{number(most)} of {name}" for name, most in options.cut.ceilings.items()]:
        lines.append(f"Every region has at most {' and '.join(ceilings)}.")
    if options.cut.balanced:
        lines.append(f"Every region is within 5% of the mean total of {listing(options.cut.balanced)}.")
    if weight := options.cut.weight_of_compactness:
        lines.append(f"Compact shapes have a weight of {weight:g}, and alike places of {1 - weight:g}.")
    if options.cut.is_searched:
        unbounded = ", without the bounds," if floors or options.cut.summed else ""
        plain = f"the plain cut{unbounded} has {cut.explained_by_cut:.1%}"
        lines.append(f"After refining the borders, {cut.explained:.1%} of the variation is explained; {plain}.")
    return lines
