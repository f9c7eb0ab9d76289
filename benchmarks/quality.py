"""Adjusted Rand index of the default method with the label hidden, beside its peers; then its steadiness and its time.

Usage: python -m benchmarks.quality [FOLDER]. The folder is that of `benchmarks.judge`. With it, each collection of
public tables is scored by a judge that was fitted without it. Otherwise those are the judge's own training tables.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import umbel
from benchmarks import generated, peers, real
from benchmarks.judge import public
from benchmarks.timing import best_of, verdict
from umbel.methods.auto import judge

FIRST_SEED, TABLES_IN_A_FAMILY, NOISE_TABLES = 9000, 10, 20
HEADINGS = ("Umbel", "told k", "k-means", "mixture", "PLSCAN", "Leiden", "Genie, k")


def in_processes(function, items):
    with ProcessPoolExecutor() as processes:
        return list(processes.map(function, items))


def scores(judge_file, task):
    frame, truths = task
    k = len(set(truths[0]) - {-1})
    chosen = judge.read_judge(judge_file.read_text("utf-8")) if judge_file else judge.packaged_judge()
    with threadpool_limits(1), patch.object(judge, "packaged_judge", lambda: chosen):
        result = umbel.cluster(frame, quiet=True, threads=1)
        theirs = (
            peer(frame) for peer in (peers.kmeans_by_silhouette, peers.mixture_by_bic, peers.plscan, peers.leiden)
        )
        found = result.labels, result.at(k).labels, *theirs, peers.genie(frame, k)
    return [public.score(labels, truths) for labels in found]


def collection(name, tasks, judge_file, target, told_target=0.0):
    if not tasks:
        return True
    means = np.mean(in_processes(partial(scores, judge_file), tasks), axis=0)
    met = bool(means[0] >= target and means[1] >= told_target)
    targets = f"{target}; told k {told_target}" if told_target else target
    print(
        f"{f'{name} ({len(tasks)})':<26}"
        + "".join(f"{mean:>9.3f}" for mean in means)
        + f"  target {targets}: {verdict(met)}",
        flush=True,
    )
    return met


def accuracy(folder):
    print(f"{'':<26}" + "".join(f"{heading:>9}" for heading in HEADINGS))
    without = {name: folder and folder / f"{name}.json" for name in ("shapes", "labelled", "classics")}
    labelled = [task for name, task in public.labelled() if name not in ("letter", "vehicle")]
    seeds = range(FIRST_SEED, FIRST_SEED + TABLES_IN_A_FAMILY)
    families = (family(np.random.default_rng(seed)) for family in generated.CLUSTERED.values() for seed in seeds)
    yield collection("Shapes", [task for _, task in public.shapes()], without["shapes"], 0.92, 0.95)
    yield collection("Labelled tables", labelled, without["labelled"], 0.37)
    yield collection("Digits, wide", [task for _, task in public.wide()], without["classics"], 0.72)
    yield collection("Classic tables", [task for _, task in public.classics()], without["classics"], 0.71)
    yield collection("Generated families", [(frame, [truth]) for frame, truth in families], None, 0.94)


def is_one_group(frame):
    return umbel.cluster(frame, quiet=True, threads=1).k == 1


def noise():
    for name, family in generated.UNCLUSTERED.items():
        tables = [family(np.random.default_rng(FIRST_SEED + seed))[0] for seed in range(NOISE_TABLES)]
        right = sum(in_processes(is_one_group, tables))
        print(f"{name:<28} one group in {right} of {NOISE_TABLES}  {verdict(right >= NOISE_TABLES - 1)}", flush=True)
        yield right >= NOISE_TABLES - 1


def rerun(frame):
    """Whether the answer says that every cluster holds up, and its index with two reruns on 80% of the rows."""
    result, random = umbel.cluster(frame, quiet=True, threads=1), np.random.default_rng(0)
    parts = (np.sort(random.permutation(len(frame))[: int(0.8 * len(frame))]) for _ in range(2))
    indices = [
        adjusted_rand_score(result.labels[rows], umbel.cluster(frame.iloc[rows], quiet=True, threads=1).labels)
        for rows in parts
    ]
    return "every cluster holds up" in result.summary["answer"], indices


def steadiness():
    paths = [*sorted(real.DATA.glob("business/*.csv.gz")), *real.DATA.glob("marketing_campaign/*.csv")]
    frames = {path.name.partition(".")[0]: pd.read_csv(path, sep=None, engine="python") for path in paths}
    others = [task[0] for tables in (public.labelled, public.classics, public.others) for _, task in tables()]
    results = in_processes(rerun, [*frames.values(), *others])
    print(
        "Index with reruns on 80%: "
        + ", ".join(f"{name} {np.mean(own[1]):.2f}" for name, own in zip(frames, results, strict=False))
    )
    kept = np.array([indices for holds_up, indices in results if holds_up]) >= 0.8
    met = kept.mean() >= 0.9
    held = f"{len(kept)} of {len(results)} real tables are said to hold up"
    print(f"{held}, and {kept.mean():.0%} of their reruns agree to 0.8  {verdict(met)}")
    return met


def time():
    tables = {name: frame for name, (frame, _) in real.tables().items()}
    umbel.cluster(tables["iris"], quiet=True)

    def sweeps(frame):
        with threadpool_limits(1):
            return peers.kmeans_by_silhouette(frame), peers.mixture_by_bic(frame)

    for name, frame in tables.items():
        (ours, _), (theirs, _) = best_of(2, partial(umbel.cluster, frame, quiet=True), partial(sweeps, frame))
        times = f"Umbel {ours:.2f} s  both sweeps {theirs:.2f} s"
        print(f"{name:<16} {times}  {ours / theirs:.1f} (target 1)  {verdict(ours <= theirs)}")
        yield ours <= theirs


if __name__ == "__main__":
    sys.exit(not all([*accuracy(Path(sys.argv[1]) if sys.argv[1:] else None), *noise(), steadiness(), *time()]))
