"""The page of `forecast`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.steps.forecast.summary import ForecastSummary, Stretch


def forecast_page(
    summary: ForecastSummary, past: Stretch, future: Stretch, tested: list[Stretch], is_dated: bool
) -> str:
    from bokeh.embed import json_item

    from umbel.report.plots import INK, styled_figure

    kind, tools = "datetime" if is_dated else "linear", "xpan,box_zoom,reset,save"
    plot = styled_figure(Axis(summary.time), Axis(summary.value), height=400, tools=tools, x_axis_type=kind)
    times, last = [past.times[-1], *future.times], past.values[-1]
    plot.varea(times, [last, *(future.lower or ())], [last, *(future.upper or ())], color=colour(1), alpha=0.18)
    plot.line(past.times, past.values, color=INK, line_width=1.5)
    for stretch in tested:
        plot.line(stretch.times, stretch.values, color=colour(2), line_width=2)
    plot.line(times, [last, *future.values], color=colour(1), line_width=2.5)
    return render("steps/forecast/templates/forecast.html", summary=summary, plots={"series": json_item(plot)})
