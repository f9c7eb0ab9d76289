"""From any method's labels to its `Clustering`: describe the clusters, make their rules, and summarise."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import ColumnUsage
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import Role
from umbel.results.assignment import Assignment
from umbel.results.baseline import MOST_COLUMNS, MOST_ROWS, baseline_of
from umbel.results.clustering import Clustering
from umbel.results.description import Description, Feature, features_of
from umbel.results.explorer.layout import PageLayout
from umbel.results.figures import RowStatistics
from umbel.results.model import Labels, Model
from umbel.results.privacy import model_fields
from umbel.results.row_listing import PageRows
from umbel.results.summary import Cluster, MethodSummary, summarise_clusters
from umbel.tables.table import Column, Table


@dataclass(frozen=True)
class FittedClusters:
    table: Table
    usages: dict[str, ColumnUsage]
    labels: Labels
    model: Model  # fit to be shared; it is given the clusters' rules unless it has its own
    shuffled: Ints  # the rows, in the order in which samples take them
    id: Column | None  # names the rows in the report
    missing: list[str]
    seed: int
    notes: Sequence[str] = ()
    weights: Floats | None = None
    k: int | None = None  # if the last clusters may be empty
    described: Collection[str] | None = None  # the columns to describe by, if not all
    weight: str | None = None  # the column that the weights come from


def build_clustering(
    fit: FittedClusters,
    make_summary: Callable[..., MethodSummary],
    layout: PageLayout,
    clusters_of: Callable[[Description], Sequence[Cluster]] = Description.clusters,
) -> Clustering:
    """`make_summary` is as for `summarise_clusters`."""
    usages = [usage for name, usage in fit.usages.items() if fit.described is None or name in fit.described]
    statistics = RowStatistics(fit.labels.labels - 1, fit.weights, fit.shuffled, fit.k)
    description = Description(features_of(usages), statistics)
    clusters, model = list(clusters_of(description)), fit.model
    if not model.rules:
        fields = model_fields(fit.table, fit.missing, clusters, fit.usages)
        fields["is_withheld"] |= model.is_withheld
        model = replace(model, **fields)
    some = fit.shuffled[:MOST_ROWS]
    used = used_columns(fit.usages, description.ranked)
    sample = {column.name: fit.usages[column.name].column.taken(some) for column in used}
    baseline = baseline_of(
        [(sample[column.name], column) for column in used],
        fit.labels.labels[some] - 1,
        [cluster.size for cluster in clusters],
        lambda columns: [own.counted(sample[own.name]) for own in columns],
    )
    model = replace(model, names=[cluster.name for cluster in clusters], baseline=baseline)
    rows = Assignment(model, fit.table, fit.labels)
    summary = summarise_clusters(make_summary, rows, fit.usages, clusters, description.profiles, fit.seed)
    summary.notes.extend(fit.notes)
    page_rows = PageRows(rows, fit.shuffled, description.ranked, fit.id)
    described = in_order_of(description.ranked, features_of(fit.usages.values()))
    return Clustering(rows, summary, replace(layout, rows=page_rows), described, fit.weight)


def used_columns(usages: Mapping[str, ColumnUsage], ranked: Sequence[str]) -> list[Input]:
    """Those that a baseline is kept of, the most telling first."""
    used = (usages[name] for name in ranked if usages[name].role == Role.USED)
    return [usage.input for usage in used if usage.input][:MOST_COLUMNS]


def in_order_of(ranked: Sequence[str], features: Iterable[Feature]) -> list[Input]:
    """The used columns and then the describing ones, each as ranked."""
    places = {name: place for place, name in enumerate(ranked)}
    ordered = sorted(features, key=lambda own: (own.usage.role != Role.USED, places.get(own.input.name, len(places))))
    return [feature.input for feature in ordered]


def largest_first(labels: Ints, size: int) -> Ints:
    """Each label's new number. Of equal clusters, the one with the earlier row comes first."""
    firsts = np.full(size, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return np.argsort(np.lexsort((firsts, -np.bincount(labels, minlength=size))))
