"""What every flat method is asked, and what it gives."""

from dataclasses import dataclass, field

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.flat.scoring import Scoring


@dataclass(frozen=True)
class Tuning:
    """None leaves a parameter to the data."""

    k: int | None = None
    eps: float | None = None
    min_samples: int | None = None
    min_size: int | None = None
    xi: float | None = None
    bandwidth: float | None = None
    min_density: float | None = None
    sensitivity: float = 0.5
    split_by: str = "variance"

    def least_cluster(self, rows: int) -> int:
        return self.min_size or max(min(5, rows // 4), rows // 50, 2)


@dataclass(frozen=True)
class Node:
    """Of a tree of splits, in the order in which it is read."""

    depth: int
    rows: Ints
    cut: tuple[int, str, float | tuple[int, ...]] | None = None  # a column, a test and its threshold or levels
    is_leaf: bool = False


@dataclass(frozen=True)
class Found:
    """Its rows are the first of those that were given, and all of them unless it took a sample."""

    labels: Ints  # from 0; -1 for noise
    parameters: dict[str, float]
    examples: Floats  # a new row takes the label of the nearest
    example_labels: Ints
    reach: float = np.inf  # unless it is further than this, and so noise
    scoring: Scoring | None = None  # gives probabilities; with no examples, the labels too
    scores: dict[int, float] = field(default_factory=dict)  # of each k that was tried
    reachability: tuple[Ints, Floats] | None = None  # the rows in OPTICS' order, and each one's distance
    tree: list[Node] = field(default_factory=list)
