"""Sums a sample up where it lies, as the moments of small parts, and gives rows that have those moments.

A Gaussian's likelihood depends on rows only through their moments. So a mixture whose components each hold whole parts
scores the same on these rows as on the server's, and the parts are cut at the gaps where components end.
"""

from dataclasses import dataclass

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import sql
from umbel.methods.auto.model import Space
from umbel.methods.data import Data
from umbel.steps.mixture.in_place.query_chain import QueryChain, level_tests, lower_products
from umbel.steps.mixture.in_place.sql_columns import ColumnStats, SqlColumns
from umbel.steps.mixture.in_place.transform import transformed

MOST_MEASUREMENTS, MOST_LEVELS = 45, 400
_MOST_PARTS, _MOST_ROUNDS, _MOST_FEATURES, _FENCE, _INDICATOR = 64, 9, 46, 6.0, 0.5
_FEWEST_ROWS_FOR_QUANTILES, _SHARES = 100, np.arange(1, 25) / 25
_WHITENING, _LEAST_VARIANCE = 0.5, 1e-3
_FLAT = 2.4  # halfway between the kurtosis of a uniform and of a normal


@dataclass(frozen=True)
class _Part:
    rows: int
    weight: float
    mean: Floats
    covariance: Floats
    kurtosis: float  # the mean over the measurements
    tallies: Floats


@dataclass(frozen=True)
class _Section:
    """How a large part's rows lie along the axis across which it was cut."""

    mean: Floats
    axis: Floats
    quantiles: Floats

    def shifts(self, values: Floats, marks: Floats) -> Floats:
        """What gives stand-ins those quantiles. Without it they thin out along the cut, which passes for a valley."""
        positions = (np.hstack([values, marks])[:, : len(self.axis)] - self.mean) @ self.axis
        observed, along = np.quantile(positions, _SHARES, method="inverted_cdf"), self.axis[: values.shape[1]]
        if along @ along < 0.5:  # The cut is mostly by categories.
            return np.zeros(values.shape)
        return np.outer(np.interp(positions, observed, self.quantiles - observed), along / (along @ along))


def rows_with_the_same_moments(columns: SqlColumns, stats: ColumnStats, space: Space, seed: int) -> Data:
    if len(columns.values) > MOST_MEASUREMENTS or sum(columns.levels) > MOST_LEVELS:
        template = "{no_fetch} chooses among up to {} measurements and {} values of categories."
        raise UmbelError(Hint(template, MOST_MEASUREMENTS, MOST_LEVELS), "no_fetch", Hint("Name fewer with {columns}."))
    progress.stage("Summing up a sample on the server")
    partition, random = _Partition(columns, stats, space), np.random.default_rng(seed)
    named = partition.parts()
    parts = list(named.values())
    edges = np.cumsum([0.0, *(part.weight for part in parts)])
    counts = np.diff(np.round(edges / edges[-1] * sum(part.rows for part in parts))).astype(int)
    sized = [(part, count) for part, count in zip(parts, counts, strict=True) if count]
    values = np.vstack([_values(part, count, len(columns.values), random) for part, count in sized])
    codes = np.vstack([_codes(part, count, columns.levels, random) for part, count in sized])
    names, marks = np.repeat(list(named), counts), _INDICATOR * Data(values, codes, columns.levels).indicators()
    for name, section in sorted(partition.sections.items(), reverse=True):
        depths = np.maximum(np.frexp(names)[1] - name.bit_length(), 0)
        rows = np.flatnonzero(names >> depths == name)
        values[rows] += section.shifts(values[rows], marks[rows])
    return Data(space.in_units(values), codes, columns.levels).take(random.permutation(len(values)))


def _values(part: _Part, count: int, width: int, random: np.random.Generator) -> Floats:
    variances, axes = (array[..., ::-1][..., : count - 1] for array in np.linalg.eigh(part.covariance[:width, :width]))
    # In an evenly filled part a bell would thin out towards each cut, and make a valley of it.
    draws = (random.random if part.kurtosis < _FLAT else random.standard_normal)((count, len(variances)))
    scores = np.linalg.qr(np.column_stack([np.ones(count), draws]))[0][:, 1:]  # The constant column fixes the mean.
    return np.asarray(part.mean[:width] + scores * np.sqrt(count * np.maximum(variances, 0)) @ axes.T)


