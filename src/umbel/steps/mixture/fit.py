"""From a table to its clustering, with every decision recorded."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.columns.roles import ColumnUsage
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing
from umbel.core.families import FAMILIES
from umbel.core.hints import Hint
from umbel.core.kinds import Kind, Role
from umbel.methods.auto import trust
from umbel.methods.auto.discover import Discovery, discover
from umbel.methods.auto.selection import LeftOut
from umbel.methods.auto.trial import Settings
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.pooling import pool_small_components
from umbel.results.build import FittedClusters, build_clustering
from umbel.results.clustering import Clustering
from umbel.results.privacy import agreement_notes, without_rare_levels
from umbel.steps.mixture import findings
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.mixture.page import sampled_page
from umbel.tables.table import Column, Table

_SURELY_ENOUGH_ROWS = 100
_REASONS = {
    LeftOut.UNRELATED: "shares no structure with the columns used",
    LeftOut.NOT_NEEDED: "a category; the measurements have clusters of their own",
    LeftOut.NO_HELP: "a category that brought out no clusters",
    LeftOut.NOT_ASKED: Hint("a category; name it in {columns} to use it"),
    LeftOut.SAME_IN_ALL: "the same in every cluster",
    LeftOut.DRIFTS: "shifts over time within the clusters",
}


def family_codes(families: list[str] | None) -> tuple[str, ...]:
    names = ",".join(families or FAMILIES).split(",")
    return tuple(dict.fromkeys(Family.named(name.strip()).code for name in names))


def fit_mixture(
    table: Table,
    usages: dict[str, ColumnUsage],
    weight: Column | None,
    id: Column | None,
    missing: list[str],
    settings: Settings,
) -> Clustering:
    weights = weights_of(table, weight) if weight else None
    discovery, usages, inputs = select_mixture(table, usages, weights, settings)
    model = MixtureModel(inputs, discovery.model)
    data, remarks = encode(table, inputs)
    with serial_blas():
        labelling = discovery.model.label(data)
    resampling = resample(discovery, settings)
    progress.stage("Describing the clusters")
    labels, totals = as_labels(labelling, remarks), findings.fit_totals(discovery, data, labelling, weights)
    notes = [*findings.fitting_notes(discovery, settings), *findings.suspect_zeros(inputs, data, discovery.shuffled)]
    if (shared := without_small_groups(model, table, data, weights)) is not model:
        notes += agreement_notes(float((shared.label(table).labels == labels.labels).mean()))
    return build_clustering(
        FittedClusters(table, usages, labels, shared, discovery.shuffled, id, missing, settings.seed, notes, weights),
        partial(findings.summarise, discovery, resampling, inputs, settings, totals),
        partial(sampled_page, model, data, labelling),
        lambda description: description.clusters(resampling.stability),
    )


def resample(discovery: Discovery, settings: Settings) -> findings.Resampling:
    """Refits the mixture to resampled rows, and forms the clusters of its closest rivals."""
    progress.stage("Resampling")
    with serial_blas():
        trial, (chosen, grouping) = discovery.trial, discovery.chosen
        stability = trust.stability(trial, chosen, discovery.model, settings.k is not None, settings.seed)
        rivals = trust.runners_up(trial)
        return findings.Resampling(stability, rivals, trust.alternatives(trial, grouping, rivals))


def without_small_groups(model: MixtureModel, table: Table, data: Data, weights: Floats | None) -> MixtureModel:
    """With no component or level that rests on only a few rows. Most models come back as they are."""
    clusters = model.clusters
    mixture = clusters.mixture
    kept: Ints = np.arange(mixture.size)
    if weights is not None or mixture.with_background().weights[kept].min() * len(data) < _SURELY_ENOUGH_ROWS:
        is_counted = ~data.is_blank()
        rows = np.flatnonzero(is_counted if weights is None else is_counted & (weights > 0))
        with serial_blas():
            mixture, kept = pool_small_components(mixture, clusters.space.place(data.take(rows))[0])
    inputs, is_kept = without_rare_levels(table, model.inputs)
    if not len(kept) or not inputs:
        return replace(model, is_withheld=True)
    if mixture is clusters.mixture and is_kept.all():
        return model
    noise = mixture.background and replace(mixture.background, shares=mixture.background.shares[:, is_kept])
    mixture = replace(mixture, shares=mixture.shares[:, is_kept], background=noise)
    return replace(model, inputs=inputs, clusters=replace(clusters, mixture=mixture, owners=clusters.owners[kept]))


def select_mixture(
    table: Table, usages: dict[str, ColumnUsage], weights: Floats | None, settings: Settings, has_times: bool = True
) -> tuple[Discovery, dict[str, ColumnUsage], list[Input]]:
    """What was found, each column's usage once the evidence has spoken, and the model's inputs."""
    candidates = [usage.input for usage in usages.values() if usage.role == Role.USED and usage.input]
    candidates.sort(key=lambda column: (column.type == "category", column.name))
    described = [usage for usage in usages.values() if usage.role == Role.DESCRIBED]
    times = [usage.column.numbers for usage in described if has_times and usage.kind in (Kind.YEAR, Kind.DATE)]
    if len(table) < 2:
        raise UmbelError(f"Cannot cluster {table.name}: it has only one row.")
    data = encode(table, candidates).data
    discovery = discover(data, weights, settings, np.reshape(times, (len(times), len(table))).T)
    inputs = [candidates[column] for column in discovery.columns]
    return discovery, usages | _changed_usages(usages, candidates, discovery), inputs


def _changed_usages(
    usages: dict[str, ColumnUsage], candidates: list[Input], discovery: Discovery
) -> dict[str, ColumnUsage]:
    changed = {}
    for column, why in discovery.left_out.items():
        originals = sorted(candidates[original].name for original in discovery.restated.get(column, ()))
        reason = f"restates {listing(originals, most=4)}" if originals else _REASONS[why]
        changed[candidates[column].name] = replace(usages[candidates[column].name], role=Role.DESCRIBED, reason=reason)
    for column, scale in zip(discovery.columns, discovery.model.space.scales, strict=False):
        if scale.width:
            name = candidates[column].name
            changed[name] = replace(usages[name], reason="skewed, so on a log scale")
    return changed
