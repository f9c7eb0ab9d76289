"""The views side by side, as `cluster` would take them. Its answer stands unless the views give a reason against it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.data import Data
from umbel.methods.metrics.agreement import normalised_information
from umbel.methods.multiview.selection import View, ViewSelection, separation

_LEVEL, _TELLING, _DECISIVE = 1e-3, 0.05, 0.4  # The effects are shares of a column's variance.
_ALIKE = 0.6


@dataclass(frozen=True)
class TableClusters:
    search: DefaultSearch
    labels: Ints  # from 0; -1 for a subject with nothing known
    is_weak: bool
    is_wide: bool  # so it was taken to its main axes
    used: list[Bools]  # of each view's columns
    effects: list[Floats]  # of the clusters on those; 0 where chance would do as much

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def is_clear(self) -> bool:
        return self.k > 1 and not self.is_weak

    @property
    def telling(self) -> list[Bools]:
        """The columns that these clusters rest on."""
        telling = [effects > _TELLING for effects in self.effects]
        return telling if any(mask.any() for mask in telling) else self.used


def table_clusters(views: Sequence[View], columns: Sequence[Bools], k: int | None, chooses: bool) -> TableClusters:
    """Of those `columns` of each view. With `chooses`, the default method may leave more of them out."""
    parts = [view.only(own).data for view, own in zip(views, columns, strict=True)]
    levels = tuple(count for part in parts for count in part.levels)
    table = Data(np.hstack([part.values for part in parts]), np.hstack([part.codes for part in parts]), levels)
    search = DefaultSearch(table, None, MixtureOptions(k=k, chooses_columns=chooses))
    discovery = search.discovery(k)
    labels = discovery.model.label(table.columns(discovery.columns)).labels
    places = [(place, column) for place, own in enumerate(columns) for column in np.flatnonzero(own).tolist()]
    places.sort(key=lambda place: place[1] >= len(views[place[0]].scales))  # The table has its categories last.
    used, effects = [np.zeros(view.width, bool) for view in views], []
    for place, column in (places[own] for own in discovery.columns):
        used[place][column] = True
    for view, own in zip(views, used, strict=True):
        p_values, sizes = separation(view.examples(labels), labels)
        effects.append(np.where(own & (p_values < _LEVEL), sizes, 0.0))
    return TableClusters(search, labels, discovery.is_weak, bool(discovery.model.space.axes), used, effects)


def preferred_clusters(
    views: Sequence[View], whole: TableClusters, chosen: ViewSelection, k: int | None
) -> TableClusters:
    """Those of the kept columns, if they are the clearer or the `whole` table's rest on what one view alone sees."""
    pairs = list(zip(whole.effects, whole.used, chosen.kept, strict=True))
    is_private = any((effects[~kept] > _DECISIVE).any() for effects, _, kept in pairs)
    is_diluted = not whole.is_clear and any((used != kept).any() for _, used, kept in pairs)
    if not (is_private or is_diluted) or all(kept.all() for kept in chosen.kept):
        return whole
    narrow = table_clusters(views, chosen.kept, k, chooses=True)
    is_shared = is_private and chosen.are_linked and narrow.k > 1
    # Two weak answers that are much alike are one answer, which is better drawn on more columns.
    is_other = whole.is_clear or normalised_information(whole.labels, narrow.labels) < _ALIKE
    return narrow if narrow.is_clear or (is_shared and is_other) else whole
