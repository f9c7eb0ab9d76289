"""Takes measurements to where the mixture is, in SQL. It mirrors `Space.place`."""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.lazy import sql
from umbel.methods.auto.model import FARTHEST, Space
from umbel.methods.screening.axes import FENCE, FILLING_ROUNDS, Axes
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.in_place.inputs import Census
from umbel.steps.mixture.in_place.query_chain import Stages, total


@dataclass(frozen=True)
class Placed:
    values: list[str]
    blank: Bools  # which of them may be
    is_off_axes: str = "FALSE"
    are_blank_together: bool = False

    @property
    def known(self) -> str:
        """How many a row has."""
        lacking = [
            f"CASE WHEN {x} IS NULL THEN 1 ELSE 0 END" for x, may in zip(self.values, self.blank, strict=True) if may
        ]
        return f"({len(self.values)} - {total(lacking)})"


def placed(stages: Stages, values: list[str], space: Space, census: Census) -> Placed:
    scaled = stages.add(_scaled(stages, *parts) for parts in zip(values, space.scales, census.ranges, strict=True))
    return _projected(stages, scaled, space.axes, census.blank) if space.axes else Placed(scaled, census.blank)


def _scaled(stages: Stages, x: str, scale: Scale, ends: Floats) -> str:
    number, straight = stages.number, x
    if scale.width:
        steps = f"(({x} - {number(scale.anchor)}) / {number(scale.width)})"
        straight = f"{number(np.sign(scale.width))} * CASE WHEN {steps} > 0 THEN LN(1 + {steps}) ELSE {steps} END"
    low, high = scale.undo(np.array([-FARTHEST, FARTHEST]))
    fences = [(f"{x} < {number(low)}", number(-FARTHEST))] * bool(ends[0] < low)
    fences += [(f"{x} > {number(high)}", number(FARTHEST))] * bool(ends[1] > high)
    return sql.cases(fences, f"({straight} - {number(scale.centre)}) / {number(scale.spread)}")


def _projected(stages: Stages, scaled: list[str], axes: Axes, blank: Bools) -> Placed:
    number, directions, gaps = stages.number, axes.directions, np.flatnonzero(blank).tolist()
    fenced = stages.add(
        f"CASE WHEN {x} IS NULL THEN 0 ELSE LEAST(GREATEST({x}, {-FENCE}), {FENCE}) - {number(centre)} END"
        for x, centre in zip(scaled, axes.centre, strict=True)
    )
    count, *first = stages.add([Placed(scaled, blank).known, *(stages.linear(axis, fenced) for axis in directions)])
    places = first
    for _ in range(FILLING_ROUNDS if gaps else 0):
        fills = stages.add(
            sql.cases([(f"{scaled[one]} IS NULL", stages.linear(directions[:, one], places))], "0") for one in gaps
        )
        places = stages.add(
            f"CASE WHEN {count} = {len(scaled)} THEN {start} ELSE {start} + {stages.linear(axis[gaps], fills)} END"
            for start, axis in zip(first, directions, strict=True)
        )
    squares = [
        f"COALESCE(POWER({x} - {stages.linear(column, places, centre)}, 2), 0)"
        for x, column, centre in zip(scaled, directions.T, axes.centre, strict=True)
    ]
    is_off = f"{total(squares)} > {number(axes.reach)} * GREATEST({count}, 1)"
    is_off, *places = stages.add(
        [is_off, *(f"CASE WHEN {count} > 0 THEN {one} END" if blank.all() else one for one in places)]
    )
    return Placed(places, np.full(len(places), blank.all()), is_off, are_blank_together=True)
