"""The fused E-step: from parameters and blocks of rows to sufficient statistics, with no rows-by-k matrix.

A block holds BLOCK rows column by column, so every inner loop runs over rows, a vector at a time. Whitening and
scatter work on tiles that stay in registers. All that a kernel calls is in this file, because Numba's cache does not
notice changes in another.

Blanks use the precision matrix P. With blank columns m and known columns o, the blanks' expected deviation is
-inv(P_mm) P_mo (x_o - mean_o) and their covariance is inv(P_mm). A row completed so has the Mahalanobis distance of
its known part, so the complete-data tiles serve it too. Rows come sorted by pattern; a run shares one factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, flag, inlined, inner
from umbel.methods.simd import (
    LANES,
    Vector,
    exp,
    if_blank,
    if_greater,
    load,
    log,
    spread,
    store,
    total,
)

BLOCK = 256
TILE = 4
_STEP = 2 * LANES
# Longer than a block, or every column would fall in the same cache set.
STRIDE = BLOCK + 8
_FARTHEST = 1e300
# A posterior this small is lost when added to any other.
_NEGLIGIBLE = 1e-16


class Blocks(NamedTuple):
    values: Floats  # block, column, row, less the origin given to `pack`; NaN is a blank
    codes: Ints  # block, category column, row: an index into `Terms.log_shares`
    weights: Floats  # block, row; 0 pads the last block
    runs: Ints  # block, row: where incomplete rows of one pattern start, their number; otherwise 0
    rows: int


class Terms(NamedTuple):
    """A mixture in the form that the kernel reads."""

    means: Floats  # component, column, less the same origin
    whiteners: Floats  # inverse Cholesky factors, padded to whole tiles; if diagonal, one row of 1/deviation
    precisions: Floats  # only read for incomplete rows
    offsets: Floats  # component, number of known columns: the part of the log-density that is the same for each row
    log_shares: Floats  # component, level; the last level is the blank, with 0
    degrees: float  # of Student's t; infinite for a Gaussian
    diagonal: bool


class Totals(NamedTuple):
    """The fields of `Statistics`, with one more axis in front for the chunk."""

    scores: Floats  # the log-likelihood and the doubt
    counts: Floats  # the counts and the pulls
    sums: Floats
    scatters: Floats
    tallies: Floats


class _Scratch(NamedTuple):
    centred: Floats  # column, row
    weighted: Floats  # TILE, row
    density: Floats  # component, row: the log-density, later the density relative to the row's greatest
    distance: Floats  # component, row: squared Mahalanobis
    lines: Floats  # one line for each of the names below
    whitened_means: Floats  # component, column, with the sign turned; the last line stays 0
    factor: Floats
    solved: Floats
    places: Ints  # of a run's blank columns, or of the rows that a component touches


_KNOWN, _ADJUST, _EXTRA, _TOP, _SUM, _SCALE, _SHARE, _PULL = range(8)


@compiled
def aligned(flat: Floats) -> Floats:
    """Cut an array with 8 spare cells into lines that start on a cache line, so that no vector straddles two."""
    first = (-(np.int64(flat.ctypes.data) // 8)) % 8
    return flat[first : first + len(flat) - 8].reshape((len(flat) // STRIDE, STRIDE))


@compiled
def _scratch(terms: Terms) -> _Scratch:
    components, columns = terms.means.shape
    side = 1 if terms.diagonal else columns
    whitened_means = np.zeros((components + 1, side + TILE))
    if not terms.diagonal:
        for component in range(components):
            for a in range(columns):
                for b in range(a + 1):
                    whitened_means[component, a] -= terms.whiteners[component, a, b] * terms.means[component, b]
    a, b = columns + TILE, columns + 2 * TILE
    c, d, e = b + components, b + 2 * components, b + 2 * components + 8
    lines = aligned(np.zeros((1, (e + side) * STRIDE + 8))[0])
    return _Scratch(
        lines[:a],
        lines[a:b],
        lines[b:c],
        lines[c:d],
        lines[d:e],
        whitened_means,
        np.zeros((side, side)),
        lines[e:],
        np.zeros(columns + BLOCK, np.int64),
    )


@inner
def _invert_factor(matrix: Floats, size: int) -> float:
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
        half_log_dets[component] = _invert_factor(whiteners[component], columns)


@inlined
def _centre(values: Floats, mean: Floats, centred: Floats, width: int) -> None:
    for column in range(len(mean)):
        middle = spread(mean[column])
        for row in range(0, width, LANES):
            store(centred, column, row, if_blank(load(values, column, row) - middle, 0.0))


@inner
def _complete(
    values: Floats, runs: Ints, precision: Floats, diagonal: bool, scratch: _Scratch, scatter: Floats, adding: bool
) -> None:
    """Put the blanks' expectations in `centred`, and their effect on the determinant in the _ADJUST line.

    With `adding`, their covariance goes into `scatter`, weighted by the _SHARE line.
    """
    centred, lines, blanks = scratch.centred, scratch.lines, scratch.places
    factor, solved = scratch.factor, scratch.solved
    columns = len(values)
    for first in range(BLOCK):
        stop = first + runs[first]
        if stop == first:
            continue
        share = 0.0
        if adding:
            for row in range(first, stop):
                share += lines[_SHARE, row]
            if share == 0.0:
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
            half_log_det = _invert_factor(factor, count)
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
def _diagonal_distances(
    values: Floats, mean: Floats, scales: Floats, distance: Floats, component: int, width: int
) -> None:
    for row in range(0, width, _STEP):
        left = right = spread(0.0)
        for column in range(len(mean)):
            x = if_blank(load(values, column, row) - mean[column], 0.0) * scales[0, column]
            y = if_blank(load(values, column, row + LANES) - mean[column], 0.0) * scales[0, column]
            left += x * x
            right += y * y
        store(distance, component, row, left)
        store(distance, component, row + LANES, right)


@inner
def _full_distances(
    values: Floats, columns: int, whitener: Floats, shift: Floats, distance: Floats, component: int, width: int
) -> None:
    """The squared length of whitener @ row + shift."""
    for row in range(0, width, _STEP):
        left = right = spread(0.0)
        for a in range(0, columns, TILE):
            x0, x1, x2, x3 = spread(shift[a]), spread(shift[a + 1]), spread(shift[a + 2]), spread(shift[a + 3])
            y0, y1, y2, y3 = x0, x1, x2, x3
            is_whole = a + TILE <= columns
            for b in range(a + 1 if is_whole else columns):
                x, y = load(values, b, row), load(values, b, row + LANES)
                w0, w1, w2, w3 = whitener[a, b], whitener[a + 1, b], whitener[a + 2, b], whitener[a + 3, b]
                x0, x1, x2, x3 = x0 + x * w0, x1 + x * w1, x2 + x * w2, x3 + x * w3
                y0, y1, y2, y3 = y0 + y * w0, y1 + y * w1, y2 + y * w2, y3 + y * w3
            if is_whole:  # The rest of the tile on the diagonal, without its zeros.
                x, y, b = load(values, a + 1, row), load(values, a + 1, row + LANES), a + 1
                w1, w2, w3 = whitener[a + 1, b], whitener[a + 2, b], whitener[a + 3, b]
                x1, x2, x3, y1, y2, y3 = x1 + x * w1, x2 + x * w2, x3 + x * w3, y1 + y * w1, y2 + y * w2, y3 + y * w3
                x, y = load(values, a + 2, row), load(values, a + 2, row + LANES)
                w2, w3 = whitener[a + 2, a + 2], whitener[a + 3, a + 2]
                x2, x3, y2, y3 = x2 + x * w2, x3 + x * w3, y2 + y * w2, y3 + y * w3
                w3 = whitener[a + 3, a + 3]
                x3, y3 = x3 + load(values, a + 3, row) * w3, y3 + load(values, a + 3, row + LANES) * w3
            left += x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3
            right += y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3
        store(distance, component, row, left)
        store(distance, component, row + LANES, right)


@inlined
def _plane_distances(
    values: Floats, mean: Floats, whitener: Floats, distance: Floats, component: int, width: int
) -> None:
    """Two columns would leave most of a tile idle."""
    mean_x, mean_y, xx, yx, yy = mean[0], mean[1], whitener[0, 0], whitener[1, 0], whitener[1, 1]
    for row in range(0, width, LANES):
        x, y = load(values, 0, row) - mean_x, load(values, 1, row) - mean_y
        x, y = x * xx, x * yx + y * yy
        store(distance, component, row, x * x + y * y)


@inlined
def _distances(values: Floats, terms: Terms, component: int, scratch: _Scratch, width: int, incomplete: bool) -> None:
    mean, whitener, distance = terms.means[component], terms.whiteners[component], scratch.distance
    if terms.diagonal:
        _diagonal_distances(values, mean, whitener, distance, component, width)
    elif incomplete:
        _full_distances(scratch.centred, len(mean), whitener, scratch.whitened_means[-1], distance, component, width)
    elif len(mean) == 2:
        _plane_distances(values, mean, whitener, distance, component, width)
    else:
        _full_distances(values, len(mean), whitener, scratch.whitened_means[component], distance, component, width)


@inner
def _densities(blocks: Blocks, block: int, terms: Terms, scratch: _Scratch, width: int, incomplete: bool) -> None:
    """Leave in `density` each component's density over the row's greatest, with that one's log in the _TOP line."""
    values, codes = blocks.values[block], blocks.codes[block]
    density, distance, lines = scratch.density, scratch.distance, scratch.lines
    components, columns = terms.means.shape
    degrees, log_shares, offsets = terms.degrees, terms.log_shares, terms.offsets
    for row in range(0, width, LANES):
        store(lines, _KNOWN, row, spread(float(columns)))
        store(lines, _ADJUST, row, spread(0.0))
        store(lines, _TOP, row, spread(-math.inf))
        store(lines, _SUM, row, spread(0.0))
    for component in range(components):
        offset = offsets[component, columns]
        if incomplete:
            _centre(values, terms.means[component], scratch.centred, width)
            _complete(
                values, blocks.runs[block], terms.precisions[component], terms.diagonal, scratch, lines, flag(False)
            )
            for row in range(width):
                lines[_EXTRA, row] = lines[_ADJUST, row] + offsets[component, int(lines[_KNOWN, row])] - offset
        elif len(codes):
            for row in range(0, width, LANES):
                store(lines, _EXTRA, row, spread(0.0))
        for column in range(len(codes)):
            for row in range(width):
                lines[_EXTRA, row] += log_shares[component, np.uint32(codes[column, row])]
        _distances(values, terms, component, scratch, width, incomplete)
        for row in range(0, width, LANES):
            squared = load(distance, component, row)
            squared = if_greater(_FARTHEST, squared, squared, _FARTHEST)
            if degrees < math.inf:
                squared = (load(lines, _KNOWN, row) + degrees) * log(squared * (1.0 / degrees) + 1.0)
            log_density, top = offset - squared * 0.5, load(lines, _TOP, row)
            if incomplete or len(codes):
                log_density += load(lines, _EXTRA, row)
            store(density, component, row, log_density)
            store(lines, _TOP, row, if_greater(log_density, top, log_density, top))
    for component in range(components):
        for row in range(0, width, LANES):
            relative = exp(load(density, component, row) - load(lines, _TOP, row))
            store(density, component, row, relative)
            store(lines, _SUM, row, load(lines, _SUM, row) + relative)


