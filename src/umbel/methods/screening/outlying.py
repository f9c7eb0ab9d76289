"""Which values of a single column lie far from the rest."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.screening.magnitudes import quantiles_of_sorted
from umbel.methods.screening.scales import fit_scale

_FAR = 3.0
_VALUES_FOR_THE_SCALE = 2000


def far_values(ordered: Floats) -> Floats:
    """Those beyond Tukey's outer fences, on a log scale if the column is skewed: a long tail is not an error."""
    scale = fit_scale(ordered[:: max(1, len(ordered) // _VALUES_FOR_THE_SCALE)])
    low, high = scale.apply(quantiles_of_sorted(ordered, (0.25, 0.75)))
    # Where half of the rows share a value, the quartiles say nothing about the spread.
    width = (
        max(high - low, 1.0)
        if high > low
        else max(float(np.ptp(scale.apply(quantiles_of_sorted(ordered, (0.01, 0.99))))), 3.0)
    )
    scaled = scale.apply(ordered)
    return np.asarray(ordered[(scaled < low - _FAR * width) | (scaled > high + _FAR * width)])
