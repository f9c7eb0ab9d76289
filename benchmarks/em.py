"""Ten full-covariance EM iterations from one start, beside scikit-learn on its best thread count."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import umbel
from benchmarks.timing import best_of, planted, verdict

# Rows, columns, k, and the least speed-up.
SHAPES = [(262_144, 2, 5, 50), (131_072, 8, 8, 25), (65_536, 16, 16, 20), (16_384, 64, 8, 8)]
ONLY_AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def one_start(values: np.ndarray, k: int) -> dict[str, object]:
    return {
        "n_components": k,
        "max_iter": 10,
        "tol": 0,
        "reg_covar": 1e-6,
        # The start is given, so this only spares scikit-learn a k-means run.
        "init_params": "random_from_data",
        "weights_init": np.full(k, 1 / k),
        "means_init": values[:k],
        "precisions_init": np.array([np.eye(values.shape[1])] * k),
    }


def matrix_product_rate() -> float:
    """Operations a second, on all cores."""
    square = np.random.default_rng(0).random((2000, 2000))
    return 2 * 2000**3 / best_of(5, lambda: square @ square)[0][0]


def compare(rows: int, columns: int, k: int, target: int, rate: float) -> bool:
    values, _ = planted(rows, columns, k, spread=2.0)
    options = one_start(values, k)

    def peer(threads: int) -> GaussianMixture:
        with threadpool_limits(threads):
            return GaussianMixture(**options).fit(values)

    peers = [lambda threads=threads: peer(threads) for threads in sorted({1, os.cpu_count() or 1})]
    (seconds, ours), *theirs = best_of(3, lambda: umbel.GaussianMixture(**options).fit(values), *peers)
    peer_seconds, fitted = min(theirs, key=lambda timed: timed[0])
    gap = max(np.abs(getattr(ours, name) - getattr(fitted, name)).max() for name in ("means_", "covariances_"))
    met = peer_seconds / seconds >= target and gap < 1e-8
    # Whitening and scatter each take half of a matrix product. The exponentials are not counted.
    share = 10 * rows * k * 2 * columns * (columns + 1) / seconds / rate
    print(
        f"{rows:>7,} x {columns:<2} k={k:<2}  Umbel {seconds:.3f} s  scikit-learn {peer_seconds:.2f} s  "
        f"{peer_seconds / seconds:5.1f}x (target {target}x)  fits differ by {gap:.0e}  "
        f"{share:.0%} of the matrix-product rate  {verdict(met)}"
    )
    return met


def cost_of_blanks() -> bool:
    values, _ = planted(131_072, 8, 8, spread=2.0)
    model = umbel.GaussianMixture(**one_start(values, 8))
    holed = np.where(np.random.default_rng(1).random(values.shape) < 0.1, np.nan, values)
    (complete, _), (blank, _) = best_of(3, lambda: model.fit(values), lambda: model.fit(holed))
    print(
        "131,072 x 8  k=8   10% of cells blank: "
        f"{blank / complete:.1f} times the cost (at most 3)  {verdict(blank <= 3 * complete)}"
    )
    return blank <= 3 * complete


def memory() -> bool:
    values, _ = planted(1_000_000, 8, 4, spread=2.0)
    copies = []
    for k in (4, 64):
        tracemalloc.start()
        umbel.GaussianMixture(**one_start(values, k)).fit(values)
        copies.append(tracemalloc.get_traced_memory()[1] / values.nbytes)
        tracemalloc.stop()
    met = copies[1] < copies[0] + 0.1
    peaks = f"{copies[0]:.2f} at k=4, {copies[1]:.2f} at k=64"
    print(f"1,000,000 x 8  peak memory in copies of the data: {peaks}  {verdict(met)}")
    return met


if __name__ == "__main__":
    if "--avx2" in sys.argv:  # Both sides then run as on a processor without AVX-512.
        with tempfile.TemporaryDirectory() as cache:
            settings = os.environ | ONLY_AVX2 | {"NUMBA_CACHE_DIR": cache}
            sys.exit(subprocess.run([sys.executable, "-m", "benchmarks.em"], env=settings, check=False).returncode)
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"Matrix products: {(rate := matrix_product_rate()) / 1e9:.0f} billion operations a second")
    results = [*(compare(*shape, rate) for shape in SHAPES), cost_of_blanks()]
    sys.exit(not (memory() and all(results)))
