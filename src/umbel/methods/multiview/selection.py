"""Decides which views and columns count: those that support groups which another view sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.model import Space
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.data import Data
from umbel.methods.kmeans import k_means
from umbel.methods.multiview.embedding import fit_space, is_present
from umbel.methods.multiview.relief import view_weights
from umbel.methods.screening.scales import Scale
from umbel.methods.training_set import TrainingSet, cross_table

_ROWS, _ROWS_THAT_LOOK, _NEIGHBOURS = 1500, 400, 10
_LEVEL, _SHARE_OF_THE_BEST, _LEAST_EFFECT = 0.01, 0.1, 0.02
_SHUFFLES, _BEYOND_CHANCE = 12, 6.0  # in deviations of a weight among the shuffles


@dataclass(frozen=True)
class View:
    data: Data
    scales: list[Scale]

    def only(self, kept: Bools) -> "View":
        scales = [scale for scale, is_kept in zip(self.scales, kept, strict=False) if is_kept]
        return View(self.data.columns(np.flatnonzero(kept).tolist()), scales)

    def take(self, rows: Ints | slice) -> "View":
        return replace(self, data=self.data.take(rows))

    @property
    def width(self) -> int:
        return len(self.scales) + len(self.data.levels)

    def points(self) -> Floats:
        return fit_space(self.data, self.scales).place(self.data)

    def examples(self, classes: Ints) -> TrainingSet:
        scaled = np.clip(Space(tuple(self.scales)).scaled(self.data.values), -5, 5)
        return TrainingSet.of_data(replace(self.data, values=scaled), classes)


@dataclass(frozen=True)
class ViewSelection:
    kept: list[Bools]  # none for a view that is left out
    weights: list[Floats]
    are_linked: bool  # some views share structure


def labels_alone(points: Floats, k: int, seed: int) -> Ints:
    """-1 for a subject that the view lacks."""
    labels = np.full(len(points), -1)
    labels[is_present(points)] = k_means(points[is_present(points)], k, seed)
    return labels


def select(views: Sequence[View], k: int | None, variant: str, keeps_all: bool, seed: int) -> ViewSelection:
    """The second round lets a view whose groups were hidden by noise speak for the others."""
    views = [view.take(_covering(views)) for view in views]
    parts = max(k or 0, int(np.clip(len(views[0].data) // 8, 2, 6)))
    every = [np.ones(view.width, bool) for view in views]
    # A link that is there by chance would steer the second round astray, so the first asks for more.
    weights, kept = _round(views, every, parts, variant, _LEVEL * (1 if keeps_all else 1e-3), seed)
    if keeps_all:
        return ViewSelection(every, weights, _any(kept))
    start = kept if _any(kept) else _by_own_structure(views, k)
    if not all(mask.all() for mask in start):
        weights, kept = _round(views, start, parts, variant, _LEVEL, seed)
    return ViewSelection(kept if _any(kept) else start if _any(start) else every, weights, _any(kept))


def _any(kept: Sequence[Bools]) -> bool:
    return any(mask.any() for mask in kept)


def _round(
    views: Sequence[View], start: Sequence[Bools], parts: int, variant: str, level: float, seed: int
) -> tuple[list[Floats], list[Bools]]:
    progress.stage("Weighing the columns")
    narrowed = [view.only(own) if own.any() else view for view, own in zip(views, start, strict=True)]
    labels = [labels_alone(view.points(), parts, seed) for view in narrowed]
    examples = [view.examples(own) for view, own in zip(views, labels, strict=True)]
    others = [[other for other in range(len(views)) if other != place] for place in range(len(views))]
    # Being absent from a view is a group of its own, as controls may be who were never scanned.
    theirs = [[np.where(labels[other] < 0, labels[other].max() + 1, labels[other]) for other in own] for own in others]
    random = np.random.default_rng(seed)
    asked = [[*own, *(random.permutation(own[turn % len(own)]) for turn in range(_SHUFFLES))] for own in theirs]
    found = view_weights(examples, asked, variant, _NEIGHBOURS, np.arange(min(len(labels[0]), _ROWS_THAT_LOOK)))
    level /= len(views) * (len(views) - 1)
    supports = [_supported(*parts, level) for parts in zip(examples, theirs, found, strict=True)]
    weights, kept, related = zip(*supports, strict=True)
    # A link goes both ways, though the test may see only one.
    witnesses = {other for own, marks in zip(others, related, strict=True) for other in np.compress(marks, own)}
    whole = [own if own.any() else np.ones(len(own), bool) for own in start]
    return list(weights), [
        whole[place] if place in witnesses and not own.any() else own for place, own in enumerate(kept)
    ]


def _covering(views: Sequence[View]) -> Ints:
    """The first subjects, and enough of those that each view has."""
    present = [~view.data.is_blank() for view in views]
    firsts = [np.flatnonzero(in_view)[: _ROWS if in_view.mean() > 0.5 else _ROWS // 3] for in_view in present]
    return np.unique(np.concatenate(firsts))


def separation(examples: TrainingSet, classes: Ints) -> tuple[Floats, Floats]:
    """Each column's p-value and effect: by analysis of variance on ranks, or chi-square for a category."""
    p_values, effects = np.ones(examples.width), np.zeros(examples.width)
    for column, cells in enumerate(examples.values.T):
        known = ~np.isnan(cells) & (classes >= 0)
        groups, cells = np.unique(classes[known], return_inverse=True)[1], cells[known]
        if len(cells) < 4 or not groups.any() or not np.ptp(cells):
            continue
        sizes = np.bincount(groups)
        if examples.is_category[column]:
            common = np.bincount(codes := cells.astype(np.intp))[codes] >= 5 * len(sizes)
            levels = np.unique(np.where(common, codes, -1), return_inverse=True)[1]
            table = cross_table(levels, groups, np.ones(len(groups)), len(sizes))
            expected = np.outer(table.sum(axis=1), sizes) / len(groups)
            value, freedom = (np.square(table - expected) / expected).sum(), (len(table) - 1) * (len(sizes) - 1)
            p_values[column] = special.chdtrc(freedom, value) if freedom else 1.0
        else:
            ranks = stats.rankdata(cells) - (len(cells) + 1) / 2
            value, freedom = (np.bincount(groups, ranks) ** 2 / sizes).sum() / ranks.var(ddof=1), len(sizes) - 1
            rest = len(groups) - len(sizes)
            ratio = value * rest / freedom / max(len(groups) - 1 - value, 1e-9)
            p_values[column] = special.fdtrc(freedom, rest, ratio) if rest else 1.0
        effects[column] = (value - freedom) / len(groups)
    return p_values, effects


