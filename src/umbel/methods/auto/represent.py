"""The first stage: a few ways to see the sample, which differ in their columns, their scales and their axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.auto.model import Space, directions
from umbel.methods.data import Data
from umbel.methods.decomposition import FENCE, MOST_AXES, Axes, factor_count, fit_axes, too_wide
from umbel.methods.neighbours.graph import Neighbours, neighbours_of
from umbel.methods.neighbours.search import flattened
from umbel.methods.screening.correlations import standardised
from umbel.methods.screening.dependence import shares_structure
from umbel.methods.screening.repeats import restatements
from umbel.methods.screening.scales import Scale, fit_scale
from umbel.methods.screening.ties import dithered, loosened, pile_of, tie_floors
from umbel.methods.screening.valleys import has_valley

NEIGHBOURS = 12
_LEADING_AXES, _AXES_BY_RANGES, _AXES_FOR_ANGLES, _MANY_COLUMNS = 3, 40, 8, 10
# With fewer columns noise cannot drown the rest, and with fewer rows the tests would miss real dependence.
_LEAST_COLUMNS_TO_SCREEN, _LEAST_ROWS_TO_SCREEN = 3, 60
_MOST_COLUMNS_FOR_VALLEYS, _MOST_COLUMNS_FOR_LOGS = 200, 300
_CATEGORY_STEP, _CATEGORY_BLUR, _BLUR = 1.5, 0.25, 1e-3
_TOKEN_SHARE = 0.12  # So few categories for each measurement would change nothing.
_MOST_RATINGS, _FEWEST_QUESTIONS, _ROWS_A_QUESTION = 11, 5, 10
_UNEVEN = 1.6  # Neighbourhoods that are this much longer than wide are worth making round.


class Way(StrEnum):
    RELATED = "related measurements"
    ALL = "all measurements"
    ROUNDED = "measurements, evened out"
    MIXED = "measurements and categories"
    CATEGORIES = "categories"
    PEAKED = "measurements with several peaks"
    UNPILED = "measurements without piles"
    RANGES = "measurements by their ranges"
    LEADING = "leading axes"


@dataclass(frozen=True)
class Representation:
    way: Way
    columns: list[int]  # of the sample, with the categories numbered last
    space: Space
    data: Data  # in that space, with its blanks
    loose: Data  # the same with piles spread, so that no component gains by sitting on one
    floors: Floats  # of a component's variances
    points: Floats  # complete and free of ties, for distances

    @cached_property
    def neighbours(self) -> Neighbours:
        return neighbours_of(self.points, min(NEIGHBOURS, max(len(self.points) // 6, 2)))


@dataclass(frozen=True)
class Screening:
    """What the columns show before any clustering."""

    restated: dict[int, list[int]]  # each such column, and those that it restates; none if it was set aside
    related: list[int]  # they share structure with some other column
    piled: list[int]  # many rows sit on one value, such as zero or a cap

    def free(self, sample: Data) -> Data:
        return sample.columns([column for column in range(sample.width) if column not in self.restated])


def screen(sample: Data, set_aside: Sequence[int] = ()) -> Screening:
    restated = restatements(sample) | {column: list[int]() for column in set_aside}
    free = [column for column in range(sample.width) if column not in restated]
    strictness = min(max(len(free) / 5, 1), 10)  # Many columns give chance many tries.
    related = list(compress(free, shares_structure(sample.columns(free), strictness)))
    piled = [column for column in free if column < sample.values.shape[1] and pile_of(sample.values[:, column]).any()]
    return Screening(restated, related, piled)


def has_profiles(values: Floats, are_centred: bool) -> bool:
    """Whether it is a questionnaire whose answers vary in several directions, and not from low to high alone."""
    is_rating = np.array(
        [are_centred or len(np.unique(cells[~np.isnan(cells)])) <= _MOST_RATINGS for cells in values.T], bool
    )
    if (
        is_rating.sum() < max(_FEWEST_QUESTIONS, 0.8 * len(is_rating))
        or len(values) < _ROWS_A_QUESTION * is_rating.sum()
    ):
        return False
    scores = standardised(values[:, is_rating])
    # Centring has taken out the direction from low to high, and shared its room among the others.
    return factor_count(scores.T @ scores * (1 - are_centred / scores.shape[1]), len(scores)) > 1 - are_centred


def represent(sample: Data, screening: Screening | None, by_angle: bool = False) -> list[Representation]:
    """The simplest first. With no screening, every one has all the columns."""
    builder, width = _Builder(sample, by_angle), sample.values.shape[1]
    free = [column for column in range(sample.width) if not (screening and column in screening.restated)]
    if screening is None:
        builder.add_scalings(free, free)
        return builder.representations
    measurements = [column for column in free if column < width]
    related = [column for column in screening.related if column < width]
    categories = [column for column in screening.related if column >= width]
    if not measurements:
        builder.add(Way.CATEGORIES, categories or free)
        return builder.representations
    alone = [column for column in measurements if column not in related][:_MOST_COLUMNS_FOR_VALLEYS]
    peaked = [column for column in alone if has_valley(builder.scale(column).apply(sample.values[:, column]))]
    is_small = len(measurements) < _LEAST_COLUMNS_TO_SCREEN or len(sample) < _LEAST_ROWS_TO_SCREEN
    chosen = measurements if is_small or not related else sorted(related + peaked)
    builder.add_scalings(chosen, measurements)
    if peaked:
        builder.add(Way.PEAKED, peaked)
    if len(unpiled := [column for column in chosen if column not in screening.piled]) >= 2 and len(chosen) <= MOST_AXES:
        builder.add(Way.UNPILED, unpiled)
    if len(categories) > _TOKEN_SHARE * len(related):
        builder.add(Way.MIXED if related else Way.CATEGORIES, related + categories)
    return builder.representations


class _Builder:
    def __init__(self, sample: Data, by_angle: bool) -> None:
        self._sample = replace(sample, values=directions(sample.values)) if by_angle else sample
        self._width, self._by_angle = sample.values.shape[1], by_angle
        self._scales: dict[tuple[int, bool], Scale] = {}
        self.representations: list[Representation] = []

    def scale(self, column: int, allows_log: bool = True) -> Scale:
        key = column, allows_log and not self._by_angle and self._width <= _MOST_COLUMNS_FOR_LOGS
        if key not in self._scales:
            self._scales[key] = fit_scale(self._sample.values[:, column], key[1])
        return self._scales[key]

    def add_scalings(self, chosen: list[int], every: list[int]) -> None:
        measurements = [column for column in chosen if column < self._width]
        first = self.add(
            Way.RELATED if measurements == chosen else Way.MIXED if measurements else Way.CATEGORIES, chosen
        )
        if len(measurements) > _MANY_COLUMNS:
            self.add(Way.RANGES, chosen, _by_ranges(self._sample.values[:, measurements]), _AXES_BY_RANGES)
            self.add(Way.LEADING, chosen, most_axes=_LEADING_AXES)
        elif first.way == Way.RELATED:
            self.add(Way.ALL, every, [self.scale(column, False) for column in every if column < self._width])
        if (
            first.way == Way.RELATED
            and len(first.points) > 2 * NEIGHBOURS
            and 1 < first.points.shape[1] <= _MANY_COLUMNS
            and (points := _with_round_neighbourhoods(first)) is not None
        ):
            self.representations.append(replace(first, way=Way.ROUNDED, points=points))

    def add(
        self, way: Way, columns: list[int], scales: Sequence[Scale] | None = None, most_axes: int = MOST_AXES
    ) -> Representation:
        """Unless there is one like it."""
        space = Space(
            tuple(scales or (self.scale(column) for column in columns if column < self._width)), None, self._by_angle
        )
        for earlier in self.representations if most_axes == MOST_AXES else ():
            if earlier.columns == columns and earlier.space.scales == space.scales:
                return earlier
        self.representations.append(_representation(way, columns, self._sample.columns(columns), space, most_axes))
        return self.representations[-1]


def in_space(columns: list[int], raw: Data, space: Space) -> Representation:
    """In an earlier model's, for a mixture alone."""
    placed, floors = space.place(raw)[0], tie_floors(space.scaled(raw.values))
    floors = _along(space.axes, floors) if space.axes else floors
    return Representation(Way.RELATED, columns, space, placed, placed, floors, placed.values)


