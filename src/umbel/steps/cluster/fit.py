"""From a table to its clustering by a flat method."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.columns.distance_matrix import DistanceEncoder
from umbel.columns.roles import ColumnUsage
from umbel.core import progress, wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.core.kinds import NO_EVIDENCE
from umbel.core.plugins import resolved
from umbel.methods.compiling import serial_blas
from umbel.methods.explain.rules import Condition
from umbel.methods.flat import centroids
from umbel.methods.flat.types import FlatFit, FlatOptions, SplitNode
from umbel.methods.labels import stratified_sample
from umbel.methods.metrics.indices import sampled_silhouette
from umbel.methods.microaggregation import has_small_cluster
from umbel.methods.neighbours.search import distances_between, reach_of
from umbel.methods.prototypes import Prototypes, rough_limit
from umbel.methods.screening.magnitudes import LARGEST
from umbel.methods.screening.rounding import roundest
from umbel.results.build import FittedClusters, build_clustering, largest_first
from umbel.results.clustering import Clustering
from umbel.results.description import Feature, features_of, rule_text
from umbel.results.distance_input import DistanceInput, DistanceOptions, build_distance_input
from umbel.results.privacy import agreement_notes, holds_only_summaries, summarise_as_prototypes
from umbel.results.refit import numbers_like
from umbel.results.summary import OtherK
from umbel.steps.cluster.methods import METHODS, Method
from umbel.steps.cluster.model import FlatModel, labels_for_table
from umbel.steps.cluster.page import flat_layout
from umbel.steps.cluster.summary import FlatSummary, SplitSummary, parameters_text
from umbel.tables.table import Column, Table

_MOST_CLUSTERS, _ROWS_FOR_THE_SILHOUETTE, _WEAK = 1000, 3000, 0.25


def fit_flat(
    table: Table,
    usages: dict[str, ColumnUsage],
    id: Column | None,
    missing: list[str],
    name: str,
    distance: DistanceOptions,
    options: FlatOptions,
    seed: int,
    earlier: Ints | None = None,
) -> Clustering:
    """The clusters take the numbers of the `earlier` labels, which count from 1."""
    method, scale = METHODS[name], distance.scale
    distance = _with_its_distance(distance, method)
    encoded = build_distance_input(table, usages, distance)
    points = encoded.encoder.matrix(encoded.data)
    # Sorted first, so that the rows' order does not matter.
    order = _by_content(points)[np.random.default_rng(seed).permutation(len(points))]
    if method.is_pairwise:  # It clusters only the first rows.
        sample = centroids.covering_sample(points[order], centroids.MOST_FOR_MEDOIDS, seed)
        sample = sample[-centroids.MOST_FOR_MEDOIDS :]
        order = np.append(order[sample], np.delete(order, sample))
    points, rows = points[order], encoded.rows[order]
    with serial_blas():
        fit = _fit(method, points, encoded, options, seed)
    if fit.labels.max() < 0:
        cause = f"Every row is noise with {parameters_text(fit.parameters)}. "
        raise UmbelError(cause + method.remedy + f" Distances are in {scale}-scaled units.")
    if options.k and not method.cuts_columns and (distinct := len(np.unique(fit.labels))) < options.k:
        raise UmbelError(f"Cannot form {options.k:,} clusters: the columns used tell only {distinct} apart.", "k")
    progress.stage("Describing the clusters")
    model, labels, probabilities = _build_model(
        fit, points, encoded.encoder, method.finds_noise, None if earlier is None else earlier[rows]
    )
    all_labels, k = labels_for_table(len(table), rows, labels, probabilities, encoded.noted), int(labels.max())
    shuffled = np.append(rows, encoded.noted[NO_EVIDENCE])
    all_labels = replace(all_labels, noted_rows={note: np.sort(noted) for note, noted in all_labels.noted_rows.items()})
    in_order = replace(encoded, rows=rows, data=encoded.data.take(order))
    # Means and formulas of whole clusters stay as they are, unless a cluster is too small.
    has_safe_centres = method.has_centres and holds_only_summaries(table, in_order, distance)
    if has_safe_centres and not has_small_cluster(points, labels - 1):
        model, notes = replace(model, reach=rough_limit(model.reach)), list[str]()
    else:
        model, notes = _with_prototypes(model, table, in_order, labels, distance)
    if (size := len(fit.labels)) < len(rows):
        notes.insert(0, f"The clusters were formed on a sample of {size:,} rows, and the rest were then assigned.")
    if fit.is_dithered:
        notes.append("Rounded values were spread over their intervals, so that ties make no clusters.")
    silhouette = _silhouette(in_order, labels, seed)
    is_weak = not method.finds_any_shape and silhouette is not None and silhouette < _WEAK
    features, scores = features_of(encoded.usages[column.name] for column in encoded.encoder.inputs), fit.scores
    runners_up = sorted(scores, key=lambda other: -scores[other])[1:3]
    make_summary = partial(
        FlatSummary,
        answer=_answer(len(rows), k, int((labels == 0).sum()), is_weak),
        weak=is_weak,
        other_k=[OtherK(n, f"a score of {scores[n]:.2f}, against {scores.get(k, 0):.2f}") for n in runners_up],
        method=name,
        parameters=fit.parameters,
        distance="" if method.cuts_columns else f"{encoded.encoder.metric} distance",
        scale=scale,
        noise=float((labels == 0).mean()),
        silhouette=silhouette,
        recall=fit.recall,
        scores=scores,
        tree=[_branch(node, labels, rows, features, points, encoded.encoder) for node in fit.tree[:200]],
    )
    fitted = FittedClusters(table, encoded.usages, all_labels, model, shuffled, id, missing, seed, notes)
    return build_clustering(fitted, make_summary, flat_layout(fit, rows))


def _by_content(points: Floats) -> Ints:
    """The rows along a direction on which no two different ones tie."""
    direction = np.random.default_rng(0).uniform(0.5, 1, points.shape[1])
    sizes = np.maximum(points.max(axis=0), -points.min(axis=0))
    return np.argsort(np.einsum("ij,j->i", points, direction / np.maximum(sizes, 1e-300)))


def _with_its_distance(options: DistanceOptions, method: Method) -> DistanceOptions:
    """Gower's ranges become the scale, so that a model needs no rows for them. Hamming's leaves codes as they are."""
    if method.cuts_columns:
        return replace(options, metric="hamming", is_metric_implied=True)
    return replace(options, scale="range") if options.metric == "gower" else options


def _fit(method: Method, points: Floats, encoded: DistanceInput, options: FlatOptions, seed: int) -> FlatFit:
    if len(points) > method.most_rows:
        cause = f"{method.proper_name} takes up to {method.most_rows:,} rows, and there are {len(points):,}."
        raise UmbelError(cause[0].upper() + cause[1:], "method", "Cluster a sample, and assign the rest.")
    if (options.k or 0) > min(len(points), _MOST_CLUSTERS):
        template = "Cannot form {:,} clusters from {}; {k} takes up to {:,}."
        raise UmbelError(Hint(template, options.k, counted(len(points), "row"), _MOST_CLUSTERS), "k")
    options = replace(options, levels=encoded.data.levels, pairwise=partial(_pairwise, encoded.encoder))
    fit = resolved(method.fit)(points, options, seed)
    return fit if isinstance(fit, FlatFit) else FlatFit.of_labels(points, fit)


def _pairwise(columns: DistanceEncoder, points: Floats) -> Floats:
    spreads = np.ones(columns.width)
    distances = distances_between(points, points, columns.metric, columns.categorical, columns.matrix_weights, spreads)
    np.fill_diagonal(distances, 0)
    return distances


def _build_model(
    fit: FlatFit, points: Floats, encoder: DistanceEncoder, has_noise: bool, earlier: Ints | None
) -> tuple[FlatModel, Ints, Floats | None]:
    """And the rows' labels from 1, the largest cluster first, and their probabilities."""
    reach = min(fit.reach, 1e300)
    model = FlatModel(encoder, Prototypes(fit.examples, fit.example_labels + 1), reach, has_noise, fit.scoring)
    labels = np.append(fit.labels + 1, model.predict(points[len(fit.labels) :])[0]).astype(np.intp)
    if not len(fit.examples):
        reach = 3 * float(np.abs(points).max())
    elif not has_noise:
        has_centres = len(fit.examples) <= labels.max()
        reach = 2 * float(model.nearest(points[:20_000])[1].max()) if has_centres else reach_of(fit.examples)
    size = len(fit.scoring.weights) if fit.scoring else int(labels.max())
    numbers = np.append(0, largest_first(labels[labels > 0] - 1, size) + 1)
    if earlier is not None:
        numbers = np.append(0, numbers_like(earlier - 1, labels - 1, size) + 1)
    labels = numbers[labels]
    scoring = fit.scoring and fit.scoring.only(np.argsort(numbers[1:])[: labels.max()])
    prototypes = Prototypes(fit.examples, numbers[model.prototypes.clusters])
    model = replace(model, prototypes=prototypes, reach=reach, scoring=scoring)
    return model, labels, scoring.predict_proba(points)[np.arange(len(points)), labels - 1] if scoring else None


