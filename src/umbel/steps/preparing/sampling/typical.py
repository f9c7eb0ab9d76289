"""Picks the most typical or the most unusual rows of each stratum."""

from collections.abc import Sequence

import numpy as np

from umbel.columns.encoding import encode
from umbel.columns.roles import assign_roles, used_inputs
from umbel.core.errors import listing
from umbel.lazy import sql
from umbel.lazy.plans.operations import Compute, Filter, Lookup
from umbel.lazy.plans.plan import Operation
from umbel.lazy.table import LazyTable
from umbel.methods.compiling import serial_blas
from umbel.methods.typicality import atypicality
from umbel.results.evaluation.groups import origins_of
from umbel.results.evaluation.row_sets import origin_sql
from umbel.steps.options import column_names
from umbel.steps.preparing.sampling.stratified import StratifiedDraw


def picking(
    source: LazyTable,
    draw: StratifiedDraw,
    counts: Sequence[int],
    by: list[str],
    columns: list[str] | None,
    are_unusual: bool,
) -> tuple[list[Operation], str]:
    """The operations that keep those rows and rank them, and a note on how they were judged."""
    table = source.as_table(in_own_units=False)
    inputs = used_inputs(assign_roles(table, columns and column_names(table, columns), by, None, None))
    origins, firsts = np.unique(origins_of(source), return_index=True)
    strata = np.asarray(source.query.fetch({"stratum": draw.stratum}).column(0))[firsts]
    with serial_blas():
        scores = atypicality(encode(table, inputs).data.take(firsts), strata).round(9)
    order = np.lexsort((-scores if are_unusual else scores, strata))
    ranks = np.arange(len(order)) - np.searchsorted(strata[order], strata[order]) + 1
    is_kept, name = ranks <= np.array(counts)[strata[order]], source.free_name("rank")
    keys, cells = origins[order[is_kept]].tolist(), {name: ranks[is_kept].tolist()}
    ranking = Lookup(on=origin_sql(source.query), keys=keys, columns=cells)
    aside = Compute(columns={name: sql.column(name)}, aside={name: "a rank in the sample"})
    note = f"Judged by {listing(column.name for column in inputs)}. '{name}' is 1 for the most "
    return [ranking, aside, Filter(where=f"{sql.column(name)} IS NOT NULL")], note + (
        "unusual." if are_unusual else "typical."
    )
