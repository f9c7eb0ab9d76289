"""The methods that rest on neighbours, and k-means, as shares of the fastest peer's time.

With `--wider`, the same jobs run at other widths, on skewed real data, and on ten times the rows.
"""

import random
import sys

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.real import DATA
from benchmarks.timing import best_of, peak_bytes, planted, verdict
from umbel.methods.graphs import modularity, symmetric_graph
from umbel.methods.kmeans import fit_k_means, lloyd
from umbel.methods.leiden import leiden
from umbel.methods.neighbours import approximate
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.search import k_nearest

PLANTED = "import umbel; from benchmarks.timing import planted; X = planted({}, {}, 8, 4.0)[0]; "


def report(job, points, ours, peer_name, peer, target, agreement, is_equal):
    met = is_equal and ours / peer <= target
    print(
        f"{job}, {len(points):,} x {points.shape[1]}  Umbel {ours:.2f} s  {peer_name} {peer:.2f} s  "
        f"{ours / peer:.2f} (target {target})  {agreement}  {verdict(met)}",
        flush=True,
    )
    return met


def hdbscan(points, runs):
    import fast_hdbscan
    import fast_plscan

    def jobs(rows):  # fast_hdbscan does not count a row among its own neighbours.
        return (
            lambda: umbel.cluster(rows, method="hdbscan", min_size=100, scale="none", quiet=True).labels,
            lambda: fast_hdbscan.HDBSCAN(min_cluster_size=100, min_samples=99).fit_predict(rows),
            lambda: fast_plscan.PLSCAN(min_samples=100).fit(rows),
        )

    best_of(1, *jobs(points[:3000]))
    (ours, labels), (peer, theirs), (other, _) = best_of(runs, *jobs(points))
    index = adjusted_rand_score(labels, theirs)
    return report(
        "HDBSCAN", points, ours, "fast_hdbscan", peer, 0.5, f"index {index:.3f}; PLSCAN {other:.2f} s", index > 0.98
    )


def single(points, runs):
    import genieclust

    umbel.linkage(points[:3000], "single")
    (ours, tree), (peer, model) = best_of(
        runs, lambda: umbel.linkage(points, "single"), lambda: genieclust.Genie(2, gini_threshold=1.0).fit(points)
    )
    gap = np.abs(tree.matrix[:, 2] - model.distances_).max()
    return report("Single", points, ours, "genieclust", peer, 1, f"heights differ by {gap:.0e}", gap < 1e-6)


def by_fastcluster(points, runs, method="ward", target=0.25):
    import fastcluster

    umbel.linkage(points[:3000], method)
    routine = fastcluster.linkage_vector if method == "ward" else fastcluster.linkage
    (ours, tree), (peer, matrix) = best_of(runs, lambda: umbel.linkage(points, method), lambda: routine(points, method))
    gap = np.abs(tree.matrix[:, 2] - matrix[:, 2]).max()
    return report(method.title(), points, ours, "fastcluster", peer, target, f"heights differ by {gap:.0e}", gap < 1e-6)