def _with_prototypes(
    model: FlatModel, table: Table, encoded: DistanceInput, labels: Ints, distance: DistanceOptions
) -> tuple[FlatModel, list[str]]:
    """The model with means of small groups in place of rows, and notes on it."""
    noise_reach = model.reach if model.has_noise else None
    if not (summary := summarise_as_prototypes(table, encoded, labels, distance, noise_reach)):
        return replace(model, is_withheld=True), []
    encoder, fit = summary
    model = replace(model, encoder=encoder, prototypes=fit.prototypes, reach=fit.reach, scoring=None)
    return model, agreement_notes(fit.agreement)


def _silhouette(encoded: DistanceInput, labels: Ints, seed: int) -> float | None:
    clustered = np.flatnonzero(labels)
    rows = clustered[stratified_sample(labels[clustered], _ROWS_FOR_THE_SILHOUETTE, seed)]
    points = replace(encoded.encoder, metric="euclidean").matrix(encoded.data.take(rows))
    return sampled_silhouette(points, labels[rows], np.bincount(labels[clustered]))


def _answer(rows: int, k: int, noise: int, is_weak: bool) -> str:
    left = f" {noise:,} of them {'is' if noise == 1 else 'are'} noise." if noise else ""
    if k == 1:
        return f"The {rows:,} rows form one cluster.{left}"
    weak = " The split is weak: its silhouette is low." if is_weak else ""
    return f"The {rows:,} rows fall into {k:,} clusters.{left}{weak}"


