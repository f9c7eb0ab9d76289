"""EM's statistics from one aggregate query."""

import math
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.lazy import sql
from umbel.methods.auto.model import Space
from umbel.methods.mixture.model import Mixture, Statistics
from umbel.steps.mixture.in_place import densities
from umbel.steps.mixture.in_place.inputs import Cells, Census, pattern_of
from umbel.steps.mixture.in_place.query_chain import Stages, extreme, total
from umbel.steps.mixture.in_place.transform import placed

_SPARE_COLUMNS = 20


def fits(width: int, levels: int, size: int, patterns: int, is_diagonal: bool, most_columns: int) -> bool:
    """Whether a query has room for so many measurements, levels and components."""
    sums = 3 * width + levels if is_diagonal else width * (width + 3) // 2 + levels + patterns
    return max(sums, 4 * size + width * (1 if is_diagonal else size + 1)) + _SPARE_COLUMNS <= most_columns


@dataclass(frozen=True)
class _Gap:
    """Rows that lack these cells, each of which adds its conditional covariance to the scatter."""

    condition: str
    blank: Bools


class SqlSource:
    """`patterns` lists every pattern of blanks, as `Cells.patterns` does. A diagonal family needs none."""

    def __init__(self, cells: Cells, space: Space, census: Census, patterns: list[int], where: str = "") -> None:
        self._cells = cells
        can_lack = cells.weight or census.blank.all()
        self._stages, values, self._codes = cells.stages(where=where or (cells.counts if can_lack else ""))
        self._rows = rows = placed(self._stages, values, space, census)
        if rows.are_blank_together:
            patterns = [0, *[2 ** len(rows.values) - 1] * bool(rows.blank.any())]
        self._patterns = {
            one: np.array([one >> bit & 1 for bit in range(len(rows.values))], bool) for one in patterns if one
        }
        self._pattern = self._stages.add([pattern_of(rows.values, rows.blank)])[0] if self._patterns else ""
        self._known = densities.known_cells(self._stages, rows)

    def statistics(self, mixture: Mixture) -> Statistics:
        text, is_grouped = self.query_for(mixture)
        query = self._cells.query
        answer = query.engine.arrow(text, query.relations)
        table = np.nan_to_num(np.column_stack([column.to_numpy().astype(float) for column in answer.columns]))
        if is_grouped:
            sums = np.zeros((mixture.size, table.shape[1] - 3))
            sums[table[:, 0].astype(int)] = table[:, 3:]
            return self._unpacked(mixture, table[:, 1:3].sum(axis=0), sums)
        return self._unpacked(mixture, table[0, :2], table[0, 2:].reshape(mixture.size, -1))

    def query_for(self, mixture: Mixture) -> tuple[str, bool]:
        """A column for each sum if the select list has room, and otherwise a row for each component."""
        stages, components = self._stages.copy(), range(mixture.size)
        gaps, distances, logs = self._expectations(stages, mixture)
        (top,) = stages.add([extreme("GREATEST", logs)])
        shares = stages.add(densities.share(f"{one} - {top}") for one in logs)
        (whole,) = stages.add([total(shares)])
        weight = "umbel_w * " * bool(self._cells.weight)
        doubt, likelihood = f"LN({whole})", f"({top} + LN({whole}))"
        count = len(self._sums(mixture, "r", "u", ["d"] * len(self._rows.values), ["e"] * len(self._rows.values)))
        if count * mixture.size + _SPARE_COLUMNS <= stages.dialect.most_columns:
            gaps = gaps or [self._plain_gaps(stages, mean) for mean in mixture.means]
            posteriors = [f"{weight}{one} / {whole}" for one in shares]
            rows = stages.add_rows(
                [
                    [posteriors[one], self._pull(stages, mixture, posteriors[one], distances[one]), *gaps[one]]
                    for one in components
                ]
            )
            sums = [
                term
                for mass, pull, *own in rows
                for term in self._sums(mixture, mass, pull or mass, own, [f"{pull} * {gap}" for gap in own])
            ]
            return stages.select([f"SUM({term})" for term in (weight + likelihood, weight + doubt, *sums)]), False
        turn = stages.each_of(mixture.size)

        def own(terms: list[str]) -> str:
            return f"CASE {turn} {' '.join(f'WHEN {place} THEN {term}' for place, term in enumerate(terms))} END"

        (mass,) = stages.add([f"{weight}{own(shares)} / {whole}"])
        if gaps:
            picked = [own(list(column)) for column in zip(*gaps, strict=True)]
        else:
            centres = [stages.by_code(turn, column.tolist()) for column in mixture.means.T]
            picked = [f"COALESCE({x} - {centre}, 0)" for x, centre in zip(self._rows.values, centres, strict=True)]
        pull, *picked = stages.add([self._pull(stages, mixture, mass, own(distances)), *picked], f"WHERE {mass} > 0")
        pulled = [f"{pull} * {gap}" for gap in picked]
        sums = self._sums(mixture, mass, pull, picked, pulled if mixture.diagonal else stages.add(pulled))
        totals = [f"SUM({term})" for term in (f"{mass} * {likelihood}", f"{mass} * {doubt}", *sums)]
        return stages.select([turn, *totals], f"GROUP BY {turn}"), True

    def _expectations(self, stages: Stages, mixture: Mixture) -> tuple[list[list[str]], list[str], list[str]]:
        """Each component's deviations, if blanks made them dear; its distance; and its log-density."""
        rows, gaps = self._rows, list[list[str]]()
        if mixture.diagonal:
            parts = [
                densities.independent(stages, rows, *one)
                for one in zip(mixture.means, mixture.covariances, strict=True)
            ]
        else:
            gaps = stages.add_rows(
                [self._completed(stages, *one) for one in zip(mixture.means, mixture.covariances, strict=True)]
            )
            parts = [
                (densities.quadratic(stages, np.linalg.inv(covariance), own), self._half_log_det(stages, covariance))
                for covariance, own in zip(mixture.covariances, gaps, strict=True)
            ]
        distances = [distance for distance, _ in parts]
        distances = distances if math.isinf(mixture.degrees) else stages.add(distances)
        logs = stages.add(
            densities.log_density(
                stages, mixture, one, distances[one], parts[one][1], self._known, self._codes, self._cells.levels
            )
            for one in range(mixture.size)
        )
        return gaps if self._patterns else [], distances, logs

    def _plain_gaps(self, stages: Stages, mean: Floats) -> list[str]:
        gaps = densities.deviations(stages, self._rows.values, mean)
        return [f"COALESCE({gap}, 0)" if blank else gap for gap, blank in zip(gaps, self._rows.blank, strict=True)]

    def _completed(self, stages: Stages, mean: Floats, covariance: Floats) -> list[str]:
        """A blank takes its conditional expectation, which leaves the distance what it is over the known cells."""
        gaps = densities.deviations(stages, self._rows.values, mean)
        branches: list[list[str]] = [[] for _ in gaps]
        for pattern, blank in self._patterns.items():
            slopes = np.linalg.solve(covariance[np.ix_(~blank, ~blank)], covariance[np.ix_(~blank, blank)]).T
            known = [gap for gap, lacks in zip(gaps, blank, strict=True) if not lacks]
            for place, row in zip(np.flatnonzero(blank).tolist(), slopes, strict=True):
                branches[place].append(f"WHEN {pattern} THEN {stages.linear(row, known)}")
        return [
            f"COALESCE({gap}, CASE {self._pattern} {' '.join(own)} END)" if own else gap
            for gap, own in zip(gaps, branches, strict=True)
        ]

    def _half_log_det(self, stages: Stages, covariance: Floats) -> str:
        def of(known: Bools) -> str:
            return stages.number(np.linalg.slogdet(covariance[np.ix_(known, known)])[1] / 2)

        whens = " ".join(f"WHEN {pattern} THEN {of(~blank)}" for pattern, blank in self._patterns.items())
        whole = of(np.ones(len(covariance), bool))
        return f"CASE {self._pattern} {whens} ELSE {whole} END" if whens else whole

    def _pull(self, stages: Stages, mixture: Mixture, mass: str, distance: str) -> str:
        degrees = stages.number(mixture.degrees)
        return (
            mass if math.isinf(mixture.degrees) else f"{mass} * ({degrees} + {self._known}) / ({degrees} + {distance})"
        )

    def _gaps(self, mixture: Mixture) -> list[_Gap]:
        if not mixture.diagonal:
            return [_Gap(f"{self._pattern} = {pattern}", blank) for pattern, blank in self._patterns.items()]
        alone = np.eye(len(self._rows.values), dtype=bool)
        return [
            _Gap(f"{self._rows.values[one]} IS NULL", alone[one]) for one in np.flatnonzero(self._rows.blank).tolist()
        ]

    def _sums(self, mixture: Mixture, mass: str, pull: str, gaps: list[str], pulled: list[str]) -> list[str]:
        """What to sum for one component."""
        if mixture.diagonal:
            products = [f"{one} * {gap}" for one, gap in zip(pulled, gaps, strict=True)]
        else:
            products = [f"{one} * {gap}" for place, one in enumerate(pulled) for gap in gaps[: place + 1]]
        tests = [
            f"{code} = {level}"
            for code, count in zip(self._codes, self._cells.levels, strict=True)
            for level in range(count)
        ]
        tests += [gap.condition for gap in self._gaps(mixture)]
        return [mass, pull, *pulled, *products, *(sql.cases([(test, mass)]) for test in tests)]

    def _unpacked(self, mixture: Mixture, scores: Floats, table: Floats) -> Statistics:
        size, width = mixture.means.shape
        products = width if mixture.diagonal else width * (width + 1) // 2
        counts, pulls, sums, scatters, tallies, lacking = np.split(
            table, np.cumsum([1, 1, width, products, sum(self._cells.levels)]), axis=1
        )
        if not mixture.diagonal:
            lower = np.zeros((size, width, width))
            lower[:, *np.tril_indices(width)] = scatters
            scatters = lower + np.tril(lower, -1).transpose(0, 2, 1)
        for gap, masses in zip(self._gaps(mixture), lacking.T, strict=True):
            for component, covariance in enumerate(mixture.covariances):
                if mixture.diagonal:
                    scatters[component] += masses[component] * covariance * gap.blank
                else:
                    block = np.ix_(gap.blank, gap.blank)
                    scatters[component][block] += masses[component] * np.linalg.inv(np.linalg.inv(covariance)[block])
        return Statistics(float(scores[0]), float(scores[1]), counts[:, 0], pulls[:, 0], sums, scatters, tallies)
