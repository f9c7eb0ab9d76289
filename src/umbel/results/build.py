"""From any method's labels to its `Clustering`: describe the clusters, make their rules, and summarise."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, TypeVar

import numpy as np

from umbel.columns.roles import ColumnUsage
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import UNLIKE
from umbel.lazy.notes import source_of
from umbel.report.summary import SourceFacts
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, features_of
from umbel.results.figures import RowStatistics
from umbel.results.model import Labels, Model
from umbel.results.privacy import model_fields
from umbel.results.summary import Cluster, ClusteringSummary, ColumnRole, Profile
from umbel.tables.table import Table

MethodSummary = TypeVar("MethodSummary", bound=ClusteringSummary)


@dataclass(frozen=True)
class FittedClusters:
    table: Table
    parts: dict[str, ColumnUsage]
    labels: Labels
    model: Model  # fit to be shared; it is given the clusters' rules unless it has its own
    shuffled: Ints  # the rows, in the order in which samples take them
    missing: list[str]
    seed: int
    notes: Sequence[str] = ()
    weights: Floats | None = None
    k: int | None = None  # if the last clusters may be empty
    described: Collection[str] | None = None  # the columns to describe by, if not all


class CommonFields(TypedDict):
    """Those of `ClusteringSummary` that every method fills in alike."""

    k: int
    rows: int
    columns: dict[str, str]
    clusters: list[Cluster]
    unassigned: int
    outliers: int
    roles: list[ColumnRole]
    profiles: list[Profile]
    seed: int
    notes: list[str]
    source: SourceFacts


def build_clustering(
    fit: FittedClusters,
    summarise: Callable[[CommonFields], MethodSummary],
    page: Callable[[MethodSummary, Assignment, list[str]], str],
    clusters_of: Callable[[Description], Sequence[Cluster]] = Description.clusters,
) -> Clustering:
    """`page` is called only if the report is wanted. It is given the columns' names, the most telling first."""
    parts = [part for name, part in fit.parts.items() if fit.described is None or name in fit.described]
    description = Description(
        features_of(parts), RowStatistics(fit.labels.labels - 1, fit.weights, fit.shuffled, fit.k)
    )
    clusters, model = list(clusters_of(description)), fit.model
    if not model.rules:
        fields = model_fields(fit.table, fit.missing, clusters, fit.parts)
        fields["is_withheld"] |= model.is_withheld
        model = replace(model, **fields)
    rows = Assignment(model, fit.table, fit.labels)
    summary = summarise(common_fields(rows, fit.parts, clusters, description.profiles, fit.seed))
    summary.notes.extend(fit.notes)
    ranked = description.ranked
    return Clustering(rows, summary, lambda: page(summary, rows, ranked))


def largest_first(labels: Ints, size: int) -> Ints:
    """Each label's new number. Of equal clusters, the one with the earlier row comes first."""
    firsts = np.full(size, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return np.argsort(np.lexsort((firsts, -np.bincount(labels, minlength=size))))


def common_fields(
    rows: Assignment, parts: dict[str, ColumnUsage], clusters: list[Cluster], profiles: list[Profile], seed: int
) -> CommonFields:
    return {
        "k": len(clusters),
        "rows": len(rows),
        "columns": {name: part.role.value for name, part in parts.items()},
        "clusters": clusters,
        "unassigned": int((rows.labels == 0).sum()),
        "outliers": len(rows.noted_rows.get(UNLIKE, ())),
        "roles": [ColumnRole(name, part.kind.value, part.role.value, part.reason) for name, part in parts.items()],
        "profiles": profiles,
        "seed": seed,
        "notes": rows.notes,
        "source": source_of(rows.table),
    }
