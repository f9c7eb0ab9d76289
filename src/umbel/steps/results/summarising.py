"""The part of the summary that every method fills in alike."""

from typing import Any

from umbel.core.kinds import UNLIKE
from umbel.prepare.notes import source_of
from umbel.prepare.roles import Part
from umbel.report.summary import Cluster, ColumnRole, Profile
from umbel.steps.results.assignment import Assignment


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
