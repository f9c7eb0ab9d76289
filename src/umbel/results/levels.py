"""The sizes of levels whose clusters were counted on only some of the rows."""

from dataclasses import replace

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.results.summary import Level

USUAL_LEVELS = range(2, 9)


def with_counted_sizes(levels: list[Level], sizes: list[int]) -> list[Level]:
    """`sizes` are those of one level, on every row."""
    return [
        replace(level, sizes=sizes if level.k == len(sizes) else in_proportion(np.array(level.sizes), sum(sizes)))
        for level in levels
    ]


def in_proportion(counts: Floats | Ints, total: int) -> list[int]:
    """Whole numbers that add up to `total`."""
    return list(np.diff(np.round(np.cumsum(counts) * total / max(counts.sum(), 1)), prepend=0).astype(int).tolist())