def _codes(part: _Part, count: int, levels: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    codes = np.empty((count, len(levels)), np.int32)
    for column, shares in enumerate(np.split(part.tallies, np.cumsum(levels, dtype=int))[:-1]):
        places = np.searchsorted(shares.cumsum(), (random.permutation(count) + 0.5) / count)
        codes[:, column] = np.where(places < len(shares), places, -1)
    return codes


def _partial_whitener(covariance: Floats, measured: int) -> Floats:
    """Shrinks the measurements' longer axes, or one factor behind them all would take every cut."""
    whitener = np.eye(len(covariance))
    variances, axes = np.linalg.eigh(covariance[:measured, :measured])
    whitener[:measured, :measured] = axes * np.maximum(variances, _LEAST_VARIANCE) ** (-_WHITENING / 2) @ axes.T
    return whitener


def _longest_axis(covariance: Floats, whitener: Floats) -> Floats:
    axis = whitener @ np.linalg.eigh(whitener @ covariance @ whitener)[1][:, -1]
    return np.asarray(axis / np.linalg.norm(axis)).round(9)


class _Partition:
    """Cuts parts across their longest axes, where that leaves the least variance. Part n becomes 2n and 2n + 1."""

    def __init__(self, columns: SqlColumns, stats: ColumnStats, space: Space) -> None:
        self._columns, self._weight = columns, "umbel_w" if columns.weight else "1"
        self._chain, values, codes = columns.chain(where=columns.takes_part)
        self._indicators = [f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in level_tests(codes, columns.levels)]
        fenced = [
            f"CASE WHEN {x} IS NOT NULL THEN LEAST(GREATEST({x}, {-_FENCE}), {_FENCE}) END"
            for x in transformed(self._chain, values, space, stats).values
        ]
        marks = [f"{self._chain.number(_INDICATOR)} * {indicator}" for indicator in self._indicators]
        self._features = self._chain.add([*fenced, *marks][:_MOST_FEATURES])
        self._cuts: dict[int, tuple[str, float]] = {}  # a part's position along its axis, and where that is cut
        self.sections: dict[int, _Section] = {}

    def parts(self) -> dict[int, _Part]:
        parts = self._moments({1})
        whitener = _partial_whitener(parts[1].covariance, len(self._columns.values))
        for _ in range(_MOST_ROUNDS):
            whitened = {name: whitener @ part.covariance @ whitener for name, part in parts.items()}
            spreads = {name: part.weight * np.trace(whitened[name]) for name, part in parts.items()}
            large = [name for name, part in parts.items() if part.rows >= 2 * MIN_GROUP_SIZE and spreads[name] > 0]
            chosen = sorted(large, key=lambda name: -spreads[name])[: _MOST_PARTS - len(parts)]
            if not chosen or not (cuts := self._best_cuts({name: parts[name] for name in chosen}, whitener)):
                break
            self._cuts |= cuts
            halves = self._moments({2 * name + half for name in cuts for half in (0, 1)})
            parts = {name: part for name, part in parts.items() if name not in cuts} | halves
        return parts

    def _part_of(self, name: int = 1) -> str:
        if name not in self._cuts:
            return str(name)
        position, threshold = self._cuts[name]
        below = f"{position} < {self._chain.number(threshold)}"
        return sql.cases([(below, self._part_of(2 * name))], self._part_of(2 * name + 1))

    def _rows_of(self, names: set[int]) -> tuple[QueryChain, str]:
        chain = self._chain.copy()
        (part,) = chain.add([self._part_of()])
        chain.add([], f"WHERE {part} IN ({', '.join(map(str, sorted(names)))})")
        return chain, part

    def _best_cuts(self, parts: dict[int, _Part], whitener: Floats) -> dict[int, tuple[str, float]]:
        """Each is halfway between two rows, and leaves enough on both sides."""
        (chain, part), positions = self._rows_of(set(parts)), {}
        axes = {name: _longest_axis(moments.covariance, whitener) for name, moments in parts.items()}
        for name, moments in parts.items():
            means = map(chain.number, moments.mean)
            gaps = [f"COALESCE({x} - {mean}, 0)" for x, mean in zip(self._features, means, strict=True)]
            positions[name] = f"({chain.linear(axes[name], gaps)})"
        (x,) = chain.add([f"CASE {part} {' '.join(f'WHEN {name} THEN {x}' for name, x in positions.items())} END"])
        whole = f"PARTITION BY {part}"
        so_far = f"{whole} ORDER BY {x} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
        counts = [f"COUNT(*) OVER ({so_far})", f"COUNT(*) OVER ({whole})"]
        sums = [f"SUM({x}) OVER ({so_far})", f"AVG({x}) OVER ({whole})"]
        left, size, total, mean, following = chain.add([*counts, *sums, f"LEAD({x}) OVER ({whole} ORDER BY {x})"])
        if not self._columns.weight and max(moments.rows for moments in parts.values()) >= _FEWEST_ROWS_FOR_QUANTILES:
            terms = [f"MIN(CASE WHEN {left} >= {chain.number(share)} * {size} THEN {x} END)" for share in _SHARES]
            ending = f"WHERE {size} >= {_FEWEST_ROWS_FOR_QUANTILES} GROUP BY {part}"
            for name, *quantiles in self._columns.ask(chain.select([part, *terms], ending)):
                self.sections[int(name)] = _Section(parts[int(name)].mean, axes[int(name)], np.array(quantiles))
        gain = f"ABS({total} - {left} * {mean}) / SQRT({left} * ({size} - {left}))"
        (rank,) = chain.add(
            [f"ROW_NUMBER() OVER ({whole} ORDER BY {gain} DESC, {x})"],
            f"WHERE {left} >= {MIN_GROUP_SIZE} AND {size} - {left} >= {MIN_GROUP_SIZE} AND {following} - {x} > 1e-9",
        )
        best = chain.select([part, f"({x} + {following}) / 2"], f"WHERE {rank} = 1 ORDER BY {part}")
        return {int(name): (positions[int(name)], threshold) for name, threshold in self._columns.ask(best)}

    def _moments(self, names: set[int]) -> dict[int, _Part]:
        """A blank stands at its part's mean."""
        (chain, part), weight, width = self._rows_of(names), self._weight, len(self._features)
        means = chain.add(
            f"SUM({weight} * {x}) OVER (PARTITION BY {part}) / "
            f"SUM(CASE WHEN {x} IS NOT NULL THEN {weight} END) OVER (PARTITION BY {part})"
            for x in self._features
        )
        gaps = chain.add(f"COALESCE({x} - {mean}, 0)" for x, mean in zip(self._features, means, strict=True))
        products = lower_products(gaps, gaps)
        measured = len(self._columns.values)
        fourths = [f"CASE WHEN ABS({gap}) > 1e-9 THEN POWER({gap}, 4) ELSE 0 END" for gap in gaps[:measured]]
        sums = [f"SUM({weight} * {term})" for term in ("1", *means, *products, *fourths, *self._indicators)]
        parts = {}
        answer = self._columns.ask(chain.select([part, "COUNT(*)", *sums], f"GROUP BY {part} ORDER BY {part}"))
        ends = np.cumsum([width, len(products), measured])
        for name, rows, mass, *rest in answer:
            mean, squares, powers, tallies = np.split(np.array(rest) / mass, ends)
            lower = np.zeros((width, width))
            lower[np.tril_indices(width)] = squares
            kurtosis = float((powers / np.maximum(np.diag(lower)[:measured] ** 2, 1e-36)).sum() / max(measured, 1))
            parts[int(name)] = _Part(int(rows), mass, mean, lower + np.tril(lower, -1).T, kurtosis, tallies)
        return parts
