"""Scatter plots that stay the same whichever labels colour them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import shorten
from umbel.core.wording import percent
from umbel.methods.explain.projections import separating_plane
from umbel.methods.labels import stratified_sample
from umbel.methods.screening.dependence import standardised
from umbel.report.plot_data import Axis, Scatter
from umbel.results.description import features_of
from umbel.results.distance_input import DistanceInput
from umbel.results.row_listing import row_names
from umbel.tables.table import Column, Table

_MOST_DOTS, _MOST_COLUMNS = 4000, 60


def separated(table: Table, inputs: Sequence[Input], labels: Ints) -> list[Scatter]:
    """Any method's rows: in their two columns, or else from the angle that parts the clusters best."""
    rows, lines = stratified_sample(labels, _MOST_DOTS), list[Floats]()
    for input in (input.ranked() for input in inputs[:_MOST_COLUMNS]):
        column = table.by_name[input.name]
        cells = input.cells(column.unscaled or column)[rows]
        lines += [(cells == level) * 1.0 for level in range(min(len(input.levels), _MOST_COLUMNS))] or [cells * 1.0]
    if len(lines) < 2:
        return []
    points, shown = np.column_stack(lines), labels[rows]
    caption, axes = "The columns used, in their own units.", [Axis(shorten(input.name)) for input in inputs]
    if len(lines) > 2 or any(input.type != "number" for input in inputs):
        points = standardised(points)
        points = points @ separating_plane(points, shown)
        caption = "The columns used, seen from the angle that separates the clusters best."
        axes = [Axis("first direction", {}), Axis("second direction", {})]
    x, y = points.T.tolist()
    return [Scatter(caption, axes[0], axes[1], x, y, shown.tolist(), (shown == 0).tolist(), [], [])]


class Projections:
    """`order` shuffles the encoded rows, and `ranked` has the most telling columns first."""

    def __init__(self, table: Table, encoded: DistanceInput, order: Ints, id: Column | None, ranked: list[str]) -> None:
        self._rows = rows = encoded.rows[order[:_MOST_DOTS]]
        self._places = row_names(table, id, rows)
        self._planes: list[tuple[str, list[Axis], Floats]] = []
        numbers = {column.name for column in encoded.encoder.inputs if column.type == "number"}
        pair = features_of(encoded.usages[name] for name in ranked if name in numbers)[:2]
        points = replace(encoded.encoder, metric="euclidean").matrix(encoded.data.take(order[:_MOST_DOTS]))
        if points.shape[1] > max(len(pair), 1):
            points -= points.mean(axis=0)
            left, strengths, _ = randomized_svd(points, 2, random_state=0)
            shares = strengths**2 / (np.square(points).sum() or 1.0)
            axes = [Axis(f"axis {place}: {percent(share)} of the variance") for place, share in enumerate(shares, 1)]
            self._planes.append(("The two principal axes of the columns used.", axes, left * strengths))
        if pair:
            axes = [*(Axis(shorten(feature.input.name)) for feature in pair), Axis("", {})][:2]
            cells = [*(feature.cells[rows] for feature in pair), np.random.default_rng(0).random(len(rows))][:2]
            self._planes.append(("The most telling measurements, in their own units.", axes, np.column_stack(cells)))

    def scatters(self, labels: Ints) -> list[Scatter]:
        """`labels` are of all the table's rows, with 0 for noise."""
        plots = []
        for caption, (across, up), points in self._planes:
            shown = np.flatnonzero(np.isfinite(points).all(axis=1))
            (x, y), clusters = points[shown].T.tolist(), labels[self._rows[shown]]
            places = [self._places[row] for row in shown]
            plots.append(Scatter(caption, across, up, x, y, clusters.tolist(), (clusters == 0).tolist(), places, []))
        return plots