def _supported(examples: TrainingSet, others: list[Ints], weights: Floats, level: float) -> tuple[Floats, Bools, Bools]:
    """The mean weight under the views that are related to this one, the columns to keep, and those views.

    The `weights` are under the `others`, and then under shuffles of them.
    """
    weights, by_chance = np.split(weights, [len(others)])
    p_values, effects = map(np.array, zip(*(separation(examples, classes) for classes in others), strict=True))
    # Columns that matter only together show nothing one at a time, so a weight far beyond chance counts as well.
    spreads = by_chance.std(axis=0, ddof=1)
    is_heavy = weights - by_chance.mean(axis=0) > _BEYOND_CHANCE * np.maximum(spreads, np.median(spreads)) + 1e-9
    related = np.asarray(((p_values < level / examples.width) & (effects > _LEAST_EFFECT) | is_heavy).any(axis=1))
    if not related.any():
        return weights.mean(axis=0), np.zeros(examples.width, bool), related
    mean, least = weights[related].mean(axis=0), p_values[related].min(axis=0) * related.sum()
    is_real = stats.false_discovery_control(np.minimum(least, 1)) < _LEVEL
    is_real = is_real & (effects[related].max(axis=0) > _LEAST_EFFECT) | is_heavy.any(axis=0)
    # Few-valued columns have far larger weights than measurements, and must not set the bar for those.
    is_coarse = np.array([len(np.unique(cells)) <= 4 for cells in examples.values.T]) | examples.is_category
    bars = np.where(is_coarse, *(mean[own & is_real].max(initial=0) for own in (is_coarse, ~is_coarse)))
    kept = is_real & (mean >= _SHARE_OF_THE_BEST * bars)
    return mean, kept if kept.any() else least == least.min(), related


def _by_own_structure(views: Sequence[View], k: int | None) -> list[Bools]:
    """The views share nothing, so the one with the clearest clusters of its own decides."""
    progress.stage("Clustering each view alone")
    fits = [
        DefaultSearch(view.data.take(slice(_ROWS)), None, MixtureOptions(reruns=False)).discovery(None)
        for view in views
    ]
    merits = [
        (fit.model.size > 1, fit.model.size == k, fit.choice.least_gap * bool(fit.model.space.scales)) for fit in fits
    ]
    best = max(range(len(views)), key=merits.__getitem__)
    return [
        np.isin(np.arange(view.width), fits[best].columns) & (index == best and merits[best][0])
        for index, view in enumerate(views)
    ]