@inlined
def _add_plane_moments(values: Floats, mean: Floats, lines: Floats, sums: Floats, scatter: Floats, width: int) -> None:
    mean_x, mean_y = mean[0], mean[1]
    sum_x = sum_y = xx = yx = yy = spread(0.0)
    for row in range(0, width, LANES):
        x, y = load(values, 0, row) - mean_x, load(values, 1, row) - mean_y
        pulled_x, pulled_y = x * load(lines, _PULL, row), y * load(lines, _PULL, row)
        sum_x, sum_y = sum_x + pulled_x, sum_y + pulled_y
        xx, yx, yy = xx + pulled_x * x, yx + pulled_y * x, yy + pulled_y * y
    sums[0] += total(sum_x)
    sums[1] += total(sum_y)
    scatter[0, 0] += total(xx)
    _add_pair(scatter, 1, 0, yx, yy)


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
def _weigh(values: Floats, mean: Floats, scratch: _Scratch, a: int, sums: Floats, width: int) -> None:
    """Centres a tile's columns, fills `weighted` and adds that up. The last column fills a tile that is short."""
    centred, weighted, lines, last = scratch.centred, scratch.weighted, scratch.lines, len(sums) - 1
    b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
    m0, m1, m2, m3 = mean[a], mean[b], mean[c], mean[d]
    s0 = s1 = s2 = s3 = spread(0.0)
    for row in range(0, width, LANES):
        x0, x1 = load(values, a, row) - m0, load(values, b, row) - m1
        x2, x3 = load(values, c, row) - m2, load(values, d, row) - m3
        pull = load(lines, _PULL, row)
        w0, w1, w2, w3 = x0 * pull, x1 * pull, x2 * pull, x3 * pull
        store(centred, a, row, x0)
        store(centred, a + 1, row, x1)
        store(centred, a + 2, row, x2)
        store(centred, a + 3, row, x3)
        store(weighted, 0, row, w0)
        store(weighted, 1, row, w1)
        store(weighted, 2, row, w2)
        store(weighted, 3, row, w3)
        s0, s1, s2, s3 = s0 + w0, s1 + w1, s2 + w2, s3 + w3
    totals = total(s0), total(s1), total(s2), total(s3)
    for offset in range(min(TILE, len(sums) - a)):
        sums[a + offset] += totals[offset]


