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
from umbel.results.description import MOST_RULES, Description, Feature, Rule, rule_text
from umbel.results.figures import RowFigures
from umbel.steps.mixture.in_place.backends import BOUND_BIT, UNLIKE_BIT, Question, Workplace
from umbel.steps.mixture.in_place.inputs import code_of, number_of
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.scatters import Plots

_MOST_COLUMNS, _EDGES, _GRID = 120, 32, 36


class Survey:
    """Rules are sought on the sample, and it says where to put each column's bins."""

    def __init__(
        self, work: Workplace, model: MixtureModel, sampled: Description, figures: RowFigures, plots: Plots
    ) -> None:
        self._query, self._model = work.cells.query, model
        self.features = sorted(sampled.features, key=lambda one: one.part.role != Role.USED)[:_MOST_COLUMNS]
        used = [one for one in self.features if one.part.role == Role.USED]
        self._rules = figures.conditions(used, MOST_RULES)
        self._texts = [rule_text(conditions, used) for conditions in self._rules]
        self._edges = {one.input.name: _edges(one, figures) for one in self.features if one.input.type != "category"}
        self._pair = plots.pair(sampled.ranked)
        self._grids = [
            model.clusters.space.scales[one].undo(np.linspace(*plots.extent(one), _GRID + 1)) for one in self._pair
        ]
        questions = [
            *map(self._of_column, self.features),
            *(self._of_rule(one, used) for one in self._rules),
            self._of_grid(work),
        ]
        flags, *tables, self._cells = work.tallies(model.clusters, questions)
        self._columns = {one.input.name: table[:, 1:] for one, table in zip(self.features, tables, strict=False)}
        self._matches = [table[1, 1:, 0] for table in tables[len(self.features) :]]
        self.sizes, self.masses = flags[0, 1:].sum(axis=1).astype(int).tolist(), flags[1, 1:].sum(axis=1).tolist()
        self.unassigned = int(flags[0, 0].sum())
        self.unlike = int(flags[0][:, np.arange(4) & UNLIKE_BIT > 0].sum())
        self.quality = float(flags[1][:, np.arange(4) & BOUND_BIT > 0].sum() / flags[1].sum())

    def contrast(self, feature: Feature) -> Contrast:
        counts, weights = self._columns[feature.input.name]
        return contrast_of_counts(weights, counts.sum(axis=1), feature.input.type != "category")

    def quantiles(self, feature: Feature) -> list[list[float] | None]:
        weights = self._columns[feature.input.name][1]
        return [quantiles_of_counts(row, self._edges[feature.input.name]) for row in (*weights, weights.sum(axis=0))]

    def level_counts(self, feature: Feature) -> Floats:
        return np.asarray(self._columns[feature.input.name][1])

    def rules(self, used: Sequence[Feature]) -> list[Rule]:
        return [
            Rule(
                text,
                float(matched[label] / (matched.sum() or 1.0)),
                float(matched[label] / (self.masses[label] or 1.0)),
            )
            for label, (text, matched) in enumerate(zip(self._texts, self._matches, strict=True))
        ]

    def scatters(self) -> list[Scatter]:
        """A dot for each cluster in each cell of a grid."""
        if not self._pair:
            return []
        labels, cells = np.nonzero(counts := self._cells[0, 1:])
        values = np.full((len(cells), len(self._model.clusters.space.scales)), np.nan)
        for column, grid, places in zip(self._pair, self._grids, (cells % _GRID, cells // _GRID), strict=False):
            values[:, column] = (grid[places] + grid[places + 1]) / 2
        sizes = counts[labels, cells].astype(int).tolist()
        plots = Plots(
            self._model,
            Data.of_values(values),
            labels + 1,
            np.zeros(len(cells), bool),
            [counted(size, "row") for size in sizes],
        )
        return [replace(plots.in_own_units(self._pair), counts=sizes)]

    def _value(self, feature: Feature) -> str:
        field = self._query.fields[feature.input.name]
        column = f"({field.unscaled})" if field.unscaled else field.sql
        if feature.input.type == "category":
            return code_of(column, field.type, feature.input.levels)
        return number_of(column, feature.input)

    def _of_column(self, feature: Feature) -> Question:
        """A bin for each edge's own value, and one for each stretch between."""
        if feature.input.type == "category":
            return Question(self._value(feature), len(feature.input.levels))
        x, edges = self._value(feature), self._edges[feature.input.name].tolist()
        bins = [
            sql.cases([(sql.equals(x, edge), str(2 * place + 1))], str(2 * place)) for place, edge in enumerate(edges)
        ]
        return Question(
            sql.cases([(f"{x} IS NOT NULL", by_interval(x, edges, [*bins, str(2 * len(edges))]))]), 2 * len(edges) + 1
        )

    def _of_rule(self, conditions: list[Condition], used: list[Feature]) -> Question:
        tests = [
            f"{self._value(used[one.column])} "
            + (
                f"IN ({', '.join(map(str, one.levels))})"
                if one.test == "in"
                else f"{one.test} {sql.value(one.threshold)}"
            )
            for one in conditions
        ]
        return Question(sql.cases([(" AND ".join(tests), "0")]) if tests else "0", 1)

    def _of_grid(self, work: Workplace) -> Question:
        places = [
            sql.cases(
                [
                    (
                        f"{x} IS NOT NULL",
                        by_interval(x, grid[1:-1].tolist(), [str(unit * place) for place in range(_GRID)]),
                    )
                ]
            )
            for x, grid, unit in zip(
                (work.cells.values[one] for one in self._pair), self._grids, (1, _GRID), strict=False
            )
        ]
        return Question(" + ".join(places) or "0", _GRID**2)


def _edges(feature: Feature, figures: RowFigures) -> Floats:
    """Values of the sample: spread evenly, and near each quantile that is wanted."""
    known = np.sort(feature.cells[np.isfinite(feature.cells)])
    if not len(known):
        return np.zeros(1)
    wanted = [one for own in figures.quantiles(feature)[-30:] for one in own or ()]
    shares = [*np.linspace(0, 1, _EDGES + 1), *QUANTILES, 0.002, 0.01, 0.99, 0.998]
    places = [
        *(np.array(shares) * (len(known) - 1)).astype(int),
        *np.searchsorted(known, wanted).clip(max=len(known) - 1),
    ]
    return np.unique(known[places]).astype(float)


def sizes_of(work: Workplace, model: ClusterModel) -> Floats:
    return np.asarray(work.tallies(model, [])[0][1, 1:].sum(axis=1))
