"""The fused E-step: from parameters and blocks of rows to sufficient statistics, with no rows-by-k matrix.

A block holds BLOCK rows column by column, so every inner loop runs over rows, a vector at a time. Whitening and
scatter work on tiles that stay in registers. All that a kernel calls is in this file, because Numba's cache does not
notice changes in another.

Blanks use the precision matrix P. With blank columns m and known columns o, the blanks' expected deviation is
-inv(P_mm) P_mo (x_o - mean_o) and their covariance is inv(P_mm). A row completed so has the Mahalanobis distance of
its known part, so the complete-data tiles serve it too. Rows come sorted by pattern, and a run shares one factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined
from umbel.methods.simd import LANES, Vector, exp, if_blank, if_greater, load, log, spread, store, total

BLOCK = 256
TILE = 4
_STEP = 2 * LANES
# Longer than a block, or every column would fall in the same cache set.
_STRIDE = BLOCK + 8
_FARTHEST = 1e300
_NEGLIGIBLE = 1e-30


class Blocks(NamedTuple):
    values: Floats  # block, column, row; NaN is a blank
    codes: Ints  # block, category column, row: an index into `Terms.log_shares`
    weights: Floats  # block, row; 0 pads the last block
    runs: Ints  # block, row: where incomplete rows of one pattern start, their number; otherwise 0
    rows: int


class Terms(NamedTuple):
    """A mixture in the form that the kernel reads."""

    means: Floats  # component, column
    whiteners: Floats  # inverse Cholesky factors, padded to whole tiles; if diagonal, one row of 1/deviation
    precisions: Floats  # only read for incomplete rows
    offsets: Floats  # component, number of known columns: the part of the log-density that is the same for each row
    log_shares: Floats  # component, level; the last level is the blank, with 0
    degrees: float  # of Student's t; infinite for a Gaussian
    diagonal: bool


class _Scratch(NamedTuple):
    centred: Floats  # column, row
    weighted: Floats  # TILE, row
    density: Floats  # component, row: the log-density, later the posterior
    distance: Floats  # component, row: squared Mahalanobis
    lines: Floats  # one line for each of the names below
    factor: Floats
    solved: Floats
    blanks: Ints


_KNOWN, _ADJUST, _TOP, _LOG_SUM, _SHARE, _PULL = range(6)


@compiled
def _aligned(rows: int) -> Floats:
    """Zeroed lines that start on a cache line, so that no vector straddles two."""
    flat = np.zeros(rows * _STRIDE + 8)
    first = (-(np.int64(flat.ctypes.data) // 8)) % 8
    return flat[first : first + rows * _STRIDE].reshape((rows, _STRIDE))


@compiled
def _scratch(terms: Terms) -> _Scratch:
    components, columns = terms.means.shape
    side = 1 if terms.diagonal else columns
    return _Scratch(
        _aligned(columns + TILE),
        _aligned(TILE),
        _aligned(components),
        _aligned(components),
        _aligned(6),
        np.zeros((side, side)),
        _aligned(side),
        np.zeros(columns, np.int64),
    )


@compiled
def invert_factor(matrix: Floats, size: int) -> float:
    """Replace a matrix's lower half with the inverse of its Cholesky factor.

    Returns half the log-determinant, or NaN if the matrix is not positive definite.
    """
    half_log_det = 0.0
    for a in range(size):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = rest * matrix[b, b]
            elif rest > 0.0:
                matrix[a, a] = 1.0 / math.sqrt(rest)
                half_log_det += 0.5 * math.log(rest)
            else:
                return math.nan
    for a in range(size):
        for b in range(a):
            rest = 0.0
            for c in range(b, a):
                rest -= matrix[a, c] * matrix[c, b]
            matrix[a, b] = rest * matrix[a, a]
    return half_log_det


@compiled
def factorise(covariances: Floats, whiteners: Floats, half_log_dets: Floats) -> None:
    columns = covariances.shape[1]
    for component in range(len(covariances)):
        for a in range(columns):
            for b in range(a + 1):
                whiteners[component, a, b] = covariances[component, a, b]
        half_log_dets[component] = invert_factor(whiteners[component], columns)


@inlined
def _centre(values: Floats, mean: Floats, centred: Floats, width: int) -> None:
    for column in range(len(mean)):
        middle = spread(mean[column])
        for row in range(0, width, LANES):
            store(centred, column, row, if_blank(load(values, column, row) - middle, 0.0))


@compiled
def _complete(
    values: Floats, runs: Ints, precision: Floats, diagonal: bool, scratch: _Scratch, scatter: Floats, adding: bool
) -> None:
    """Put the blanks' expectations in `centred`, and their effect on the determinant in the _ADJUST line.

    With `adding`, their covariance goes into `scatter`, weighted by the _SHARE line.
    """
    centred, lines, factor, solved, blanks = scratch.centred, scratch.lines, scratch.factor, scratch.solved, scratch.blanks
    columns = len(values)
    for first in range(BLOCK):
        stop = first + runs[first]
        if stop == first:
            continue
        share = 0.0
        if adding:
            for row in range(first, stop):
                share += lines[_SHARE, row]
            if share < _NEGLIGIBLE:
                continue
        count = 0
        for column in range(columns):
            if math.isnan(values[column, first]):
                blanks[count] = column
                count += 1
        half_log_det = 0.0
        if diagonal:
            for a in range(count):
                if adding:
                    scatter[0, blanks[a]] += share / precision[0, blanks[a]]
                else:
                    half_log_det += 0.5 * math.log(precision[0, blanks[a]])
        else:
            for a in range(count):
                for b in range(a + 1):
                    factor[a, b] = precision[blanks[a], blanks[b]]
            half_log_det = invert_factor(factor, count)
            for a in range(count):  # The factor's square, inv(P_mm), in place.
                for b in range(a + 1):
                    entry = 0.0
                    for c in range(a, count):
                        entry += factor[c, a] * factor[c, b]
                    factor[a, b] = entry
                    if adding:
                        scatter[blanks[a], blanks[b]] += share * entry
            for a in range(count):
                for row in range(first, stop, LANES):
                    pull = spread(0.0)
                    for column in range(columns):
                        pull += load(centred, column, row) * precision[blanks[a], column]
                    store(solved, a, row, pull)
            for a in range(count):
                for row in range(first, stop, LANES):
                    pull = spread(0.0)
                    for b in range(count):
                        pull += load(solved, b, row) * factor[max(a, b), min(a, b)]
                    # The last vector may reach into the next run, whose cells must stay as they are.
                    kept = load(centred, blanks[a], row)
                    store(centred, blanks[a], row, if_greater(float(stop - row), _lane_numbers(), 0.0 - pull, kept))
        for row in range(first, stop):
            lines[_ADJUST, row] = -half_log_det
            lines[_KNOWN, row] = columns - count


_LANE_NUMBERS = np.arange(float(LANES)).reshape(1, LANES)


@inlined
def _lane_numbers() -> Vector:
    return load(_LANE_NUMBERS, 0, 0)


@inlined
def _diagonal_distances(scales: Floats, centred: Floats, distance: Floats, component: int, width: int) -> None:
    for row in range(0, width, _STEP):
        left = right = spread(0.0)
        for column in range(scales.shape[1]):
            x = load(centred, column, row) * scales[0, column]
            y = load(centred, column, row + LANES) * scales[0, column]
            left += x * x
            right += y * y
        store(distance, component, row, left)
        store(distance, component, row + LANES, right)


@inlined
def _full_distances(
    whitener: Floats, centred: Floats, columns: int, distance: Floats, component: int, width: int
) -> None:
    for row in range(0, width, _STEP):
        left = right = spread(0.0)
        for a in range(0, columns, TILE):
            x0 = x1 = x2 = x3 = y0 = y1 = y2 = y3 = spread(0.0)
            for b in range(min(a + TILE, columns)):
                x, y = load(centred, b, row), load(centred, b, row + LANES)
                w0, w1, w2, w3 = whitener[a, b], whitener[a + 1, b], whitener[a + 2, b], whitener[a + 3, b]
                x0, x1, x2, x3 = x0 + x * w0, x1 + x * w1, x2 + x * w2, x3 + x * w3
                y0, y1, y2, y3 = y0 + y * w0, y1 + y * w1, y2 + y * w2, y3 + y * w3
            left += x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3
            right += y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3
        store(distance, component, row, left)
        store(distance, component, row + LANES, right)


@compiled
def _posteriors(blocks: Blocks, block: int, terms: Terms, scratch: _Scratch, width: int, incomplete: bool) -> None:
    """Leave the block's posteriors in `density`. A row's log-likelihood is its _TOP plus its _LOG_SUM."""
    values, codes = blocks.values[block], blocks.codes[block]
    centred, density, distance, lines = scratch.centred, scratch.density, scratch.distance, scratch.lines
    components, columns = terms.means.shape
    degrees, log_shares, offsets = terms.degrees, terms.log_shares, terms.offsets
    for row in range(0, width, LANES):
        store(lines, _KNOWN, row, spread(float(columns)))
        store(lines, _ADJUST, row, spread(0.0))
    for component in range(components):
        _centre(values, terms.means[component], centred, width)
        if incomplete:
            _complete(values, blocks.runs[block], terms.precisions[component], terms.diagonal, scratch, lines, False)
        if terms.diagonal:
            _diagonal_distances(terms.whiteners[component], centred, distance, component, width)
        else:
            _full_distances(terms.whiteners[component], centred, columns, distance, component, width)
        offset = offsets[component, columns]
        for row in range(0, width, LANES):
            squared = load(distance, component, row)
            squared = if_greater(_FARTHEST, squared, squared, _FARTHEST)
            store(distance, component, row, squared)
            if degrees < math.inf:
                squared = (load(lines, _KNOWN, row) + degrees) * log(squared * (1.0 / degrees) + 1.0)
            store(density, component, row, offset - squared * 0.5)
        if incomplete:
            for row in range(width):
                density[component, row] += lines[_ADJUST, row] + offsets[component, int(lines[_KNOWN, row])] - offset
        for column in range(len(codes)):
            for row in range(width):
                density[component, row] += log_shares[component, np.uint32(codes[column, row])]
    for row in range(0, width, LANES):
        top = load(density, 0, row)
        for component in range(1, components):
            other = load(density, component, row)
            top = if_greater(other, top, other, top)
        store(lines, _TOP, row, top)
        store(lines, _LOG_SUM, row, spread(0.0))
    for component in range(components):
        for row in range(0, width, LANES):
            relative = exp(load(density, component, row) - load(lines, _TOP, row))
            store(density, component, row, relative)
            store(lines, _LOG_SUM, row, load(lines, _LOG_SUM, row) + relative)
    for row in range(0, width, LANES):
        summed = load(lines, _LOG_SUM, row)
        store(lines, _LOG_SUM, row, log(summed))
        inverse = 1.0 / summed
        for component in range(components):
            store(density, component, row, load(density, component, row) * inverse)


@inlined
def _add_diagonal_moments(scratch: _Scratch, sums: Floats, scatter: Floats, width: int) -> None:
    centred, lines = scratch.centred, scratch.lines
    for column in range(len(sums)):
        first = second = spread(0.0)
        for row in range(0, width, LANES):
            deviation = load(centred, column, row)
            pulled = deviation * load(lines, _PULL, row)
            first += pulled
            second += pulled * deviation
        sums[column] += total(first)
        scatter[0, column] += total(second)


@inlined
def _add_full_moments(scratch: _Scratch, sums: Floats, scatter: Floats, width: int) -> None:
    """Fills the scatter's lower half, and some cells of the padding and upper half that nobody reads."""
    centred, weighted, lines = scratch.centred, scratch.weighted, scratch.lines
    columns = len(sums)
    for a in range(0, columns, TILE):
        for offset in range(min(TILE, columns - a)):
            first = spread(0.0)
            for row in range(0, width, LANES):
                pulled = load(centred, a + offset, row) * load(lines, _PULL, row)
                store(weighted, offset, row, pulled)
                first += pulled
            sums[a + offset] += total(first)
        for b in range(0, min(a + TILE, columns), 2):
            x0 = x1 = x2 = x3 = y0 = y1 = y2 = y3 = spread(0.0)
            for row in range(0, width, LANES):
                x, y = load(centred, b, row), load(centred, b + 1, row)
                w0, w1 = load(weighted, 0, row), load(weighted, 1, row)
                w2, w3 = load(weighted, 2, row), load(weighted, 3, row)
                x0, x1, x2, x3 = x0 + x * w0, x1 + x * w1, x2 + x * w2, x3 + x * w3
                y0, y1, y2, y3 = y0 + y * w0, y1 + y * w1, y2 + y * w2, y3 + y * w3
            _add_pair(scatter, a, b, x0, y0)
            _add_pair(scatter, a + 1, b, x1, y1)
            _add_pair(scatter, a + 2, b, x2, y2)
            _add_pair(scatter, a + 3, b, x3, y3)


