"""`umbel cluster` with no options on a million rows, beside pandas and one scikit-learn fit that is told k."""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import best_of, peak_bytes, planted, verdict

ROWS, COLUMNS, K = 1_000_000, 8, 5
MOST_RATIO, MOST_BYTES, MOST_REPORT_BYTES = 1.5, 1.5e9, 15e6

PEER = f"""
import sys
import pandas as pd
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

frame = pd.read_csv(sys.argv[1])
with threadpool_limits(int(sys.argv[3])):
    frame["cluster"] = GaussianMixture({K}, random_state=0).fit_predict(frame)
frame.to_csv(sys.argv[2], index=False)
"""


def compare(folder: Path, decimals: int | None) -> bool:
    values, truth = planted(ROWS, COLUMNS, K, spread=3.0)
    source = folder / "rows.csv"
    pd.DataFrame(values if decimals is None else values.round(decimals)).add_prefix("x").to_csv(source, index=False)
    peers = [
        lambda threads=threads: peak_bytes("-c", PEER, source, folder / "peer.csv", threads)
        for threads in sorted({1, os.cpu_count() or 1})
    ]
    (seconds, peak), *theirs = best_of(
        3, lambda: peak_bytes("-m", "umbel", "cluster", source, "--out", folder, "--quiet"), *peers
    )
    ratio, report = seconds / min(theirs)[0], (folder / "report.html").stat().st_size
    score = adjusted_rand_score(truth, pd.read_csv(folder / "clusters.csv", usecols=["cluster"])["cluster"])
    met = ratio <= MOST_RATIO and peak < MOST_BYTES and report < MOST_REPORT_BYTES and score > 0.95
    print(
        f"{'all' if decimals is None else decimals:>3} decimals  Umbel {seconds:.1f} s  peer {min(theirs)[0]:.1f} s  "
        f"ratio {ratio:.2f} (at most {MOST_RATIO})  peak {peak / 1e9:.2f} GB (under {MOST_BYTES / 1e9})  "
        f"report {report / 1e6:.1f} MB  adjusted Rand {score:.3f}  {verdict(met)}"
    )
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(Path(scratch), decimals) for decimals in (None, 3)]
    sys.exit(not all(results))
