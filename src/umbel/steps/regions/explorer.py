"""What the page needs to draw a hierarchy at any level."""

from collections.abc import Callable, Mapping

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.leaf_order import LeafOrder, leaf_order_of
from umbel.steps.regions.cut import ScoredTree
from umbel.steps.regions.geography import Geography
from umbel.steps.regions.outlines import MapCanvas
from umbel.steps.regions.summary import DendrogramLines, Explorer, Levels

_MOST_PLACES = 25_000
_DENDROGRAM_LEAVES = 120


def explorer_of(
    rows: Ints,
    scored: ScoredTree,
    rival: ScoredTree | None,
    geography: Geography | None,
    preferred: Ints,
    names_of: Callable[[Ints], list[str]],
    prominence: Floats | None,
    held: Mapping[int, Ints],
    is_plain: bool,
) -> Explorer:
    """`preferred` lists the clustered rows in the order in which they deserve a place, if there is no room for all."""
    places = np.union1d(preferred[:_MOST_PLACES], rival.positions if rival else preferred[:1])
    layout, located = leaf_order_of(scored.tree.matrix), geography.places if geography else None
    if located and geography:
        canvas = MapCanvas(located.points[places], located.spherical)
        views = canvas.views(None if located.shapes is None else located.shapes[places], len(places) == len(rows))
        links = canvas.links(located.points, located.shapes, geography.neighbours.links)
        x, y = canvas.on_grid(canvas.points).T.tolist()
    else:
        x, y, views, links = [], [], [], []
    chosen = int(scored.labels.max()) + 1
    max_k = max(min(len(rows), _MOST_PLACES), chosen)
    levels = _levels(scored, layout, places, max_k)
    others = _levels(rival, leaf_order_of(rival.tree.matrix), places, max_k) if rival and located else None
    return Explorer(
        least=scored.tree.pieces,
        most=max_k if located else min(max_k, 1 + int(np.count_nonzero(scored.tree.matrix[:, 2]))),
        chosen=chosen,
        rows=rows[places].tolist(),
        names=names_of(places) if located else [],
        clusters={k: labels[rows[places]].tolist() for k, labels in held.items()},
        cuts_freely=is_plain and len(places) == len(rows),
        x=x,
        y=y,
        drawn=located is not None,
        views=views,
        links=links,
        levels=levels,
        rival=others,
        dendrogram=_dendrogram(scored.tree.matrix, layout, max_k),
        labelled=[] if prominence is None else np.argsort(-prominence[places], kind="stable").tolist(),
    )


def _levels(scored: ScoredTree, layout: LeafOrder, places: Ints, max_k: int) -> Levels:
    _, leaves, positions = np.intersect1d(scored.positions, places, return_indices=True)
    order, splits = layout.among(leaves)
    scores = [None if np.isnan(score) else round(score, 3) for score in scored.curve[: max_k + 1].tolist()]
    return Levels(positions[order].tolist(), splits.tolist(), scores)


def _dendrogram(matrix: Floats, layout: LeafOrder, max_k: int) -> DendrogramLines:
    count = len(matrix) + 1
    finite = np.isfinite(matrix[:, 2])
    heights = np.maximum.accumulate(np.where(finite, matrix[:, 2], 1.15 * matrix[finite, 2].max(initial=1e-9)))
    shown = min(count, _DENDROGRAM_LEAVES)
    beginnings = np.flatnonzero(layout.splits <= shown)
    tops: dict[int, tuple[float, float]] = {}
    xs, ys, levels, first_leaves = [], [], [], []
    for merge in range(count - shown, count - 1):
        children = matrix[merge, :2].astype(int).tolist()
        leaves = np.searchsorted(beginnings, layout.starts[children]).tolist()
        ends = [tops.get(child, (leaf, 0.0)) for child, leaf in zip(children, leaves, strict=True)]
        middle, height = tops[count + merge] = (ends[0][0] + ends[1][0]) / 2, float(heights[merge])
        xs += [[x, x, middle] for x, _ in ends]
        ys += [[y, height, height] for _, y in ends]
        levels += [2 * count - child if child >= count else count + 1 for child in children]
        first_leaves += leaves
    # Level k lies between the heights of the k-th and the (k-1)-th merge from the top.
    from_the_top = np.concatenate([[1.05 * heights[-1]], heights[::-1], [0.0]])[: max_k + 1]
    cuts = [0.0, *(float(f"{height:.5g}") for height in (from_the_top[:-1] + from_the_top[1:]) / 2)]
    return DendrogramLines(layout.splits[beginnings].tolist(), xs, ys, levels, first_leaves, cuts)
