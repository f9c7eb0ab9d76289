"""A hierarchy's plots. They start empty, and the page's script fills and colours their named sources."""

from typing import Any

from bokeh.embed import json_item
from bokeh.layouts import row
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, NumeralTickFormatter, WheelZoomTool
from bokeh.models.annotations.geometry import Span

from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure
from umbel.steps.regions.summary import Explorer, TreeSummary

_MARK, _RIVAL = "#c0392b", "#9aa3ac"


def tree_plots(summary: TreeSummary, explorer: Explorer) -> dict[str, Any]:
    drawn = {"dendrogram": _dendrogram(summary, explorer), "silhouette": _silhouettes(explorer)}
    if explorer.drawn:
        maps = [_map(side, explorer) for side in (("own", "rival") if explorer.rival else ("own",))]
        maps[-1].x_range, maps[-1].y_range = maps[0].x_range, maps[0].y_range
        maps[-1].visible = len(maps) == 1  # The reader asks for the second.
        drawn["maps"] = row(maps, sizing_mode="stretch_width", spacing=20)
    return {name: json_item(plot) for name, plot in drawn.items()}


def _source(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def _map(name: str, explorer: Explorer) -> Any:
    shape = (max(explorer.y) - min(explorer.y) + 1) / (max(explorer.x) - min(explorer.x) + 1)
    height = round(min(max(1000 * shape + 50, 300), 500))
    plot = styled_figure(Axis("", {}), Axis("", {}), height=height, tools="pan,lasso_select,tap,box_zoom,reset")
    plot.name = f"{name}-map"
    plot.match_aspect, plot.axis.visible, plot.toolbar.autohide = True, False, False
    plot.x_range.range_padding = plot.y_range.range_padding = 0.04
    plot.toolbar.active_drag = "auto"
    plot.add_tools(zoom := WheelZoomTool(zoom_on_axis=False, modifiers="ctrl"))
    plot.toolbar.active_scroll = zoom
    # The ranges need something to fit before the script has filled the sources.
    plot.scatter([min(explorer.x), max(explorer.x)], [min(explorer.y), max(explorer.y)], size=0, alpha=0)
    many = len(explorer.rows) > 1000
    areas = plot.patches(
        "xs", "ys", source=_source(f"{name}-areas", "xs", "ys", "colour", "cluster", "name"),
        fill_color="colour", line_color="colour" if many else "white", line_width=0.5,
    )  # fmt: skip
    dots = plot.scatter(
        "x", "y", source=_source(f"{name}-dots", "x", "y", "colour", "cluster", "name"),
        color="colour", size=3 if many else 7, line_color=None,
    )  # fmt: skip
    plot.scatter("x", "y", source=_source(f"{name}-sites", "x", "y"), color="#1c2733", size=2.5, line_color=None)
    if name == "own" and explorer.links:
        plot.segment(*map(list, zip(*explorer.links, strict=True)), color="#1c2733", line_width=2)
    if name == "own":
        plot.text(
            "x", "y", "name", source=_source("labels", "x", "y", "name"), anchor="center", text_font_size="11px",
            text_color="#1c2733", background_fill_color="white", background_fill_alpha=0.65, border_radius=2,
        )  # fmt: skip
    for tool in plot.tools:
        if hasattr(tool, "renderers"):
            tool.renderers = [areas, dots]
    tooltips = [("name", "@name"), ("cluster", "@cluster")]
    plot.add_tools(HoverTool(renderers=[areas, dots], tooltips=tooltips, limit=2, point_policy="follow_mouse"))
    return plot


def _dendrogram(summary: TreeSummary, explorer: Explorer) -> Any:
    plot = styled_figure(Axis("", {}), Axis(f"{summary.tree.linkage} height"), height=280, tools="pan,box_zoom,reset")
    tree = explorer.dendrogram
    source = ColumnDataSource({"xs": tree.xs, "ys": tree.ys, "colour": [INK] * len(tree.xs)}, name="links")
    plot.multi_line("xs", "ys", source=source, color="colour", line_width=1.5)
    plot.add_layout(Span(location=0, dimension="width", line_color=_MARK, line_dash="dashed", name="cut"))
    return plot


def _silhouettes(explorer: Explorer) -> Any:
    plot = styled_figure(Axis("k"), Axis("mean silhouette"), height=280, tools="pan,box_zoom,reset", x_axis_type="log")
    ticks = [step * 10**power for power in range(6) for step in ((1, 2, 5) if explorer.most < 3000 else (1, 3))]
    plot.xaxis.ticker, plot.xaxis.formatter = FixedTicker(ticks=ticks), NumeralTickFormatter(format="0,0")
    curves = (explorer.rival, _RIVAL, "without the map"), (explorer.levels, "#1c2733", "contiguous")
    for levels, tint, label in curves:
        if levels:
            points = [(k, score) for k, score in enumerate(levels.silhouettes) if score is not None]
            source = ColumnDataSource({"k": [k for k, _ in points], "score": [score for _, score in points]})
            legend = {"legend_label": label} if explorer.rival else {}
            line = plot.line("k", "score", source=source, color=tint, line_width=2, **legend)
    plot.add_tools(HoverTool(renderers=[line], tooltips=[("k", "@k"), ("silhouette", "@score")], mode="vline", limit=1))
    chosen = Span(location=explorer.chosen, dimension="height", line_color=_MARK, line_dash="dashed", name="level")
    plot.add_layout(chosen)
    if explorer.rival:
        plot.legend.update(orientation="horizontal", border_line_color=None, label_text_color=INK, padding=0, margin=2)
        plot.y_range.range_padding = 0.3  # Room for the legend: outside the frame, it would spoil a saved picture.
    return plot
