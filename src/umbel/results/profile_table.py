"""The table that a segmentation is presented with: each column's mean or shares in each cluster, against the total."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtr

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import pick_name
from umbel.core.kinds import Kind, Role
from umbel.methods.explain.column_sums import ColumnSums
from umbel.methods.metrics.proportions import deviance, holm
from umbel.results.summary import ColumnRole

MOST_COLUMNS, MOST_LEVELS, MOST_CLUSTERS = 1000, 60, 200
ALL_ROWS, MEASURES = "All rows", ("mean", "index", "share", "difference")
_FALSE_MARKS = 0.05


@dataclass(frozen=True)
class ProfileLine:
    """Of a measurement, or of one level of a category. Each array has a value for each cluster."""

    column: ColumnRole
    level: str | None
    is_date: bool
    means: Floats
    overall: float
    effects: Floats  # the distance from the overall mean, in the column's deviations
    shares: Floats  # of the column's sum or of the level's rows; NaN where a sum would mean nothing
    chances: Floats  # of so large a difference from the other rows, by chance alone
    marks: Ints | None = None  # 1 or -1 for a real difference. None where the clusters were made to differ

    @property
    def title(self) -> str:
        return self.column.name if self.level is None else f"{self.column.name} = {self.level}"

    @property
    def indices(self) -> Floats:
        """100 is the overall figure."""
        return np.where(np.isnan(self.shares), np.nan, 100 * self.means / (self.overall or np.nan))

    def of_measure(self, measure: str) -> list[float]:
        """With that of all the rows last."""
        has_sum = not np.isnan(self.shares).all()
        marks = np.full(len(self.means), np.nan) if self.marks is None else self.marks
        own, overall = {
            "mean": (self.means, self.overall),
            "index": (self.indices, 100.0 if has_sum else np.nan),
            "share": (self.shares, 1.0 if has_sum else np.nan),
            "difference": (marks, np.nan),
        }[measure]
        return [*own.tolist(), overall]


def profile_lines(
    inputs: Sequence[Input], roles: Mapping[str, ColumnRole], sums: Sequence[ColumnSums]
) -> list[ProfileLine]:
    with np.errstate(divide="ignore", invalid="ignore"):
        lines = [
            line
            for input, own in zip(inputs, sums, strict=True)
            for line in (_of_levels if input.levels else _of_measurement)(input, roles[input.name], own)
        ]
    tested = [place for place, line in enumerate(lines) if line.column.role != Role.USED]
    are_real = holm(np.nan_to_num([lines[place].chances for place in tested], nan=1.0), _FALSE_MARKS)
    for place, is_real in zip(tested, are_real, strict=True):
        lines[place] = replace(lines[place], marks=is_real * np.where(lines[place].effects > 0, 1, -1))
    return lines


def _effective(own: ColumnSums) -> tuple[Floats, Floats]:
    """Kish's number of rows, inside each cluster and outside it."""
    pairs = (own.weights, own.squared_weights), (_others(own.weights), _others(own.squared_weights))
    inside, outside = (np.nan_to_num(weights**2 / squares) for weights, squares in pairs)
    return inside, outside


def _others(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=0) - values)


def _of_measurement(input: Input, role: ColumnRole, own: ColumnSums) -> Iterator[ProfileLine]:
    """A difference must pass both Welch's test and the pooled one, since each errs with some skewed columns."""
    (inside, outside), total = _effective(own), own.weights.sum()
    (mean, square), (other_mean, other_square) = own.sums.T / own.weights, _others(own.sums).T / _others(own.weights)
    overall, variance = own.sums[:, 0].sum() / total, own.sums[:, 1].sum() / total - (own.sums[:, 0].sum() / total) ** 2
    separate = (square - mean**2) / (inside - 1) + (other_square - other_mean**2) / (outside - 1)
    errors = np.sqrt(np.maximum(separate, variance * (1 / inside + 1 / outside)))
    chances = 2 * stdtr(np.minimum(inside, outside) - 1, -np.abs(mean - other_mean) / errors)
    means, is_date = own.centre + own.unit * np.append(mean, overall), input.type == "date"
    if cycle := input.cycle:
        means = (means - cycle.first) % cycle.period + cycle.first
    has_sum = own.is_amount and not (is_date or cycle or role.kind == Kind.YEAR) and means[-1] > 0
    shares = np.nan_to_num(means[:-1] / means[-1]) * own.weights / total if has_sum else np.full(len(mean), np.nan)
    effects = (mean - overall) / np.sqrt(variance)
    yield ProfileLine(role, None, is_date, means[:-1], float(means[-1]), effects, shares, chances)


def _of_levels(input: Input, role: ColumnRole, own: ColumnSums) -> Iterator[ProfileLine]:
    (inside, outside), totals = _effective(own), own.sums.sum(axis=0)
    if ranks := input.ranked().ranks:
        places = np.array([ranks.index(level) + 1 if level in ranks else 0 for level in input.levels])
        answered = own.sums @ (places > 0)
        squares = own.squared_weights * np.nan_to_num(answered / own.weights)
        scores = ColumnSums(answered, squares, own.sums @ np.column_stack([places, places**2]))
        yield from _of_measurement(input, role, scores)
    for level in np.sort(np.argsort(-totals, kind="stable")[:MOST_LEVELS]).tolist():
        means, overall = own.sums[:, level] / own.weights, totals[level] / own.weights.sum()
        others = _others(own.sums[:, level]) / _others(own.weights)
        chances = chdtrc(1, deviance(means * inside, inside, others * outside, outside))
        effects, shares = (means - overall) / np.sqrt(overall * (1 - overall)), own.sums[:, level] / totals[level]
        yield ProfileLine(role, input.levels[level], False, means, float(overall), effects, shares, chances)


def profile_frame(lines: Sequence[ProfileLine], names: Sequence[str], measure: str) -> Any:
    """A date's mean is in days since 1970, so that every column holds numbers."""
    import pandas

    measure = pick_name(measure, MEASURES, "measure")
    figures = np.reshape([line.of_measure(measure) for line in lines], (len(lines), len(names) + 1))
    frame = pandas.DataFrame(figures, pandas.Index([line.title for line in lines], name="column"), [*names, ALL_ROWS])
    return frame.iloc[:, 1:] if list(names) == [ALL_ROWS] else frame
