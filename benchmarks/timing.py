"""What the benchmarks share: timing in turn, peak memory, planted clusters, and a line of verdict."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# A process inherits its parent's peak memory, so a small one stands between this script and the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
# OpenBLAS keeps its threads spinning after a call. They would take a core from whichever job came next.
_SECONDS_TO_SETTLE = 0.25


def best_of(runs: int, *jobs: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Run the jobs in turn, `runs` times over. Returns each one's least seconds and its result."""
    best: list[tuple[float, Any]] = [(float("inf"), None)] * len(jobs)
    for _ in range(runs):
        for place, job in enumerate(jobs):
            time.sleep(_SECONDS_TO_SETTLE)
            start = time.perf_counter()
            result = job()
            best[place] = (min(best[place][0], time.perf_counter() - start), result)
    return best


def peak_bytes(*words: object) -> int:
    return int(subprocess.check_output([sys.executable, "-c", PEAK, sys.executable, *map(str, words)]))


def planted(rows: int, columns: int, k: int, spread: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian clusters, each with its own covariance, whose centres have the deviation `spread`."""
    random = np.random.default_rng(seed)
    labels = random.integers(k, size=rows)
    values = random.standard_normal((rows, columns))
    for label in range(k):
        shape = np.eye(columns) + random.normal(0, 0.4 / columns**0.5, (columns, columns))
        values[labels == label] = values[labels == label] @ shape + random.normal(0, spread, columns)
    return values, labels


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
