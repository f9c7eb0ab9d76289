"""Plots that several reports have."""

import math
from dataclasses import replace
from statistics import fmean
from typing import Any

from umbel.report.colours import colour
from umbel.report.plot_data import Axis, Plot, Scatter

# Its plot needs a margin. Outside the frame, a legend would spoil a saved picture.
LEGEND_ON_TOP = {"orientation": "horizontal", "padding": 0, "margin": 2}
NUMBER_STYLE: dict[str, Any] = {
    "anchor": "center", "text_font_size": "12px", "text_font_style": "bold", "text_color": "#1c2733",
    "background_fill_color": "white", "background_fill_alpha": 0.75, "padding": 2, "border_radius": 6,
}  # fmt: skip


def scatter(points: Scatter, height: int = 400, noun: str | None = "cluster") -> Plot:
    hover = {"tooltips": [*([(noun, "@cluster")] if noun else []), ("at", "@place")], "limit": 3}
    plot = Plot(points.x_axis, points.y_axis, height, "pan,box_zoom,reset,save", hover=hover)
    plot.draw(
        "scatter", {"cluster": points.clusters, "place": points.places}, is_pointed_at=True, x=points.x, y=points.y,
        marker=["x" if unlike else "circle" for unlike in points.unlike], size=_sizes(points), fill_alpha=0.6,
        color=[colour(cluster) for cluster in points.clusters], line_alpha=list(map(float, points.unlike)),
    )  # fmt: skip
    if points.ellipses:
        clusters, xs, ys = zip(*points.ellipses, strict=True)
        plot.draw("multi_line", xs=xs, ys=ys, color=list(map(colour, clusters)), line_width=1.5)
        # Colours alone cannot tell many clusters apart. The last ellipse of each takes its number.
        centres = {cluster: (fmean(x), fmean(y)) for cluster, x, y in points.ellipses}
        if len(centres) > 1:
            x, y = zip(*centres.values(), strict=True)
            plot.draw("text", x=x, y=y, text=list(map(str, centres)), **NUMBER_STYLE)
    return plot


def _sizes(points: Scatter) -> list[float]:
    if points.counts:
        max_count = max(points.counts)
        return [round(1.5 + 12 * math.sqrt(count / max_count), 1) for count in points.counts]
    return [9 if unlike else 6 if len(points.x) < 1000 else 4 for unlike in points.unlike]


def marked_curve(
    points: list[tuple[int, float, str]], x_axis: Axis, y_axis: Axis, chosen: int, level: float | None
) -> Plot:
    """Each point has its words. A ring goes round the one at `chosen`, and a dashed line across at `level`."""
    hover = {"tooltips": [("", "@words"), ("score", "@y{0.000}")]}
    plot, (xs, ys, words) = Plot(replace(x_axis, is_whole=True), y_axis, 320, hover=hover), zip(*points, strict=True)
    plot.draw("line", x=xs, y=ys, color=colour(1), line_width=2)
    plot.draw(
        "scatter", {"words": words}, is_pointed_at=True, x=xs, y=ys, color=colour(1), size=7 if len(xs) < 60 else 3
    )
    for x, y, _ in (point for point in points if point[0] == chosen):
        plot.draw("scatter", x=[x], y=[y], size=17, fill_color=None, line_color="#1c2733", line_width=2)
    if level is not None:
        plot.draw_level(level)
    return plot


def scores_of_k(scores: dict[int, float], name: str, k: int) -> dict[str, Plot]:
    points = [(count, score, f"{count} clusters") for count, score in scores.items()]
    return {"scores": marked_curve(points, Axis("clusters"), Axis(name), k, None)} if points else {}
