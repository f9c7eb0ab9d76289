"""From a table to its clustering, with every decision recorded."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.core import progress
from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import Kind, Role
from umbel.methods.compiling import serial_blas
from umbel.methods.discovery import trust
from umbel.methods.discovery.discover import Discovery, discover
from umbel.methods.discovery.selection import LeftOut
from umbel.methods.discovery.trial import Settings
from umbel.prepare.recipe import Input, encode, weights_of
from umbel.prepare.roles import Part
from umbel.report.summary import ColumnRole, Summary
from umbel.steps.clustering import findings
from umbel.steps.clustering.assignment import Assignment
from umbel.steps.clustering.describing import Description
from umbel.steps.clustering.exhibits import exhibits
from umbel.steps.clustering.model_file import Model
from umbel.steps.clustering.result import Clustering
from umbel.steps.notes import source_of
from umbel.tables.table import Column, Table

_REASONS = {
    LeftOut.UNRELATED: "shares no structure with the columns used",
    LeftOut.NOT_NEEDED: "a category; the measurements have clusters of their own",
    LeftOut.NO_HELP: "a category that brought out no clusters",
    LeftOut.NOT_ASKED: "a category; name it in --columns to use it",
    LeftOut.SAME_IN_ALL: "the same in every cluster",
    LeftOut.DRIFTS: "shifts over time within the clusters",
}


def find_clusters(
    table: Table,
    parts: dict[str, Part],
    weight: Column | None,
    id: Column | None,
    missing: list[str],
    settings: Settings,
) -> Clustering:
    weights = weights_of(table, weight) if weight else None
    candidates = [part.input for part in parts.values() if part.role == Role.USED and part.input]
    candidates.sort(key=lambda one: (one.type == "category", one.name))
    times = [
        part.column.numbers
        for part in parts.values()
        if part.role == Role.DESCRIBED and part.kind in (Kind.YEAR, Kind.DATE)
    ]
    if len(table) < 2:
        raise UmbelError(f"Cannot cluster {table.name}: it has only one row.")
    found = discover(encode(table, candidates).data, weights, settings, np.reshape(times, (len(times), len(table))).T)
    parts = parts | _decided(parts, candidates, found)
    rows = Assignment(Model([candidates[column] for column in found.columns], found.model), table)

    progress.stage("Resampling")
    with serial_blas():
        stability = trust.stability(found.trial, found.chosen[0], found.model, settings.k is not None, settings.seed)
        rivals = trust.runners_up(found.trial)
        alternatives = trust.alternatives(found.trial, found.chosen[1], rivals)
    progress.stage("Describing the clusters")
    description = Description(list(parts.values()), rows.labelling.labels, weights, found.shuffled)
    clusters = description.clusters(stability)
    rows.model = replace(rows.model, rules=[cluster.rule for cluster in clusters], missing=missing)
    summary = Summary(
        k=rows.k,
        rows=len(table),
        answer=findings.answer(found, clusters, len(table), settings),
        weak=found.weak,
        columns={name: part.role.value for name, part in parts.items()},
        clusters=clusters,
        unassigned=int((rows.labels == 0).sum()),
        outliers=int(rows.labelling.unlike.sum()),
        other_k=findings.other_k(alternatives),
        notes=[*rows.notes, *findings.fitting_notes(found, settings)],
        roles=[ColumnRole(name, part.kind.value, part.role.value, part.reason) for name, part in parts.items()],
        profiles=description.profiles,
        model=findings.model_facts(found, rows, weights),
        evidence=findings.evidence(found, rivals, settings),
        source=source_of(table),
        seed=settings.seed,
    )
    ranked = [feature.input.name for feature in description.features]
    return Clustering(rows, summary, partial(exhibits, rows, found.shuffled, ranked, id))


def _decided(parts: dict[str, Part], candidates: list[Input], found: Discovery) -> dict[str, Part]:
    decided = {}
    for column, why in found.left_out.items():
        original = found.restated.get(column)
        reason = _REASONS[why] if original is None else f"restates {shorten(candidates[original].name)}"
        decided[candidates[column].name] = replace(parts[candidates[column].name], role=Role.DESCRIBED, reason=reason)
    for column, scale in zip(found.columns, found.model.space.scales, strict=False):
        if scale.width:
            decided[candidates[column].name] = replace(
                parts[candidates[column].name], reason="skewed, so on a log scale"
            )
    return decided
