"""The definitions, written out slowly."""

import math
from itertools import pairwise

import numpy as np
from scipy import stats
from sklearn.datasets import load_iris


def uci_iris():
    """The copy that Weka ships, which differs from Fisher's in two rows."""
    X, y = load_iris(return_X_y=True)
    X[[34, 37]] = [4.9, 3.1, 1.5, 0.1]
    return X, y


def mdl_cuts(x, y, w):
    def entropy(rows):
        return stats.entropy(np.bincount(y[rows], w[rows]), base=2)

    n, every = w.sum(), np.ones(len(x), bool)
    cuts = [(a + b) / 2 for a, b in pairwise(np.unique(x))]
    costs = [(w[x < cut].sum() * entropy(x < cut) + w[x > cut].sum() * entropy(x > cut)) / n for cut in cuts]
    if not cuts:
        return []
    cut, gain = cuts[np.argmin(np.round(costs, 11))], entropy(every) - min(costs)
    k, k1, k2 = (len(set(y[rows])) for rows in (every, x < cut, x > cut))
    delta = math.log2(3**k - 2) - (k * entropy(every) - k1 * entropy(x < cut) - k2 * entropy(x > cut))
    if gain <= max((math.log2(n - 1) + delta) / n, 1e-12):
        return []
    low, high = (mdl_cuts(x[rows], y[rows], w[rows]) for rows in (x < cut, x > cut))
    return [*low, cut, *high]


def hellinger_cuts(x, y, w, bins):
    parts = [([value], np.bincount(y[x == value], w[x == value], y.max() + 1)) for value in np.unique(x)]
    while len(parts) > bins:
        roots = [np.sqrt(counts / counts.sum()) for _, counts in parts]
        at = int(np.argmin([np.linalg.norm(a - b) for a, b in pairwise(roots)]))
        parts[at : at + 2] = [(parts[at][0] + parts[at + 1][0], parts[at][1] + parts[at + 1][1])]
    return [(low[-1] + high[0]) / 2 for (low, _), (high, _) in pairwise(parts)]


def relief(X, y, k, categories=()):
    n, diffs = len(X), []
    for place, x in enumerate(X.T):
        known = x[~np.isnan(x)]
        span = np.ptp(known) or 1

        def diff(a, b, place=place, known=known, span=span):
            a, b = (known if np.isnan(one) else np.array([one]) for one in (a, b))
            return (a[:, None] != b).mean() if place in categories else np.abs(a[:, None] - b).mean() / span

        diffs.append([[diff(a, b) for b in x] for a in x])
    diffs, weights, priors = np.array(diffs), np.zeros(X.shape[1]), np.bincount(y) / n
    for i in range(n):
        order = np.argsort(diffs[:, i].sum(axis=0).round(9), kind="stable")
        for c in np.unique(y):
            if len(near := order[(y[order] == c) & (order != i)][:k]):
                weights += diffs[:, i, near].mean(axis=1) * (-1 if c == y[i] else priors[c] / (1 - priors[y[i]]))
    return weights / n
