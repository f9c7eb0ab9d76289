"""How well a few Gaussians fit one column."""

import math

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.compiling import compiled

_MOST_BUMPS = 4


def best_bic(points: Floats, weight: float, cost: float) -> float:
    """The least BIC of one to a few Gaussians on sorted points, each of which stands for `weight` rows."""
    return _best_bic(points, weight, cost, np.zeros((_MOST_BUMPS, len(points))))


@compiled
def _best_bic(points: Floats, weight: float, cost: float, parts: Floats) -> float:
    count = len(points)
    middle = total = 0.0
    for point in points:
        middle += point / count
    for point in points:
        total += (point - middle) ** 2 / count
    best = math.inf
    for bumps in range(1, _MOST_BUMPS + 1):
        for by_range in range(2 if bumps > 1 else 1):
            for row in range(count):
                along = (points[row] - points[0]) / (points[-1] - points[0]) if by_range else row / count
                for bump in range(bumps):
                    parts[bump, row] = 1.0 if bump == min(int(along * bumps), bumps - 1) else 1e-6
            likelihood = 0.0
            for _ in range(20 if bumps > 1 else 1):
                for bump in range(bumps):
                    mass = mean = variance = 0.0
                    for row in range(count):
                        mass += parts[bump, row]
                        mean += parts[bump, row] * points[row]
                    mean /= mass
                    for row in range(count):
                        variance += parts[bump, row] * (points[row] - mean) ** 2
                    variance = variance / mass + 1e-3 * total
                    height = mass / count / math.sqrt(variance)
                    for row in range(count):
                        parts[bump, row] = height * math.exp(-0.5 * (points[row] - mean) ** 2 / variance) + 1e-100
                likelihood = 0.0
                for row in range(count):
                    density = 0.0
                    for bump in range(bumps):
                        density += parts[bump, row]
                    for bump in range(bumps):
                        parts[bump, row] /= density
                    likelihood += math.log(density)
            best = min(best, 3 * bumps * cost - 2 * weight * likelihood)
    return best
