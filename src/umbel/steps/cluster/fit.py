"""From a table to its clustering by a flat method."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.columns.distance_matrix import Attributes
from umbel.columns.roles import Part
from umbel.core import progress, wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.plugins import resolved
from umbel.methods.compiling import serial_blas
from umbel.methods.explain.rules import Condition, roundest
from umbel.methods.flat import density, kmeans
from umbel.methods.flat.types import FlatFit, FlatOptions, SplitNode
from umbel.methods.metrics.indices import sampled_silhouette
from umbel.methods.metrics.nearest import distances_between
from umbel.methods.metrics.sampling import stratified_sample
from umbel.methods.microaggregation import has_small_cluster
from umbel.methods.prototypes import Prototypes, rough_limit
from umbel.methods.screening.magnitudes import LARGEST
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.description import Description, Feature, features_of, rule_text
from umbel.results.distance_input import DistanceOptions, Measured, measured
from umbel.results.figures import RowFigures
from umbel.results.privacy import holds_only_summaries, model_fields, summarised
from umbel.results.row_listing import listed_rows
from umbel.results.scatter_plots import Canvas
from umbel.results.summarise import common_facts, largest_first
from umbel.results.summary import OtherK
from umbel.steps.cluster.methods import METHODS, Method
from umbel.steps.cluster.model import FlatModel, spread_out
from umbel.steps.cluster.page import flat_page
from umbel.steps.cluster.summary import Branch, FlatSummary, Reachability
from umbel.tables.table import Column, Table

_MOST_CLUSTERS, _ROWS_FOR_THE_SILHOUETTE, _WEAK, _MOST_BARS = 1000, 3000, 0.25, 2000


def find_flat(
    table: Table,
    parts: dict[str, Part],
    id: Column | None,
    missing: list[str],
    name: str,
    distance: DistanceOptions,
    tuning: FlatOptions,
    seed: int,
) -> Clustering:
    method, scale = METHODS[name], distance.scale
    distance = _with_its_distance(distance, method)
    own = measured(table, parts, distance)
    points = own.attributes.matrix(own.data)
    # Sorted first, so that the rows' order does not matter.
    order = np.lexsort(points.T[:8])[np.random.default_rng(seed).permutation(len(points))]
    if method.is_pairwise:  # It clusters only the first rows.
        some = kmeans.covering_sample(points[order], kmeans.MOST_FOR_MEDOIDS, seed)
        some = some[-kmeans.MOST_FOR_MEDOIDS :]
        order = np.append(order[some], np.delete(order, some))
    points, rows = points[order], own.rows[order]
    with serial_blas():
        found = _fit(method, points, own, tuning, seed)
    if found.labels.max() < 0:
        given = ", ".join(
            f"{name.replace('_', '-')} {wording.number(value)}" for name, value in found.parameters.items()
        )
        raise UmbelError(f"Every row is noise with {given}. {method.remedy} Distances are in {scale}-scaled units.")
    if tuning.k and not method.cuts_columns and len(np.unique(found.labels)) < tuning.k:
        raise UmbelError(
            f"Cannot form {tuning.k:,} clusters: the columns used tell only {len(np.unique(found.labels))} apart.", "k"
        )
    progress.stage("Describing the clusters")
    model, labels, sureness = _model(found, points, own.attributes, method.finds_noise)
    whole, k = spread_out(len(table), rows, labels, sureness, own.noted), int(labels.max())
    shuffled = np.append(rows, np.setdiff1d(np.arange(len(table)), rows))
    description = Description(features_of(own.parts.values()), RowFigures(whole.labels - 1, None, shuffled))
    clusters = description.clusters([None] * k)
    whole = replace(whole, noted_rows={note: np.sort(noted) for note, noted in whole.noted_rows.items()})
    in_order = replace(own, rows=rows, data=own.data.take(order))
    model = replace(model, **model_fields(table, missing, clusters, own.parts))
    model, model_notes = _shareable(model, table, in_order, points, labels, distance, method.has_centres)
    labelled, silhouette = Assignment(model, table, whole), _silhouette(in_order, labels, seed)
    is_weak = not method.finds_any_shape and silhouette is not None and silhouette < _WEAK
    sampled = f"The clusters were formed on a sample of {len(found.labels):,} rows, and the rest were then assigned."
    features = features_of(own.parts[one.name] for one in own.attributes.inputs)
    summary = FlatSummary(
        **common_facts(labelled, own.parts, clusters, description.profiles),
        answer=_answer(len(rows), k, int((labels == 0).sum()), is_weak),
        weak=is_weak,
        other_k=[
            OtherK(one, f"a score of {found.scores[one]:.2f}, against {found.scores.get(k, 0):.2f}")
            for one in sorted(found.scores, key=lambda one: -found.scores[one])[1:3]
        ],
        notes=[*labelled.notes, *[sampled] * (len(found.labels) < len(rows)), *model_notes],
        seed=seed,
        method=name,
        parameters=found.parameters,
        distance="" if method.cuts_columns else f"{own.attributes.metric} distance",
        scale=scale,
        noise=float((labels == 0).mean()),
        silhouette=silhouette,
        scores=found.scores,
        tree=[_branch(node, labels, rows, features, points, own.attributes) for node in found.tree[:200]],
    )
    ranked = description.ranked

    def page() -> str:
        scatters = Canvas(table, own, order, id, ranked).scatters(whole.labels)
        return flat_page(
            summary, method.score, scatters, _bars(found, labels), listed_rows(labelled, shuffled, ranked, id)
        )

    return Clustering(labelled, summary, page)


def _with_its_distance(options: DistanceOptions, method: Method) -> DistanceOptions:
    """Gower's ranges become the scale, so that a model needs no rows for them. Hamming's leaves codes as they are."""
    if method.cuts_columns:
        return replace(options, metric="hamming", is_metric_implied=True)
    return replace(options, scale="range") if options.metric == "gower" else options


def _fit(method: Method, points: Floats, own: Measured, tuning: FlatOptions, seed: int) -> FlatFit:
    if (tuning.k or 0) > min(len(points), _MOST_CLUSTERS):
        raise UmbelError(
            f"Cannot form {tuning.k:,} clusters from {counted(len(points), 'row')}; -k takes up to {_MOST_CLUSTERS:,}.",
            "k",
        )
    options = replace(tuning, levels=own.data.levels, pairwise=partial(_pairwise, own.attributes))
    fit = resolved(method.fit)(points, options, seed)
    return fit if isinstance(fit, FlatFit) else FlatFit.of_labels(points, fit)


def _pairwise(columns: Attributes, points: Floats) -> Floats:
    spreads = np.ones(columns.width)
    distances = distances_between(points, points, columns.metric, columns.categorical, columns.matrix_weights, spreads)
    np.fill_diagonal(distances, 0)
    return distances


def _model(
    found: FlatFit, points: Floats, attributes: Attributes, has_noise: bool
) -> tuple[FlatModel, Ints, Floats | None]:
    """And the rows' labels from 1, the largest cluster first, and their probabilities."""
    reach = min(found.reach, 1e300)
    model = FlatModel(attributes, Prototypes(found.examples, found.example_labels + 1), reach, has_noise, found.scoring)
    labels = np.append(found.labels + 1, model.placed(points[len(found.labels) :])[0]).astype(np.intp)
    if not len(found.examples):
        reach = 3 * float(np.abs(points).max())
    elif not has_noise:
        reach = (
            2 * float(model.nearest(points[:20_000])[1].max())
            if len(found.examples) <= labels.max()
            else density.reach_of(found.examples)
        )
    size = len(found.scoring.weights) if found.scoring else int(labels.max())
    numbers = np.append(0, largest_first(labels[labels > 0] - 1, size) + 1)
    labels = numbers[labels]
    scoring = found.scoring and found.scoring.only(np.argsort(numbers[1:])[: labels.max()])
    prototypes = Prototypes(found.examples, numbers[model.prototypes.clusters])
    model = replace(model, prototypes=prototypes, reach=reach, scoring=scoring)
    return model, labels, scoring.chances(points)[np.arange(len(points)), labels - 1] if scoring else None


