"""Methods in which the views correct each other, and the axes that they share."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import aslinearoperator
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.preprocessing import normalize

from umbel.core.arrays import Floats, Ints
from umbel.methods.graphs import leading_vectors
from umbel.methods.kmeans import k_means, k_means_plus_plus
from umbel.methods.multiview.embedding import view_factor

_PULL, _ROUNDS = 0.01, 10
_STARTS, _MOST_TURNS, _PATIENCE, _TOLERANCE = 5, 300, 5, 1e-4
_ROWS_FOR_AN_AXIS, _MOST_AXES, _RIDGE = 8, 30, 0.05


def co_regularised(views: Sequence[Floats], k: int, seed: int) -> Ints:
    """Kumar, Rai and Daume (2011), in the pairwise form."""
    kernels = [_normalised_kernel(view) for view in views]
    bases = [leading_vectors(kernel, k)[1] for kernel in kernels]
    for _ in range(_ROUNDS if len(views) > 1 else 0):
        for place, kernel in enumerate(kernels):
            others = aslinearoperator(np.hstack([*bases[:place], *bases[place + 1 :]]))
            bases[place] = leading_vectors(aslinearoperator(kernel) + _PULL * others @ others.T, k)[1]
    return k_means(normalize(np.hstack(bases)), k, seed, 10)


def _normalised_kernel(view: Floats) -> Floats:
    distances = pdist(view)
    width = np.median(distances[distances > 0]) if distances.any() else 1.0
    kernel = np.exp(-0.5 * squareform(distances / width) ** 2)
    roots = np.sqrt(kernel.sum(axis=1))
    return np.asarray(kernel / roots[:, None] / roots)


def co_em(views: Sequence[Floats], k: int, seed: int) -> Ints:
    """Bickel and Scheffer (2004), with k-means: each view takes its centres from the clusters of the view before."""
    views, random = [view * view_factor(view, 0.5) for view in views], np.random.default_rng(seed)
    return min((_co_em_run(views, k, random) for _ in range(_STARTS)), key=lambda run: run[0])[1]


def _co_em_run(views: Sequence[Floats], k: int, random: np.random.Generator) -> tuple[float, Ints]:
    seeds = k_means_plus_plus(np.hstack(views), k, random)
    centres = [view[seeds].copy() for view in views]

    def distances(place: int, labels: Ints) -> Floats:
        for label in np.unique(labels[labels >= 0]):
            centres[place][label] = views[place][labels == label].mean(axis=0)
        return np.asarray(cdist(views[place], centres[place], "sqeuclidean"))

    labels = [distances(place, np.full(1, -1)).argmin(axis=1) for place in range(len(views))]
    best, stale = (np.inf, labels[0]), 0
    for _ in range(_MOST_TURNS):
        for place in range(len(views)):
            labels[place] = distances(place, labels[place - 1]).argmin(axis=1)
        agreed = np.where((np.array(labels) == labels[0]).all(axis=0), labels[0], -1)
        summed = np.sum([distances(place, agreed) for place in range(len(views))], axis=0)
        cost = float(summed.min(axis=1).mean())
        best, stale = ((cost, summed.argmin(axis=1)), 0) if cost < best[0] - _TOLERANCE else (best, stale + 1)
        if stale == _PATIENCE:
            break
    return best[0], np.unique(best[1], return_inverse=True)[1]


def shared_axes(views: Sequence[Floats], ridge: float = _RIDGE) -> tuple[Floats, list[float]]:
    """Two canonical variates (Carroll's, for any number of views), and the views' mean correlation on each.

    With few subjects any two wide views would correlate fully, so each keeps only its main axes.
    """
    count, whitened = int(np.clip(len(views[0]) // _ROWS_FOR_AN_AXIS, 2, _MOST_AXES)), []
    for view in views:
        left, strengths, _ = np.linalg.svd(view - view.mean(axis=0), full_matrices=False)
        whitened.append((left * strengths / np.sqrt(strengths**2 + ridge * np.mean(strengths**2) + 1e-12))[:, :count])
    shared = np.linalg.svd(np.hstack(whitened), full_matrices=False)[0][:, :2]
    shared = np.pad(shared, ((0, 0), (0, 2 - shared.shape[1])))
    own = np.array([normalize(basis @ (basis.T @ shared), axis=0) for basis in whitened])
    pairs = np.einsum("vra,wra->avw", own, own)[:, *np.triu_indices(len(views), 1)]
    return shared * len(shared) ** 0.5, pairs.mean(axis=1).tolist() if len(views) > 1 else []
