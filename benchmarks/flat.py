"""How DENCLUE's and O-Cluster's time grows with the rows."""

import sys
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.timing import best_of, verdict


def blobs_in_noise(rows, columns, seed=0):
    """Four blobs, and a seventh of the rows spread evenly with the label -1."""
    random = np.random.default_rng(seed)
    truth = np.where(random.random(rows) < 1 / 7, -1, random.integers(4, size=rows))
    centres = np.tile([[-8, -7], [7, -5], [-3, 6], [8, 8]], columns)[:, :columns]
    points = centres[truth] + random.normal(0, 0.8, (rows, columns))
    return np.where(truth[:, None] < 0, random.uniform(-14, 14, (rows, columns)), points), truth


def growth(method):
    problems = [blobs_in_noise(rows, 4) for rows in (10_000, 100_000)]
    (few, _), (many, result) = best_of(
        3, *(partial(umbel.cluster, points, method=method, quiet=True) for points, _ in problems)
    )
    score = adjusted_rand_score(problems[1][1], result.labels)
    print(
        f"{method}: {few:.2f} s and {many:.2f} s, {many / few:.1f} times (20), "
        f"index {score:.2f}  {verdict(many <= 20 * few)}"
    )
    return many <= 20 * few


if __name__ == "__main__":
    sys.exit(not all([growth("denclue"), growth("ocluster")]))