def _shareable(
    model: FlatModel,
    table: Table,
    own: Measured,
    points: Floats,
    labels: Ints,
    distance: DistanceOptions,
    has_centres: bool,
) -> tuple[FlatModel, list[str]]:
    """And notes on it. Means and formulas of whole clusters stay as they are, unless a cluster is too small."""
    if has_centres and holds_only_summaries(table, own, distance) and not has_small_cluster(points, labels - 1):
        return replace(model, reach=rough_limit(model.reach)), []
    if not (shared := summarised(table, own, labels, distance, model.reach if model.has_noise else None)):
        return replace(model, is_withheld=True), []
    fit = shared.fit
    model = replace(model, attributes=shared.attributes, prototypes=fit.prototypes, reach=fit.reach, scoring=None)
    return model, shared.notes


def _silhouette(own: Measured, labels: Ints, seed: int) -> float | None:
    clustered = np.flatnonzero(labels)
    rows = clustered[stratified_sample(labels[clustered], _ROWS_FOR_THE_SILHOUETTE, seed)]
    points = replace(own.attributes, metric="euclidean").matrix(own.data.take(rows))
    return sampled_silhouette(points, labels[rows], np.bincount(labels[clustered]))


def _answer(rows: int, k: int, noise: int, is_weak: bool) -> str:
    left = f" {noise:,} of them {'is' if noise == 1 else 'are'} noise." * bool(noise)
    if k == 1:
        return f"The {rows:,} rows form one cluster.{left}"
    return f"The {rows:,} rows fall into {k:,} clusters.{left}" + " The split is weak: its silhouette is low." * is_weak


