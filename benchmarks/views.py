"""Several views: the Multiple Features digits, generated views, and growth with the rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import umbel
from benchmarks.real import DATA
from benchmarks.timing import best_of, peak_bytes, verdict

MFEAT = ("fac", "fou", "kar", "mor", "pix", "zer")


def made_up(rows=180, k=3, views=2, gap=4.0, private=1, noise=5, seed=0):
    """Each view has two shared columns, then columns with two groups of their own, then noise."""
    random = np.random.default_rng(seed)
    truth, frames = random.integers(k, size=rows), []
    for _ in range(views):
        shared = np.column_stack([random.permutation(k)[truth] * gap for _ in range(2)])
        own = random.integers(2, size=(rows, private)) * 2 * gap
        cells = np.hstack([shared, own, np.zeros((rows, noise))])
        frames.append(pd.DataFrame(cells + random.standard_normal(cells.shape)).add_prefix("x"))
    return frames, truth


def information(truth, labels):
    return normalized_mutual_info_score(truth, labels, average_method="geometric")


def mfeat(names, seed, noise=False):
    random = np.random.default_rng(seed)
    order = random.permutation(2000)
    tables = [pd.read_csv(DATA / f"mfeat/mfeat-{name}.csv.gz").to_numpy(float)[order] for name in names]
    return [table[:, :-1] for table in tables] + [random.standard_normal((2000, 200))] * noise, tables[0][:, -1]


def quality(folder):
    met, jobs = (
        True,
        {"six views": (MFEAT, False, 0.97), "and noise": (MFEAT, True, 0.9), "two": (MFEAT[:2], False, 0.82)},
    )
    for title, (names, noise, target) in jobs.items() if DATA.is_dir() else ():
        problems = (mfeat(names, seed, noise) for seed in range(5))
        scores = [
            information(truth, umbel.views(views, k=10, seed=seed, quiet=True).labels)
            for seed, (views, truth) in enumerate(problems)
        ]
        met &= np.mean(scores) >= target
        print(
            f"{title}: mean {np.mean(scores):.3f}, "
            f"least {min(scores):.3f} ({target})  {verdict(np.mean(scores) >= target)}"
        )
    return met


def without_k(folder):
    problems = [mfeat(MFEAT, seed) for seed in range(3 * DATA.is_dir())]
    scores = [adjusted_rand_score(truth, umbel.views(views, quiet=True).labels) for views, truth in problems]
    print(f"six views without k: {np.round(scores, 3)} (0.9)  {verdict(met := min(scores, default=1) >= 0.9)}")
    return met


def against_one_table(frame, truth, splits):
    """The adjusted Rand index of `cluster`, and then of `views` on the columns cut in two, three and so on."""
    results = [umbel.cluster(frame, quiet=True)]
    for split in range(splits):
        columns = np.random.default_rng(split).permutation(frame.columns) if split else frame.columns
        parts = np.array_split(columns, min(2 + split % 3, max(len(columns) // 2, 2)))
        results.append(umbel.views([frame[part] for part in parts], quiet=True))
    return [adjusted_rand_score(truth, result.labels) for result in results]


def column_splits(folder):
    scores = []
    for path in sorted(DATA.glob("labelled/*.csv.gz")):
        frame = pd.read_csv(path).sample(frac=1, random_state=0, ignore_index=True)[:2000]
        if len(frame.columns) > 4:
            scores.append(against_one_table(frame.drop(columns="label"), frame.label, 4))
            print(f"{path.name:24} one table {scores[-1][0]:.2f}, views {np.round(scores[-1][1:], 2)}", flush=True)
    if not scores:
        return True
    gains = np.array(scores)[:, 1:] - np.array(scores)[:, :1]
    met = gains.min() > -0.1
    print(f"{gains.size} splits: mean gain {gains.mean():.3f}, worst {gains.min():.2f} (-0.1)  {verdict(met)}")
    return met


def growth(folder):
    def command(rows):
        frames = made_up(rows, 4, 3, noise=17)[0]
        for place, frame in enumerate(frames):
            frame.round(4).to_csv(folder / f"{rows}-{place}.csv", index_label="id")
        return lambda: peak_bytes(
            "-m", "umbel", "views", *sorted(folder.glob(f"{rows}-*")), "--out", folder / "out", "--quiet"
        )

    (few, _), (many, peak) = best_of(2, command(5000), command(50_000))
    met = many <= 15 * few and peak < 2e9
    print(f"50,000 rows: {many:.1f} s, {many / few:.1f} times 5,000 (15), {peak / 1e9:.2f} GB (2)  {verdict(met)}")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [
            job for job in (quality, without_k, column_splits, growth) if job.__name__ in (sys.argv[1:] or job.__name__)
        ]
        results = [job(Path(scratch)) for job in jobs]
    sys.exit(not all(results))
