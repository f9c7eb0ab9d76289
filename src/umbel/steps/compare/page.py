"""The page of `compare`."""

from umbel.report.pages import render
from umbel.report.plot_data import Scatter
from umbel.steps.compare.summary import INDICES, ComparisonSummary


def comparison_page(summary: ComparisonSummary, scatters: dict[str, Scatter]) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{place}": plots.scatter(scatter, 300) for place, scatter in enumerate(scatters.values())}
    return render(
        "steps/compare/templates/comparison.html", summary=summary, scatters=scatters, plots=drawn, indices=INDICES
    )
