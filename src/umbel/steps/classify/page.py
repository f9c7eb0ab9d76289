"""A classifier in a terminal and as a page."""

from rich.console import Group, RenderableType

from umbel.core.errors import shorten
from umbel.report.pages import render
from umbel.report.terminal import plain_table, text
from umbel.steps.classify.summary import TITLES, ClassifierSummary

_MOST_LINES, _MOST_CONFUSED = 31, 6


def classifier_text(summary: ClassifierSummary) -> RenderableType:
    scores, names = summary.cross_validated, summary.classes
    table = plain_table("class", "rows", "precision", "recall", "AUC", left=("class",))
    for name in names * (len(names) <= _MOST_CONFUSED):
        table.add_column(text(f"as {shorten(name, 10)}"), justify="right")
    for one in scores.classes:
        figures = ["" if figure is None else f"{figure:.2f}" for figure in (one.precision, one.recall, one.auc)]
        counts = scores.confusion[names.index(one.name)] * (len(names) <= _MOST_CONFUSED)
        table.add_row(text(shorten(one.name, 30)), f"{one.rows:,}", *figures, *(f"{count:,}" for count in counts))
    lines = [f"{one.rule} → {shorten(one.gives, 30)}" for one in summary.rules]
    lines += [
        f"{'  ' * (one.depth - 1)}{one.condition}" + f" → {shorten(names[one.label], 30)}" * one.is_leaf
        for one in summary.tree[1:]
    ]
    lines = ["", *lines] if 0 < len(lines) <= _MOST_LINES else []
    lines += ["", f"Errors cost {scores.mean_cost:.3g} a row on average."] * bool(summary.costs)
    tried = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in summary.tried.items())
    lines += ["", f"Tried: {tried}."] * (len(summary.tried) > 1)
    return Group(text(summary.answer, "bold"), text(summary.account), "", table, *map(text, lines))


def classifier_page(summary: ClassifierSummary) -> str:
    from umbel.report import mining_plots, plots

    drawn = {"roc": mining_plots.roc(summary.cross_validated.roc)}
    return render("classifier.html", summary=summary, titles=TITLES, plots=drawn, bokeh=plots.script())
