"""Sets new rows beside those that a model was fitted on, and says whether they have changed."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from rich.console import RenderableType
from scipy.special import chdtrc

from umbel.core import wording
from umbel.core.arrays import Floats
from umbel.core.errors import counted, listing, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.metrics.proportions import deviance
from umbel.report.summary import summary_data
from umbel.report.terminal import plain_table, text
from umbel.results.baseline import Baseline, ColumnBaseline
from umbel.tables.table import Table

_FALSE_ALARMS = 0.04  # of all the tests together
_LEAST_GAP = 0.03  # in a share of the rows. With millions, any difference is beyond chance
_FEW_ROWS, _MOST_SHOWN = 30, 25


class Observed(NamedTuple):
    """A column of the new rows."""

    baseline: ColumnBaseline
    counts: list[int]
    mean: float | None  # of a measurement, if it is known in the baseline's units


@summary_data
class ShareDrift:
    cluster: int
    before: float | None  # None if the cluster was too small for a model to tell of
    after: float
    changed: bool


@summary_data
class ColumnDrift:
    column: str
    figure: str  # what the next two are of
    before: float | None
    after: float | None
    gap: float  # the largest difference in the share of rows that are below a value, in a level, or blank
    changed: bool
    words: str


def observed_in(table: Table, baseline: Baseline | None) -> list[Observed]:
    """The columns that the table has, with their old types."""
    columns, observed = {name.casefold(): column for name, column in table.by_name.items()}, []
    for own in baseline.columns if baseline else ():
        if (column := columns.get(own.name.casefold())) is None:
            continue
        if own.levels or column.is_number or column.is_date:
            has_units = not own.levels and own.is_scaled == (column.unscaled is not None)
            means = own.means_in(column, np.empty(0, np.intp), 0)[-1] if has_units else None
            observed.append(Observed(own, own.counted(column), means[0] if means else None))
        elif column.values.null_count == len(table):
            observed.append(Observed(own, [0] * (len(own.edges) + 1) + [len(table)], None))
    return observed


def drift_of(baseline: Baseline | None, sizes: Sequence[int], observed: Sequence[Observed]) -> dict[str, Any]:
    """`sizes` are the clusters' among the new rows."""
    if baseline is None:
        answer = "This model lacks the figures of its own rows, so drift was not checked. Fit it again to get them."
        return {"changed": False, "checked": False, "answer": answer, "shares": [], "columns": []}
    before, after = np.array(baseline.sizes, float), np.array(sizes, float)
    # A cluster that was too small to tell of has changed only if it is beyond any size that it may have had.
    before = np.where(before, before, np.minimum(after / max(after.sum(), 1) * baseline.total, MIN_GROUP_SIZE - 1))
    parts = [(before, np.full(len(before), baseline.total), after, np.full(len(after), after.sum()))]
    parts += [(*_parts(own.baseline, own.baseline.counts), *_parts(own.baseline, own.counts)) for own in observed]
    least_chance = _FALSE_ALARMS / sum(len(part[0]) for part in parts)
    (_, news, are_changed), *of_columns = (_compared(*part, least_chance) for part in parts)
    shares = [
        ShareDrift(cluster, baseline.share_of(cluster), *row)
        for cluster, row in enumerate(zip(news.tolist(), are_changed.tolist(), strict=True), 1)
    ]
    columns = [_column_drift(own, *compared) for own, compared in zip(observed, of_columns, strict=True)]
    columns.sort(key=lambda column: (not column.changed, -round(column.gap, 9)))
    return {
        "changed": any(part.changed for part in shares) or any(part.changed for part in columns),
        "checked": True,
        "answer": _answer(shares, columns, max(sum(sizes), *(sum(own.counts) for own in observed), 0)),
        "shares": list(map(asdict, shares)),
        "columns": list(map(asdict, columns)),
    }


def _parts(baseline: ColumnBaseline, counts: list[int]) -> tuple[Floats, Floats]:
    """The rows below each edge or in each level, and then the blanks; and out of how many."""
    *bins, blanks = counts
    parts = np.array(bins, float) if baseline.levels else np.cumsum(bins[:-1], dtype=float)
    return np.append(parts, blanks), np.append(np.full(len(parts), sum(bins)), sum(counts)).astype(float)


def _compared(old: Floats, of_old: Floats, new: Floats, of_new: Floats, least_chance: float) -> tuple[Any, Any, Any]:
    before, after = old / np.maximum(of_old, 1), new / np.maximum(of_new, 1)
    is_real = chdtrc(1, deviance(old, of_old, new, of_new)) < least_chance
    return before, after, is_real & (np.abs(after - before) >= _LEAST_GAP)


def _column_drift(own: Observed, before: Floats, after: Floats, is_changed: Any) -> ColumnDrift:
    baseline, gaps = own.baseline, np.abs(after - before)
    gaps[:-1] *= sum(own.counts[:-1]) > 0
    place, mean = int((gaps + is_changed).argmax()), next(iter(baseline.means[-1] or ()), None)
    is_blank = place == len(gaps) - 1
    if not baseline.levels and not (is_blank and is_changed.any()) and mean is not None and own.mean is not None:
        ends = (wording.amount(value, baseline.type == "date", baseline.deviation) for value in (mean, own.mean))
        words = "mean {} to {}".format(*ends)
        return ColumnDrift(baseline.name, "mean", mean, own.mean, float(gaps.max()), bool(is_changed.any()), words)
    names = [*baseline.levels, "another value"] if baseline.levels else [f"up to {edge:g}" for edge in baseline.edges]
    figure, old, new = [*names, "blank"][place], float(before[place]), float(after[place])
    words = f"{shorten(figure, 30)} {wording.percent(old)} to {wording.percent(new)}"
    return ColumnDrift(baseline.name, f"share {figure}", old, new, float(gaps.max()), bool(is_changed.any()), words)


def _answer(shares: list[ShareDrift], columns: list[ColumnDrift], rows: int) -> str:
    changed, moved = [own.column for own in columns if own.changed], [str(own.cluster) for own in shares if own.changed]
    if not changed and not moved:
        few = f" With {counted(rows, 'row')}, only a large change would show." if rows < _FEW_ROWS else ""
        return f"These rows are like those that the model was fitted on.{few}"
    parts = [listing(changed, 6)] if changed else []
    parts += [f"the share{'s of clusters' if moved[1:] else ' of cluster'} {listing(moved, 6)}"] if moved else []
    return f"The rows have changed since the model was fitted, in {', and in '.join(parts)}."


def drift_text(drift: dict[str, Any]) -> Iterator[RenderableType]:
    yield text(drift["answer"], "bold" if drift["changed"] else "")
    if drift["columns"]:
        table = plain_table("column", "then and now", "", left=("column", "then and now", ""))
        for column in drift["columns"][:_MOST_SHOWN]:
            table.add_row(
                text(shorten(column["column"], 40)), text(column["words"]), "changed" if column["changed"] else ""
            )
        yield from ("", table)
