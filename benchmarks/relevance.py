"""ReliefF beside skrebate's, and MDL cuts beside a sort of the same values. It needs `pip install skrebate`."""

import os
import sys

import numpy as np
import skrebate

import umbel
from benchmarks.timing import best_of, verdict

LEAST_SPEED_UP, MOST_SORTS = 20, 5


def relief() -> bool:
    X = np.random.default_rng(0).random((2000, 50))
    y = ((X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)).astype(int)
    peers = [lambda jobs=jobs: skrebate.ReliefF(n_neighbors=10, n_jobs=jobs).fit(X, y) for jobs in {1, os.cpu_count()}]
    (seconds, ours), *others = best_of(3, lambda: umbel.ReliefF(10).fit(X, y), *peers)
    their_seconds, theirs = min(others, key=lambda one: one[0])
    gap = np.abs(ours.feature_importances_ - theirs.feature_importances_).max()
    met = their_seconds / seconds >= LEAST_SPEED_UP and gap < 1e-9
    print(
        f"ReliefF 2,000 x 50  Umbel {seconds:.3f} s  skrebate {their_seconds:.2f} s  {their_seconds / seconds:.0f}x "
        f"(at least {LEAST_SPEED_UP})  weights within {gap:.0e}  {verdict(met)}"
    )
    return met


def mdl(classes: int, apart: float, weighted: bool) -> bool:
    random = np.random.default_rng(0)
    y = random.integers(classes, size=1_000_000)
    x, weights = y * apart + random.normal(size=len(y)), random.uniform(0.5, 2, len(y)) if weighted else None
    (seconds, fitted), (sorting, _), (ordering, _) = best_of(
        7, lambda: umbel.Discretizer("mdl").fit(x[:, None], y, weights), lambda: np.sort(x), lambda: np.argsort(x)
    )
    met = seconds / (ordering if weighted else sorting) <= MOST_SORTS  # Weights must be sorted along with the values.
    print(
        f"MDL {classes:>2} classes{', weighted' * weighted:10}  {len(fitted.cuts_[0])} cuts  {seconds * 1000:.0f} ms  "
        f"{seconds / sorting:.1f} sorts  {seconds / ordering:.1f} argsorts  (at most {MOST_SORTS})  {verdict(met)}"
    )
    return met


if __name__ == "__main__":
    shapes = [(2, 0, False), (2, 1, False), (3, 1, False), (5, 1, False), (20, 0.2, False), (3, 1, True)]
    results = [*(mdl(*shape) for shape in shapes), relief()]
    sys.exit(not all(results))
