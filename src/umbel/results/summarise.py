"""The part of the summary that every method fills in alike."""

from typing import Any

import numpy as np

from umbel.columns.roles import Part
from umbel.core.arrays import Ints
from umbel.core.kinds import UNLIKE
from umbel.lazy.notes import source_of
from umbel.results.assignment import Assignment
from umbel.results.summary import Cluster, ColumnRole, Profile


def largest_first(labels: Ints, size: int) -> Ints:
    """Each label's new number. Of equal clusters, the one with the earlier row comes first."""
    firsts = np.full(size, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return np.argsort(np.lexsort((firsts, -np.bincount(labels, minlength=size))))


def common_facts(
    rows: Assignment, parts: dict[str, Part], clusters: list[Cluster], profiles: list[Profile]
) -> dict[str, Any]:
    return {
        "k": rows.k,
        "rows": len(rows),
        "columns": {name: part.role.value for name, part in parts.items()},
        "clusters": clusters,
        "unassigned": int((rows.labels == 0).sum()),
        "outliers": len(rows.noted_rows.get(UNLIKE, ())),
        "roles": [ColumnRole(name, part.kind.value, part.role.value, part.reason) for name, part in parts.items()],
        "profiles": profiles,
        "source": source_of(rows.table),
    }
