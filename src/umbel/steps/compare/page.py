"""The page of `compare`."""

from umbel.report import plots
from umbel.report.pages import render
from umbel.report.plot_data import Scatter
from umbel.steps.compare import flows
from umbel.steps.compare.summary import INDICES, ComparisonSummary


def comparison_page(summary: ComparisonSummary, scatters: dict[str, Scatter]) -> str:
    drawn = {f"scatter-{index}": plots.scatter(scatter, 300) for index, scatter in enumerate(scatters.values())}
    template = "steps/compare/templates/comparison.html"
    moves = {"flows": flows.flows_of(summary.migration), "layout": flows} if summary.migration else {}
    return render(template, summary=summary, **moves, scatters=scatters, plots=drawn, indices=INDICES)
