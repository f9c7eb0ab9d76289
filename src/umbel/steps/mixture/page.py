"""The page of a mixture."""

from umbel.results.page import clustering_page
from umbel.steps.mixture.summary import Exhibits, MixtureSummary


def mixture_page(summary: MixtureSummary, exhibits: Exhibits) -> str:
    from umbel.report import plots
    from umbel.steps.mixture.plots import criterion_curves

    drawn = {f"scatter-{place}": plots.scatter(one) for place, one in enumerate(exhibits.scatters)}
    drawn["criterion"] = criterion_curves(summary.evidence)
    return clustering_page(
        "steps/mixture/templates/mixture.html", summary, exhibits.rows, exhibits=exhibits, plots=drawn
    )
