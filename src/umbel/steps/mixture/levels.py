"""The other useful numbers of clusters, side by side."""

import numpy as np

from umbel.core.errors import UmbelError
from umbel.methods.auto.search import Search
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.results.levels import in_proportion
from umbel.results.summary import Level

_MOST_ROWS_COUNTED = 20_000


def levels_of(search: Search, data: Data, rows: int) -> list[Level]:
    """`data` has the candidate columns of some of the rows. Sizes from a part are estimates, which saves passes."""
    is_counted, levels = len(data) <= _MOST_ROWS_COUNTED, []
    some = data if is_counted else data.take(search.rows.shuffled[:_MOST_ROWS_COUNTED])
    for k in search.levels:
        try:
            discovery = search.discovery(k) if is_counted or k == search.discovery(None).model.size else None
        except UmbelError:  # The columns cannot tell so many apart.
            continue
        choice = discovery.choice if discovery else search.choice(k)
        model = discovery.model if discovery else choice.model
        with serial_blas():
            labels = model.label(some.columns(search.rows.columns[choice.representation.columns].tolist())).labels
        counts, stability = np.bincount(labels + 1, minlength=k + 1)[1:] * 1.0, search.stability(choice, model)
        if len(some) < rows:  # A part may miss a small cluster.
            counts = np.where(counts > 0, counts, np.bincount(model.owners, model.mixture.weights, k) * len(some))
        sizes = in_proportion(counts if discovery else np.sort(counts)[::-1], round((labels >= 0).mean() * rows))
        mean = float(np.nanmean(stability)) if np.isfinite(stability).any() else None
        levels.append(Level(k, sizes, mean, choice.is_weak, k == search.recommended_k))
    return levels