def _along(axes: Axes, floors: Floats) -> Floats:
    return np.maximum(axes.directions**2 @ floors, axes.residual + 1e-9)


def _representation(way: Way, columns: list[int], raw: Data, space: Space, most_axes: int) -> Representation:
    random, scaled = np.random.default_rng(0), space.scaled(raw.values)
    floors, loose = tie_floors(scaled), loosened(scaled, random)
    if too_wide(len(scaled), scaled.shape[1], most_axes):
        space = replace(space, axes=(axes := fit_axes(scaled, most_axes)))
        floors = _along(axes, floors)
        scaled, loose = axes.project(scaled)[0], axes.project(loose)[0]
        points = np.nan_to_num(scaled)
        if most_axes == MOST_AXES and points.shape[1] >= _AXES_FOR_ANGLES:  # There a row's length is mostly noise.
            points = flattened(points, "cosine") * np.linalg.norm(points, axis=1).mean()
    else:
        points = _filled(np.clip(_spread_out(scaled, loose, random), -2 * FENCE, 2 * FENCE))
    if raw.levels:
        points = np.hstack([points, _category_points(raw, random)])
    points = points + _BLUR * random.standard_normal(points.shape)
    return Representation(way, columns, space, replace(raw, values=scaled), replace(raw, values=loose), floors, points)


