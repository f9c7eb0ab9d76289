"""From the views to their clusters, by any of the methods."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import Hint
from umbel.methods.auto.pool import agreement_between
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.labels import without_gaps
from umbel.methods.multiview import cotraining, ensemble, multilayer
from umbel.methods.multiview.embedding import ViewSpace, fit_space, impute_views, is_present, scales_of
from umbel.methods.multiview.fusion import fused_clusters
from umbel.methods.multiview.joined_table import TableClusters, preferred_clusters, table_clusters
from umbel.methods.multiview.selection import View, select

_SUBJECTS = {"pipeline": 4000, "co-em": 4000, "co-spectral": 2000, "multilayer": 1000}
_FEWEST_SUBJECTS, _MOST_CLUSTERS = 5, 100
_CLEAR_LEAD, _NEARLY_THE_SAME = 1.0, 0.8


@dataclass(frozen=True)
class MultiViewOptions:
    method: str = "pipeline"
    k: int | None = None
    variant: str = "base"
    selects: bool = True
    seed: int = 0


@dataclass(frozen=True)
class ViewFit:
    kept: Bools
    weights: Floats
    space: ViewSpace | None  # of the kept columns; None if there are none
    points: Floats  # of the sample, on those; or on all if none is kept
    alone: Ints  # the sample's clusters by all of this view's columns, and no other view


@dataclass(frozen=True)
class MultiViewFit:
    views: list[ViewFit]
    sample: Ints  # the subjects that were clustered, and vote on the rest
    labels: Ints  # theirs; -1 for none
    concatenated: Ints  # theirs by all columns side by side
    are_linked: bool
    is_weak: bool
    method: str  # that gave the labels. For the pipeline: table, consensus or fusion.


def fit_views(data: Sequence[Data], options: MultiViewOptions) -> MultiViewFit:
    """The views are taken in an order set by their content."""
    digests = [hashlib.sha256(view.values[:99].tobytes() + view.codes[:99].tobytes()).digest() for view in data]
    order = sorted(range(len(data)), key=digests.__getitem__)
    with serial_blas():
        fit = _fit([data[index] for index in order], options)
    return replace(fit, views=[fit.views[index] for index in np.argsort(order)])


def _fit(data: Sequence[Data], options: MultiViewOptions) -> MultiViewFit:
    present = np.column_stack([~view.is_blank() for view in data])
    shuffled = np.random.default_rng(options.seed).permutation(np.flatnonzero(present.any(axis=1)))
    limit = _SUBJECTS[options.method]
    of_each_view = [np.flatnonzero(in_view)[: limit // 10] for in_view in present[shuffled].T]
    sample = shuffled[np.unique(np.concatenate([np.arange(min(limit, len(shuffled))), *of_each_view]))]
    if len(sample) < max(_FEWEST_SUBJECTS, options.k or 0) or (options.k or 0) > _MOST_CLUSTERS:
        clusters = counted(options.k, "cluster") if options.k else "clusters"
        limits = Hint("views need {} subjects, and take {k} up to {}.", _FEWEST_SUBJECTS, _MOST_CLUSTERS)
        raise UmbelError(f"Cannot form {clusters} from {counted(len(shuffled), 'subject')}: " + limits)
    views = [View(view.take(sample), scales_of(view.take(sample))) for view in data]
    chosen = select(views, options.k, options.variant, not options.selects, options.seed)
    every = [np.ones(view.width, bool) for view in views]
    whole = table_clusters(views, every, options.k, options.selects)
    table = preferred_clusters(views, whole, chosen, options.k)
    if table.k > 1 and options.selects:
        support = chosen.kept if chosen.are_linked else table.telling
        chosen = replace(chosen, kept=[own | telling for own, telling in zip(support, table.telling, strict=True)])
    narrowed = [view.only(kept) if kept.any() else view for view, kept in zip(views, chosen.kept, strict=True)]
    spaces = [fit_space(view.data, view.scales) for view in narrowed]
    points = [space.place(view.data).round(4) for space, view in zip(spaces, narrowed, strict=True)]
    used = [place for place, kept in enumerate(chosen.kept) if kept.any()]
    seen = np.flatnonzero(np.any([is_present(points[index]) for index in used], axis=0))
    sample, views, points = sample[seen], [view.take(seen) for view in views], [placed[seen] for placed in points]
    complete = impute_views(points)
    used_views, used_points = [views[index] for index in used], [points[index] for index in used]
    labels, method = _clusters(table, seen, used_views, used_points, [complete[index] for index in used], options)
    progress.stage("Clustering each view alone")
    k, unselected = int(labels.max()) + 1, [view.points() for view in views]
    alone = [
        ensemble.by_neighbours(placed, k, options.seed) if is_present(placed).sum() > k else np.full(len(placed), -1)
        for placed in unselected
    ]
    fits = [
        ViewFit(kept, weights, space if kept.any() else None, own.round(4), its)
        for kept, weights, space, own, its in zip(chosen.kept, chosen.weights, spaces, complete, alone, strict=True)
    ]
    return MultiViewFit(fits, sample, labels, whole.labels[seen], chosen.are_linked, table.is_weak, method)


def _clusters(
    table: TableClusters,
    seen: Ints,
    views: list[View],
    points: list[Floats],
    complete: list[Floats],
    options: MultiViewOptions,
) -> tuple[Ints, str]:
    """And the method that gave them. The `views` have the `seen` ones of the table's subjects."""
    seed, k, method = options.seed, table.k, options.method
    if k == 1:
        return np.zeros(len(seen), np.intp), "table"
    if method == "pipeline":
        labels, method = _judged_clusters(table, seen, points, complete, seed)
    elif method == "multilayer":
        progress.stage("Merging in every layer")
        tables = [view.examples(np.zeros(len(seen), np.intp)).values for view in views]
        layers = multilayer.layers_of(tables, seed)
        labels = multilayer.reassigned(layers, multilayer.merge_layers(layers, k))
    else:
        progress.stage("Clustering the views")
        labels = (cotraining.co_em if method == "co-em" else cotraining.co_regularised)(complete, k, seed)
    if options.k and labels.max() + 1 < k:
        raise UmbelError(f"Cannot form {k} clusters: the columns used tell only {labels.max() + 1} apart.", "k")
    return labels, method


def _judged_clusters(
    table: TableClusters, seen: Ints, points: list[Floats], complete: list[Floats], seed: int
) -> tuple[Ints, str]:
    """The joined table's, unless the judge clearly prefers the ensemble's, or the views draw finer borders."""
    rival = np.maximum(table.labels, 0)
    labels, method = without_gaps(rival[seen]), "table"
    rival[seen] = ensemble.combined_clusters(points, complete, table.k, seed)
    if rival[seen].max() + 1 == table.k and table.search.leads_of([rival], table.k)[0] > _CLEAR_LEAD:
        labels, method = rival[seen], "consensus"
    # On its main axes a wide table loses detail that the views keep.
    if table.is_wide and len(complete) > 1:
        fused = fused_clusters(complete, labels, seed)
        if fused.max() == labels.max() and agreement_between([fused], [labels]).item() > _NEARLY_THE_SAME:
            return fused, "fusion"
    return labels, method
