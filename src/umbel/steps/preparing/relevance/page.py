"""The terminal text and the pages of `discretise` and `features`."""

from rich.console import Group, RenderableType

from umbel.core.errors import listing, shorten
from umbel.core.selecting import TITLES
from umbel.core.wording import number
from umbel.report.pages import render
from umbel.report.summary import Axis
from umbel.report.terminal import plain_table, text
from umbel.steps.preparing.relevance.summary import BinsSummary, Histogram, Loss, SelectionSummary

_MOST_LINES = 60


def bins_text(summary: BinsSummary) -> RenderableType:
    figures = ("ceiling", "after") if summary.loss else ()
    table = plain_table("column", "bins", *figures, left=("column", "bins"))

    def shown(loss: Loss | None) -> list[str]:
        return [f"{loss.before:.1%}", f"{loss.after:.1%}"] if loss else []

    for one in summary.columns[:_MOST_LINES]:
        names = [part.name for part in one.bins]
        bins = "   ".join([*names[:8], *[f"and {len(names) - 8:,} more"] * (len(names) > 8)])
        table.add_row(text(shorten(one.name, 30)), text(bins), *shown(one.loss))
    if summary.loss:
        table.add_row(text("whole table", "bold"), "", *shown(summary.loss))
    meaning = [text("The ceiling is the most that a classifier could get right by learning these rows by heart.")]
    return Group(text(summary.answer, "bold"), *(meaning if figures else []), "", table, *_more(len(summary.columns)))


def selection_text(summary: SelectionSummary) -> RenderableType:
    table = plain_table("rank", "column", "alone", "", left=("column", ""))
    for rank, one in enumerate(summary.ranking, 1):
        if rank <= _MOST_LINES or one.kept:
            style = "" if one.kept else "dim"
            table.add_row(
                str(rank), text(shorten(one.name, 40)), _score(summary, one.score), "kept" * one.kept, style=style
            )
    left = listing(f"{shorten(name, 24)} ({why})" for name, why in summary.not_considered.items())
    ending: list[RenderableType] = ["", text(f"Not considered, and left in: {left}.")] * bool(left)
    return Group(text(summary.answer, "bold"), text(summary.how), "", table, *_more(len(summary.ranking)), *ending)


def _more(count: int) -> list[str]:
    return [f"The report lists more of the {count:,} columns."] * (count > _MOST_LINES)


def _score(summary: SelectionSummary, score: float) -> str:
    return f"{score:.1%}" if summary.criterion == "accuracy" else number(score) if score >= 10 else f"{score:.3f}"


def bins_page(summary: BinsSummary, histograms: dict[str, Histogram]) -> str:
    return render("bins.html", summary=summary, histograms=histograms)


def selection_page(summary: SelectionSummary) -> str:
    from umbel.report import plots

    title, size = TITLES[summary.criterion], len(summary.kept)
    points = [(one.size, one.score, listing(one.columns)) for one in summary.subsets] or [
        (rank, one.score, one.name) for rank, one in enumerate(summary.ranking[:1000], 1)
    ]
    x_axis = Axis("columns in the subset" if summary.subsets else "rank")
    curve = plots.marked_curve(points, x_axis, Axis(title), size, summary.baseline)
    return render(
        "selection.html",
        summary=summary,
        title=title,
        shown=lambda score: _score(summary, score),
        plots={"curve": curve},
        bokeh=plots.script(),
    )
