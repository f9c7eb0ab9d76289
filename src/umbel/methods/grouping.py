"""Finds rows that must not be tested on each other, from their values alone."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from umbel.core.arrays import Floats, Ints
from umbel.methods.training_set import TrainingSet, combined

_FEWEST_ORIGINALS, _FEWEST_SUBJECTS, _MOST_ROWS_SEARCHED = 8, 20, 50_000
_NEARLY_ALWAYS, _MOSTLY, _CLOSE, _UNRELATED = 0.9, 0.5, 0.75, 0.75
_FEWEST_CLOSE_SUBJECTS, _FEW_ROWS, _FEWEST_DISAGREEMENTS = 10, 30, 30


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


def copies_in(examples: TrainingSet) -> Ints | None:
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


def has_few_rows_each(values: int, rows: float) -> bool:
    """A category has few values with many rows each, and an identifier is the other way round."""
    return _FEWEST_CLOSE_SUBJECTS <= values <= rows * 3 / 4 and rows / values <= max(_FEW_ROWS, values)


def lie_close(values: Floats, others: Floats, is_ordered: bool, sampled_share: float = 1.0) -> bool:
    """Whether the few rows of each value are nearly alike in most of the `others`, a column for each measurement.

    If the values are ordered, the next value's rows must be another matter, as they are not for a real measurement.
    """
    is_known = ~np.isnan(values)
    distinct, codes = np.unique(values[is_known], return_inverse=True)
    if not has_few_rows_each(len(distinct), len(codes) / sampled_share):
        return False
    order = np.argsort(codes, kind="stable")
    codes, close = codes[order], []
    for column in others[is_known][order].T:
        is_finite = np.isfinite(column)
        is_same = np.diff(codes[is_finite]) == 0
        if min(is_same.sum(), (~is_same).sum() + 1) < _FEWEST_CLOSE_SUBJECTS:
            continue
        ranks = np.searchsorted(np.sort(column[is_finite]), column[is_finite])
        own = np.unique(codes[is_finite], return_inverse=True)[1]
        means = np.bincount(own, ranks) / np.bincount(own)
        within = ((ranks - means[own]) ** 2).sum() / is_same.sum()
        is_smooth = is_ordered and (np.diff(means) ** 2).mean() < means.var()
        close.append(within < (1 - _CLOSE) * ranks.var() and not is_smooth)
    return sum(close) >= max(2, len(close) / 2)


def filled_down(values: Floats) -> Floats | None:
    """If each value is written once and the blanks below stand for it, as under a merged cell: a code for each run."""
    is_known = ~np.isnan(values)
    if not is_known[:1].any() or not len(np.unique(values[is_known])) == is_known.sum() <= len(values) / 2:
        return None
    return np.cumsum(is_known, dtype=float)


def gives_class_away(values: Floats, classes: Ints, is_category: bool = False, is_date: bool = False) -> bool:
    """Whether the column works as a subject's identifier would, whatever its name.

    Many values repeat, and rows with one value mostly share a class, while the next value's class is another
    matter. A real measurement tells as much about the next value as about its own.
    """
    values, classes = values[:_MOST_ROWS_SEARCHED], classes[:_MOST_ROWS_SEARCHED]
    classes = classes[~np.isnan(values)]
    _, firsts, codes = np.unique(values[~np.isnan(values)], return_index=True, return_inverse=True)
    if not _FEWEST_SUBJECTS <= len(firsts) <= len(codes) * 3 / 4:
        return False
    # The rows of one day are often somewhat alike, without being of one subject.
    are_few = not is_date and has_few_rows_each(len(firsts), len(codes))
    if is_category and not are_few:
        return False
    if shares_class(codes, classes):
        return bool((np.diff(classes[firsts]) != 0).mean() > _disagreement(classes[firsts]) / 2)
    # Weaker agreement takes more proof: whole values, many repeats, and neighbours hardly more alike than any two.
    is_ample = (len(codes) - len(firsts)) * _disagreement(classes) >= _FEWEST_DISAGREEMENTS
    if not (are_few and is_ample and shares_class(codes, classes, _MOSTLY)) or (values % 1 > 0).any():
        return False
    counts = np.zeros((len(firsts), classes.max() + 1))
    np.add.at(counts, (codes, classes), 1)
    pairs = (sizes := counts.sum(axis=1))[1:] @ sizes[:-1]
    return bool(1 - (counts[1:] * counts[:-1]).sum() / pairs > _UNRELATED * _disagreement(classes))


def shares_class(codes: Ints, classes: Ints, agreement: float = _NEARLY_ALWAYS) -> bool:
    """Whether rows with one code nearly always have one class. Every code counts by its rows, not by their pairs."""
    sizes, cells = np.bincount(codes)[codes], combined(codes, classes)
    if not (has_others := sizes > 1).any():
        return False
    differing = (sizes - np.bincount(cells)[cells])[has_others] / (sizes[has_others] - 1)
    return bool(differing.mean() < (1 - agreement) * _disagreement(classes[has_others]))


def _disagreement(classes: Ints) -> float:
    """The chance that two rows drawn at random differ in class."""
    return 1 - float(((np.bincount(classes) / len(classes)) ** 2).sum())


def codes_of(values: Floats) -> Ints:
    """A code for each value, and one of its own for each blank."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]