@inlined
def _add_corner(scratch: _Scratch, a: int, scatter: Floats, width: int) -> None:
    """The tile on the diagonal. Together with `_weigh` it would need more registers than AVX2 has."""
    centred, weighted = scratch.centred, scratch.weighted
    aa = ba = bb = ca = cb = cc = da = db = dc = dd = spread(0.0)
    for row in range(0, width, LANES):
        x0, x1, x2 = load(centred, a, row), load(centred, a + 1, row), load(centred, a + 2, row)
        w = load(weighted, 3, row)
        da, db, dc, dd = da + w * x0, db + w * x1, dc + w * x2, dd + w * load(centred, a + 3, row)
        w = load(weighted, 2, row)
        ca, cb, cc = ca + w * x0, cb + w * x1, cc + w * x2
        w = load(weighted, 1, row)
        aa, ba, bb = aa + load(weighted, 0, row) * x0, ba + w * x0, bb + w * x1
    scatter[a, a] += total(aa)
    _add_pair(scatter, a + 1, a, ba, bb)
    _add_pair(scatter, a + 2, a, ca, cb)
    scatter[a + 2, a + 2] += total(cc)
    _add_pair(scatter, a + 3, a, da, db)
    _add_pair(scatter, a + 3, a + 2, dc, dd)


