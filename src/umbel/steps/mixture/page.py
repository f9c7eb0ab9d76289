"""The page of a mixture."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from umbel.core.arrays import Ints
from umbel.methods.auto.model import Labelling
from umbel.methods.data import Data
from umbel.report import plots
from umbel.report.plot_data import Scatter
from umbel.results.explorer.layout import PageLayout
from umbel.results.explorer.picture import MOST_DOTS
from umbel.results.row_listing import PageRows
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.plots import criterion_curves, trace_curve
from umbel.steps.mixture.scatters import MixtureScatters
from umbel.steps.mixture.summary import MixtureSummary

_TEMPLATE, _MOST_BINDINGS = "steps/mixture/templates/mixture.html", 4


def layout_in_place(scatters: Callable[[], list[Scatter]]) -> PageLayout:
    """The rows stayed where they are, so the picture is of their counts."""
    return PageLayout(_TEMPLATE, details=lambda summary, _: _details(summary, scatters()))


def layout_in_memory(model: MixtureModel, data: Data, labelling: Labelling, is_textbook: bool) -> PageLayout:
    has_vectors = any(column.element is not None for column in model.inputs)
    return PageLayout(
        _TEMPLATE,
        details=lambda summary, _: _details(summary, []),
        scatters=partial(sampled_scatters, model, data, labelling),
        points=(lambda rows: np.nan_to_num(model.clusters.space.place(data.take(rows))[0].values))
        if has_vectors
        else None,
        further_cells=partial(_bindings, model, data) if is_textbook else None,
    )


def _details(summary: MixtureSummary, counted: list[Scatter]) -> dict[str, Any]:
    drawn = {f"scatter-{index}": plots.scatter(scatter) for index, scatter in enumerate(counted)}
    if len(summary.evidence.tried) > 1 and not summary.levels:
        drawn["criterion"] = criterion_curves(summary.evidence)
    if len(summary.model.trace) > 1 and not summary.levels:
        drawn["trace"] = trace_curve(summary.model.trace)
    return {"scatters": counted, "plots": drawn}


def _bindings(model: MixtureModel, data: Data, rows: Ints) -> dict[str, list[str]]:
    bindings = model.clusters.bindings(data.take(rows))
    highest = np.argsort(-bindings, axis=1)[:, :_MOST_BINDINGS]
    pairs = zip(highest.tolist(), np.take_along_axis(bindings, highest, 1).tolist(), strict=True)
    return {
        "bindings": [", ".join(f"{at + 1}: {own:.3f}" for at, own in zip(*pair, strict=True) if own) for pair in pairs]
    }


def sampled_scatters(
    model: MixtureModel, data: Data, labelling: Labelling, rows: PageRows, among: Ints | None = None
) -> list[Scatter]:
    labels, among = rows.assignment.labels, rows.shuffled if among is None else among
    if not len(plotted := among[labels[among] > 0][:MOST_DOTS]):
        return []
    plots = MixtureScatters(model, data.take(plotted), labels[plotted], labelling.unlike[plotted], [""] * len(plotted))
    return [replace(scatter, rows=plotted[scatter.rows].tolist()) for scatter in plots.scatters(rows.ranked)]
