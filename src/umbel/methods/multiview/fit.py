"""From the views to their clusters, by any of the methods."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.multiview import cotraining, ensemble, multilayer
from umbel.methods.multiview.embedding import ViewSpace, completed, fit_space, has, scales_of
from umbel.methods.multiview.selection import View, select

_SUBJECTS = {"pipeline": 4000, "co-em": 4000, "co-spectral": 2000, "multilayer": 1000}
_FEWEST_SUBJECTS, _MOST_CLUSTERS, _LEAST_CLUSTER = 5, 100, 3


@dataclass(frozen=True)
class Settings:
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
class Fit:
    views: list[ViewFit]
    sample: Ints  # the subjects that were clustered, and vote on the rest
    labels: Ints  # theirs; -1 for none
    concatenated: Ints  # theirs by all columns side by side
    are_linked: bool


def fit_views(data: Sequence[Data], settings: Settings) -> Fit:
    """The views are taken in an order set by their content."""
    order = sorted(
        range(len(data)),
        key=lambda one: hashlib.sha256(data[one].values[:99].tobytes() + data[one].codes[:99].tobytes()).digest(),
    )
    with serial_blas():
        found = _fit([data[one] for one in order], settings)
    return Fit(
        [found.views[one] for one in np.argsort(order)],
        found.sample,
        found.labels,
        found.concatenated,
        found.are_linked,
    )


def _fit(data: Sequence[Data], settings: Settings) -> Fit:
    present = np.column_stack([~np.isnan(one.values).all(axis=1) | (one.codes >= 0).any(axis=1) for one in data])
    shuffled = np.random.default_rng(settings.seed).permutation(np.flatnonzero(present.any(axis=1)))
    most = _SUBJECTS[settings.method]
    sample = shuffled[
        np.unique(
            np.concatenate(
                [
                    np.arange(min(most, len(shuffled))),
                    *(np.flatnonzero(own)[: most // 10] for own in present[shuffled].T),
                ]
            )
        )
    ]
    if len(sample) < max(_FEWEST_SUBJECTS, settings.k or 0) or (settings.k or 0) > _MOST_CLUSTERS:
        raise UmbelError(
            f"Cannot form {counted(settings.k, 'cluster') if settings.k else 'clusters'} from "
            f"{counted(len(shuffled), 'subject')}: "
            f"views need {_FEWEST_SUBJECTS} subjects, and take -k up to {_MOST_CLUSTERS}."
        )
    views = [View(one.take(sample), scales_of(one.take(sample))) for one in data]
    chosen = select(views, settings.k, settings.variant, not settings.selects, settings.seed)
    narrowed = [view.only(kept) if kept.any() else view for view, kept in zip(views, chosen.kept, strict=True)]
    spaces = [fit_space(view.data, view.scales) for view in narrowed]
    points = [space.place(view.data).round(4) for space, view in zip(spaces, narrowed, strict=True)]
    used = [place for place, kept in enumerate(chosen.kept) if kept.any()]
    known = np.flatnonzero(np.any([has(points[one]) for one in used], axis=0))
    sample, views, points = sample[known], [view.take(known) for view in views], [one[known] for one in points]
    complete = completed(points)
    labels = _clusters(
        [views[one] for one in used], [points[one] for one in used], [complete[one] for one in used], settings
    )
    progress.stage("Clustering each view alone")
    k, whole = int(labels.max()) + 1, [view.points() for view in views]
    alone = [
        ensemble.by_neighbours(one, k, settings.seed) if has(one).sum() > k else np.full(len(one), -1) for one in whole
    ]
    fits = [
        ViewFit(kept, weights, space if kept.any() else None, own.round(4), its)
        for kept, weights, space, own, its in zip(chosen.kept, chosen.weights, spaces, complete, alone, strict=True)
    ]
    return Fit(
        fits, sample, labels, ensemble.by_neighbours(np.hstack(completed(whole)), k, settings.seed), chosen.are_linked
    )


def _clusters(views: list[View], points: list[Floats], complete: list[Floats], settings: Settings) -> Ints:
    seed, size = settings.seed, len(points[0])
    if settings.method == "multilayer":
        progress.stage("Merging in every layer")
        tables = (view.examples(np.zeros(size, np.intp)).values for view in views)
        labels = multilayer.merge_layers(multilayer.layers_of(list(tables), seed))
        is_kept = np.bincount(labels) >= max(_LEAST_CLUSTER, size / 200)
        return np.where(is_kept, is_kept.cumsum() - 1, -1)[labels] if is_kept.any() else np.zeros(size, np.intp)
    if (k := settings.k or ensemble.number_of_clusters(points, complete, seed)) == 1:
        return np.zeros(size, np.intp)
    if settings.method == "pipeline":
        labels = ensemble.combined_clusters(points, complete, k, seed)
    else:
        progress.stage("Clustering the views")
        labels = (cotraining.co_em if settings.method == "co-em" else cotraining.co_regularised)(complete, k, seed)
    if settings.k and labels.max() + 1 < k:
        raise UmbelError(f"Cannot form {k} clusters: the columns used tell only {labels.max() + 1} apart.", "k")
    return labels
