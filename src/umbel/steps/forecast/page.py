"""The pages of `forecast`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import INK, Axis, Plot
from umbel.steps.forecast.summary import Curves, ForecastSummary, SeveralSummary


def forecast_page(summary: ForecastSummary, curves: Curves) -> str:
    plots = {"series": _plot(curves, summary.time, summary.value, 400)}
    return render("steps/forecast/templates/forecast.html", summary=summary, plots=plots)


def several_page(summary: SeveralSummary, drawn: dict[str, Curves]) -> str:
    plots = {f"series-{place}": _plot(own, "", summary.value, 240) for place, own in enumerate(drawn.values())}
    return render("steps/forecast/templates/several.html", summary=summary, drawn=list(drawn), plots=plots)


def _plot(curves: Curves, time: str, value: str, height: int) -> Plot:
    time_axis, past, future = Axis(time, scale="datetime" if curves.is_dated else "linear"), curves.past, curves.future
    plot = Plot(time_axis, Axis(value), height, "xpan,box_zoom,reset,save")
    times, last = [past.times[-1], *future.times], past.values[-1]
    lower, upper = [last, *(future.lower or ())], [last, *(future.upper or ())]
    plot.draw("varea", x=times, y1=lower, y2=upper, color=colour(1), alpha=0.18)
    plot.draw("line", x=past.times, y=past.values, color=INK, line_width=1.5)
    for stretch in curves.tested:
        plot.draw("line", x=stretch.times, y=stretch.values, color=colour(2), line_width=2)
    plot.draw("line", x=times, y=[last, *future.values], color=colour(1), line_width=2.5)
    if len(future.times) == 1:  # A line of one point cannot be seen.
        plot.draw("line", x=future.times * 2, y=[lower[1], upper[1]], color=colour(1), line_width=2)
        for stretch, own in ((future, colour(1)), *((stretch, colour(2)) for stretch in curves.tested)):
            plot.draw("scatter", x=stretch.times, y=stretch.values, color=own, size=7)
    return plot