def k_means(points, runs):
    """Both must end alike, so they run from one given start. Then each makes its own."""
    start = points[:: len(points) // 10][:10]
    lloyd(points[:100], start)
    (ours, fit), (peer, model), (own, _), (peer_own, _) = best_of(
        runs,
        lambda: lloyd(points, start, tolerance=0),
        lambda: KMeans(10, init=start, n_init=1, tol=0).fit(points),
        lambda: [fit_k_means(points, 10, np.random.default_rng(seed)) for seed in range(3)],
        lambda: [KMeans(10, n_init=1, random_state=seed).fit(points) for seed in range(3)],
    )
    same = (fit.labels == model.labels_).mean()
    agreement = f"{same:.2%} of labels equal; from their own starts {own / peer_own:.2f}"
    return report("k-means", points, ours, "scikit-learn", peer, 0.5, agreement, same > 0.9999)


def embeddings(rows, columns):
    """Unit vectors around 200 topics, whose spread falls off over the axes as that of sentence vectors does."""
    generator = np.random.default_rng(0)
    spreads = np.arange(1, columns + 1) ** -0.6
    topics = generator.normal(size=(200, columns))[generator.zipf(1.3, rows) % 200]
    points = (topics + generator.normal(size=(rows, columns))) * spreads
    points = points @ np.linalg.qr(generator.normal(size=(columns, columns)))[0]
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def graph_and_leiden(points, runs):
    import igraph
    import pynndescent

    single_precision = points.astype(np.float32)
    pynndescent.NNDescent(single_precision[:3000], n_neighbors=16)
    approximate.search(single_precision[:3000], 15)
    (ours, found), (peer, theirs) = best_of(
        runs,
        lambda: neighbours_of(single_precision, 15),
        lambda: pynndescent.NNDescent(single_precision, n_neighbors=16).neighbor_graph[0][:, 1:],
    )
    some = np.arange(0, len(points), len(points) // 500)
    radii = k_nearest(points, points[some], 16)[0][:, -1:] * (1 + 1e-6)
    recall, peer_recall = (
        (np.linalg.norm(points[rows[some]] - points[some, None], axis=2) <= radii).mean()
        for rows in (found.rows, theirs)
    )
    agreement = f"recall {recall:.3f} against {peer_recall:.3f}"
    met = report("15 neighbours", points, ours, "PyNNDescent", peer, 0.5, agreement, recall >= 0.9)
    graph = symmetric_graph(np.ones(found.rows.shape), found.rows)
    edges = sparse.triu(graph).tocoo()
    network = igraph.Graph(
        len(points), np.column_stack([edges.row, edges.col]), edge_attrs={"weight": edges.data.tolist()}
    )
    random.seed(0)
    leiden(graph[:100, :100] + sparse.eye_array(100), 1.0, 0)
    (ours, labels), (peer, theirs) = best_of(  # Modularity varies with the seed, so each has five.
        1,
        lambda: [leiden(graph, 1.0, seed) for seed in range(5)],
        lambda: [np.array(network.community_leiden("modularity", "weight").membership) for _ in range(5)],
    )
    ours, peer = ours / 5, peer / 5
    quality, peer_quality = (np.mean([modularity(graph, run) for run in runs]) for runs in (labels, theirs))
    agreement = f"modularity {quality:.4f} against {peer_quality:.4f}"
    return report("Leiden", points, ours, "igraph", peer, 0.5, agreement, quality >= peer_quality) and met


def memory():
    million = peak_bytes(
        "-c", PLANTED.format(10**6, 4) + "umbel.cluster(X, method='hdbscan', min_size=100, quiet=True)"
    )
    average = peak_bytes("-c", PLANTED.format(20_000, 8) + "umbel.linkage(X, 'average')")
    met = million < 2e9 and average < 1.7e9
    print(
        f"Peak memory: HDBSCAN, 1,000,000 x 4  {million / 1e9:.2f} GB (under 2)  "
        f"average linkage, 20,000 x 8  {average / 1e9:.2f} GB (under 1.7)  {verdict(met)}"
    )
    return met


def blobs(rows, columns):
    return planted(rows, columns, 8, 4.0)[0]


def targets():
    yield memory()
    yield hdbscan(blobs(100_000, 4), 3)
    yield single(blobs(100_000, 4), 3)
    yield by_fastcluster(blobs(20_000, 8), 3)
    yield by_fastcluster(blobs(20_000, 8), 1, "average", 0.5)
    yield k_means(planted(500_000, 16, 10, 2.0)[0], 2)
    yield graph_and_leiden(embeddings(100_000, 384), 1)


def wider():
    for columns, rows in ((2, 100_000), (16, 30_000), (64, 15_000)):
        yield hdbscan(blobs(rows, columns), 1)
        yield single(blobs(rows, columns), 1)
        yield by_fastcluster(blobs(20_000, columns), 1)
        yield k_means(planted(500_000 if columns < 64 else 100_000, columns, 10, 2.0)[0], 1)
        yield graph_and_leiden(embeddings(100_000, columns), 1)
    if (path := DATA / "california_housing" / "housing.csv.gz").exists():
        print("California housing, as z-scores:")
        frame = pd.read_csv(path).select_dtypes("number").dropna()
        points = np.ascontiguousarray((frame - frame.mean()) / frame.std())
        yield from [job(points, 2) for job in (hdbscan, single, by_fastcluster, k_means, graph_and_leiden)]
    yield hdbscan(blobs(1_000_000, 4), 1)
    yield single(blobs(1_000_000, 4), 1)
    yield k_means(planted(5_000_000, 16, 10, 4.0)[0], 1)


if __name__ == "__main__":
    sys.exit(not all(list(wider() if "--wider" in sys.argv else targets())))
