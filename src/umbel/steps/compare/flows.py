"""The picture of who moved: a bar for each cluster on either side, and a band for each flow between them."""

from typing import NamedTuple

import numpy as np

from umbel.steps.compare.summary import Migration

WIDTH, LEFT, RIGHT, BAR = 1080, 360, 720, 14
_ROOM, _GAP = 340, 18


class Bar(NamedTuple):
    heading: str
    rows: int
    colour: int
    top: float
    height: float


class Band(NamedTuple):
    outline: str  # an SVG path
    colour: int
    words: str


class Flows(NamedTuple):
    height: float
    sides: list[list[Bar]]
    bands: list[Band]


def flows_of(migration: Migration) -> Flows:
    counts, sides = np.array(migration.counts), []
    heights = counts * _ROOM / counts.sum()
    for headings, colours, axis in (
        (migration.down, migration.colours_down, 1),
        (migration.across, migration.colours_across, 0),
    ):
        sizes = heights.sum(axis=axis)
        tops = 2 * _GAP + np.cumsum(sizes + _GAP) - sizes - _GAP
        sides.append(list(map(Bar, headings, counts.sum(axis=axis).tolist(), colours, tops.tolist(), sizes.tolist())))
    bands, middle = [], (LEFT + RIGHT) / 2
    for row, column in np.argwhere(counts).tolist():
        start, end, height = sides[0][row], sides[1][column], heights[row, column]
        a, b = start.top + heights[row, :column].sum(), end.top + heights[:row, column].sum()
        there = f"M{LEFT},{a:.1f}C{middle},{a:.1f} {middle},{b:.1f} {RIGHT},{b:.1f}v{max(height, 0.5):.1f}"
        a, b = a + max(height, 0.5), b + max(height, 0.5)
        words = f"{counts[row, column]:,} from {start.heading} to {end.heading}"
        bands.append(Band(f"{there}C{middle},{b:.1f} {middle},{a:.1f} {LEFT},{a:.1f}Z", start.colour, words))
    return Flows(_ROOM + _GAP * (max(counts.shape) + 2), sides, bands)
