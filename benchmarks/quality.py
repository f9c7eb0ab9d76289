"""Adjusted Rand index with the label hidden and k not given, beside k-means and scikit-learn's mixture.

Usage: python -m benchmarks.quality [FIRST_SEED]. Another first seed draws other generated tables.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import umbel
from benchmarks import generated, real
from benchmarks.peers import kmeans_by_silhouette, mixture_by_bic
from benchmarks.timing import verdict

TABLES_IN_A_FAMILY, NOISE_TABLES = 10, 20
PURE_NOISE = ("uniform noise", "Gaussian noise", "log-normal noise")


def scores(frame: pd.DataFrame, truth: np.ndarray) -> list[float]:
    ours = umbel.cluster(frame, quiet=True).labels
    with threadpool_limits(1):
        found = ours, kmeans_by_silhouette(frame), mixture_by_bic(frame)
    return [adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for labels in found]


def show(name: str, row: np.ndarray | list[float], remark: str = "") -> None:
    print(f"{name:<28}" + "".join(f"{score:>9.3f}" for score in row) + f"  {remark}", flush=True)


def real_tables() -> bool:
    rows = []
    for name, table in real.tables().items():
        show(name, row := scores(*table))
        rows.append(row)
    means = np.mean(rows, axis=0)
    show(f"Mean of {len(rows)}", means, f"target 0.62 on all eight: {verdict(means[0] >= 0.62)}\n")
    return bool(means[0] >= 0.62)


def generated_families(first_seed: int) -> bool:
    rows, kept_up = [], []
    for name, family in generated.CLUSTERED.items():
        seeds = range(first_seed, first_seed + TABLES_IN_A_FAMILY)
        rows.append(np.mean([scores(*family(np.random.default_rng(seed))) for seed in seeds], axis=0))
        kept_up.append(rows[-1][0] >= rows[-1][1:].max() - 0.02)
        show(name, rows[-1], verdict(kept_up[-1]))
    lead = np.mean([row[0] - row[1:].max() for row in rows])
    show("Mean", np.mean(rows, axis=0), f"{lead:+.3f} over each family's better peer (target +0.10)\n")
    return all(kept_up) and lead >= 0.1


def noise(first_seed: int) -> bool:
    met = []
    for name, family in generated.UNCLUSTERED.items():
        tables = (family(np.random.default_rng(first_seed + seed))[0] for seed in range(NOISE_TABLES))
        right = sum(umbel.cluster(frame, quiet=True).k == 1 for frame in tables)
        met.append(right >= NOISE_TABLES - 1 or name not in PURE_NOISE)
        print(f"{name:<28} k=1 in {right} of {NOISE_TABLES}  {verdict(met[-1]) if name in PURE_NOISE else ''}")
    return all(met)


if __name__ == "__main__":
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    print(f"{'':<28}{'Umbel':>9}{'k-means':>9}{'mixture':>9}")
    sys.exit(not all([real_tables(), generated_families(first), noise(first)]))
