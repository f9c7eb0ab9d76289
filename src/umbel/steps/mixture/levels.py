"""The other useful numbers of clusters, side by side."""

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.search import Search
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.results.summary import Level

_MOST_ROWS_COUNTED = 20_000


def levels_of(search: Search, data: Data) -> list[Level]:
    """`data` has the candidate columns. In a large table the sizes are estimated, which saves a pass a level."""
    if not isinstance(search, DefaultSearch):
        return []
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
        counts, stability = np.bincount(labels + 1, minlength=k + 1)[1:], search.stability(choice, model)
        sizes = in_proportion(
            counts if discovery else np.sort(counts)[::-1], round(counts.sum() * len(data) / len(some))
        )
        mean = float(np.nanmean(stability)) if np.isfinite(stability).any() else None
        levels.append(Level(k, sizes, mean, choice.is_weak, k == search.recommended_k))
    return levels


def in_proportion(counts: Ints, total: int) -> list[int]:
    """Whole numbers that add up to `total`."""
    return list(np.diff(np.round(np.cumsum(counts) * total / max(counts.sum(), 1)), prepend=0).astype(int).tolist())
