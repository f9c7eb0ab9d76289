"""Takes measurements to where the mixture is, in SQL. It mirrors `Space.place`."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.lazy import sql
from umbel.methods.auto.model import FARTHEST, SHORTEST, Space
from umbel.methods.decomposition import FENCE, FILLING_ROUNDS, Axes
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.in_place.query_chain import QueryChain, total
from umbel.steps.mixture.in_place.sql_columns import ColumnStats


@dataclass(frozen=True)
class TransformedRows:
    values: list[str]
    blank: Bools  # which of them may be
    is_off_axes: str = "FALSE"
    are_blank_together: bool = False

    @property
    def known(self) -> str:
        """How many a row has."""
        lacking = [f"CASE WHEN {x} IS NULL THEN 1 ELSE 0 END" for x in compress(self.values, self.blank)]
        return f"({len(self.values)} - {total(lacking)})"


def transformed(chain: QueryChain, values: list[str], space: Space, stats: ColumnStats) -> TransformedRows:
    if space.by_angle:
        squares = total([f"COALESCE({x} * {x}, 0)" for x in values])
        (length,) = chain.add([f"GREATEST(SQRT({squares}), {chain.number(SHORTEST)})"])
        values, stats = (
            [f"({x} / {length})" for x in values],
            replace(stats, ranges=np.tile([-1.0, 1.0], (len(values), 1))),
        )
    scaled = chain.add(_scaled(chain, *parts) for parts in zip(values, space.scales, stats.ranges, strict=True))
    return _projected(chain, scaled, space.axes, stats) if space.axes else TransformedRows(scaled, stats.blank)


def _scaled(chain: QueryChain, x: str, scale: Scale, ends: Floats) -> str:
    number, straight = chain.number, x
    if scale.width:
        steps = f"(({x} - {number(scale.anchor)}) / {number(scale.width)})"
        straight = f"{number(np.sign(scale.width))} * CASE WHEN {steps} > 0 THEN LN(1 + {steps}) ELSE {steps} END"
    low, high = scale.undo(np.array([-FARTHEST, FARTHEST]))
    fences = [(f"{x} < {number(low)}", number(-FARTHEST))] if ends[0] < low else []
    fences += [(f"{x} > {number(high)}", number(FARTHEST))] if ends[1] > high else []
    return sql.cases(fences, f"({straight} - {number(scale.centre)}) / {number(scale.spread)}")


def _projected(chain: QueryChain, scaled: list[str], axes: Axes, stats: ColumnStats) -> TransformedRows:
    number, directions, blank = chain.number, axes.directions, stats.blank
    gaps = [] if stats.are_blank_together else np.flatnonzero(blank).tolist()
    fenced = chain.add(
        f"CASE WHEN {x} IS NULL THEN 0 ELSE LEAST(GREATEST({x}, {-FENCE}), {FENCE}) - {number(centre)} END"
        for x, centre in zip(scaled, axes.centre, strict=True)
    )
    known = TransformedRows(scaled, blank).known
    count, *first = chain.add([known, *(chain.linear(axis, fenced) for axis in directions)])
    scores = first
    for _ in range(FILLING_ROUNDS if gaps else 0):
        fills = chain.add(
            sql.cases([(f"{scaled[gap]} IS NULL", chain.linear(directions[:, gap], scores))], "0") for gap in gaps
        )
        scores = chain.add(
            f"CASE WHEN {count} = {len(scaled)} THEN {start} ELSE {start} + {chain.linear(axis[gaps], fills)} END"
            for start, axis in zip(first, directions, strict=True)
        )
    squares = [
        f"COALESCE(POWER({x} - {chain.linear(column, scores, centre)}, 2), 0)"
        for x, column, centre in zip(scaled, directions.T, axes.centre, strict=True)
    ]
    is_off = f"{total(squares)} > {number(axes.reach)} * GREATEST({count}, 1)"
    scores = [f"CASE WHEN {count} > 0 THEN {x} END" for x in scores] if blank.all() else scores
    is_off, *scores = chain.add([is_off, *scores])
    return TransformedRows(scores, np.full(len(scores), blank.all()), is_off, are_blank_together=True)
