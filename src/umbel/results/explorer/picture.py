"""The views that the picture offers: the method's own, a map of neighbours, and any two columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.methods.neighbours.layout import neighbour_map
from umbel.methods.screening.scales import robust_scale
from umbel.report.plot_data import Axis, Plot, Scatter, empty_columns
from umbel.report.plots import NUMBER_STYLE
from umbel.results.axes import category_axis, extent, fenced, measured_axis
from umbel.results.explorer.layout import PageLayout
from umbel.results.row_listing import PageRows
from umbel.results.scatter_plots import points_of, separated

MOST_DOTS = 5000
_MOST_AXES, _FEWEST_FOR_NEIGHBOURS, _WIDE, _VERY_WIDE = 40, 10, 10, 25
_NEIGHBOURS = "Rows that are alike lie close together. The distances between the islands mean little."


def picture_of(layout: PageLayout, rows: PageRows, listed: Ints, described: Sequence[Input], used: set[str]) -> Any:
    """`listed` are the page's rows, in order. None if there is nothing to draw them by."""
    table, labels, random = rows.assignment.table, rows.assignment.labels, np.random.default_rng(0)
    dots = rows.shuffled[np.isin(rows.shuffled, listed)][:MOST_DOTS]
    axes = []
    for input in described[:_MOST_AXES]:
        column = table.by_name[input.name]
        cells = input.cells((column.unscaled or column).taken(dots))
        if input.type == "category":
            axis, values = category_axis(input, cells * 1.0, random)
        else:
            values = (scale := robust_scale(cells * 1.0)).apply(cells * 1.0)
            axis = measured_axis(replace(input, is_centred=False), scale, *extent(fenced(values)))
        axes.append(_coordinate(axis, values, input.type == "category") | {"column": input.name})
    inputs = [input for input in described if input.name in used]
    views = layout.scatters(rows, dots) if layout.scatters else []
    if not views and not layout.points:
        views = separated(table, inputs, labels, dots)
    width = sum(input.type != "category" for input in inputs)
    if (layout.points or width > _WIDE) and len(dots) >= _FEWEST_FOR_NEIGHBOURS:
        placed = dots[labels[dots] > 0] if layout.points else dots
        points = layout.points(placed) if layout.points else points_of(table, inputs, placed)
        view = _view("Neighbour map", _NEIGHBOURS, neighbour_map(points), placed)
        views.insert(0 if layout.points or width > _VERY_WIDE else len(views), view)
    if not views and not axes:
        return None
    if len(axes) == 1:
        axes.append(_coordinate(Axis("", {}), random.random(len(dots))) | {"column": "(spread at random)"})
    names = (layout.names or rows.names)(dots)
    return {
        "dots": np.searchsorted(listed, dots).tolist(),
        "names": names,
        "axes": axes,
        "views": [_drawn(view, dots) for view in views],
    }


def _view(title: str, caption: str, points: Floats, rows: Ints) -> Scatter:
    x, y = points.T.tolist()
    return Scatter(caption, Axis("", {}), Axis("", {}), x, y, [], [], [], [], title=title, rows=rows.tolist())


def _drawn(view: Scatter, dots: Ints) -> dict[str, Any]:
    order, points = np.argsort(dots), np.full((2, len(dots)), np.nan)
    points[:, order[np.searchsorted(dots, view.rows, sorter=order)]] = view.x, view.y
    x, y = (_coordinate(axis, values) for axis, values in zip((view.x_axis, view.y_axis), points, strict=True))
    return {"title": view.title, "caption": view.caption, "x": x, "y": y, "ellipses": view.ellipses}


def _coordinate(axis: Axis, values: Floats, is_category: bool = False) -> dict[str, Any]:
    drawn, ticks = values if is_category else fenced(values), list((axis.ticks or {}).items())
    rounded = pa.array(drawn.round(3), mask=~np.isfinite(drawn)).to_pylist()
    return {"label": axis.label, "ticks": ticks, "values": rounded, "hasWild": bool((np.abs(drawn - values) > 0).any())}


def empty_plot() -> Plot:
    """The page's script fills its named sources, and names its axes."""
    tools, hover = "box_select,lasso_select,tap,pan,box_zoom,reset", {"tooltips": [("", "@name"), ("", "@group")]}
    plot = Plot(Axis(""), Axis(""), 430, tools, {"x_range": (0, 1), "y_range": (0, 1)}, hover | {"limit": 2})
    plot.draw(
        "scatter", empty_columns("x y colour marker size edge name group"), "dots", is_pointed_at=True, size="size",
        marker="marker", color="colour", fill_alpha=0.65, line_alpha="edge", nonselection_alpha=0.12,
    )  # fmt: skip
    plot.draw("multi_line", empty_columns("xs ys colour"), "ellipses", color="colour", line_width=1.5)
    plot.draw("text", empty_columns("x y text"), "numbers", **NUMBER_STYLE)
    return plot
