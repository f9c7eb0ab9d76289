"""Puts the fit and its evidence into the summary's terms."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import counted, listing, shorten
from umbel.core.hints import Hint
from umbel.methods.auto.artefacts import Mark
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.model import Labelling
from umbel.methods.auto.search import Discovery, Search
from umbel.methods.data import Data
from umbel.methods.screening.magnitudes import squarable_unit
from umbel.methods.screening.placeholders import stranded_zeros
from umbel.results.summary import Cluster, Level, OtherK
from umbel.steps.mixture.summary import Candidate, Component, Evidence, MixtureSummary, ModelFacts

_ROWS_FOR_ZEROS = 5000
_MOST_FOR_MATRICES = 20
_WIDE_GAP, _RUNNERS_UP, _MOST_NAMED = 4.0, 5, 6
_CLOSE_SCORE = 10.0  # a difference in BIC that Kass and Raftery (1995) call very strong
_MARKS = {
    Mark.PILE: "the rows that sit on one value of {}, such as zero or a cap",
    Mark.FRINGE: "the extreme values of {}",
    Mark.VALUE: "the values of {}",
}


class FitTotals(NamedTuple):
    rows: int
    stretch: float  # what the scales add to the log-likelihood
    quality: float


def summarise(
    discovery: Discovery,
    levels: list[Level],
    inputs: list[Input],
    totals: FitTotals,
    asked_k: int | None,
    **common: Any,
) -> MixtureSummary:
    """`common` are the fields that `summarise_clusters` gives."""
    common["rows"] = totals.rows  # The labelled rows may be only a sample.
    evidence = _evidence(discovery)
    return MixtureSummary(
        **common,
        answer=_answer(discovery, common["clusters"], levels, totals.rows, asked_k),
        weak=discovery.is_weak,
        other_k=_other_k(discovery, levels, evidence),
        model=_model_facts(discovery, inputs, {name: index for index, name in enumerate(common["columns"])}, totals),
        evidence=evidence,
        levels=levels,
    )


def with_blanks_as_none(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _answer(discovery: Discovery, clusters: list[Cluster], levels: list[Level], rows: int, asked_k: int | None) -> str:
    if len(clusters) == 1:
        if asked_k == 1:
            return f"All {rows:,} rows are in one cluster, as asked."
        reason = f"The {rows:,} rows form one group, with no gap that chance would not explain."
        advice = [
            f" If you must divide them, {level.k} parts are least arbitrary." for level in levels if level.recommended
        ]
        return f"There are no clear clusters. {reason}{''.join(advice)}"
    *others, last = [str(cluster.cluster) for cluster in clusters if not cluster.stable] or [""]
    steadiness = f"clusters {', '.join(others)} and {last} change" if others else f"cluster {last} changes"
    if len(others) >= min(_MOST_NAMED, len(clusters) - 1):
        steadiness = "they all change" if len(others) + 1 == len(clusters) else f"{len(others) + 1} of them change"
    steadiness = f"{steadiness if last else 'every cluster holds up'} under resampling."
    if all(cluster.stability is None for cluster in clusters):
        steadiness = "the rows are too few to resample."
    if discovery.is_weak:
        opening = f"The {rows:,} rows divide into {len(clusters)} clusters, but the split is weak."
        return f"{opening} They are segments that run into each other, with no clear gap; {steadiness}"
    apart = "They are well apart" if discovery.choice.least_gap >= _WIDE_GAP else "They are distinct"
    return f"The {rows:,} rows fall into {len(clusters)} clusters. {apart}{';' if last else ', and'} {steadiness}"


def _other_k(discovery: Discovery, levels: list[Level], evidence: Evidence) -> list[OtherK]:
    search, k = discovery.search, discovery.model.size
    if search.options.is_textbook:
        close = sorted(rival.components for rival in evidence.runners_up if rival.behind < _CLOSE_SCORE)
        return [OtherK(other, "a model that fits about as well") for other in close if other != k]
    reasons = {level.k: "also clear" for level in levels if not level.weak}
    reasons[search.discovery(None).model.size] = "what the evidence gives without -k"
    return [OtherK(other, reasons[other]) for other in sorted(reasons) if other != k]


def artefact_notes(search: Search, name_of: Callable[[int], str]) -> list[str]:
    if not (artefact := search.set_aside):
        return []
    marked = _MARKS[artefact.mark].format(shorten(name_of(artefact.column)))
    return [f"The sharpest split only marks off {marked}. Few other columns differ with it, so it was set aside."]


def sample_notes(discovery: Discovery) -> list[str]:
    search, then = discovery.search, "fitted to" if discovery.choice.settled.may_move else "applied to"
    note = f"The model was chosen on a sample of {len(search.sample):,} rows, and then {then} every row."
    return [note] if search.is_sampled else []


def fitting_notes(discovery: Discovery) -> list[str]:
    notes, space, search = [], discovery.model.space, discovery.search
    if space.axes:
        axes = f"{len(space.axes.directions)} principal {'axes' if len(space.axes.directions) > 1 else 'axis'}"
        what = f"embedding's {len(space.scales):,} elements were compared by angle, and" if space.by_angle else ""
        notes.append(f"The {what or f'{len(space.scales):,} measurements were'} reduced to {axes}.")
    stopping = search.options.stopping
    if (
        discovery.fit.iterations == stopping.iterations
        and discovery.choice.settled.may_move
        and not discovery.fit.converged
        and stopping.tolerance
    ):
        notes.append(Hint("EM stopped at its limit of {} ({max_iter}).", counted(stopping.iterations, "iteration")))
    return notes


def fit_totals(discovery: Discovery, data: Data, labelling: Labelling, weights: Floats | None) -> FitTotals:
    space, counts = discovery.model.space, (labelling.labels >= 0) * (1.0 if weights is None else weights)
    total = discovery.fit.total_weight
    stretch = 0.0 if space.axes else total * np.average(space.log_stretch(data.values), weights=counts)
    return FitTotals(len(data), float(stretch), float(np.average(labelling.bound == 1, weights=weights)))


def _model_facts(discovery: Discovery, inputs: list[Input], in_table: dict[str, int], totals: FitTotals) -> ModelFacts:
    model, fit, stretch = discovery.model, discovery.fit, totals.stretch
    space, mixture = model.space, model.mixture
    measurements = inputs[: len(space.scales)]
    names = [column.name + ("" if column.element is None else f"[{column.element}]") for column in measurements]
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
    order = np.lexsort(
        ([column.element or 0 for column in measurements], [in_table[column.name] for column in measurements])
    )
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
        iterations=fit.iterations,
        trace=[mean * fit.total_weight + stretch for mean in fit.history],
        is_traced_whole=fit.is_scored,
        converged=fit.converged,
        quality=totals.quality,
        entropy=_relative_entropy(discovery),
        ordinal=[column.name for column in inputs if column.is_ordered and any(fit.constraints.ordered)],
        measurements=[names[index] for index in order],
        logged=[name for name, scale in zip(names, space.scales, strict=True) if scale.width],
        dates=[column.name for column in inputs if column.type == "date"],
        dimensions=[dimensions[index] for index in shown],
        components=[Component(*values) for values in zip(*(part.tolist() for part in parts), strict=True)],
    )


def _relative_entropy(discovery: Discovery) -> float | None:
    """As Mplus and StepMix report it (Ramaswamy and others 1993), of the posteriors on the sample."""
    model, sample = replace(discovery.model, steadiness=()), discovery.search.sample
    if model.size < 2:
        return None
    posteriors = model.predict_proba(sample.columns(discovery.choice.representation.columns))
    return float(1 - entr(posteriors).sum() / (len(posteriors) * math.log(model.size)))


def _evidence(discovery: Discovery) -> Evidence:
    search, is_split = discovery.search, discovery.model.size > 1
    criterion, fits = (
        search.options.search.criterion,
        [fit for fit in search.fits(discovery.choice) if not fit.collapsed],
    )
    scores = [fit.icl if criterion == "icl" else fit.bic for fit in fits]
    tried = [
        Candidate(fit.constraints.family.code, fit.mixture.size, score - min(scores))
        for fit, score in zip(fits, scores, strict=True)
    ]
    of_each_size = {candidate.components: candidate for candidate in sorted(tried, key=lambda own: -own.behind)}
    contest = search.contest if isinstance(search, DefaultSearch) else None
    return Evidence(
        criterion=criterion.upper(),
        searched_rows=len(search.sample),
        sampled=search.is_sampled,
        resamples=search.resamples if is_split else 0,
        least_gap=(discovery.choice.least_gap or None) if is_split else None,
        runners_up=sorted(of_each_size.values(), key=lambda candidate: candidate.behind)[:_RUNNERS_UP],
        tried=sorted(tried, key=lambda candidate: (candidate.family, candidate.components)),
        partitions=len(contest.pool.candidates) if contest else 0,
        methods=list(map(str, discovery.choice.sources)),
        support=contest.verdict.support if contest else None,
    )


def suspect_zeros(inputs: list[Input], data: Data, shuffled: Ints) -> list[str]:
    """Only the user knows whether such a zero is an amount, as for a customer who bought nothing, or a blank."""
    columns = zip(inputs, np.sort(data.values[shuffled[:_ROWS_FOR_ZEROS]].T), strict=False)
    names = sorted(
        column.name for column, cells in columns if column.element is None and stranded_zeros(cells[~np.isnan(cells)])
    )
    template = "Zeros lie apart from the other values of {}. If they mean blank, use {missing=0}."
    return [Hint(template, listing(names, most=6))] if names else []
