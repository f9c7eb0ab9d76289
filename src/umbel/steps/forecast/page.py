"""The page of `forecast`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import INK, Axis, Plot
from umbel.steps.forecast.summary import ForecastSummary, Stretch


def forecast_page(
    summary: ForecastSummary, past: Stretch, future: Stretch, tested: list[Stretch], is_dated: bool
) -> str:
    time_axis = Axis(summary.time, scale="datetime" if is_dated else "linear")
    plot = Plot(time_axis, Axis(summary.value), 400, "xpan,box_zoom,reset,save")
    times, last = [past.times[-1], *future.times], past.values[-1]
    lower, upper = [last, *(future.lower or ())], [last, *(future.upper or ())]
    plot.draw("varea", x=times, y1=lower, y2=upper, color=colour(1), alpha=0.18)
    plot.draw("line", x=past.times, y=past.values, color=INK, line_width=1.5)
    for stretch in tested:
        plot.draw("line", x=stretch.times, y=stretch.values, color=colour(2), line_width=2)
    plot.draw("line", x=times, y=[last, *future.values], color=colour(1), line_width=2.5)
    return render("steps/forecast/templates/forecast.html", summary=summary, plots={"series": plot})
