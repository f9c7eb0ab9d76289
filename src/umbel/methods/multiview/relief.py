"""mvReliefF: a view's column scores well if it tells apart the groups that the other views see.

The published definitions (Magajna 2016) are not available. The variants have its names, and are a reconstruction.
"""

from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import compiled
from umbel.methods.feature_selection.relief import Differences, differences, distances_from, gap_between
from umbel.methods.training_set import TrainingSet, combined

VARIANTS = ("base", "md", "mh", "mdmh")
_ROWS_IN_A_TASK = 64


def view_weights(
    views: Sequence[TrainingSet], labels: Sequence[Sequence[Ints]], variant: str, neighbours: int, rows: Ints
) -> list[Floats]:
    """For each view, the weights of its columns under each of its own `labels`, which are -1 where not known.

    `rows` look for their neighbours. For the multi-hit variants, a view's `classes` are its own clusters.
    """
    columns = [differences(view, np.arange(len(view))) for view in views]
    present = [~np.isnan(view.values).all(axis=1) for view in views]
    in_all: Ints = np.zeros(len(views[0]), np.intp)
    for view in views if "mh" in variant else ():
        in_all = combined(in_all, view.classes + 1)

    def task(some: Ints) -> list[Floats]:
        apart = [distances_from(view, some) / len(view.cells) for view in columns]
        apart = [np.mean(apart, axis=0)] * len(views) if "md" in variant else apart
        parts = zip(columns, apart, labels, present, strict=True)
        return [
            _scores(view, own, [np.where(has, each, -1) for each in classes], in_all, neighbours, some)
            for view, own, classes, has in parts
        ]

    batches = [rows[start : start + _ROWS_IN_A_TASK] for start in range(0, len(rows), _ROWS_IN_A_TASK)]
    sums = map_in_threads(task, batches)
    return [np.sum(own, axis=0) / max(has[rows].sum(), 1) for *own, has in zip(*sums, present, strict=True)]


def _scores(
    columns: Differences, apart: Floats, labels: list[Ints], in_all: Ints, neighbours: int, rows: Ints
) -> Floats:
    order = np.argsort(np.rint(apart * 2.0**32), axis=1, kind="stable")  # Distances that are equal on paper must tie.
    arrays = columns.cells, columns.from_blank, columns.blank_places
    found = np.zeros((len(labels), len(columns.cells)))
    for classes, scores in zip(labels, found, strict=True):
        sizes = np.bincount(classes[classes >= 0], minlength=1)
        _add_scores(
            *arrays, order, rows, classes.astype(np.intp), in_all, sizes / max(sizes.sum(), 1), neighbours, scores
        )
    return found


@compiled
def _add_scores(
    cells: Floats,
    from_blank: Floats,
    blank_places: Ints,
    order: Ints,
    rows: Ints,
    classes: Ints,
    in_all: Ints,
    priors: Floats,
    neighbours: int,
    scores: Floats,
) -> None:
    found, counts = np.empty((len(priors), neighbours), np.int64), np.zeros(len(priors), np.int64)
    for query, row in enumerate(rows):
        own = classes[row]
        if own < 0 or priors[own] == 1:
            continue
        counts[:] = 0
        wanted = len(priors) * neighbours
        for other in order[query]:
            label = classes[other]
            if (
                label < 0
                or other == row
                or counts[label] == neighbours
                or (label == own and in_all[other] != in_all[row])
            ):
                continue
            found[label, counts[label]] = other
            counts[label] += 1
            wanted -= 1
            if not wanted:
                break
        for label in range(len(priors) if counts[own] else 0):
            share = (-1.0 if label == own else priors[label] / (1 - priors[own])) / max(counts[label], 1)
            for place in range(len(cells)):
                for other in found[label, : counts[label]]:
                    scores[place] += share * gap_between(cells, from_blank, blank_places, place, row, other)
