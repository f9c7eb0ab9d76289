"""Tests of whether two groups differ."""

import numpy as np
from scipy.special import xlogy

from umbel.core.arrays import Bools, Floats


def deviance(first: Floats, of_first: Floats, second: Floats, of_second: Floats) -> Floats:
    """The G statistic of two counts out of their totals, with Yates's correction. It has one degree of freedom."""
    pooled = (first + second) / np.maximum(of_first + of_second, 1e-300)
    excess = first - pooled * of_first
    excess, total = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0), np.zeros(np.shape(excess))
    for rows, extra in ((of_first, excess), (of_second, -excess)):
        for expected, more in ((pooled * rows, extra), ((1 - pooled) * rows, -extra)):
            found = np.maximum(expected + more, 0)
            total += 2 * xlogy(found, found / np.maximum(expected, 1e-300))
    return np.maximum(total, 0)


def holm(chances: Floats, level: float) -> Bools:
    """Which tests are significant when all are taken together (Holm 1979)."""
    order, is_significant = np.argsort(chances, axis=None), np.zeros(chances.size, bool)
    is_significant[order] = np.logical_and.accumulate(chances.ravel()[order] * np.arange(chances.size, 0, -1) < level)
    return is_significant.reshape(chances.shape)
