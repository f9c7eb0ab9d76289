"""Columns as the axes of a picture."""

from itertools import pairwise

import numpy as np

from umbel.columns.encoding import Input
from umbel.core import wording
from umbel.core.arrays import Floats
from umbel.core.errors import shorten
from umbel.methods.screening.rounding import roundest
from umbel.methods.screening.scales import Scale
from umbel.report.plot_data import Axis

_MOST_LEVELS = 20


def fenced(values: Floats) -> Floats:
    """A wild value would squeeze all the others into a dot, so it is drawn at the edge."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < 8:
        return values
    low, high = known[trim := max(1, len(known) // 100)], known[-1 - trim]
    return np.clip(values, low - (high - low) / 2, high + (high - low) / 2) if high > low else values


def measured_axis(input: Input, scale: Scale, low: float, high: float) -> Axis:
    """Its ticks lie on the scale, between these ends, and are named in the column's own units."""
    edges = scale.undo(np.linspace(low, high, 7))
    if scale.width or input.type == "date":
        spans = [(0.8 * start + 0.2 * end, 0.2 * start + 0.8 * end) for start, end in pairwise(edges.tolist())]
        marks = np.array([roundest(start, end) for start, end in spans if start < end])
        marks = np.append(0.0, marks[1:]) if abs(edges[0]) < 1e-9 * edges[-1] else marks
    else:
        rough = (edges[-1] - edges[0]) / 7 or 1.0
        step = next(nice for nice in 10.0 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if nice >= rough)
        marks = np.arange(np.floor(edges[0] / step), np.ceil(edges[-1] / step) + 1) * step
    texts = [wording.amount(mark, input.type == "date", float(np.diff(edges).min())) for mark in marks.tolist()]
    if cycle := input.cycle:
        texts = [f"{(mark - cycle.first) % cycle.period + cycle.first:g}" for mark in marks.tolist()]
    if input.ranks and not input.is_centred:
        marks, texts = np.arange(1.0, len(input.ranks) + 1), [shorten(rank, 18) for rank in input.ranks]
    label = shorten(input.name) + (" (centred)" if input.is_centred else " (log scale)" if scale.width else "")
    return Axis(label, dict(zip(np.round(scale.apply(marks), 4).tolist(), texts, strict=True)))


def extent(values: Floats) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    return (known.min(), known.max()) if len(known) and np.ptp(known) else (-1.0, 1.0)


def category_axis(input: Input, codes: Floats, random: np.random.Generator) -> tuple[Axis, Floats]:
    """Each of the commonest levels has a band, across which its rows are spread at random."""
    counts = np.bincount(codes.astype(int) + 1, minlength=len(input.levels) + 1)[1:]
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS]).tolist()
    names = [shorten(input.levels[code], 18) for code in shown] + ["other"] * (len(shown) < len(counts))
    places = np.append(np.full(len(counts), len(shown), float), np.nan)
    places[shown] = np.arange(len(shown))
    ticks = {float(place): name for place, name in enumerate(names)}
    return Axis(shorten(input.name), ticks), places[codes.astype(int)] + random.uniform(-0.3, 0.3, len(codes))