def _branch(
    node: SplitNode, labels: Ints, rows: Ints, features: list[Feature], points: Floats, attributes: Attributes
) -> Branch:
    """A cut in the column's own units; or else the box that holds most of the rows, in their most telling columns."""
    cluster, text = int(np.bincount(labels[node.rows], minlength=1).argmax()) if node.is_leaf else None, "all rows"
    if node.cut and isinstance(node.cut[2], tuple):
        text = rule_text([Condition(node.cut[0], "in", levels=node.cut[2])], features)
    elif node.cut:
        cells, is_above = features[node.cut[0]].cells[rows], points[:, node.cut[0]] > node.cut[2]
        threshold = roundest(
            float(np.nanmax(cells[~is_above], initial=-LARGEST)), float(np.nanmin(cells[is_above], initial=LARGEST))
        )
        text = rule_text([Condition(node.cut[0], ">" if node.cut[1] == ">" else "<=", threshold)], features)
    elif node.depth and len(node.rows):
        measured = len(attributes.scales)
        shifts = np.abs(points[node.rows, :measured].mean(axis=0) - points[:, :measured].mean(axis=0))
        boxes = (
            (one, np.nanquantile(np.append(one.cells[rows[node.rows]], np.nan), (0.05, 0.95)))
            for one in (features[place] for place in np.argsort(-shifts)[:3].tolist())
            if np.isfinite(one.cells[rows[node.rows]]).any()
        )
        text = ", ".join(
            (
                f"{one.input.name} "
                f"{' to '.join(wording.amount(end, one.input.type == 'date', float(np.ptp(ends))) for end in ends)}"
            )
            for one, ends in boxes
        )
    return Branch(node.depth, len(node.rows), text, cluster)


def _bars(found: FlatFit, labels: Ints) -> Reachability | None:
    """Of many rows, the highest of each few."""
    if not found.reachability:
        return None
    order, reach = found.reachability
    reach = np.minimum(reach, 1.05 * reach[1:].max())
    peaks = np.array(
        [own[reach[own].argmax()] for own in np.array_split(np.arange(len(order)), min(len(order), _MOST_BARS))]
    )
    return Reachability(
        reach[peaks].round(5).tolist(), labels[order[peaks]].tolist(), len(order), found.parameters.get("eps")
    )
