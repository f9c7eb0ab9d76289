"""Scatter plots that stay the same whichever labels colour them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import shorten
from umbel.core.wording import percent
from umbel.methods.decomposition import principal_scores
from umbel.methods.explain.projections import separating_plane
from umbel.methods.labels import stratified_sample
from umbel.methods.screening.correlations import standardised
from umbel.methods.screening.scales import fit_scale
from umbel.report.plot_data import Axis, Scatter
from umbel.results.axes import extent, fenced, measured_axis
from umbel.results.description import features_of
from umbel.results.distance_input import DistanceInput
from umbel.results.row_listing import row_names
from umbel.tables.table import Column, Table

_MOST_DOTS, _MOST_COLUMNS, _MOST_LEVELS = 4000, 300, 60


def points_of(table: Table, inputs: Sequence[Input], rows: Ints) -> Floats:
    """Standardised, with a column for each level of a category. A wild value counts as a merely large one."""
    lines = list[Floats]()
    for input in (input.ranked() for input in inputs[:_MOST_COLUMNS]):
        column = table.by_name[input.name]
        cells = input.cells((column.unscaled or column).taken(rows))
        lines += [(cells == level) * 1.0 for level in range(min(len(input.levels), _MOST_LEVELS))] or [
            fenced(cells * 1.0)
        ]
    return (
        standardised(np.column_stack(lines[:_MOST_COLUMNS])) * len(rows) ** 0.5 if lines else np.empty((len(rows), 0))
    )


def separated(table: Table, inputs: Sequence[Input], labels: Ints, rows: Ints | None = None) -> list[Scatter]:
    """Any method's rows: in their two columns, or else from the angle that parts the clusters best."""
    rows = stratified_sample(labels, _MOST_DOTS) if rows is None else rows
    if (points := points_of(table, inputs, rows)).shape[1] < 2:
        return []
    shown, title = labels[rows], "The best angle"
    caption = "The columns used, seen from the angle that separates the clusters best."
    axes = [Axis("first direction", {}), Axis("second direction", {})]
    if len(inputs) == 2 and all(input.type == "number" for input in inputs):
        columns = [table.by_name[input.name] for input in inputs]
        cells = [input.numbers((own.unscaled or own).taken(rows)) for input, own in zip(inputs, columns, strict=True)]
        scales = [fit_scale(values, allow_log=False) for values in cells]
        points = np.column_stack([fenced(scale.apply(values)) for scale, values in zip(scales, cells, strict=True)])
        axes = [
            measured_axis(input, scale, *extent(own))
            for input, scale, own in zip(inputs, scales, points.T, strict=True)
        ]
        title, caption = "The columns used", "The columns used, in their own units."
    else:
        # Rows with the same categories would hide each other.
        are_few = len(np.unique(points, axis=0)) < len(points) / 4
        points = points + are_few * np.random.default_rng(0).normal(0, 0.08, points.shape)
        points = points @ separating_plane(points, shown)
    x, y = points.T.tolist()
    unlike = (shown == 0).tolist()
    return [Scatter(caption, axes[0], axes[1], x, y, shown.tolist(), unlike, [], [], title=title, rows=rows.tolist())]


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
            scores = principal_scores(points, 2)
            shares = np.square(scores).sum(axis=0) / (np.square(points).sum() or 1.0)
            axes = [Axis(f"axis {place}: {percent(share)} of the variance") for place, share in enumerate(shares, 1)]
            self._planes.append(("The two principal axes of the columns used.", axes, scores))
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
