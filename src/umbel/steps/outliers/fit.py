"""Runs the `outliers` step."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from umbel.columns.encoding import Input, encode
from umbel.columns.roles import ColumnUsage, unused_notes
from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import Role
from umbel.lazy.notes import reading_notes, source_of
from umbel.methods.auto.model import Space
from umbel.methods.compiling import serial_blas
from umbel.methods.outlier_context import context_of, peculiarities
from umbel.methods.outliers import one_class, typicality
from umbel.methods.screening.scales import robust_scale
from umbel.report.plot_data import Axis, Scatter
from umbel.results.analysis import Analysis
from umbel.results.assignment import with_results
from umbel.results.description import Feature, features_of
from umbel.results.explanation import cell_text, values_of
from umbel.results.row_listing import cell_texts
from umbel.steps.outliers.page import outliers_page
from umbel.steps.outliers.summary import Outlier, OutliersSummary
from umbel.tables.table import Column, Table

_WILD = 20
_LEAST_ROWS, _MOST_EXPLAINED, _SHOWN, _DRAWN, _ROWS_FOR_SCALES = 10, 20_000, 200, 3000, 20_000


def find_outliers(
    table: Table, usages: dict[str, ColumnUsage], id: Column | None, method: str, share: float | None, seed: int
) -> Analysis:
    if len(table) < _LEAST_ROWS:
        raise UmbelError(f"{counted(len(table), 'row')} are too few to say what is ordinary. It takes {_LEAST_ROWS}.")
    # A placeholder such as 999 is just what a search for outliers should show.
    used = [(usage, usage.input) for usage in usages.values() if usage.role == Role.USED and usage.input]
    judged = [(usage, replace(_as_judged(usage.column, column), placeholders=())) for usage, column in used]
    judged.sort(key=lambda pair: bool(pair[1].levels))
    features = features_of(replace(usage, input=column) for usage, column in judged)
    raw = encode(table, [column for _, column in judged]).data
    shuffled = np.random.default_rng(seed).permutation(len(table))
    scales = tuple(robust_scale(column) for column in raw.values[shuffled[:_ROWS_FOR_SCALES]].T)
    data = replace(raw, values=Space(scales).scaled(raw.values))
    progress.stage("Scoring the rows")
    with serial_blas():
        scored = (typicality if method == "mixture" else one_class)(data, seed)
        context = context_of(data, scored, seed)
        scores, limit = context.scores, scored.limit
        ranked = np.argsort(-scores, kind="stable")
        flagged = ranked[: int((scores > limit).sum()) if share is None else round(share * len(table))]
        is_outlier, listed = np.isin(np.arange(len(table)), flagged), flagged[:_MOST_EXPLAINED]
        away, near = peculiarities(context, listed)
    unusual = [_odd_columns(deviations) for deviations in away]
    texts = np.full(len(table), None, object)
    texts[listed] = [", ".join(features[column].input.name for column in odd) for odd in unusual]
    names = cell_texts(id, listed[:_SHOWN]) if id else [_row_name(table, row) for row in listed[:_SHOWN].tolist()]
    shown = [
        Outlier(name, int(row) + 1, float(scores[row]), [_reason(features[column], row, others) for column in odd])
        for name, row, odd, others in zip(names, listed, unusual, near, strict=False)
    ]
    blamed = np.bincount([column for odd in unusual for column in odd], minlength=len(features))
    most_blamed = np.argsort(-blamed, kind="stable")
    by_column = {features[column].input.name: int(blamed[column]) for column in most_blamed if blamed[column]}
    notes = [*reading_notes(table), *unused_notes(usages)]
    notes += [_group_note(table, rows) for rows in context.groups]
    if len(listed) < len(flagged):
        notes.append(f"Only the {len(listed):,} most unusual rows have their columns named.")
    limit = limit if share is None else float(scores[ranked[len(flagged)]])
    summary = OutliersSummary(
        len(table), len(flagged), method, limit, by_column, shown, notes=notes, source=source_of(table)
    )
    drawn = np.union1d(shuffled[:_DRAWN], flagged[:_DRAWN])
    amounts = [features[column] for column in most_blamed if features[column].input.type == "number"]
    picture = _scatter(table, amounts, drawn, is_outlier[drawn])
    curve = np.unique(np.geomspace(1, len(table), 300).astype(int))
    by_rank = dict(zip(curve.tolist(), scores[ranked[curve - 1]].tolist(), strict=True))
    added = {"score": np.round(scores, 4), "outlier": is_outlier, "unusual": pa.array(texts, pa.large_string())}
    rows = with_results(table, {name: pa.array(cells) for name, cells in added.items()}, "outliers")
    return Analysis(summary, partial(outliers_page, summary, by_rank, picture), table.paths, {"outliers": rows})


def _as_judged(column: Column, input: Input) -> Input:
    """Numbers with few values are a category, unless one of them is far from all the others."""
    if input.type != "category" or not column.is_number:
        return input
    *others, farthest = sorted(map(float, input.levels), key=lambda level: abs(level - np.nanmedian(column.numbers)))
    return Input(input.name, "number") if abs(farthest) > _WILD * max(1.0, *map(abs, others)) else input


def _row_name(table: Table, row: int) -> str:
    return f"row {row + 1:,}" + ("" if table.line_numbers is None else f" ({table.place(row)})")


def _group_note(table: Table, rows: Ints) -> str:
    first = listing(map(table.place, rows[:3].tolist()))
    return f"{counted(len(rows), 'row')} stand apart together, so they are a group and no outliers. The first: {first}."


def _odd_columns(deviations: Floats) -> list[int]:
    largest = np.argsort(-deviations, kind="stable")[:3].tolist()
    return [column for column in largest if deviations[column] >= 0.6 * deviations.max()]


def _reason(feature: Feature, row: int, near: Ints) -> str:
    value, *others = values_of([feature], np.append(row, near))[:, 0]
    usual = np.array(others)[~np.isnan(others)]
    cell = f"{shorten(feature.input.name, 40)} is {cell_text(feature, value)}"
    if not len(usual):
        return cell
    if feature.input.type == "category":
        return f"{cell}; rows like it have {cell_text(feature, int(np.bincount(usual.astype(int)).argmax()))}"
    low, high = (cell_text(feature, end) for end in np.quantile(usual, [0.1, 0.9], method="nearest"))
    return f"{cell}; rows like it have {low if low == high else f'{low} to {high}'}"


def _scatter(table: Table, features: list[Feature], rows: Ints, is_outlier: Bools) -> Scatter | None:
    if len(features) < 2:
        return None
    is_complete = ~np.isnan(points := values_of(features[:2], rows)).any(axis=1)
    flags, (x, y) = is_outlier[is_complete].tolist(), points[is_complete].T.tolist()
    return Scatter(
        caption="",
        x_axis=Axis(features[0].input.name),
        y_axis=Axis(features[1].input.name),
        x=x,
        y=y,
        clusters=[6 if flag else 0 for flag in flags],
        unlike=flags,
        places=[table.place(row) for row in rows[is_complete].tolist()],
        ellipses=[],
    )
