"""Slow and obvious hierarchies, and small maps to try them on."""

from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def grid(height, width):
    def path(length):
        return sparse.diags_array([np.ones(length - 1)] * 2, offsets=[-1, 1], shape=(length, length))

    return sparse.csr_array(sparse.kronsum(path(width), path(height)))


def chain(length):
    return grid(1, length)


def star(size):
    spokes = sparse.coo_array((np.ones(size - 1), (np.zeros(size - 1, int), np.arange(1, size))), (size, size))
    return sparse.csr_array(spokes + spokes.T)


def random_graph(size, random, degree=3.0):
    """Often in several pieces."""
    links = np.triu(random.random((size, size)) < degree / size, 1)
    return sparse.csr_array((links | links.T).astype(float))


def distances(X, metric, weights=None, categorical=None):
    if metric != "gower":
        options = {} if weights is None else {"w": weights}
        return np.maximum(cdist(X, X, {"manhattan": "cityblock"}.get(metric, metric), **options), 0)
    weights = np.ones(X.shape[1]) if weights is None else weights
    gaps = np.abs(X[:, None] - X[None])
    ranges = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    terms = np.where(categorical, gaps > 0, gaps / np.where(ranges > 0, ranges, 1))
    known = ~np.isnan(gaps) * weights
    shared = known.sum(axis=2)
    result = np.where(shared > 0, np.nansum(terms * known, axis=2) / np.where(shared > 0, shared, 1), 1.0)
    np.fill_diagonal(result, 0)
    return result


def merges(X, method, between, graph=None, exact=False):
    """Every merge that the graph allows. With `exact`, the input is whole numbers, and ties are true ties."""
    size = len(X)
    links = np.ones((size, size), bool) if graph is None else graph.toarray() != 0
    if exact:
        X = np.vectorize(lambda value: Fraction(int(value)), otypes=[object])(X)
    members, midpoints = {row: [row] for row in range(size)}, dict(enumerate(X))

    def height(a, b):
        if method in ("single", "complete", "average"):
            block = between[np.ix_(members[a], members[b])]
            return {"single": block.min(), "complete": block.max(), "average": block.sum() / block.size}[method]
        if method == "midpoint":
            return ((midpoints[a] - midpoints[b]) ** 2).sum()
        m, n = len(members[a]), len(members[b])
        gap = ((X[members[a]].sum(axis=0) / m - X[members[b]].sum(axis=0) / n) ** 2).sum()
        return gap * 2 * m * n / (m + n) if method == "ward" else gap

    heights = {(a, b): height(a, b) for a in range(size) for b in range(a) if links[a, b]}
    found = []
    while heights:
        least, b, a = min((value, older, newer) for (newer, older), value in heights.items())
        new = size + len(found)
        members[new], midpoints[new] = members.pop(a) + members.pop(b), (midpoints[a] + midpoints[b]) / 2
        found.append([b, a, float(least), len(members[new])])
        heights = {pair: value for pair, value in heights.items() if a not in pair and b not in pair}
        touched = links[members[new]].any(axis=0)
        heights |= {(new, old): height(new, old) for old in members if old != new and touched[members[old]].any()}
    found = np.array(found, float).reshape(-1, 4)
    if method in ("ward", "centroid", "midpoint"):
        found[:, 2] = np.sqrt(found[:, 2])
    return found
