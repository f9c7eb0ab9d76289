"""Where the report's scatter plots put the rows and the ellipses."""

from functools import cached_property

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import shorten
from umbel.methods.data import Data
from umbel.methods.explain.projections import ellipse, separating_plane
from umbel.report.plot_data import Axis, Scatter
from umbel.results.axes import extent, measured_axis
from umbel.steps.mixture.model import MixtureModel

_MOST_DIMENSIONS = 300
# In deviations. A wild value would squeeze all the others into a dot, so it is drawn at the edge.
_EDGE = 8.0


class MixtureScatters:
    def __init__(self, model: MixtureModel, data: Data, labels: Ints, unlike: Bools, names: list[str]) -> None:
        self._model, self._inputs, self._data = model.clusters, model.inputs, data
        self._labels, self._unlike, self._names = labels, unlike, names
        self._random = np.random.default_rng(0)

    def scatters(self, ranked: list[str]) -> list[Scatter]:
        plots = [self.in_own_units(pair)] if (pair := self.pair(ranked)) else []
        dimensions = self._model.mixture.means.shape[1] + sum(self._data.levels)
        return plots if dimensions < 2 or len(pair) == len(self._inputs) == 2 else [self._projected(), *plots]

    def pair(self, ranked: list[str]) -> list[int]:
        """The two measurements to draw, or as many as there are."""
        measurements = {column.name: place for place, column in enumerate(self._inputs) if column.type != "category"}
        telling = [measurements[name] for name in ranked if name in measurements]
        return telling if len(telling) < 2 else [telling[0], self._partner(self._scaled, telling)]

    def extent(self, column: int) -> tuple[float, float]:
        return extent(self._scaled[:, column])

    @cached_property
    def _scaled(self) -> Floats:
        return np.clip(self._model.space.scaled(self._data.values), -_EDGE, _EDGE)

    def _projected(self) -> Scatter:
        mixture, placed = self._model.mixture, self._model.space.place(self._data)[0]
        own_centres = np.array([mixture.means[self._model.owners == label][0] for label in range(self._model.size)])
        filled = np.where(np.isnan(placed.values), own_centres[self._labels - 1], placed.values)
        values = np.clip(filled, -4 * _EDGE, 4 * _EDGE)
        indicators = placed.indicators()
        # Rows with the same categories would hide each other.
        points = np.hstack([values, indicators + self._random.normal(0, 0.08, indicators.shape)])[:, :_MOST_DIMENSIONS]
        ordinary = ~self._unlike if not self._unlike.all() else self._unlike
        plane = separating_plane(points[ordinary], self._labels[ordinary])
        points = points @ plane
        if values.shape[1] == len(plane):
            ellipses = self._ellipses(mixture.means @ plane, plane.T @ mixture.full_covariances() @ plane)
        else:
            groups = {label: points[self._labels == label] for label in np.unique(self._labels).tolist()}
            ellipses = [
                (label, ellipse(rows.mean(axis=0), np.cov(rows.T))) for label, rows in groups.items() if len(rows) > 2
            ]
        aim = "separates the clusters best" if self._model.size > 1 else "shows the most spread"
        caption = f"All {len(self._inputs):,} columns used, seen from the angle that {aim}."
        return self._scatter(caption, Axis("first direction", {}), Axis("second direction", {}), points, ellipses)

    def in_own_units(self, pair: list[int]) -> Scatter:
        space, mixture, scaled = self._model.space, self._model.mixture, self._scaled
        if len(pair) == 1:
            points = np.column_stack([scaled[:, 0], self._random.uniform(-1, 1, len(scaled))])
            covariances: Floats = np.array([np.diag([variance, 0.2]) for variance in mixture.variances()[:, 0]])
            ellipses = self._ellipses(np.pad(mixture.means, ((0, 0), (0, 1))), covariances)
            return self._scatter("Rows are spread upwards at random.", self._axis(0), Axis("", {}), points, ellipses)
        if space.axes:
            plane = space.axes.directions[:, pair]
            centres: Floats = mixture.means @ plane + space.axes.centre[pair]
            covariances = plane.T @ mixture.full_covariances() @ plane + space.axes.residual * np.eye(2)
        else:
            centres, covariances = mixture.means[:, pair], mixture.full_covariances()[:, pair][:, :, pair]
        caption = f"The {'' if len(space.scales) == 2 else 'two most telling '}measurements, in their own units."
        x_axis, y_axis = (self._axis(column) for column in pair)
        return self._scatter(caption, x_axis, y_axis, scaled[:, pair], self._ellipses(centres, covariances))

    def _partner(self, scaled: Floats, telling: list[int]) -> int:
        """The column that, with the most telling one, leaves the least scatter within clusters (Wilks's lambda)."""
        values = np.nan_to_num(scaled[:, telling[:30]])
        within = values.copy()
        for label in np.unique(self._labels):
            within[self._labels == label] -= values[self._labels == label].mean(axis=0)

        def areas(table: Floats) -> Floats:
            squares = (table**2).sum(axis=0)
            return np.asarray(squares[0] * squares[1:] - (table[:, 0] @ table[:, 1:]) ** 2 + 1e-9)

        return telling[1 + int(np.argmin(np.round(areas(within) / areas(values - values.mean(axis=0)), 6)))]

    def _axis(self, column: int) -> Axis:
        return measured_axis(self._inputs[column], self._model.space.scales[column], *self.extent(column))

    def _ellipses(self, centres: Floats, covariances: Floats) -> list[tuple[int, Floats]]:
        parts = zip(self._model.owners.tolist(), centres, covariances * self._model.widening, strict=True)
        return [(cluster + 1, ellipse(centre, covariance)) for cluster, centre, covariance in parts]

    def _scatter(
        self, caption: str, x_axis: Axis, y_axis: Axis, points: Floats, ellipses: list[tuple[int, Floats]]
    ) -> Scatter:
        known = np.flatnonzero(~np.isnan(points).any(axis=1))
        x, y = np.round(points[known], 3).T.tolist()
        outlines = [(label, line[:, 0].round(3).tolist(), line[:, 1].round(3).tolist()) for label, line in ellipses]
        outlines = outlines if self._model.size > 1 or self._model.mixture.size == 1 else []
        labels, unlike = self._labels[known].tolist(), self._unlike[known].tolist()
        title = (
            "The best angle"
            if not x_axis.ticks
            else " and ".join(shorten(own.label, 24) for own in (x_axis, y_axis) if own.label)
        )
        names = [self._names[row] for row in known]
        return Scatter(caption, x_axis, y_axis, x, y, labels, unlike, names, outlines, title=title, rows=known.tolist())
