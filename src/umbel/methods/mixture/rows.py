"""Rows in memory as a source of statistics and scores: the Python side of the kernel."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.threads import run_in_shares
from umbel.methods.data import Data
from umbel.methods.mixture import kernel
from umbel.methods.mixture.model import Mixture, Statistics

# Below this many multiplications, waking another thread costs more than it saves.
_WORK_FOR_A_CHUNK = 2_000_000
_MOST_CHUNKS = 64
_CELLS_FOR_ALL_CHUNKS = 4_000_000
_CELLS_IN_A_BATCH = 1_000_000


class RowScores(NamedTuple):
    log_likelihoods: Floats
    posteriors: Floats  # row, component
    distances: Floats  # row, component: squared Mahalanobis distance over the row's known measurements


class PackedRows:
    """One packed copy of the data, measured from `origin`: by default a typical value of each column."""

    def __init__(self, data: Data, weights: Floats | None = None, origin: Floats | None = None) -> None:
        values = np.require(data.values, np.float64, ["C", "W"])
        count, columns = values.shape
        blank = np.isnan(values)
        self._incomplete = bool(blank.any())
        self._order = _by_pattern(blank) if self._incomplete else np.arange(count)
        blocks = -(-count // kernel.BLOCK)
        # The kernel whitens rows before it subtracts means, which is exact enough only near the origin.
        self._origin = _middle(values) if origin is None else np.array(origin, np.float64)
        packed = kernel.aligned(np.empty(blocks * columns * kernel.STRIDE + 8)).reshape(blocks, columns, kernel.STRIDE)
        runs = np.zeros((blocks, kernel.BLOCK), np.int16)
        run_in_shares(
            lambda first, stop: kernel.pack(values, self._origin, self._order, first, stop, packed, runs), blocks
        )

        flat_weights = np.zeros(blocks * kernel.BLOCK)
        flat_weights[:count] = 1.0 if weights is None else weights[self._order]
        self._levels = sum(data.levels)
        codes = np.full((blocks * kernel.BLOCK, len(data.levels)), self._levels, np.int32)
        if data.levels:
            firsts = np.cumsum((0, *data.levels[:-1]))
            codes[:count] = np.where(data.codes < 0, self._levels, data.codes + firsts)[self._order]
        codes = np.ascontiguousarray(codes.reshape(blocks, kernel.BLOCK, len(data.levels)).transpose(0, 2, 1))
        self._blocks = kernel.Blocks(packed, codes, flat_weights.reshape(blocks, kernel.BLOCK), runs, count)

    def statistics(self, mixture: Mixture) -> Statistics:
        size, columns = mixture.means.shape
        shape = (1, columns) if mixture.diagonal else (_padded(columns),) * 2
        chunks = self._chunks(size * (shape[0] * shape[1] + 32 + 16 * self._blocks.codes.shape[1]))
        scores, counts = np.zeros((chunks, 2)), np.zeros((chunks, 2, size))
        sums, scatters = np.zeros((chunks, size, columns)), np.zeros((chunks, size, *shape))
        tallies = np.zeros((chunks, size, self._levels + 1))
        parts = kernel.Totals(scores, counts, sums, scatters, tallies)
        terms = self._terms(mixture)
        run_in_shares(lambda first, stop: kernel.accumulate(self._blocks, terms, first, stop, parts), chunks)
        scores, counts, sums, scatters, tallies = (part.sum(axis=0) if chunks > 1 else part[0] for part in parts)
        scatters = scatters[:, 0] if mixture.diagonal else scatters[:, *_lower_half(columns)]
        return Statistics(float(scores[0]), float(scores[1]), counts[0], counts[1], sums, scatters, tallies[:, :-1])

    def scores(self, mixture: Mixture) -> RowScores:
        count = self._blocks.rows
        scores = RowScores(np.empty(count), np.empty((count, mixture.size)), np.empty((count, mixture.size)))
        terms = self._terms(mixture)
        run_in_shares(
            lambda first, stop: kernel.score_rows(self._blocks, terms, first, stop, self._order, *scores),
            len(self._blocks.weights),
        )
        return scores

    def _chunks(self, cells: int) -> int:
        """A power of two, so that the usual thread counts share the chunks evenly."""
        by_work, by_memory = self._blocks.rows * cells // _WORK_FOR_A_CHUNK, max(2, _CELLS_FOR_ALL_CHUNKS // cells)
        most = min(_MOST_CHUNKS, len(self._blocks.weights), by_work, by_memory)
        return 1 << max(most.bit_length() - 1, 0)

    def _terms(self, mixture: Mixture) -> kernel.Terms:
        size, columns = mixture.means.shape
        if mixture.diagonal:
            precisions = np.ascontiguousarray(1.0 / mixture.covariances[:, None, :])
            whiteners = np.sqrt(precisions)
            half_log_dets = 0.5 * np.log(mixture.covariances).sum(axis=1)
        else:
            whiteners, half_log_dets = inverse_factors(mixture.covariances)
            precisions = whiteners.transpose(0, 2, 1) @ whiteners if self._incomplete else whiteners
        if not math.isfinite(half_log_dets.sum()):
            raise UmbelError("A component's covariance is not positive definite.")
        offsets = (np.log(mixture.weights) - half_log_dets)[:, None] + log_normalisers(columns, mixture.degrees)
        log_shares = np.zeros((size, self._levels + 1))
        np.log(mixture.shares, out=log_shares[:, :-1])
        means = np.subtract(mixture.means, self._origin, order="C")
        return kernel.Terms(means, whiteners, precisions, offsets, log_shares, float(mixture.degrees), mixture.diagonal)


def inverse_factors(covariances: Floats) -> tuple[Floats, Floats]:
    """Inverse Cholesky factors, padded to whole tiles, and half of each log-determinant (NaN if there is none)."""
    size, columns, _ = covariances.shape
    whiteners, half_log_dets = np.zeros((size, _padded(columns), _padded(columns))), np.empty(size)
    kernel.factorise(np.require(covariances, np.float64, ["C", "W"]), whiteners, half_log_dets)
    return whiteners, half_log_dets


def score_in_batches(data: Data, mixture: Mixture) -> Iterator[tuple[slice, RowScores]]:
    """Score every row without ever holding a rows-by-k matrix."""
    length = max(kernel.BLOCK, _CELLS_IN_A_BATCH // mixture.size)
    # An origin taken from the batch would let one row's score depend on the others, and a wild row ruin them all.
    origin = mixture.means[mixture.weights.argmax()]
    for first in range(0, len(data), length):
        batch = slice(first, first + length)
        yield batch, PackedRows(data.take(batch), origin=origin).scores(mixture)


def _middle(values: Floats) -> Floats:
    """A typical value of each column: the median of a few rows."""
    few = np.sort(values[:: max(1, len(values) // 64)], axis=0)
    known = (~np.isnan(few)).sum(axis=0)
    middle: Floats = few[known // 2, np.arange(few.shape[1])]
    return np.nan_to_num(middle)


def _padded(columns: int) -> int:
    return -(-columns // kernel.TILE) * kernel.TILE


def _by_pattern(blank: Bools) -> Ints:
    """An order of the rows with the complete ones first and equal patterns of blanks together."""
    return np.lexsort(np.packbits(blank, axis=1).T)


@cache
def _lower_half(columns: int) -> tuple[Ints, Ints]:
    """Indices that mirror a matrix's lower half."""
    a, b = np.indices((columns, columns))
    return np.maximum(a, b), np.minimum(a, b)


@cache
def log_normalisers(columns: int, degrees: float) -> Floats:
    """The log of the density's constant, for each number of known columns."""
    known = np.arange(columns + 1)
    if math.isinf(degrees):
        return -0.5 * known * math.log(2 * math.pi)
    gammas = np.array([math.lgamma((degrees + count) / 2) - math.lgamma(degrees / 2) for count in known])
    return np.asarray(gammas - 0.5 * known * math.log(degrees * math.pi))
