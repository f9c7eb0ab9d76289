"""Scatter plots that stay the same whichever labels colour them."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import shorten
from umbel.core.wording import percent
from umbel.report.plot_data import Axis, Scatter
from umbel.results.description import features_of
from umbel.results.distance_input import Measured
from umbel.results.row_listing import cell_texts
from umbel.tables.table import Column, Table

_MOST_DOTS = 4000


class Canvas:
    """`order` shuffles the measured rows, and `ranked` has the most telling columns first."""

    def __init__(self, table: Table, own: Measured, order: Ints, id: Column | None, ranked: list[str]) -> None:
        self._rows = rows = own.rows[order[:_MOST_DOTS]]
        self._places = cell_texts(id, rows) if id else [table.place(row) for row in rows]
        self._planes: list[tuple[str, list[Axis], Floats]] = []
        numbers = {one.name for one in own.attributes.inputs if one.type == "number"}
        pair = features_of(own.parts[name] for name in ranked if name in numbers)[:2]
        points = replace(own.attributes, metric="euclidean").matrix(own.data.take(order[:_MOST_DOTS]))
        if points.shape[1] > max(len(pair), 1):
            points -= points.mean(axis=0)
            left, strengths, _ = randomized_svd(points, 2, random_state=0)
            shares = strengths**2 / (np.square(points).sum() or 1.0)
            axes = [Axis(f"axis {place}: {percent(share)} of the variance") for place, share in enumerate(shares, 1)]
            self._planes.append(("The two principal axes of the columns used.", axes, left * strengths))
        if pair:
            axes = [*(Axis(shorten(one.input.name)) for one in pair), Axis("", {})][:2]
            cells = [*(one.cells[rows] for one in pair), np.random.default_rng(0).random(len(rows))][:2]
            self._planes.append(("The most telling measurements, in their own units.", axes, np.column_stack(cells)))

    def scatters(self, labels: Ints) -> list[Scatter]:
        """`labels` are of all the table's rows, with 0 for noise."""
        found = []
        for caption, (across, up), points in self._planes:
            shown = np.flatnonzero(np.isfinite(points).all(axis=1))
            (x, y), own = points[shown].T.tolist(), labels[self._rows[shown]]
            found.append(
                Scatter(
                    caption,
                    across,
                    up,
                    x,
                    y,
                    own.tolist(),
                    (own == 0).tolist(),
                    [self._places[one] for one in shown],
                    [],
                )
            )
        return found
