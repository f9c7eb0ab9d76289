"""The report's Bokeh plots. Users' text goes in as data or `PlainText`, which Bokeh reads as neither HTML nor TeX."""

import math
from statistics import fmean
from typing import Any

from bokeh.embed import json_item
from bokeh.models import BasicTickFormatter, ColumnDataSource, FixedTicker, HoverTool, PlainText
from bokeh.plotting import figure

from umbel.report.colours import colour
from umbel.report.plot_data import Axis, Scatter

INK, _FAINT = "#4a5560", "#e6e9ec"


def scatter(points: Scatter, height: int = 400, noun: str | None = "cluster") -> Any:
    plot = styled_figure(points.x_axis, points.y_axis, height=height, tools="pan,box_zoom,reset,save")
    source = ColumnDataSource(
        {
            "x": points.x,
            "y": points.y,
            "cluster": points.clusters,
            "colour": [colour(cluster) for cluster in points.clusters],
            "marker": ["x" if unlike else "circle" for unlike in points.unlike],
            "size": _sizes(points),
            "edge": [1.0 if unlike else 0.0 for unlike in points.unlike],
            "place": points.places,
        }
    )
    dots = plot.scatter(
        "x", "y", source=source, marker="marker", size="size", color="colour", fill_alpha=0.6, line_alpha="edge"
    )
    tooltips = [(noun, "@cluster")] if noun else []
    plot.add_tools(HoverTool(renderers=[dots], tooltips=[*tooltips, ("at", "@place")], limit=3))
    if points.ellipses:
        clusters, xs, ys = zip(*points.ellipses, strict=True)
        plot.multi_line(list(xs), list(ys), color=[colour(cluster) for cluster in clusters], line_width=1.5)
        # Colours alone cannot tell many clusters apart. The last ellipse of each takes its number.
        centres = {cluster: (fmean(x), fmean(y)) for cluster, x, y in points.ellipses}
        if len(centres) > 1:
            plot.text(
                *map(list, zip(*centres.values(), strict=True)), text=list(map(str, centres)), anchor="center",
                text_font_size="12px", text_font_style="bold", text_color="#1c2733",
                background_fill_color="white", background_fill_alpha=0.75, padding=2, border_radius=6,
            )  # fmt: skip
    return json_item(plot)


def _sizes(points: Scatter) -> list[float]:
    if points.counts:
        max_count = max(points.counts)
        return [round(1.5 + 12 * math.sqrt(count / max_count), 1) for count in points.counts]
    return [9 if unlike else 6 if len(points.x) < 1000 else 4 for unlike in points.unlike]


def marked_curve(
    points: list[tuple[int, float, str]], x_axis: Axis, y_axis: Axis, chosen: int, level: float | None
) -> Any:
    """Each point has its words. A ring goes round the one at `chosen`, and a dashed line across at `level`."""
    plot = styled_figure(x_axis, y_axis, height=320, tools="")
    source = ColumnDataSource(dict(zip(("x", "y", "words"), map(list, zip(*points, strict=True)), strict=True)))
    plot.line("x", "y", source=source, color=colour(1), line_width=2)
    dots = plot.scatter("x", "y", source=source, color=colour(1), size=7 if len(points) < 60 else 3)
    for x, y, _ in (point for point in points if point[0] == chosen):
        plot.scatter([x], [y], size=17, fill_color=None, line_color="#1c2733", line_width=2)
    if level is not None:
        plot.hspan([level], line_color=INK, line_dash="dashed")
    plot.add_tools(HoverTool(renderers=[dots], tooltips=[("", "@words"), ("score", "@y{0.000}")]))
    plot.xaxis.ticker.min_interval, plot.toolbar_location = 1, None
    return json_item(plot)


def scores_of_k(scores: dict[int, float], name: str, k: int) -> dict[str, Any]:
    points = [(count, score, f"{count} clusters") for count, score in scores.items()]
    return {"scores": marked_curve(points, Axis("clusters"), Axis(name), k, None)} if points else {}


def styled_figure(x_axis: Axis, y_axis: Axis, **options: Any) -> Any:
    plot: Any = figure(sizing_mode="stretch_width", toolbar_location="above", **options)
    plot.toolbar.logo, plot.toolbar.autohide, plot.toolbar.active_drag = None, True, None
    plot.outline_line_color = plot.grid.grid_line_color = plot.axis.axis_line_color = _FAINT
    plot.axis.major_tick_line_color = plot.axis.minor_tick_line_color = None
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.axis_label_text_color = plot.axis.major_label_text_color = INK
    for drawn, axis in ((plot.xaxis, x_axis), (plot.yaxis, y_axis)):
        drawn.axis_label = PlainText(text=axis.label)
        if isinstance(drawn.formatter, BasicTickFormatter):
            drawn.formatter.power_limit_high = 9
        if axis.ticks is not None:
            drawn.ticker, drawn.major_label_overrides = FixedTicker(ticks=list(axis.ticks)), dict(axis.ticks)
    return plot
