"""Round numbers, for the thresholds and edges that people read."""

import math


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    first = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(first, first + 17):
        for number in (round(low / 2 + high / 2, digits), round(low, digits)):
            if low <= number < high:
                return number + 0.0
    return low
