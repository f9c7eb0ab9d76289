"""Tells the elements of an embedding from other columns of numbers."""

import numpy as np

from umbel.core.arrays import Floats

LEAST_ELEMENTS, _ROWS = 48, 500
_USUAL_WIDTHS = (128, 256, 300, 384, 512, 768, 1024, 1536, 3072, 4096)
_UNEVEN_SPREADS, _UNEVEN_LENGTHS = 3.0, 0.01


def looks_like_embedding(values: Floats, is_named_so: bool = False) -> bool:
    """Many columns of mixed signs and like spreads, whose name, number or rows' equal lengths say what they are."""
    values = values[:: 1 + len(values) // _ROWS]
    if values.shape[1] < LEAST_ELEMENTS or len(values := values[(np.abs(values) < 1e100).all(axis=1)]) < 3:
        return False
    low, high = np.quantile(values.std(axis=0), (0.05, 0.95))
    lengths, is_signed = np.linalg.norm(values, axis=1), 0.25 < (values < 0).mean() < 0.75
    is_known = is_named_so or values.shape[1] in _USUAL_WIDTHS or lengths.std() < _UNEVEN_LENGTHS * lengths.mean()
    return bool(is_signed and high < _UNEVEN_SPREADS * low and is_known)