def _branch(
    node: SplitNode, labels: Ints, rows: Ints, features: list[Feature], points: Floats, encoder: DistanceEncoder
) -> SplitSummary:
    """A cut in the column's own units; or else the box that holds most of the rows, in their most telling columns."""
    cluster, text = int(np.bincount(labels[node.rows], minlength=1).argmax()) if node.is_leaf else None, "all rows"
    if node.cut and isinstance(node.cut[2], tuple):
        text = rule_text([Condition(node.cut[0], "in", levels=node.cut[2])], features)
    elif node.cut:
        cells, is_above = features[node.cut[0]].cells[rows], points[:, node.cut[0]] > node.cut[2]
        below, above = np.nanmax(cells[~is_above], initial=-LARGEST), np.nanmin(cells[is_above], initial=LARGEST)
        threshold = roundest(float(below), float(above))
        text = rule_text([Condition(node.cut[0], ">" if node.cut[1] == ">" else "<=", threshold)], features)
    elif node.depth and len(node.rows):
        width = len(encoder.scales)
        shifts = np.abs(points[node.rows, :width].mean(axis=0) - points[:, :width].mean(axis=0))
        spans = []
        for feature in (features[column] for column in np.argsort(-shifts)[:3].tolist()):
            if np.isfinite(cells := feature.cells[rows[node.rows]]).any():
                ends = np.nanquantile(np.append(cells, np.nan), (0.05, 0.95))
                low, high = (wording.amount(end, feature.input.type == "date", float(np.ptp(ends))) for end in ends)
                spans.append(f"{feature.input.name} {low} to {high}")
        text = ", ".join(spans)
    return SplitSummary(node.depth, len(node.rows), text, cluster)
