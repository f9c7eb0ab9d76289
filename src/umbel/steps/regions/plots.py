"""A hierarchy's plots. They start empty, and the page's script fills and colours their named sources."""

from umbel.report.plot_data import INK, Axis, Plot, empty_columns
from umbel.report.plots import LEGEND_ON_TOP
from umbel.steps.regions.summary import Explorer, TreeSummary

_DARK, _MARK, _RIVAL = "#1c2733", "#c0392b", "#9aa3ac"


def tree_plots(summary: TreeSummary, explorer: Explorer) -> dict[str, Plot]:
    drawn = {"dendrogram": _dendrogram(summary, explorer), "silhouette": _silhouettes(explorer)}
    if explorer.drawn:
        drawn["maps"] = _map("own", explorer)
        drawn["maps"].twin = _map("rival", explorer) if explorer.rival else None
    return drawn


def _map(name: str, explorer: Explorer) -> Plot:
    shape = (max(explorer.y) - min(explorer.y) + 1) / (max(explorer.x) - min(explorer.x) + 1)
    height, axis = round(min(max(1000 * shape + 50, 300), 500)), Axis("", {}, margin=0.04)
    hover = {"tooltips": [("name", "@name"), ("cluster", "@cluster")], "limit": 2, "point_policy": "follow_mouse"}
    options = {"name": f"{name}-map", "match_aspect": True}
    plot = Plot(axis, axis, height, "pan,lasso_select,tap,box_zoom,reset", options, hover)
    # The ranges need something to fit before the script has filled the sources.
    plot.draw("scatter", x=[min(explorer.x), max(explorer.x)], y=[min(explorer.y), max(explorer.y)], size=0, alpha=0)
    many = len(explorer.rows) > 1000
    plot.draw(
        "patches", empty_columns("xs ys colour cluster name"), f"{name}-areas", is_pointed_at=True,
        fill_color="colour", line_color="colour" if many else "white", line_width=0.5,
    )  # fmt: skip
    plot.draw(
        "scatter", empty_columns("x y colour cluster name"), f"{name}-dots", is_pointed_at=True,
        color="colour", size=3 if many else 7, line_color=None,
    )  # fmt: skip
    plot.draw("scatter", empty_columns("x y"), f"{name}-sites", color=_DARK, size=2.5, line_color=None)
    if name == "own" and explorer.links:
        ends = dict(zip(("x0", "y0", "x1", "y1"), zip(*explorer.links, strict=True), strict=True))
        plot.draw("segment", ends, color=_DARK, line_width=2)
    if name == "own":
        plot.draw(
            "text", empty_columns("x y name"), "labels", text="name", anchor="center", text_font_size="11px",
            text_color=_DARK, background_fill_color="white", background_fill_alpha=0.65, border_radius=2,
        )  # fmt: skip
    return plot


def _dendrogram(summary: TreeSummary, explorer: Explorer) -> Plot:
    plot = Plot(Axis("", {}), Axis(f"{summary.tree.linkage} height"), 280, "pan,box_zoom,reset")
    links = {"xs": explorer.dendrogram.xs, "ys": explorer.dendrogram.ys, "colour": [INK] * len(explorer.dendrogram.xs)}
    plot.draw("multi_line", links, "links", color="colour", line_width=1.5)
    plot.draw("hspan", empty_columns("y"), "cut", line_color=_MARK, line_dash="dashed")
    return plot


def _silhouettes(explorer: Explorer) -> Plot:
    ticks = [step * 10**power for power in range(6) for step in ((1, 2, 5) if explorer.most < 3000 else (1, 3))]
    x_axis = Axis("k", {tick: f"{tick:,}" for tick in ticks}, "log")
    y_axis = Axis("mean silhouette", margin=0.3 if explorer.rival else None)
    hover = {"tooltips": [("k", "@x"), ("silhouette", "@y")], "mode": "vline", "limit": 1}
    plot = Plot(
        x_axis, y_axis, 280, "pan,box_zoom,reset", hover=hover, legend=LEGEND_ON_TOP if explorer.rival else None
    )
    for levels, tint, label in (explorer.rival, _RIVAL, "without the map"), (explorer.levels, _DARK, "contiguous"):
        if levels:
            scores = {k: score for k, score in enumerate(levels.silhouettes) if score is not None}
            plot.draw(
                "line", is_pointed_at=levels is explorer.levels, x=list(scores), y=list(scores.values()), color=tint,
                line_width=2, legend_label=label if explorer.rival else None,
            )  # fmt: skip
    plot.draw("vspan", empty_columns("x"), "level", line_color=_MARK, line_dash="dashed")
    return plot
