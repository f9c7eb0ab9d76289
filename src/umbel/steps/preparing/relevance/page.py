"""The pages of `discretise` and `features`."""

from umbel.core.errors import listing
from umbel.core.selecting import TITLES
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.steps.preparing.relevance.summary import BinsSummary, Histogram, SelectionSummary, score_text


def bins_page(summary: BinsSummary, histograms: dict[str, Histogram]) -> str:
    return render("steps/preparing/relevance/templates/bins.html", summary=summary, histograms=histograms)


def selection_page(summary: SelectionSummary) -> str:
    from umbel.report import plots

    title, size = TITLES[summary.criterion], len(summary.kept)
    points = [(subset.size, subset.score, listing(subset.columns)) for subset in summary.subsets] or [
        (rank, column.score, column.name) for rank, column in enumerate(summary.ranking[:1000], 1)
    ]
    x_axis = Axis("columns in the subset" if summary.subsets else "rank")
    curve = plots.marked_curve(points, x_axis, Axis(title), size, summary.baseline)
    return render(
        "steps/preparing/relevance/templates/selection.html",
        summary=summary,
        title=title,
        shown=lambda score: score_text(summary, score),
        plots={"curve": curve},
    )
