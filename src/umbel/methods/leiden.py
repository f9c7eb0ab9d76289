"""Communities of a graph by the Leiden method (Traag, Waltman and van Eck 2019), which raises modularity.

Nodes move to the best community; each community is refined into connected parts; the parts become the nodes of a
smaller graph. The refinement takes the best part for a node, where the paper draws one at random.
"""

import heapq
from itertools import pairwise

import numpy as np
from scipy import sparse

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.threads import map_in_threads, thread_count
from umbel.methods.compiling import compiled
from umbel.methods.labels import without_gaps

_MOST_RUNS, _EDGES_WORTH_THREADS = 1000, 200_000
_LEAST_GAIN = 1e-4  # of modularity, for another pass


def leiden(graph: sparse.csr_array, resolution: float, seed: int, start: Ints | None = None, passes: int = 4) -> Ints:
    """Of a symmetric graph with some edge. A higher resolution gives smaller communities."""
    random, labels = np.random.default_rng(seed), np.arange(graph.shape[0]) if start is None else without_gaps(start)
    best = -np.inf
    for _ in range(passes):
        labels, quality = _improved(graph, labels, resolution, random)
        if quality < best + _LEAST_GAIN:
            break
        best = quality
    return labels


def contracted(graph: sparse.csr_array, labels: Ints) -> sparse.csr_array:
    """A node for each label. The links within one become its loop."""
    size, count = len(labels), int(labels.max()) + 1
    labels = labels.astype(np.int32)
    members = sparse.csc_array((np.ones(size), labels, np.arange(size + 1, dtype=np.int32)), (count, size)).tocsr()
    relabelled = sparse.csr_array((graph.data, labels.take(graph.indices), graph.indptr), (size, count))
    if graph.nnz < _EDGES_WORTH_THREADS:
        return sparse.csr_array(members @ relabelled)
    cuts = np.searchsorted(members.indptr, np.linspace(0, size, thread_count() + 1))
    bands = map_in_threads(lambda band: members[slice(*band)] @ relabelled, list(pairwise([*cuts[:-1], count])))
    return sparse.csr_array(sparse.vstack(bands, "csr"))


def _visiting_order(size: int, random: np.random.Generator) -> Ints:
    """Random, but on a large graph in runs, whose edges lie together in memory."""
    run = 1 + size // _MOST_RUNS
    order = (random.permutation(-(-size // run))[:, None] * run + np.arange(run)).ravel()
    return np.asarray(order[order < size], np.uint32)


def _improved(
    graph: sparse.csr_array, labels: Ints, resolution: float, random: np.random.Generator
) -> tuple[Ints, float]:
    """One pass up through ever smaller graphs. Also gives the modularity."""
    degrees = graph.sum(axis=1)
    node_of: Ints = np.arange(len(labels))
    total = float(degrees.sum())

    def moved(start: Ints, within: Ints) -> Ints:
        # With unsigned numbers, Numba need not check each index for a minus sign.
        starts, others = (part.astype(np.int32, copy=False).view(np.uint32) for part in (graph.indptr, graph.indices))
        size, labels, within = len(start), start.astype(np.uint32), within.astype(np.uint32)
        volumes, sizes = np.asarray(np.bincount(labels, degrees, size), np.float64), np.bincount(labels, minlength=size)
        queue, unused = _visiting_order(size, random), np.flatnonzero(sizes == 0).astype(np.uint32)
        scratch = np.zeros(size), np.empty(size + 1, np.uint32), np.ones(size, np.bool_), unused
        _move(starts, others, graph.data, degrees, resolution / total, labels, within, queue, volumes, sizes, *scratch)
        return without_gaps(labels)

    while (labels := moved(labels, labels[:0])).max() + 1 < len(labels):
        parts = moved(np.arange(len(labels)), labels)
        parts = parts if parts.max() + 1 < len(parts) else labels
        graph, degrees, node_of = contracted(graph, parts), np.bincount(parts, degrees), parts[node_of]
        labels, of_nodes = np.empty(len(degrees), np.intp), labels
        labels[parts] = of_nodes
    return labels[node_of], float(graph.diagonal().sum() / total - resolution * np.square(degrees / total).sum())


@compiled
def _move(
    starts: Ints,
    others: Ints,
    weights: Floats,
    degrees: Floats,
    penalty: float,
    labels: Ints,
    within: Ints,
    queue: Ints,
    volumes: Floats,
    sizes: Ints,
    links: Floats,
    met: Ints,
    is_queued: Bools,
    unused: Ints,
) -> None:
    """Moves each queued node to the label that gains most, and queues the neighbours that it has left.

    Given `within`, it refines: only a lone node moves, once, and only within its community.
    """
    size, is_refining, spare = len(labels), len(within) > 0, len(unused)
    head, waiting = 0, size
    while waiting:
        node, head, waiting = queue[head], head + 1 if head + 1 < size else 0, waiting - 1
        own, count = labels[node], np.uint32(0)
        is_queued[node] = False
        if is_refining and sizes[own] > 1:
            continue
        community = within[node] if is_refining else own
        for edge in range(starts[node], starts[node + 1]):
            other = others[edge]
            if other != node and (not is_refining or within[other] == community):
                met[count] = label = labels[other]
                count = np.uint32(count + (links[label] == 0))
                links[label] += weights[edge]
        cost = penalty * degrees[node]
        best, most = own, links[own] - cost * (volumes[own] - degrees[node]) + 1e-12 * degrees[node]
        for place in range(count):
            label = met[place]
            if label != own and links[label] - cost * volumes[label] > most:
                best, most = label, links[label] - cost * volumes[label]
            links[label] = 0.0
        if most < 0 and spare and not is_refining:
            spare -= 1
            best = unused[spare]
        if best != own:
            labels[node], sizes[own], sizes[best] = best, sizes[own] - 1, sizes[best] + 1
            volumes[own], volumes[best] = volumes[own] - degrees[node], volumes[best] + degrees[node]
            for edge in range(starts[node], starts[node] if is_refining else starts[node + 1]):
                other = others[edge]
                if not is_queued[other] and labels[other] != best:
                    queue[(head + waiting) % size], is_queued[other] = other, True
                    waiting += 1


def merges_by_resolution(graph: sparse.csr_array) -> Floats:
    """A hierarchy of a small connected graph's nodes in SciPy's layout, as the resolution falls (Bonald et al. 2018).

    A merge's height is the resolution below which it raises modularity, so the heights fall.
    """
    size, degrees = graph.shape[0], graph.sum(axis=1).tolist()
    total, sizes, edges = sum(degrees), [1] * size, sparse.triu(graph, 1).tocoo()
    links: list[dict[int, float] | None] = [{} for _ in range(size)]
    waiting: list[tuple[float, int, int]] = []

    def link(older: int, newer: int, weight: float) -> None:
        links[older][newer] = links[newer][older] = weight  # type: ignore[index]
        heapq.heappush(waiting, (-weight * total / (degrees[older] * degrees[newer]), older, newer))

    for edge in zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True):
        link(*edge)
    merges = []
    while waiting:
        resolution, older, newer = heapq.heappop(waiting)
        if (first := links[older]) is None or (second := links[newer]) is None:
            continue
        links[older] = links[newer] = None
        links.append({})
        degrees.append(degrees[older] + degrees[newer])
        sizes.append(sizes[older] + sizes[newer])
        merges.append((older, newer, -resolution, sizes[-1]))
        for other in first | second:
            if links[other] is not None:
                link(other, len(links) - 1, first.get(other, 0.0) + second.get(other, 0.0))
    return np.reshape(merges, (-1, 4))
