"""From a table to its clustering, with every decision recorded."""

from dataclasses import replace
from typing import cast

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.columns.roles import Part
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing
from umbel.core.families import FAMILIES
from umbel.core.kinds import Kind, Role
from umbel.methods.auto import trust
from umbel.methods.auto.discover import Discovery, discover
from umbel.methods.auto.selection import LeftOut
from umbel.methods.auto.trial import Settings
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.pooling import pool_small_components
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, features_of
from umbel.results.figures import RowFigures
from umbel.results.privacy import agreement_notes, model_fields, without_rare_levels
from umbel.results.summarise import common_facts
from umbel.steps.mixture import findings
from umbel.steps.mixture.exhibits import exhibits
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import mixture_page
from umbel.steps.mixture.summary import MixtureSummary
from umbel.tables.table import Column, Table

_SURELY_ENOUGH_ROWS = 100
_REASONS = {
    LeftOut.UNRELATED: "shares no structure with the columns used",
    LeftOut.NOT_NEEDED: "a category; the measurements have clusters of their own",
    LeftOut.NO_HELP: "a category that brought out no clusters",
    LeftOut.NOT_ASKED: "a category; name it in --columns to use it",
    LeftOut.SAME_IN_ALL: "the same in every cluster",
    LeftOut.DRIFTS: "shifts over time within the clusters",
}


def family_codes(given: list[str] | None) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(Family.named(name.strip()).code for names in given or FAMILIES for name in names.split(","))
    )


def find_clusters(
    table: Table,
    parts: dict[str, Part],
    weight: Column | None,
    id: Column | None,
    missing: list[str],
    settings: Settings,
) -> Clustering:
    weights = weights_of(table, weight) if weight else None
    found, parts, inputs = chosen_mixture(table, parts, weights, settings)
    model = MixtureModel(inputs, found.model)
    data, remarks = encode(table, inputs)
    with serial_blas():
        labelling = found.model.label(data)
    progress.stage("Describing the clusters")
    description = Description(features_of(parts.values()), RowFigures(labelling.labels, weights, found.shuffled))
    rows, overall = (
        Assignment(model, table, as_labels(labelling, remarks)),
        findings.overall(found, data, labelling, weights),
    )
    summary = mixture_summary(found, rows, parts, description, data, settings, overall)
    model = replace(model, **model_fields(table, missing, summary.clusters, parts))
    rows.model = shareable(model, table, data, weights)
    if rows.model is not model:
        agreement = float((rows.model.label(table).labels == rows.labels).mean())
        summary.notes.extend(agreement_notes(agreement))
    ranked, shuffled = description.ranked, found.shuffled
    return Clustering(
        rows, summary, lambda: mixture_page(summary, exhibits(rows, model, data, labelling, shuffled, ranked, id))
    )


def shareable(model: MixtureModel, table: Table, data: Data, weights: Floats | None) -> MixtureModel:
    """With no component or level that rests on only a few rows. Most models come back as they are."""
    own = model.clusters
    mixture = own.mixture
    kept: Ints = np.arange(mixture.size)
    if weights is not None or mixture.with_background().weights[kept].min() * len(data) < _SURELY_ENOUGH_ROWS:
        counts = ~np.isnan(data.values).all(axis=1) | (data.codes >= 0).any(axis=1)
        rows = np.flatnonzero(counts if weights is None else counts & (weights > 0))
        with serial_blas():
            mixture, kept = pool_small_components(mixture, own.space.place(data.take(rows))[0])
    inputs, is_kept = without_rare_levels(table, model.inputs)
    if not len(kept) or not inputs:
        return replace(model, is_withheld=True)
    if mixture is own.mixture and is_kept.all():
        return model
    noise = mixture.background and replace(mixture.background, shares=mixture.background.shares[:, is_kept])
    mixture = replace(mixture, shares=mixture.shares[:, is_kept], background=noise)
    return replace(model, inputs=inputs, clusters=replace(own, mixture=mixture, owners=own.owners[kept]))


def chosen_mixture(
    table: Table, parts: dict[str, Part], weights: Floats | None, settings: Settings, has_times: bool = True
) -> tuple[Discovery, dict[str, Part], list[Input]]:
    """What was found, each column's part once the evidence has spoken, and the model's inputs."""
    candidates = [part.input for part in parts.values() if part.role == Role.USED and part.input]
    candidates.sort(key=lambda one: (one.type == "category", one.name))
    times = [
        part.column.numbers
        for part in parts.values()
        if has_times and part.role == Role.DESCRIBED and part.kind in (Kind.YEAR, Kind.DATE)
    ]
    if len(table) < 2:
        raise UmbelError(f"Cannot cluster {table.name}: it has only one row.")
    found = discover(encode(table, candidates).data, weights, settings, np.reshape(times, (len(times), len(table))).T)
    return found, parts | _decided(parts, candidates, found), [candidates[column] for column in found.columns]


def mixture_summary(
    found: Discovery,
    rows: Assignment,
    parts: dict[str, Part],
    description: Description,
    data: Data,
    settings: Settings,
    overall: findings.Overall,
) -> MixtureSummary:
    with serial_blas():
        progress.stage("Resampling")
        stability = trust.stability(found.trial, found.chosen[0], found.model, settings.k is not None, settings.seed)
        rivals = trust.runners_up(found.trial)
        alternatives = trust.alternatives(found.trial, found.chosen[1], rivals)
    clusters, inputs = description.clusters(stability), cast(MixtureModel, rows.model).inputs
    facts = common_facts(rows, parts, clusters, description.profiles)
    facts.update(k=len(clusters), rows=overall.rows)
    return MixtureSummary(
        **facts,
        answer=findings.answer(found, clusters, overall.rows, settings),
        weak=found.weak,
        other_k=findings.other_k(alternatives),
        notes=[
            *rows.notes,
            *findings.fitting_notes(found, settings),
            *findings.suspect_zeros(inputs, data, found.shuffled),
        ],
        seed=settings.seed,
        model=findings.model_facts(found, inputs, {name: place for place, name in enumerate(parts)}, overall),
        evidence=findings.evidence(found, rivals, settings),
    )


def _decided(parts: dict[str, Part], candidates: list[Input], found: Discovery) -> dict[str, Part]:
    decided = {}
    for column, why in found.left_out.items():
        originals = sorted(candidates[one].name for one in found.restated.get(column, ()))
        reason = f"restates {listing(originals, most=4)}" if originals else _REASONS[why]
        decided[candidates[column].name] = replace(parts[candidates[column].name], role=Role.DESCRIBED, reason=reason)
    for column, scale in zip(found.columns, found.model.space.scales, strict=False):
        if scale.width:
            decided[candidates[column].name] = replace(
                parts[candidates[column].name], reason="skewed, so on a log scale"
            )
    return decided
