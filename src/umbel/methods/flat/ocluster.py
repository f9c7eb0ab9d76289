"""O-Cluster (Milenova and Campos 2002): cuts along the columns, at valleys of their histograms."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.flat.scoring import with_background
from umbel.methods.flat.types import FlatFit, FlatOptions, SplitNode
from umbel.methods.labels import without_small

_BATCH, _MOST_LEAVES, _FEWEST_BINS, _MOST_BINS, _LEVEL = 50_000, 20, 4, 200, 0.05


@dataclass
class _Branch:
    rows: Ints
    cut: tuple[int, str, float | tuple[int, ...]] | None = None
    children: list["_Branch"] = field(default_factory=list)
    is_final: bool = False


def valley(cells: Floats, sensitivity: float, columns: int) -> tuple[float, float] | None:
    """The density and the centre of the lowest valley that differs from the peaks on both its sides.

    The published test is of one valley. Here it allows for all that are looked at, or noise would be cut.
    """
    distinct = np.unique(cells)
    if len(distinct) < 2:
        return None
    # A bin holds a whole number of the steps in which the values are rounded, or some would be empty for that alone.
    unit, scott = float(np.diff(distinct).min()), 3.49 * cells.std() * len(cells) ** (-1 / 3)
    width = unit * math.ceil(np.clip(scott, np.ptp(cells) / _MOST_BINS, np.ptp(cells) / _FEWEST_BINS) / unit)
    start = distinct[0] - unit / 2
    counts = np.bincount(((cells - start) / width).astype(np.intp)).astype(float)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    statistics = np.square(peaks - counts) / np.maximum(peaks + counts, 1)
    looked_at = columns * max(int(((counts[1:-1] < counts[:-2]) & (counts[1:-1] <= counts[2:])).sum()), 1)
    is_real = (statistics >= chdtri(1, _LEVEL / looked_at)) & (peaks > (1 - sensitivity) * counts.mean() / 2)
    if not is_real.any():
        return None
    lowest = np.flatnonzero(is_real & (counts == counts[is_real].min()))
    run = max(np.split(lowest, np.flatnonzero(np.diff(lowest) > 1) + 1), key=len)
    return float(counts[run[0]] / peaks[run[0]]), float(start + width * (run.mean() + 0.5))


def _halves(
    rows: Floats, measured: int, sensitivity: float, random: np.random.Generator
) -> tuple[Bools, list[tuple[int, str, float | tuple[int, ...]]]] | None:
    lowest = (valley(cells, sensitivity, measured) for cells in rows[:, :measured].T)
    valleys = [(dip, column) for column, dip in enumerate(lowest) if dip]
    if valleys:
        (_, centre), column = min(valleys)
        return rows[:, column] <= centre, [(column, "<=", centre), (column, ">", centre)]
    tallies = [np.bincount(codes.astype(np.intp)) for codes in rows[:, measured:].T]
    common = [int((tally > (1 - sensitivity) * len(rows) / np.count_nonzero(tally)).sum()) for tally in tallies]
    if max(common, default=0) < 2:
        return None
    index = int(np.argmax(common))
    first, second, *others = np.argsort(-tallies[index], kind="stable")[: np.count_nonzero(tallies[index])].tolist()
    sides = random.integers(2, size=len(others))
    dealt = [np.compress(sides == side, others).tolist() for side in (0, 1)]
    levels = [tuple(sorted([first, *dealt[0]])), tuple(sorted([second, *dealt[1]]))]
    return np.isin(rows[:, measured + index], levels[0]), [(measured + index, "in", side) for side in levels]


def fit_ocluster(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    """The last columns are the codes of categories. k is the most leaves."""
    rows, random = points[:_BATCH], np.random.default_rng(seed)
    leaves = [root := _Branch(np.arange(len(rows)))]
    while len(leaves) < (options.k or _MOST_LEAVES) and not all(branch.is_final for branch in leaves):
        leaf = max((branch for branch in leaves if not branch.is_final), key=lambda branch: len(branch.rows))
        leaf.is_final = True
        if halves := _halves(rows[leaf.rows], rows.shape[1] - len(options.levels), options.sensitivity, random):
            is_left, (left, right) = halves
            leaf.children = [_Branch(leaf.rows[is_left], left), _Branch(leaf.rows[~is_left], right)]
            leaves = [*(branch for branch in leaves if branch is not leaf), *leaf.children]
    labels: Ints = np.zeros(len(rows), np.intp)
    for label, leaf in enumerate(leaves):
        labels[leaf.rows] = label
    scoring = with_background(rows, options.levels, labels)
    wins = np.bincount(scoring.logs(rows).argmax(axis=1), minlength=len(leaves) + 1)[:-1]
    least = min(options.least_cluster(len(rows)), wins.max()) if scoring.background else 1
    scoring = scoring.only(np.flatnonzero(wins >= least))
    scored = scoring.logs(rows).argmax(axis=1)

    def nodes(branch: _Branch, depth: int) -> list[SplitNode]:
        below = (node for child in branch.children for node in nodes(child, depth + 1))
        return [SplitNode(depth, branch.rows, branch.cut, not branch.children), *below]

    labels = without_small(np.where(scored < len(scoring.weights), scored, -1), 0)
    parameters = {"sensitivity": options.sensitivity, "leaves": len(leaves)}
    return FlatFit(labels, parameters, rows[:0], labels[:0], scoring=scoring, tree=nodes(root, 0))
