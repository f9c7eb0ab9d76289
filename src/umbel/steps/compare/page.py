"""The page of `compare`."""

from umbel.report.pages import render
from umbel.report.plot_data import Scatter
from umbel.steps.compare.summary import INDICES, ComparisonSummary


def comparison_page(summary: ComparisonSummary, scatters: dict[str, Scatter]) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{index}": plots.scatter(scatter, 300) for index, scatter in enumerate(scatters.values())}
    template = "steps/compare/templates/comparison.html"
    return render(template, summary=summary, scatters=scatters, plots=drawn, indices=INDICES)