@inner
def _add_full_moments(
    values: Floats, mean: Floats, scratch: _Scratch, sums: Floats, scatter: Floats, width: int
) -> None:
    """Fills the scatter's lower half, and some cells of the padding that nobody reads."""
    centred, weighted = scratch.centred, scratch.weighted
    for a in range(0, len(sums), TILE):
        _weigh(values, mean, scratch, a, sums, width)
        _add_corner(scratch, a, scatter, width)
        for b in range(0, a, 2):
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


@inlined
def _gather(values: Floats, component: int, scratch: _Scratch, width: int) -> int:
    """Copy the rows that the component touches to the front of `centred`. Returns their number in whole vectors."""
    centred, lines, density, chosen = scratch.centred, scratch.lines, scratch.density, scratch.places
    count = 0
    for row in range(width):
        chosen[count], lines[_PULL, count] = row, lines[_PULL, row]
        count += density[component, row] > _NEGLIGIBLE
    store(lines, _PULL, count, spread(0.0))
    for a in range(0, len(values), TILE):
        b, c, d = min(a + 1, len(values) - 1), min(a + 2, len(values) - 1), min(a + 3, len(values) - 1)
        for place in range(count):
            at = np.uint64(chosen[place])
            centred[a, place], centred[a + 1, place] = values[a, at], values[b, at]
            centred[a + 2, place], centred[a + 3, place] = values[c, at], values[d, at]
    return (count + LANES - 1) // LANES * LANES


@inlined
def _add_counts(terms: Terms, component: int, scratch: _Scratch, counts: Floats, width: int) -> float:
    """Fill the _SHARE and _PULL lines, and add up each. Returns how many rows the component touches."""
    lines, density, distance, degrees = scratch.lines, scratch.density, scratch.distance, terms.degrees
    count = pulls = touched = spread(0.0)
    for row in range(0, width, LANES):
        relative = load(density, component, row)
        share = pull = load(lines, _SCALE, row) * relative
        if degrees < math.inf:
            squared = load(distance, component, row)
            squared = if_greater(_FARTHEST, squared, squared, _FARTHEST)
            pull = share * (load(lines, _KNOWN, row) + degrees) / (squared + degrees)
        store(lines, _SHARE, row, share)
        store(lines, _PULL, row, pull)
        count, pulls, touched = count + share, pulls + pull, touched + if_greater(relative, _NEGLIGIBLE, 1.0, 0.0)
    counts[0, component] += total(count)
    counts[1, component] += total(pulls)
    return float(total(touched))


