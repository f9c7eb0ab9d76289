"""Simulated rows that cluster as a server's do, learned from aggregates over a sample that stays there.

The sample is halved again and again, and each cell's moments give rough rows. A mixture fitted to those is then
refitted on the real sample, which undoes what the halving left. Its draws take each column's own distribution by rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.methods.discovery.model import Space
from umbel.methods.discovery.trial import Settings, Trial
from umbel.methods.features.scales import fit_scale
from umbel.methods.mixture.em import Stopping, run_em
from umbel.methods.mixture.model import Data, Mixture
from umbel.methods.mixture.search import Plan
from umbel.pushdown.cells import MOST_PATTERNS, Cells, Census, pattern_of
from umbel.pushdown.placing import placed
from umbel.pushdown.sql_statistics import SqlSource, fits
from umbel.tables.lazy import sql

MOST_MEASUREMENTS, MOST_LEVELS = 45, 400
_ROWS_DRAWN, _FEWEST_ROWS_IN_A_CELL, _HALVINGS = 4000, 20, 6
_MOST_FEATURES, _TAME, _INDICATOR = 46, 6.0, 1.5
_REFITTING = Stopping(12, 5e-4)
_SEARCH = Plan(("VII", "EEI", "VVI", "EEE", "VVV"), starts=2, most=24)


def simulated(cells: Cells, census: Census, columns: Sequence[Floats], seed: int) -> Data:
    """`columns` have each measurement's distribution, in any order."""
    if len(cells.values) > MOST_MEASUREMENTS or sum(cells.levels) > MOST_LEVELS:
        raise UmbelError(
            f"--no-fetch chooses among up to {MOST_MEASUREMENTS} measurements and {MOST_LEVELS} values of categories. "
            "Name fewer with --columns.",
            "no_fetch",
        )
    progress.stage("Summing up a sample on the server")
    space, random = Space(tuple(fit_scale(column) for column in columns)), np.random.default_rng(seed)
    count = min(cells.query.size, _ROWS_DRAWN)

    def drawn(mixture: Mixture) -> Data:
        data = mixture.draw(count, cells.levels, random)[0].take(random.permutation(count))
        # The columns' own distributions are unweighted.
        return replace(data, values=space.in_units(data.values) if cells.weight else _by_rank(data.values, columns))

    rough = drawn(_Halving(cells, census, space).mixture())
    every = range(len(columns) + len(cells.levels))
    fit = Trial(rough, every, space.scales, Settings(plain=True, plan=_SEARCH, seed=seed)).best
    patterns = cells.patterns(census.blank)[:MOST_PATTERNS]
    shape = len(columns), sum(cells.levels), fit.mixture.size, len(patterns), fit.mixture.diagonal
    if not fits(*shape, cells.query.engine.dialect.most_columns):
        return rough
    progress.stage("Fitting the sample on the server")
    where = f"{cells.counts} AND {pattern_of(cells.values, census.blank)} IN ({', '.join(map(str, patterns))})"
    source = SqlSource(cells, space, census, patterns, where)
    return drawn(
        run_em(source, fit.mixture, replace(fit.constraints, prior_rows=1.0), _REFITTING, recoveries=0).mixture
    )


def _by_rank(values: Floats, columns: Sequence[Floats]) -> Floats:
    matched = np.empty(values.shape)
    for place, column in enumerate(columns):
        known = np.sort(column[np.isfinite(column)])
        matched[np.argsort(values[:, place]), place] = known[
            ((np.arange(len(values)) + 0.5) * len(known) / len(values)).astype(int)
        ]
    return matched


@dataclass(frozen=True)
class _Cell:
    rows: int
    weight: float
    mean: Floats
    covariance: Floats
    tallies: Floats


class _Halving:
    """Cuts each cell across its longest axis, at its mean. Cell n becomes the cells 2n and 2n + 1."""

    def __init__(self, cells: Cells, census: Census, space: Space) -> None:
        self._cells = cells
        self._stages, values, codes = cells.stages(where=cells.counts)
        scaled = placed(self._stages, values, space, census).values
        self._indicators = [
            f"CASE WHEN {code} = {level} THEN 1 ELSE 0 END"
            for code, count in zip(codes, cells.levels, strict=True)
            for level in range(count)
        ]
        tame = [f"LEAST(GREATEST(COALESCE({x}, 0), {-_TAME}), {_TAME})" for x in scaled]
        marks = [f"{self._stages.number(_INDICATOR)} * {one}" for one in self._indicators[: _MOST_FEATURES - len(tame)]]
        self._features = self._stages.add([*tame, *marks])

    def mixture(self) -> Mixture:
        cuts: dict[int, tuple[Floats, float]] = {}
        for halving in range(_HALVINGS + 1):
            cells = self._moments(cuts)
            large = {name: one for name, one in cells.items() if one.rows >= 2 * _FEWEST_ROWS_IN_A_CELL}
            if not large or halving == _HALVINGS:
                break
            for name, one in large.items():
                axis = np.linalg.eigh(one.covariance)[1][:, -1]
                cuts[name] = axis, float(axis @ one.mean)
        width, levels = len(self._cells.values), self._cells.levels
        weights, means, covariances, tallies = (
            np.array([getattr(one, part) for one in cells.values()])
            for part in ("weight", "mean", "covariance", "tallies")
        )
        parts = np.split(tallies + 1e-9, np.cumsum(levels, dtype=int), axis=1)
        shares = np.hstack([*(part / part.sum(axis=1, keepdims=True) for part in parts[:-1]), parts[-1]])
        return Mixture(
            weights / weights.sum(), means[:, :width], covariances[:, :width, :width] + 1e-6 * np.eye(width), shares
        )

    def _moments(self, cuts: dict[int, tuple[Floats, float]]) -> dict[int, _Cell]:
        stages, features, query = self._stages.copy(), self._features, self._cells.query

        def cell_of(name: int) -> str:
            if name not in cuts:
                return str(name)
            below = f"{stages.linear(cuts[name][0], features)} < {stages.number(cuts[name][1])}"
            return sql.cases([(below, cell_of(2 * name))], cell_of(2 * name + 1))

        (cell,), weight = stages.add([cell_of(1)]), "umbel_w * " * bool(self._cells.weight)
        products = [f"{one} * {other}" for place, one in enumerate(features) for other in features[: place + 1]]
        sums = [f"SUM({weight}{term})" for term in ("1", *features, *products, *self._indicators)]
        answer = query.engine.arrow(
            stages.select([cell, "COUNT(*)", *sums], f"GROUP BY {cell} ORDER BY {cell}"), query.relations
        )
        found, width = {}, len(features)
        for name, rows, mass, *rest in np.column_stack([column.to_numpy().astype(float) for column in answer.columns]):
            mean, squares, tallies = np.split(np.array(rest) / mass, [width, width + len(products)])
            lower = np.zeros((width, width))
            lower[np.tril_indices(width)] = squares
            found[int(name)] = _Cell(
                int(rows), mass, mean, lower + np.tril(lower, -1).T - np.outer(mean, mean), tallies
            )
        return found
