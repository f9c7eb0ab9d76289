"""The figures that describe clusters, from one pass that only counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import counted
from umbel.core.kinds import Role
from umbel.lazy import sql
from umbel.lazy.cells import by_interval
from umbel.methods.auto.model import ClusterModel
from umbel.methods.data import Data
from umbel.methods.explain.contrasts import QUANTILES, Contrast, contrast_of_counts, quantiles_of_counts
from umbel.methods.explain.rules import Condition
from umbel.report.plot_data import Scatter
from umbel.results.description import MOST_RULES, Description, Feature, Rule, for_rules, rule_text
from umbel.results.figures import RowStatistics
from umbel.steps.mixture.in_place.backends import BOUND_BIT, UNLIKE_BIT, Backend, BinExpression
from umbel.steps.mixture.in_place.sql_columns import value_of
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.scatters import MixtureScatters

_MOST_COLUMNS, _EDGES, _GRID = 120, 32, 36


class AggregateFigures:
    """Rules are sought on the sample, and it says where to put each column's bins."""

    def __init__(
        self,
        backend: Backend,
        model: MixtureModel,
        sampled: Description,
        figures: RowStatistics,
        plots: MixtureScatters,
    ) -> None:
        self._query, self._model = backend.columns.query, model
        self.features = sorted(sampled.features, key=lambda feature: feature.usage.role != Role.USED)[:_MOST_COLUMNS]
        used = for_rules(self.features)
        self._rules = figures.conditions(used, MOST_RULES)
        self._texts = [rule_text(conditions, used) for conditions in self._rules]
        measured = [feature for feature in self.features if feature.input.type != "category"]
        self._edges = {feature.input.name: _edges(feature, figures) for feature in measured}
        self._pair = plots.pair(sampled.ranked)
        scales = model.clusters.space.scales
        self._grids = [scales[column].undo(np.linspace(*plots.extent(column), _GRID + 1)) for column in self._pair]
        of_rules = [self._of_rule(rule, used) for rule in self._rules]
        binnings = [*map(self._of_column, self.features), *of_rules, self._of_grid(backend)]
        flags, *tables, self._grid_counts = backend.tallies(model.clusters, binnings)
        names = [feature.input.name for feature in self.features]
        self._histograms = {name: table[:, 1:] for name, table in zip(names, tables, strict=False)}
        self._matches = [table[1, 1:, 0] for table in tables[len(self.features) :]]
        self.sizes, self.masses = flags[0, 1:].sum(axis=1).astype(int).tolist(), flags[1, 1:].sum(axis=1).tolist()
        self.unassigned = int(flags[0, 0].sum())
        self.unlike = int(flags[0][:, np.arange(4) & UNLIKE_BIT > 0].sum())
        self.quality = float(flags[1][:, np.arange(4) & BOUND_BIT > 0].sum() / flags[1].sum())

    def contrast(self, feature: Feature) -> Contrast:
        counts, weights = self._histograms[feature.input.name]
        if ranks := feature.input.ranked().ranks:
            weights = weights[:, [feature.input.levels.index(level) for level in ranks]]
        return contrast_of_counts(weights, counts.sum(axis=1), feature.input.ranked().type != "category")

    def quantiles(self, feature: Feature) -> list[list[float] | None]:
        weights = self._histograms[feature.input.name][1]
        return [quantiles_of_counts(row, self._edges[feature.input.name]) for row in (*weights, weights.sum(axis=0))]

    def level_counts(self, feature: Feature) -> Floats:
        return np.asarray(self._histograms[feature.input.name][1])

    def rules(self, used: Sequence[Feature]) -> list[Rule]:
        return [
            Rule(text, float(hits[label] / (hits.sum() or 1.0)), float(hits[label] / (self.masses[label] or 1.0)))
            for label, (text, hits) in enumerate(zip(self._texts, self._matches, strict=True))
        ]

    def scatters(self) -> list[Scatter]:
        """A dot for each cluster in each cell of a grid."""
        if not self._pair:
            return []
        labels, squares = np.nonzero(counts := self._grid_counts[0, 1:])
        values = np.full((len(squares), len(self._model.clusters.space.scales)), np.nan)
        for column, grid, places in zip(self._pair, self._grids, (squares % _GRID, squares // _GRID), strict=False):
            values[:, column] = (grid[places] + grid[places + 1]) / 2
        sizes = counts[labels, squares].astype(int).tolist()
        captions = [counted(size, "row") for size in sizes]
        plots = MixtureScatters(self._model, Data.of_values(values), labels + 1, np.zeros(len(squares), bool), captions)
        return [replace(plots.in_own_units(self._pair), counts=sizes)]

    def _value(self, feature: Feature) -> str:
        return value_of(self._query.fields[feature.input.name], feature.input)

    def _of_column(self, feature: Feature) -> BinExpression:
        """A bin for each edge's own value, and one for each stretch between."""
        if feature.input.type == "category":
            return BinExpression(self._value(feature), len(feature.input.levels))
        x, edges = self._value(feature), self._edges[feature.input.name].tolist()
        bins = [sql.cases([(sql.equals(x, edge), str(2 * i + 1))], str(2 * i)) for i, edge in enumerate(edges)]
        return BinExpression(_binned(x, edges, [*bins, str(2 * len(edges))]), 2 * len(edges) + 1)

    def _of_rule(self, conditions: list[Condition], used: list[Feature]) -> BinExpression:
        tests = []
        for condition in conditions:
            is_in = condition.test == "in"
            operand = f"({', '.join(map(str, condition.levels))})" if is_in else sql.value(condition.threshold)
            tests.append(f"{self._value(used[condition.column])} {condition.test.upper()} {operand}")
        return BinExpression(sql.cases([(" AND ".join(tests), "0")]) if tests else "0", 1)

    def _of_grid(self, backend: Backend) -> BinExpression:
        places = [
            _binned(backend.columns.values[column], grid[1:-1].tolist(), [str(unit * place) for place in range(_GRID)])
            for column, grid, unit in zip(self._pair, self._grids, (1, _GRID), strict=False)
        ]
        return BinExpression(" + ".join(places) or "0", _GRID**2)


def _binned(x: str, edges: list[float], bins: list[str]) -> str:
    return sql.cases([(f"{x} IS NOT NULL", by_interval(x, edges, bins))])


def _edges(feature: Feature, figures: RowStatistics) -> Floats:
    """Values of the sample: spread evenly, and near each quantile that is wanted."""
    known = np.sort(feature.cells[np.isfinite(feature.cells)])
    if not len(known):
        return np.zeros(1)
    quantiles = [value for row in figures.quantiles(feature)[-30:] for value in row or ()]
    shares = [*np.linspace(0, 1, _EDGES + 1), *QUANTILES, 0.002, 0.01, 0.99, 0.998]
    even = (np.array(shares) * (len(known) - 1)).astype(int)
    places = [*even, *np.searchsorted(known, quantiles).clip(max=len(known) - 1)]
    return np.unique(known[places]).astype(float)


def sizes_of(backend: Backend, model: ClusterModel) -> Floats:
    return np.asarray(backend.tallies(model, [])[0][1, 1:].sum(axis=1))