@inner
def _add_block(blocks: Blocks, block: int, terms: Terms, scratch: _Scratch, totals: Totals, chunk: int) -> None:
    values, codes, weights, lines = blocks.values[block], blocks.codes[block], blocks.weights, scratch.lines
    width, incomplete = _shape_of(blocks, block)
    _densities(blocks, block, terms, scratch, width, incomplete)
    best = doubt = spread(0.0)
    for row in range(0, width, LANES):
        weight, summed = load(weights, block, row), load(lines, _SUM, row)
        best, doubt = best + weight * load(lines, _TOP, row), doubt + weight * log(summed)
        store(lines, _SCALE, row, weight / summed)
    totals.scores[chunk, 0] += total(best + doubt)
    totals.scores[chunk, 1] += total(doubt)
    for component in range(len(terms.means)):
        touched = _add_counts(terms, component, scratch, totals.counts[chunk], width)
        mean, sums, scatter = terms.means[component], totals.sums[chunk, component], totals.scatters[chunk, component]
        plain = not (incomplete or terms.diagonal)
        if plain and len(mean) == 2:
            _add_plane_moments(values, mean, lines, sums, scatter, width)
        elif plain and touched * (len(mean) + 8) < width * (len(mean) - 1):  # Where gathering was found to pay.
            _add_full_moments(scratch.centred, mean, scratch, sums, scatter, _gather(values, component, scratch, width))
        elif plain:
            _add_full_moments(values, mean, scratch, sums, scatter, width)
        else:
            _centre(values, mean, scratch.centred, width)
            if incomplete:
                precision = terms.precisions[component]
                _complete(values, blocks.runs[block], precision, terms.diagonal, scratch, scatter, flag(True))
            if terms.diagonal:
                _add_diagonal_moments(scratch, sums, scatter, width)
            else:
                _add_full_moments(scratch.centred, scratch.whitened_means[-1], scratch, sums, scatter, width)
        tallies = totals.tallies[chunk, component]
        for column in range(len(codes)):
            for row in range(width):
                tallies[np.uint32(codes[column, row])] += lines[_SHARE, row]


@compiled
def accumulate(blocks: Blocks, terms: Terms, first_chunk: int, stop_chunk: int, totals: Totals) -> None:
    """Add each chunk of blocks into that chunk's own totals."""
    scratch = _scratch(terms)
    count, chunks = len(blocks.weights), len(totals.scores)
    for chunk in range(first_chunk, stop_chunk):
        for block in range(count * chunk // chunks, count * (chunk + 1) // chunks):
            _add_block(blocks, block, terms, scratch, totals, chunk)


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
        _densities(blocks, block, terms, scratch, width, incomplete)
        for row in range(min(BLOCK, blocks.rows - block * BLOCK)):
            place = order[block * BLOCK + row]
            log_likelihoods[place] = scratch.lines[_TOP, row] + math.log(scratch.lines[_SUM, row])
            for component in range(posteriors.shape[1]):
                posteriors[place, component] = scratch.density[component, row] / scratch.lines[_SUM, row]
                distances[place, component] = scratch.distance[component, row]


@compiled
def pack(
    values: Floats, origin: Floats, order: Ints, first_block: int, stop_block: int, packed: Floats, runs: Ints
) -> None:
    """Copy rows into blocks in the given order, and mark the runs of incomplete rows."""
    columns = values.shape[1]
    for block in range(first_block, stop_block):
        start = 0
        for row in range(BLOCK):
            # Padding repeats the last row: it has no weight, and it cannot overflow where the real rows do not.
            source = order[min(block * BLOCK + row, len(order) - 1)]
            incomplete = False
            for column in range(columns):
                packed[block, column, row] = values[source, column] - origin[column]
                incomplete |= math.isnan(values[source, column])
            # Padding joins no run, because the scratch lines hold another block's shares out there.
            if incomplete and block * BLOCK + row < len(order):
                for column in range(columns):
                    if math.isnan(packed[block, column, row]) != math.isnan(packed[block, column, start]):
                        start = row
                runs[block, start] += 1
            else:
                start = row
