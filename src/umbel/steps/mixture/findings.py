"""Puts the fit and its evidence into the summary's terms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted, listing
from umbel.core.hints import Hint
from umbel.methods.auto.discover import Discovery
from umbel.methods.auto.merge import WIDE_GAP
from umbel.methods.auto.model import Labelling
from umbel.methods.auto.trial import Settings
from umbel.methods.auto.trust import RESAMPLES, Alternative, RunnerUp
from umbel.methods.data import Data
from umbel.methods.screening.magnitudes import squarable_unit
from umbel.methods.screening.placeholders import stranded_zeros
from umbel.results.summary import Cluster, OtherK
from umbel.steps.mixture.summary import Candidate, Component, Evidence, MixtureSummary, ModelFacts

_ROWS_FOR_ZEROS = 5000
_MOST_FOR_MATRICES = 20
_WHY = {
    "coarser": "broader clusters, {gap:.1f} deviations apart or more",
    "finer": "a further split, with a fainter border",
    "rival": "a model that fits about as well",
    "natural": "what the evidence gives without -k",
}


class Resampling(NamedTuple):
    stability: Sequence[float | None]  # of each cluster
    rivals: list[RunnerUp]
    alternatives: list[Alternative]


class FitTotals(NamedTuple):
    rows: int
    stretch: float  # what the scales add to the log-likelihood
    quality: float


def summarise(
    discovery: Discovery,
    resampling: Resampling,
    inputs: list[Input],
    settings: Settings,
    totals: FitTotals,
    **common: Any,
) -> MixtureSummary:
    """`common` are the fields that `summarise_clusters` gives."""
    common["rows"] = totals.rows  # The labelled rows may be only a sample.
    return MixtureSummary(
        **common,
        answer=_answer(discovery, common["clusters"], totals.rows, settings),
        weak=discovery.weak,
        other_k=[OtherK(other.k, _WHY[other.source].format(gap=other.gap)) for other in resampling.alternatives],
        model=_model_facts(discovery, inputs, {name: index for index, name in enumerate(common["columns"])}, totals),
        evidence=_evidence(discovery, resampling.rivals, settings),
    )


def _answer(discovery: Discovery, clusters: list[Cluster], rows: int, settings: Settings) -> str:
    if len(clusters) == 1:
        if settings.k == 1:
            return f"All {rows:,} rows are in one cluster, as asked."
        reason = f"The {rows:,} rows form one group, with no gap that chance would not explain."
        return f"There are no clear clusters. {reason}"
    opening = f"The {rows:,} rows fall into {len(clusters)} clusters."
    if discovery.weak:
        return (
            f"The {rows:,} rows divide into {len(clusters)} clusters, but the split is weak. "
            "Some run into each other with no clear border."
        )
    touching = "They touch" if len(clusters) == 2 else "The nearest two touch"
    apart = "They are well apart" if discovery.chosen[1].least_gap >= WIDE_GAP else touching
    shaky = [str(cluster.cluster) for cluster in clusters if not cluster.stable]
    if not shaky:
        return f"{opening} {apart}, and every cluster holds up under resampling."
    *others, last = shaky
    which = f"clusters {', '.join(others)} and {last} change" if others else f"cluster {last} changes"
    return f"{opening} {apart}; {which} under resampling."


def fitting_notes(discovery: Discovery, settings: Settings) -> list[str]:
    notes, space = [], discovery.model.space
    if discovery.sampled:
        size = len(discovery.trial.data)
        notes.append(f"The model was chosen on a sample of {size:,} rows, and then fitted to every row.")
    if space.axes:
        axes = f"{len(space.axes.directions)} principal {'axes' if len(space.axes.directions) > 1 else 'axis'}"
        notes.append(f"The {len(space.scales):,} measurements were reduced to {axes}.")
    if not discovery.fit.converged and settings.stopping.tolerance:
        iterations = counted(settings.stopping.iterations, "iteration")
        notes.append(Hint("EM stopped at its limit of {} ({max_iter}).", iterations))
    return notes


def fit_totals(discovery: Discovery, data: Data, labelling: Labelling, weights: Floats | None) -> FitTotals:
    space, counts = discovery.model.space, (labelling.labels >= 0) * (1.0 if weights is None else weights)
    total = discovery.fit.total_weight
    stretch = 0.0 if space.axes else total * np.average(space.log_stretch(data.values), weights=counts)
    return FitTotals(len(data), float(stretch), float(np.average(labelling.bound == 1, weights=weights)))


def _model_facts(discovery: Discovery, inputs: list[Input], in_table: dict[str, int], totals: FitTotals) -> ModelFacts:
    model, fit, stretch = discovery.model, discovery.fit, totals.stretch
    space, mixture = model.space, model.mixture
    names = [column.name for column in inputs[: len(space.scales)]]
    if space.axes:
        dimensions = [f"axis {axis + 1}" for axis in range(len(space.axes.directions))]
        units = np.ones(mixture.means.shape[1])
    else:
        dimensions = [f"log {name}" if scale.width else name for name, scale in zip(names, space.scales, strict=True)]
        powers = [squarable_unit(scale.spread) for scale in space.scales]
        dimensions = [
            name if power == 1 else f"{name} / {power:g}" for name, power in zip(dimensions, powers, strict=True)
        ]
        units = np.array([scale.spread for scale in space.scales]) / powers
    order = np.argsort([in_table[name] for name in names]).astype(np.intp)
    shown = np.arange(len(units)) if space.axes else order
    if len(units) <= _MOST_FOR_MATRICES:
        covariances = (mixture.full_covariances() * np.outer(units, units))[:, shown][:, :, shown]
    else:
        covariances = (mixture.variances() * units**2)[:, None, shown]
    parts = model.owners + 1, mixture.weights, space.in_units(mixture.means)[:, order], covariances * model.widening
    return ModelFacts(
        family=fit.constraints.family.code,
        degrees_of_freedom=mixture.degrees if math.isfinite(mixture.degrees) else None,
        noise_weight=float(mixture.background.weights[0]) if mixture.background else None,
        log_likelihood=fit.log_likelihood + stretch,
        bic=fit.bic - 2 * stretch,
        icl=fit.icl - 2 * stretch,
        parameters=fit.constraints.parameters(fit.mixture.size),
        iterations=len(fit.history),
        converged=fit.converged,
        quality=totals.quality,
        measurements=[names[index] for index in order],
        logged=[name for name, scale in zip(names, space.scales, strict=True) if scale.width],
        dates=[column.name for column in inputs if column.type == "date"],
        dimensions=[dimensions[index] for index in shown],
        components=[Component(*values) for values in zip(*(part.tolist() for part in parts), strict=True)],
    )


def _evidence(discovery: Discovery, rivals: list[RunnerUp], settings: Settings) -> Evidence:
    search = discovery.trial.search
    best, fits = search.score(search.best()), sorted(search.fits.items())
    tried = [Candidate(*key, search.score(fit) - best) for key, fit in fits if not fit.collapsed]
    return Evidence(
        criterion=settings.plan.criterion.upper(),
        searched_rows=len(discovery.trial.data),
        sampled=discovery.sampled,
        resamples=RESAMPLES if discovery.model.size > 1 else 0,
        least_gap=discovery.chosen[1].least_gap if discovery.model.size > 1 else None,
        runners_up=[Candidate(rival.family, rival.components, rival.behind, rival.clusters) for rival in rivals],
        tried=tried,
    )


def suspect_zeros(inputs: list[Input], data: Data, shuffled: Ints) -> list[str]:
    """Only the user knows whether such a zero is an amount, as for a customer who bought nothing, or a blank."""
    columns = zip(inputs, np.sort(data.values[shuffled[:_ROWS_FOR_ZEROS]].T), strict=False)
    names = sorted(column.name for column, cells in columns if stranded_zeros(cells[~np.isnan(cells)]))
    template = "Zeros lie apart from the other values of {}. If they mean blank, use {missing=0}."
    return [Hint(template, listing(names, most=6))] if names else []
