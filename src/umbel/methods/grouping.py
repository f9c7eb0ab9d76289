"""Finds rows that must not be tested on each other, from their values alone."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from umbel.core.arrays import Floats, Ints
from umbel.methods.examples import Examples, combined

_FEWEST_ORIGINALS, _FEWEST_SUBJECTS, _MOST_ROWS_SEARCHED = 8, 20, 50_000
_NEARLY_ALWAYS = 0.9


def merged_groups(groupings: Iterable[Ints | None]) -> Ints | None:
    """Rows that share a code in any grouping get one code. None if no two rows do."""
    given = [np.unique(codes, return_inverse=True)[1] for codes in groupings if codes is not None]
    if not (given := [codes for codes in given if codes.max(initial=0) < len(codes) - 1]):
        return None
    groups = given[0]
    for codes in given[1:]:
        size = 2 * len(codes)
        links = coo_array((np.ones(len(codes), bool), (groups, codes + len(codes))), (size, size))
        groups = np.unique(connected_components(links, directed=False)[1][groups], return_inverse=True)[1]
    return groups


def copies_in(examples: Examples) -> Ints | None:
    """A code for each distinct row, if the columns are so fine that two rows would hardly agree by chance."""
    rows: Ints = examples.classes
    chance = float(len(examples))
    for column, is_category in zip(examples.values.T, examples.is_category, strict=True):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        rows = combined(rows, codes)
        if rows.max() == len(rows) - 1:
            return None
        chance *= float(((counts / len(rows)) ** 2).sum()) ** (0.25 if is_category else 0.5)
    return rows if chance < 1 and rows.max() > _FEWEST_ORIGINALS else None


def gives_class_away(values: Floats, classes: Ints) -> bool:
    """Whether the column works as a subject's identifier would, whatever its name.

    Many values repeat, and rows with one value nearly always share a class, while the next value's class is another
    matter. A real measurement tells as much about the next value as about its own.
    """
    values, classes = values[:_MOST_ROWS_SEARCHED], classes[:_MOST_ROWS_SEARCHED]
    classes = classes[~np.isnan(values)]
    _, firsts, codes = np.unique(values[~np.isnan(values)], return_index=True, return_inverse=True)
    if not _FEWEST_SUBJECTS <= len(firsts) <= len(codes) * 3 / 4 or not shares_class(codes, classes):
        return False
    return bool((np.diff(classes[firsts]) != 0).mean() > _disagreement(classes[firsts]) / 2)


def shares_class(codes: Ints, classes: Ints) -> bool:
    """Whether rows with one code nearly always have one class. Every code counts by its rows, not by their pairs."""
    sizes, cells = np.bincount(codes)[codes], combined(codes, classes)
    if not (has_others := sizes > 1).any():
        return False
    differing = (sizes - np.bincount(cells)[cells])[has_others] / (sizes[has_others] - 1)
    return bool(differing.mean() < (1 - _NEARLY_ALWAYS) * _disagreement(classes[has_others]))


def _disagreement(classes: Ints) -> float:
    """The chance that two rows drawn at random differ in class."""
    return 1 - float(((np.bincount(classes) / len(classes)) ** 2).sum())


def codes_of(values: Floats) -> Ints:
    """A code for each value, and one of its own for each blank."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]
