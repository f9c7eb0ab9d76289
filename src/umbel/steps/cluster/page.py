"""The page of a flat method."""

from collections.abc import Mapping
from typing import Any

from umbel.core.arrays import Ints
from umbel.methods.flat.types import FlatFit
from umbel.report import plots
from umbel.results.explorer.layout import PageLayout
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.plots import reachability
from umbel.steps.cluster.summary import FlatSummary


def flat_layout(fit: FlatFit, rows: Ints) -> PageLayout:
    """`rows` are the table's, in the order in which the fit had them."""

    def details(summary: FlatSummary, levels: Mapping[int, Ints]) -> dict[str, Any]:
        drawn = plots.scores_of_k(summary.scores, METHODS[summary.method].score, summary.k)
        if fit.reachability:
            drawn["reachability"] = reachability(*fit.reachability, levels[summary.k][rows], fit.parameters.get("eps"))
        return {"plots": drawn}

    return PageLayout("steps/cluster/templates/flat.html", details=details)
