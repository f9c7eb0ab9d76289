"""The recursion of exponential smoothing, and its fit by least squares (Hyndman, Koehler, Ord and Snyder 2008).

A model is a column of numbers: its weights, and then its states. The recursion runs on a block of such columns at once.
They are the starts to try, the steps of a gradient, the moves to choose from, or simulated futures.
"""

import math

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, flag, inner, variable
from umbel.methods.simd import BLOCK, load_block, smaller, spread_block, store

# The weights are Holt and Winters': the trend's is a share of the level's, and the season's of what that leaves.
LEVEL_WEIGHT, TREND_WEIGHT, SEASON_WEIGHT, DAMPING, LEVEL, SLOPE, SEASON = range(7)
_LOWEST, _HIGHEST = (1e-4, 1e-4, 1e-4, 0.8), (0.9999, 0.9999, 0.9999, 0.98)
_NUDGE, _LEAST_GAIN, _MOST_ROUNDS, _MOVES = 1e-7, 1e-5, 60, 6


@compiled
def advance(models: Floats, series: Floats, is_multiplicative: bool, is_relative: bool, lines: Floats) -> None:
    """Moves the states through `series`, and puts each step's forecast in `lines`.

    With no series, `lines` has errors, which are shares of the forecast if `is_relative`, and gets the outcomes.
    """
    period = len(models) - SEASON
    for first in range(0, models.shape[1], BLOCK):
        alpha, damping = load_block(models, LEVEL_WEIGHT, first), load_block(models, DAMPING, first)
        beta = alpha * load_block(models, TREND_WEIGHT, first)
        gamma = (1.0 - alpha) * load_block(models, SEASON_WEIGHT, first)
        level, slope = load_block(models, LEVEL, first), load_block(models, SLOPE, first)
        for step in range(len(lines)):
            slope = slope * damping
            level, season = level + slope, load_block(models, SEASON + step % period, first)
            forecast = level * season if is_multiplicative else level + season
            if len(series):
                error = series[step] - forecast
                store(lines, step, first, forecast)
            else:
                error = load_block(lines, step, first) * forecast if is_relative else load_block(lines, step, first)
                store(lines, step, first, forecast + error)
            store(
                models, SEASON + step % period, first, season + gamma * (error / level if is_multiplicative else error)
            )
            error = error / season if is_multiplicative else error
            level, slope = level + alpha * error, slope + beta * error
        store(models, LEVEL, first, level)
        store(models, SLOPE, first, slope)


@compiled
def _try(models: Floats, series: Floats, is_multiplicative: bool, work: Floats, lines: Floats, squares: Floats) -> None:
    """Puts the models' forecasts in `lines`, and the sums of their squared errors in `squares`."""
    for row in range(len(models)):
        store(work, row, 0, load_block(models, row, 0))
    advance(work, series, is_multiplicative, flag(False), lines)
    total = spread_block(0.0)
    for step in range(len(series)):
        error = series[step] - load_block(lines, step, 0)
        total += error * error
    store(squares, 0, 0, smaller(total, math.inf))  # NaN becomes infinite.


@inner
def _least(squares: Floats, count: int) -> int:
    best = 0
    for lane in range(count):
        best = lane if squares[0, lane] < squares[0, best] else best
    return best


@inner
def _solve(system: Floats, size: int) -> None:
    """By Gauss and Jordan, for a positive definite matrix. The last column turns from right side to solution."""
    for pivot in range(size):
        for row in range(size):
            ratio = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(pivot, size + 1):
                system[row, column] -= ratio * system[pivot, column]
    for row in range(size):
        system[row, size] /= system[row, row]


@inner
def _spread(models: Floats, chosen: int) -> None:
    for row in range(len(models)):
        store(models, row, 0, spread_block(models[row, chosen]))


@compiled
def optimise(models: Floats, free: Ints, series: Floats, is_multiplicative: bool) -> None:
    """From the best of a block of starts, by Levenberg and Marquardt's method. All `models` become the best found.

    Only the `free` rows change.
    """
    size, steps, caution = len(free), len(series), 1e-3
    work, lines, squares = np.empty(models.shape), np.empty((steps, BLOCK)), np.empty((1, BLOCK))
    products, system = np.empty((size + 1, BLOCK)), np.empty((size, size + 1))
    _try(models, series, is_multiplicative, work, lines, squares)
    best = _least(squares, variable(BLOCK))
    for _ in range(_MOST_ROUNDS):
        _spread(models, best)
        for a in range(size):
            models[free[a], a + 1] += _NUDGE
        _try(models, series, is_multiplicative, work, lines, squares)
        for step in range(steps):  # The first lane gets the error, and each other its slope along one free row.
            forecast = lines[step, 0]
            store(lines, step, 0, (forecast - load_block(lines, step, 0)) * (1 / _NUDGE))
            lines[step, 0] = series[step] - forecast
        for a in range(size + 1):
            total = spread_block(0.0)
            for step in range(steps):
                total += load_block(lines, step, 0) * lines[step, a]
            store(products, a, 0, total)
        _spread(models, variable(0))
        for move in range(1, _MOVES + 1):
            for a in range(size):
                for b in range(size):
                    system[a, b] = products[a + 1, b + 1]
                row, gradient = free[a], products[a + 1, 0]
                is_held = row < LEVEL and models[row, 0] == (_LOWEST[row] if gradient > 0 else _HIGHEST[row])
                system[a, a] += 1e30 if is_held else caution * 8.0 ** (move - 3) * system[a, a] + 1e-20
                system[a, size] = -gradient
            _solve(system, size)
            for a in range(size):
                row, moved = free[a], models[free[a], 0] + system[a, size]
                models[row, move] = min(max(moved, _LOWEST[row]), _HIGHEST[row]) if row < LEVEL else moved
        _try(models, series, is_multiplicative, work, lines, squares)
        best = _least(squares, variable(_MOVES + 1))
        if not squares[0, 0] - squares[0, best] > _LEAST_GAIN * squares[0, best] and (best or caution > 1):
            break
        caution = max(caution * 8.0 ** ((best or 2 * _MOVES) - 3), 1e-8)
    _spread(models, best)
