"""Hierarchies under a graph, their silhouettes and their refinement, beside scikit-learn and pygeoda."""

import importlib.util
import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import ward_tree
from sklearn.metrics import adjusted_rand_score, silhouette_score
from threadpoolctl import threadpool_limits

import umbel
from benchmarks.real import DATA
from benchmarks.timing import best_of, verdict
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.refine import explained_share, is_contiguous
from umbel.methods.hierarchy.silhouette import silhouette_curve
from umbel.methods.spatial.borders import border_graph
from umbel.methods.spatial.voronoi import voronoi_graph

COUNTIES = DATA / "us_counties" / "natregimes.shp"
COUNTY_COLUMNS = ["HR90", "RD90", "PS90", "UE90", "DV90", "MA90"]


def scattered(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in no order, and eight attributes: a smooth trend over the map, plus as much noise."""
    random = np.random.default_rng(0)
    points = random.random((rows, 2))
    return points, np.sin(points @ random.normal(0, 6, (2, 8))) + random.normal(0, 0.7, (rows, 8))


def ward() -> bool:
    points, values = scattered(100_000)
    graph = voronoi_graph(points, False)
    (seconds, tree), (peer_seconds, theirs) = best_of(
        3, lambda: linkage(values, graph=graph), lambda: ward_tree(values, connectivity=graph, return_distance=True)
    )
    gap = np.abs(tree.matrix[:, 2] / theirs[-1] - 1).max()
    met = peer_seconds / seconds >= 50 and gap < 1e-9
    print(
        f"Ward, 100,000 x 8  Umbel {seconds:.2f} s  scikit-learn {peer_seconds:.1f} s  "
        f"{peer_seconds / seconds:.0f}x (target 50x)  heights differ by {gap:.0e}  {verdict(met)}"
    )
    return met


def _time_both_sizes() -> tuple[float, float, int]:
    def job(points: np.ndarray, values: np.ndarray) -> int:
        return linkage(values, graph=voronoi_graph(points, False)).size

    few, many = scattered(100_000), scattered(1_000_000)
    (small, _), (large, _) = best_of(3, lambda: job(*few), lambda: job(*many))
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def a_million() -> bool:
    # A process of its own, so that the peak is not a peer's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        small, large, peak = process.submit(_time_both_sizes).result()
    met = large / small <= 25 and peak < 2e9
    print(
        f"Neighbours and Ward, 1,000,000 x 8  {large:.1f} s  {large / small:.1f} times 100,000 (at most 25)  "
        f"peak {peak / 1e9:.2f} GB (under 2)  {verdict(met)}"
    )
    return met


def silhouettes() -> bool:
    points, values = scattered(10_000)
    tree = linkage(values, graph=voronoi_graph(points, False))
    labels = tree.cut(8)

    def peer(threads: int) -> float:
        with threadpool_limits(threads):
            return silhouette_score(values, labels)

    peers = [lambda threads=threads: peer(threads) for threads in sorted({1, os.cpu_count() or 1})]
    (seconds, curve), *theirs = best_of(3, lambda: silhouette_curve(values, tree), *peers)
    peer_seconds, score = min(theirs)
    gap = abs(curve[8] - score)
    met = seconds / peer_seconds <= 1.5 and gap < 1e-9
    print(
        f"Silhouettes, 10,000 x 8  Umbel, every level {seconds:.2f} s  scikit-learn, one level {peer_seconds:.2f} s  "
        f"{seconds / peer_seconds:.2f} times (at most 1.5)  scores differ by {gap:.0e}  {verdict(met)}"
    )
    return met


def counties() -> tuple[np.ndarray, sparse.csr_array]:
    import pyogrio.raw
    import shapely

    _, _, shapes, columns = pyogrio.raw.read(COUNTIES, columns=COUNTY_COLUMNS)
    values = np.column_stack(columns)
    scores = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    return scores, border_graph(shapely.from_wkb(shapes), "queen", True)


def beside_pygeoda(values: np.ndarray, graph: sparse.csr_array, method: str) -> bool:
    import pygeoda

    weights, columns = pygeoda.queen_weights(pygeoda.open(str(COUNTIES))), values.T.tolist()
    # pygeoda averages squared distances. That has a shortcut here, so the slower plain average is the one held to it.
    metric = "sqeuclidean" if method == "average" else "euclidean"
    (seconds, _), (alike_seconds, labels), (peer_seconds, theirs) = best_of(
        3,
        lambda: linkage(values, method, graph=graph).cut(8),
        lambda: linkage(values, method, metric, graph).cut(8),
        lambda: pygeoda.schc(8, weights, columns, method, scale_method="raw"),
    )
    seconds = max(seconds, alike_seconds)
    agreement = adjusted_rand_score(labels, theirs["Clusters"])
    met = peer_seconds / seconds >= 10 and agreement == 1
    print(
        f"{method.capitalize()}, US counties  Umbel {seconds:.3f} s  pygeoda {peer_seconds:.2f} s  "
        f"{peer_seconds / seconds:.0f}x (target 10x)  adjusted Rand index {agreement:.3f}  {verdict(met)}"
    )
    return met


def refinement(values: np.ndarray, graph: sparse.csr_array) -> bool:
    cut = linkage(values, graph=graph).cut(8)
    found = [umbel.regions(COUNTIES, columns=COUNTY_COLUMNS, k=8, refine=True, seed=seed).labels for seed in range(5)]
    shares = [explained_share(values, labels) for labels in found]
    met = min(shares) >= 0.35 and all(is_contiguous(graph, labels) for labels in found)
    print(
        f"Refinement, US counties, k=8  between/total {explained_share(values, cut):.3f} before, "
        f"{min(shares):.3f} to {max(shares):.3f} after (target 0.35)  {verdict(met)}"
    )
    return met


def max_p(values: np.ndarray, graph: sparse.csr_array) -> bool:
    """Umbel's time is that of the whole call, which reads the map and describes the regions."""
    import pygeoda

    counties, met = pygeoda.open(str(COUNTIES)), True
    weights, people = pygeoda.queen_weights(counties), counties["PO90"]
    for floor in (10_000_000, 1_000_000):
        (seconds, result), (peer_seconds, theirs) = best_of(
            2,
            partial(umbel.regions, COUNTIES, columns=COUNTY_COLUMNS, k="max", floor={"PO90": floor}, quiet=True),
            partial(pygeoda.maxp_greedy, weights, values.T.tolist(), people, floor),
        )
        assert is_contiguous(graph, result.labels)
        assert np.bincount(result.labels, people)[1:].min() >= floor
        share, peer_share = (explained_share(values, labels) for labels in (result.labels, theirs["Clusters"]))
        is_met = result.k > max(theirs["Clusters"]) and share >= max(peer_share, 0.33)
        is_met &= floor < 10_000_000 or seconds <= peer_seconds / 5  # The lower floor has no target for its time.
        met &= is_met
        print(
            f"Max-p, floor {floor:,}  Umbel {result.k} regions, {share:.3f}, {seconds:.2f} s  pygeoda "
            f"{len(set(theirs['Clusters']))}, {peer_share:.3f}, {peer_seconds:.1f} s  {verdict(is_met)}"
        )
    return met


def on_counties() -> bool:
    if not (COUNTIES.exists() and importlib.util.find_spec("pyogrio")):
        print("US counties: skipped, for want of the data or of pyogrio")
        return True
    values, graph = counties()
    results = [refinement(values, graph)]
    if importlib.util.find_spec("pygeoda"):
        results += [beside_pygeoda(values, graph, method) for method in ("average", "complete")]
        results.append(max_p(values, graph))
    else:
        print("pygeoda: skipped, as it is not installed")
    return all(results)


if __name__ == "__main__":
    # The million goes first, because on Linux a child's peak memory starts at its parent's.
    results = [a_million(), ward(), silhouettes(), on_counties()]
    sys.exit(not all(results))