def _spread_out(scaled: Floats, loose: Floats, random: np.random.Generator) -> Floats:
    """Rounded values fill their intervals, and a pile among other values is spread by its share."""
    points = scaled.copy()
    for column, cells in enumerate(scaled.T):
        if len(np.unique(known := cells[~np.isnan(cells)])) <= 0.9 * len(known) and np.ptp(known):
            points[~np.isnan(cells), column] = dithered(known, random)
            points[:, column] += pile_of(cells) * (loose[:, column] - cells)
    return points


def _filled(values: Floats) -> Floats:
    """A blank becomes what the row's other cells predict."""
    filled, is_blank = np.nan_to_num(values), np.isnan(values)
    for _ in range(3 if is_blank.any() else 0):
        precision = np.linalg.inv(filled.T @ filled / len(filled) + 0.05 * np.eye(values.shape[1]))
        filled = np.where(is_blank, filled - 0.7 * filled @ precision / precision.diagonal(), values)
    return filled


def _category_points(raw: Data, random: np.random.Generator) -> Floats:
    """The principal axes of the levels' 0/1 columns, blurred so that a mere combination of levels is no clump."""
    marks = raw.indicators()
    marks = (marks - marks.mean(axis=0)) * _CATEGORY_STEP
    count = max(min(sum(raw.levels) - len(raw.levels), MOST_AXES // 2, len(marks) - 1), 1)
    # The ramp settles which axes are taken among equal ones, whatever the levels are called.
    directions = np.linalg.svd(marks * (1 + 1e-3 * np.abs(marks).mean(axis=0)), full_matrices=False)[2][:count]
    points = marks @ directions.T
    points *= np.where(np.linspace(1, 2, len(points)) @ points < 0, -1, 1)
    return np.asarray(points + _CATEGORY_BLUR * random.standard_normal(points.shape))


def _by_ranges(values: Floats) -> list[Scale]:
    """This suits columns of one kind, such as pixels, whose rare values z-scores would blow up."""
    scales, variances = [], []
    for cells in values.T:
        known, plain = np.sort(cells[~np.isnan(cells)]), fit_scale(cells, allow_log=False)
        extent = float(known[-MIN_GROUP_SIZE:].mean() - known[:MIN_GROUP_SIZE].mean()) if len(known) else 0.0
        scales.append(replace(plain, spread=extent or plain.spread))
        variances.append((plain.spread / scales[-1].spread) ** 2)
    return [replace(scale, spread=scale.spread * float(np.mean(variances)) ** 0.5) for scale in scales]


def _with_round_neighbourhoods(representation: Representation) -> Floats | None:
    """The points, stretched until the steps between neighbours are alike in every direction. None if they are."""
    original = representation.points
    spreads, axes = np.linalg.eigh(standardised(original).T @ standardised(original))
    turn = axes / np.sqrt(np.maximum(spreads, 1e-4)) / original.std(axis=0)[:, None]
    for _ in range(2):
        points = original[:1500] @ turn
        steps = points[neighbours_of(points, min(NEIGHBOURS, len(points) // 4 + 1)).rows] - points[:, None]
        steps = steps.reshape(-1, points.shape[1])
        steps /= np.sqrt(np.square(steps).sum(axis=1, keepdims=True) + 1e-12) ** 0.5
        spreads, axes = np.linalg.eigh(steps.T @ steps)
        turn = turn @ axes / np.maximum(spreads / spreads[-1], 1e-2)
    stretches = np.linalg.svd(turn, compute_uv=False)
    points = original @ turn
    return points / points.std(axis=0).mean() if stretches[0] > _UNEVEN * stretches[-1] else None
