"""How each cluster of a refit differs from the earlier model's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from umbel.core import wording
from umbel.core.arrays import Bools, Ints
from umbel.core.errors import listing, shorten
from umbel.core.hints import sentences
from umbel.core.kinds import UNLIKE
from umbel.methods.metrics.proportions import holm
from umbel.results.baseline import ColumnBaseline
from umbel.results.clustering import Clustering
from umbel.results.model import Model
from umbel.results.summary import Refit, SegmentChange, Shift
from umbel.tables.table import Column, Table

_LEAST_SHIFT, _LEAST_SPREAD, _MOST_SHIFTS, _SAME_SEGMENT, _GONE = 0.2, 0.05, 4, 0.5, 0.05


def numbers_like(earlier: Ints, labels: Ints, k: int) -> Ints:
    """For each of k clusters, the earlier one that it is paired with so that most rows stay. Both count from 0."""
    rows = (earlier >= 0) & (labels >= 0)
    shared = np.bincount(labels[rows] * k + earlier[rows], minlength=k * k).reshape(k, k)
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(shared, maximize=True)[1])


def with_changes(
    result: Clustering, earlier: Model, rows: Table, findings: Sequence[str], new_group: int
) -> Clustering:
    """Gives it the earlier names. `rows` are those that were clustered, or a sample; `findings` are the search's."""
    result = result.named(dict(enumerate(earlier.names, 1)))
    labels = result.labels if len(rows) == result.findings.rows else result.model.label(rows).labels
    old_labels, baseline, segments = earlier.label(rows).labels, earlier.baseline, []
    known = labels.copy()
    if new_group:  # Its rows go to the nearest cluster, but say nothing of how that has moved.
        known[result.model.label(rows).noted_rows.get(UNLIKE, [])] = 0
    shifts = _shifts(earlier, rows, known - 1)
    for cluster in result.findings.clusters:
        was, now = old_labels == cluster.cluster, labels == cluster.cluster
        before = baseline.share_of(cluster.cluster) if baseline else None
        after = cluster.size / sum(own.size for own in result.findings.clusters)
        overlap = float((was & now).sum() / max((was | now).sum(), 1))
        segments.append(SegmentChange(cluster.cluster, before, after, overlap, shifts.get(cluster.cluster - 1, [])))
    refit = Refit(sentences(*_verdict(segments, earlier), *findings), segments, new_group)
    return result.changed(result.model, replace(result.findings, refit=refit))


def _verdict(segments: list[SegmentChange], earlier: Model) -> Iterator[str]:
    if earlier.baseline is None:
        yield "The earlier model lacks the figures of its own rows, so sizes and profiles cannot be set beside them."
    elif moved := [str(own.cluster) for own in segments if own.shifts]:
        yield f"The profile of {'clusters' if moved[1:] else 'cluster'} {listing(moved)} has moved."
    else:
        yield "No cluster's profile has moved."
    if gone := [str(own.cluster) for own in segments if own.after < _GONE * (own.before or _GONE)]:
        yield f"{'Clusters' if gone[1:] else 'Cluster'} {listing(gone)} {'have' if gone[1:] else 'has'} all but gone."
    if lost := [str(own.cluster) for own in segments if own.overlap < _SAME_SEGMENT and str(own.cluster) not in gone]:
        whose = (
            f"clusters {listing(lost)}: check that their names"
            if lost[1:]
            else f"cluster {lost[0]}: check that its name"
        )
        yield f"The earlier model would put mostly other rows in {whose} still {'fit' if lost[1:] else 'fits'}."


def _shifts(earlier: Model, table: Table, labels: Ints) -> dict[int, list[Shift]]:
    """The largest that chance would not explain, by cluster."""
    found, baseline = list[tuple[int, Shift, float]](), earlier.baseline
    for own in baseline.columns if baseline else ():
        column, sizes = table.column(own.name), np.bincount(labels + 1, minlength=len(earlier.rules) + 1)[1:]
        if not baseline or own.is_scaled != (column.unscaled is not None):
            continue
        pairs = zip(own.means[:-1], own.means_in(column, labels, len(earlier.rules)), strict=False)
        for label, (before, after) in enumerate(pairs):
            if before and after and (shift := _shift(own, before, after, column, labels == label)):
                error = (1 / max(baseline.sizes[label], 1) + 1 / sizes[label]) ** 0.5
                found.append((label, shift, float(2 * len(before) * ndtr(-abs(shift.effect) / error))))
    shifts: dict[int, list[Shift]] = {}
    for (label, shift, _), is_real in zip(found, holm(np.array([own[2] for own in found]), 0.05), strict=True):
        if is_real and abs(shift.effect) >= _LEAST_SHIFT:
            shifts.setdefault(label, []).append(shift)
    return {label: sorted(own, key=lambda shift: -abs(shift.effect))[:_MOST_SHIFTS] for label, own in shifts.items()}


def _shift(own: ColumnBaseline, before: list[float], after: list[float], column: Column, rows: Bools) -> Shift | None:
    """A measurement's is set against the cluster's own spread, since a small spender's doubling is small overall."""
    if not own.levels:
        cells = own.own_cells(column)[rows] / (own.deviation or 1.0)
        spread = own.deviation * max(float(np.nanstd(cells)), _LEAST_SPREAD)
        ends = (wording.amount(mean, own.type == "date", own.deviation) for mean in (before[0], after[0]))
        words = "{} from {} to {}".format(shorten(own.name, 30), *ends)
        return Shift(own.name, before[0], after[0], (after[0] - before[0]) / spread, words) if own.deviation else None
    effects = 2 * (np.arcsin(np.sqrt(np.clip(after, 0, 1))) - np.arcsin(np.sqrt(np.clip(before, 0, 1))))  # Cohen's h
    level = int(np.abs(effects).argmax())
    words = f"{shorten(own.name, 30)} {shorten(own.levels[level], 30)} from {wording.percent(before[level])}"
    return Shift(
        own.name, before[level], after[level], float(effects[level]), f"{words} to {wording.percent(after[level])}"
    )
