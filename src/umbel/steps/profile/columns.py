"""The facts about one column, and what in it deserves a look."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.columns.kinds import kind_of
from umbel.core.arrays import Floats
from umbel.core.errors import counted, shorten
from umbel.core.kinds import Kind
from umbel.core.wording import percent
from umbel.methods.screening.magnitudes import LARGEST, mean_and_deviation, quantiles_of_sorted
from umbel.methods.screening.outlying import far_values
from umbel.methods.screening.placeholders import coded_blanks, stranded_zeros
from umbel.steps.profile.summary import ColumnFacts
from umbel.tables.table import Column, Table

_BINS, _MOST_LEVELS_TO_SORT = 20, 1000
COMMONEST = 6


def examine(column: Column, table: Table) -> tuple[ColumnFacts, list[str]]:
    verdict, name = kind_of(column), shorten(column.name)
    blanks = column.values.null_count
    facts = ColumnFacts(column.name, verdict.kind.value, column.is_date, blanks, verdict.distinct, None)
    findings = [f"{name} looks like an identifier."] if verdict.kind == Kind.ID else []
    if verdict.kind in (Kind.CONSTANT, Kind.EMPTY) and len(table) > 1:
        findings.append(f"{name} is {'blank' if verdict.kind == Kind.EMPTY else 'the same'} in every row.")
    elif blanks > len(table) / 2:
        findings.append(f"{name} is blank in {percent(blanks / len(table))} of the rows.")
    if column.doubt:
        return replace(facts, kind=Kind.DATE.value if column.is_date else Kind.MEASUREMENT.value), [column.doubt]
    if not (column.is_number or column.is_date) or verdict.kind == Kind.CATEGORY:
        facts = _with_levels(facts, column)
    if not (column.is_number or column.is_date):
        return facts, findings
    usable = np.abs(column.numbers) <= LARGEST
    if len(wild := np.flatnonzero(~usable & ~np.isnan(column.numbers))):
        findings.append(f"{name} has {counted(len(wild), 'infinite value')}, the first at {table.place(wild[0])}.")
    if not len(ordered := np.sort(column.numbers[usable])):
        return facts, findings
    facts = _with_spread(facts, ordered)
    if verdict.kind not in (Kind.MEASUREMENT, Kind.YEAR, Kind.DATE):
        return facts, findings
    suspects = [] if column.is_date else list(dict.fromkeys(coded_blanks(ordered) + stranded_zeros(ordered)))
    placeholders = {f"{value:.10g}": int((ordered == value).sum()) for value in suspects}
    for value, count in placeholders.items():
        findings.append(f"{name} is {value} in {counted(count, 'row')}, which may stand for a blank.")
    far = far_values(ordered[~np.isin(ordered, suspects)] if suspects else ordered)
    if len(far):
        farthest = float(far[np.abs(far - (facts.median or 0.0)).argmax()])
        where = table.place(int(np.argmax(column.numbers == farthest)))
        outliers = counted(len(far), "outlier")
        findings.append(f"{name} has {outliers}; the farthest is {facts.shown(farthest)} ({where}).")
    return replace(facts, outliers=len(far), placeholders=placeholders), findings


def _with_levels(facts: ColumnFacts, column: Column) -> ColumnFacts:
    if facts.distinct > _MOST_LEVELS_TO_SORT:
        tally = pa.RecordBatch.from_struct_array(pc.value_counts(column.values.drop_null()))
        tally = tally.take(pc.select_k_unstable(tally, COMMONEST, [("counts", "descending"), ("values", "ascending")]))
        levels, counts = tally["values"].to_pylist(), np.asarray(tally["counts"])
    else:
        codes, levels = column.categories
        counts = np.bincount(codes[codes >= 0])
    commonest = {levels[level]: int(counts[level]) for level in np.argsort(-counts, kind="stable")[:COMMONEST]}
    return replace(facts, commonest=commonest, mode=next(iter(commonest)) if counts.max(initial=0) > 1 else None)


def edges_for(low: float, high: float, are_whole: bool) -> Floats:
    if are_whole and high - low < 2 * _BINS:
        return low - 0.5 + np.arange(high - low + 2)
    return np.linspace(low, high, _BINS + 1)


def _with_spread(facts: ColumnFacts, ordered: Floats) -> ColumnFacts:
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    low, lower, median, upper, high = quantiles_of_sorted(ordered, (0, 0.25, 0.5, 0.75, 1)).tolist()
    edges = edges_for(low, high, bool((distinct == np.round(distinct)).all()))
    mean, deviation = mean_and_deviation(ordered, ddof=int(len(ordered) > 1))
    return replace(
        facts,
        mode=float(distinct[counts.argmax()]) if counts.max() > 1 else None,
        minimum=low,
        lower_quartile=lower,
        median=median,
        upper_quartile=upper,
        maximum=high,
        mean=mean,
        deviation=deviation if len(ordered) > 1 else None,
        histogram=np.diff(np.searchsorted(ordered, edges[:-1]), append=len(ordered)).tolist(),
        edges=edges.tolist(),
    )