@inlined
def _add_pair(scatter: Floats, a: int, b: int, left: Vector, right: Vector) -> None:
    scatter[a, b] += total(left)
    scatter[a, b + 1] += total(right)


@inlined
def _shape_of(blocks: Blocks, block: int) -> tuple[int, bool]:
    """How many of the block's rows to work on, in whole steps, and whether any has a blank."""
    size = min(BLOCK, blocks.rows - block * BLOCK)
    runs, found = blocks.runs, 0
    for row in range(size):
        found |= runs[block, row]
    return (size + _STEP - 1) // _STEP * _STEP, found != 0


@compiled
def accumulate(
    blocks: Blocks,
    terms: Terms,
    first_chunk: int,
    stop_chunk: int,
    scores: Floats,
    counts: Floats,
    sums: Floats,
    scatters: Floats,
    tallies: Floats,
) -> None:
    """Add each chunk of blocks into that chunk's own statistics, which are centred on the means.

    `scores` gets the log-likelihood and the doubt (minus the log of each row's best posterior). `counts` gets the
    posteriors' sum, and their sum when weighted by the t distribution's pull.
    """
    scratch = _scratch(terms)
    lines, weights, degrees = scratch.lines, blocks.weights, terms.degrees
    density, distance = scratch.density, scratch.distance
    for chunk in range(first_chunk, stop_chunk):
        for block in range(len(weights) * chunk // len(scores), len(weights) * (chunk + 1) // len(scores)):
            width, incomplete = _shape_of(blocks, block)
            values, codes = blocks.values[block], blocks.codes[block]
            _posteriors(blocks, block, terms, scratch, width, incomplete)
            best = doubt = spread(0.0)
            for row in range(0, width, LANES):
                best += load(weights, block, row) * load(lines, _TOP, row)
                doubt += load(weights, block, row) * load(lines, _LOG_SUM, row)
            scores[chunk, 0] += total(best + doubt)
            scores[chunk, 1] += total(doubt)
            for component in range(len(density)):
                count = mass = spread(0.0)
                for row in range(0, width, LANES):
                    share = pull = load(weights, block, row) * load(density, component, row)
                    if degrees < math.inf:
                        pull = share * (load(lines, _KNOWN, row) + degrees) / (load(distance, component, row) + degrees)
                    store(lines, _SHARE, row, share)
                    store(lines, _PULL, row, pull)
                    count, mass = count + share, mass + pull
                counts[chunk, 0, component] += total(count)
                counts[chunk, 1, component] += total(mass)
                scatter = scatters[chunk, component]
                _centre(values, terms.means[component], scratch.centred, width)
                if incomplete:
                    precision = terms.precisions[component]
                    _complete(values, blocks.runs[block], precision, terms.diagonal, scratch, scatter, True)
                if terms.diagonal:
                    _add_diagonal_moments(scratch, sums[chunk, component], scatter, width)
                else:
                    _add_full_moments(scratch, sums[chunk, component], scatter, width)
                for column in range(len(codes)):
                    for row in range(width):
                        tallies[chunk, component, np.uint32(codes[column, row])] += lines[_SHARE, row]


@compiled
def score_rows(
    blocks: Blocks,
    terms: Terms,
    first_block: int,
    stop_block: int,
    order: Ints,
    log_likelihoods: Floats,
    posteriors: Floats,
    distances: Floats,
) -> None:
    """Write each row's results at its place before packing."""
    scratch = _scratch(terms)
    for block in range(first_block, stop_block):
        width, incomplete = _shape_of(blocks, block)
        _posteriors(blocks, block, terms, scratch, width, incomplete)
        for row in range(min(BLOCK, blocks.rows - block * BLOCK)):
            place = order[block * BLOCK + row]
            log_likelihoods[place] = scratch.lines[_TOP, row] + scratch.lines[_LOG_SUM, row]
            for component in range(posteriors.shape[1]):
                posteriors[place, component] = scratch.density[component, row]
                distances[place, component] = scratch.distance[component, row]


@compiled
def pack(values: Floats, order: Ints, first_block: int, stop_block: int, packed: Floats, runs: Ints) -> None:
    """Copy rows into blocks in the given order, and mark the runs of incomplete rows."""
    columns = values.shape[1]
    for block in range(first_block, stop_block):
        start = 0
        for row in range(BLOCK):
            # Padding repeats the last row: it has no weight, and it cannot overflow where the real rows do not.
            source = order[min(block * BLOCK + row, len(order) - 1)]
            incomplete = False
            for column in range(columns):
                packed[block, column, row] = values[source, column]
                incomplete |= math.isnan(values[source, column])
            if incomplete:
                for column in range(columns):
                    if math.isnan(packed[block, column, row]) != math.isnan(packed[block, column, start]):
                        start = row
                runs[block, start] += 1
            else:
                start = row
