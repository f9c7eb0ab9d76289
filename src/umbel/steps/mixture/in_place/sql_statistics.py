"""EM's statistics from one aggregate query."""

import math

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.lazy import sql
from umbel.methods.auto.model import Space
from umbel.methods.mixture.model import Mixture, Statistics
from umbel.steps.mixture.in_place import densities
from umbel.steps.mixture.in_place.pruning import is_worth_pruning, pruned_distances
from umbel.steps.mixture.in_place.query_chain import QueryChain, extreme, level_tests, lower_products, total
from umbel.steps.mixture.in_place.sql_columns import ColumnStats, SqlColumns, pattern_of
from umbel.steps.mixture.in_place.transform import transformed

_SPARE_COLUMNS = 20


def fits(width: int, levels: int, size: int, patterns: int, is_diagonal: bool, most_columns: int) -> bool:
    """Whether a query has room for so many measurements, levels and components."""
    sums = 3 * width + levels if is_diagonal else width * (width + 3) // 2 + levels + patterns
    return max(sums, 4 * size + width * (1 if is_diagonal else size + 1)) + _SPARE_COLUMNS <= most_columns


class SqlSource:
    """`patterns` lists every pattern of blanks, as `SqlColumns.patterns` does. A diagonal family needs none."""

    def __init__(self, columns: SqlColumns, space: Space, stats: ColumnStats, patterns: list[int]) -> None:
        self._columns = columns
        can_lack = columns.weight or stats.blank.all()
        self._chain, values, self._codes = columns.chain(where=columns.takes_part if can_lack else "")
        self._rows = rows = transformed(self._chain, values, space, stats)
        if rows.are_blank_together:
            patterns = [0, 2 ** len(rows.values) - 1] if rows.blank.any() else [0]
        bits = range(len(rows.values))
        self._patterns = {mask: np.array([mask >> bit & 1 for bit in bits], bool) for mask in patterns if mask}
        self._pattern = self._chain.add([pattern_of(rows.values, rows.blank)])[0] if self._patterns else ""
        self._known = densities.known_cells(self._chain, rows)

    def statistics(self, mixture: Mixture) -> Statistics:
        text, is_grouped = self.query_for(mixture)
        table = self._columns.ask(text)
        if is_grouped:
            sums = np.zeros((mixture.size, table.shape[1] - 3))
            sums[table[:, 0].astype(int)] = table[:, 3:]
            return self._unpacked(mixture, table[:, 1:3].sum(axis=0), sums)
        return self._unpacked(mixture, table[0, :2], table[0, 2:].reshape(mixture.size, -1))

    def query_for(self, mixture: Mixture) -> tuple[str, bool]:
        """A column for each sum if the select list has room, and otherwise a row for each component."""
        chain, components = self._chain.copy(), range(mixture.size)
        gaps, distances, logs = self._expectations(chain, mixture)
        (top,) = chain.add([extreme("GREATEST", logs)])
        shares = chain.add(densities.share(f"{log} - {top}") for log in logs)
        (share_sum,) = chain.add([total(shares)])
        weight = "umbel_w * " if self._columns.weight else ""
        doubt, likelihood = f"LN({share_sum})", f"({top} + LN({share_sum}))"
        count = len(self._sums(mixture, "r", "u", ["d"] * len(self._rows.values), ["e"] * len(self._rows.values)))
        if count * mixture.size + _SPARE_COLUMNS <= chain.dialect.most_columns:
            gaps = gaps or [self._plain_gaps(chain, mean) for mean in mixture.means]
            posteriors = [f"{weight}{share} / {share_sum}" for share in shares]
            pulls = [self._pull(chain, mixture, *pair) for pair in zip(posteriors, distances, strict=True)]
            rows = chain.add_rows([[posteriors[k], pulls[k], *gaps[k]] for k in components])
            sums = []
            for mass, pull, *offsets in rows:
                sums += self._sums(mixture, mass, pull or mass, offsets, [f"{pull} * {gap}" for gap in offsets])
            return chain.select([f"SUM({term})" for term in (weight + likelihood, weight + doubt, *sums)]), False
        turn = chain.each_of(mixture.size)

        def by_turn(terms: list[str]) -> str:
            return f"CASE {turn} {' '.join(f'WHEN {index} THEN {term}' for index, term in enumerate(terms))} END"

        (mass,) = chain.add([f"{weight}{by_turn(shares)} / {share_sum}"])
        if gaps:
            picked = [by_turn(list(column)) for column in zip(*gaps, strict=True)]
        else:
            centres = [chain.by_code(turn, column.tolist()) for column in mixture.means.T]
            picked = [f"COALESCE({x} - {centre}, 0)" for x, centre in zip(self._rows.values, centres, strict=True)]
        pull, *picked = chain.add([self._pull(chain, mixture, mass, by_turn(distances)), *picked], f"WHERE {mass} > 0")
        pulled = [f"{pull} * {gap}" for gap in picked]
        sums = self._sums(mixture, mass, pull, picked, pulled if mixture.diagonal else chain.add(pulled))
        totals = [f"SUM({term})" for term in (f"{mass} * {likelihood}", f"{mass} * {doubt}", *sums)]
        return chain.select([turn, *totals], f"GROUP BY {turn}"), True

    def _expectations(self, chain: QueryChain, mixture: Mixture) -> tuple[list[list[str]], list[str], list[str]]:
        """Each component's deviations, if blanks made them dear; its distance; and its log-density."""
        rows, levels, gaps = self._rows, self._columns.levels, list[list[str]]()
        components = list(zip(mixture.means, mixture.covariances, strict=True))
        if mixture.diagonal:
            parts = [densities.independent(chain, rows, mean, variances) for mean, variances in components]
            distances, halves = map(list, zip(*parts, strict=True))
        else:
            gaps = chain.add_rows([self._completed(chain, mean, covariance) for mean, covariance in components])
            halves = [self._half_log_det(chain, covariance) for covariance in mixture.covariances]
            precisions = np.linalg.inv(mixture.covariances)
            distances = [densities.quadratic(chain, *pair) for pair in zip(precisions, gaps, strict=True)]

        def log_density(k: int, distance: str) -> str:
            return densities.log_density(chain, mixture, k, distance, halves[k], self._known, self._codes, levels)

        if gaps and is_worth_pruning(mixture):
            distances = pruned_distances(chain, mixture, gaps[0], distances, log_density)
        distances = distances if math.isinf(mixture.degrees) else chain.add(distances)
        return gaps if self._patterns else [], distances, chain.add(map(log_density, range(mixture.size), distances))

    def _plain_gaps(self, chain: QueryChain, mean: Floats) -> list[str]:
        gaps = densities.deviations(chain, self._rows.values, mean)
        return [f"COALESCE({gap}, 0)" if blank else gap for gap, blank in zip(gaps, self._rows.blank, strict=True)]

    def _completed(self, chain: QueryChain, mean: Floats, covariance: Floats) -> list[str]:
        """A blank takes its conditional expectation, which leaves the distance what it is over the known cells."""
        gaps = densities.deviations(chain, self._rows.values, mean)
        branches: list[list[str]] = [[] for _ in gaps]
        for pattern, blank in self._patterns.items():
            slopes = np.linalg.solve(covariance[np.ix_(~blank, ~blank)], covariance[np.ix_(~blank, blank)]).T
            known = [gap for gap, lacks in zip(gaps, blank, strict=True) if not lacks]
            for index, row in zip(np.flatnonzero(blank).tolist(), slopes, strict=True):
                branches[index].append(f"WHEN {pattern} THEN {chain.linear(row, known)}")
        return [
            f"COALESCE({gap}, CASE {self._pattern} {' '.join(whens)} END)" if whens else gap
            for gap, whens in zip(gaps, branches, strict=True)
        ]

    def _half_log_det(self, chain: QueryChain, covariance: Floats) -> str:
        def of(known: Bools) -> str:
            return chain.number(np.linalg.slogdet(covariance[np.ix_(known, known)])[1] / 2)

        whens = " ".join(f"WHEN {pattern} THEN {of(~blank)}" for pattern, blank in self._patterns.items())
        complete = of(np.ones(len(covariance), bool))
        return f"CASE {self._pattern} {whens} ELSE {complete} END" if whens else complete

    def _pull(self, chain: QueryChain, mixture: Mixture, mass: str, distance: str) -> str:
        degrees = chain.number(mixture.degrees)
        pulled = f"{mass} * ({degrees} + {self._known}) / ({degrees} + {distance})"
        return mass if math.isinf(mixture.degrees) else pulled

    def _blanks(self, mixture: Mixture) -> list[tuple[str, Bools]]:
        """Conditions, and the cells that their rows lack. Each row adds its conditional covariance to the scatter."""
        if not mixture.diagonal:
            return [(f"{self._pattern} = {pattern}", blank) for pattern, blank in self._patterns.items()]
        alone = np.eye(len(self._rows.values), dtype=bool)
        return [(f"{self._rows.values[i]} IS NULL", alone[i]) for i in np.flatnonzero(self._rows.blank).tolist()]

    def _sums(self, mixture: Mixture, mass: str, pull: str, gaps: list[str], pulled: list[str]) -> list[str]:
        """What to sum for one component."""
        if mixture.diagonal:
            products = [f"{term} * {gap}" for term, gap in zip(pulled, gaps, strict=True)]
        else:
            products = lower_products(pulled, gaps)
        tests = level_tests(self._codes, self._columns.levels) + [test for test, _ in self._blanks(mixture)]
        return [mass, pull, *pulled, *products, *(sql.cases([(test, mass)]) for test in tests)]

    def _unpacked(self, mixture: Mixture, scores: Floats, table: Floats) -> Statistics:
        size, width = mixture.means.shape
        products = width if mixture.diagonal else width * (width + 1) // 2
        ends = np.cumsum([1, 1, width, products, sum(self._columns.levels)])
        counts, pulls, sums, scatters, tallies, lacking = np.split(table, ends, axis=1)
        if not mixture.diagonal:
            lower = np.zeros((size, width, width))
            lower[:, *np.tril_indices(width)] = scatters
            scatters = lower + np.tril(lower, -1).transpose(0, 2, 1)
        for (_, blank), masses in zip(self._blanks(mixture), lacking.T, strict=True):
            for component, covariance in enumerate(mixture.covariances):
                if mixture.diagonal:
                    scatters[component] += masses[component] * covariance * blank
                else:
                    block = np.ix_(blank, blank)
                    scatters[component][block] += masses[component] * np.linalg.inv(np.linalg.inv(covariance)[block])
        return Statistics(float(scores[0]), float(scores[1]), counts[:, 0], pulls[:, 0], sums, scatters, tallies)
