"""Runs the `explain` step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.roles import assign_parts
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.kinds import RESULTS, Role
from umbel.core.shared_options import Shared
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.opening import read
from umbel.lazy.table import LazyTable
from umbel.methods.explain.contributions import Predictor
from umbel.report.pages import render
from umbel.results.analysis import Analysis
from umbel.results.description import Description, Feature, features_of
from umbel.results.evaluation.groups import grouping_of
from umbel.results.evaluation.subjects import find_subjects
from umbel.results.evaluation.target import refuse_leaks
from umbel.results.explanation import Asked, examples_of, explanation_of, including
from umbel.results.figures import RowFigures
from umbel.results.model import Model
from umbel.results.model_file import method_of, model_of
from umbel.results.replay import NewRows, replayed
from umbel.results.row_listing import row_named
from umbel.steps.explain.summary import ExplanationSummary
from umbel.steps.options import column_names
from umbel.tables.table import Table, table_of

_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 5000, 40, 100


def explained(
    source: Any,
    given: Any,
    target: str | None,
    columns: list[str] | None,
    ignore: list[str],
    id: str | None,
    row: str | None,
    asked: Asked,
    options: Shared,
) -> Analysis:
    table, model, labels, names = _labelled(source, given, target, options)
    if not 1 < (count := len(np.unique(labels[labels >= 0]))) <= _MOST_CLASSES:
        raise UmbelError(
            f"An explanation takes rows of 2 to {_MOST_CLASSES} groups, and these are of {count:,}. "
            "To explain one row, give it among the others, and name it with --row."
        )
    is_of_texts = bool(model and method_of(model) == "texts")
    if is_of_texts and sum(one.is_number for one in table.columns) < len(table.columns) - 2 + (len(table.columns) < 5):
        raise UmbelError("To explain clusters of texts, give their model and the table that `words` makes.", "source")
    results = (
        [name for name in (*RESULTS, "prediction") if name in table.by_name]
        if not model and target in (None, "cluster", "prediction")
        else []
    )
    needed = [name for name in model.needs if name in table.by_name] if model and not is_of_texts else []
    left_out = [*column_names(table, ignore), *results, *filter(None, [target])]
    named = column_names(table, columns) if columns else [name for name in needed if name not in left_out]
    parts = assign_parts(
        table, named or None, [one for one in left_out if one not in results or one not in named], id, None
    )
    features = features_of(part for part in parts.values() if part.role == Role.USED)
    if target:
        used = {name for name, part in parts.items() if part.role == Role.USED}
        refuse_leaks(table.preparation, table.column(target).name, used)
    order, notes = np.random.default_rng(asked.seed).permutation(np.flatnonzero(labels >= 0)), reading_notes(table)
    if is_cut := len(features) > _MOST_COLUMNS:
        notes.append(f"These are the {_MOST_COLUMNS} of {len(features):,} columns that differ most between the groups.")
        features = Description(features, RowFigures(labels, None, order)).features[:_MOST_COLUMNS]
    place, name = row_named(table, table.column(id) if id else None, row, labels)
    rows, at = including(order[:_ROWS], place)
    notes += [f"The figures are of a sample of {counted(_ROWS, 'row')}."] * (len(order) > _ROWS)
    progress.stage("Explaining")
    predict = None if is_cut else _predictor(model, table, features, rows)
    groups = _groups(table, labels, id, [*results, *filter(None, [target])], notes)
    found = explanation_of(
        replace(examples_of(features, rows, labels[rows]), origins=None if groups is None else groups[rows]),
        features,
        names,
        predict,
        (at, name),
        asked,
    )
    noun = "class" if target or (model and model.classes) else "cluster"
    summary = ExplanationSummary(len(table), noun, found, notes=notes, source=source_of(table))
    pulls = [{noun: group, **vars(one)} for group, own in found.groups.items() for one in own]
    tables = {"contributions": table_of("contributions", pa.Table.from_pylist(pulls))}
    return Analysis(
        summary, lambda: render("steps/explain/templates/explanation.html", summary=summary), table.paths, tables
    )


def _groups(table: Table, labels: Ints, id: str | None, labelling: list[str], notes: list[str]) -> Ints | None:
    """The rules' fidelity is tested on other subjects than those that they were learned from."""
    rows = LazyTable.opened(table, "table", {}, table.preparation and table.preparation.source.made_by)
    places = np.flatnonzero(labels >= 0)
    but = [table.column(name).name for name in labelling]
    grouping = grouping_of(rows, find_subjects(rows, None, id, but), places, labels[places], but, table)
    if grouping.column:
        notes.append(f"The rules' fidelity is tested on other values of '{shorten(grouping.column)}'.")
    return grouping.of(np.arange(len(table)))


def _labelled(
    source: Any, given: Any, target: str | None, options: Shared
) -> tuple[Table, Model | None, Ints, list[str]]:
    """The rows as the model takes them, the model, each row's group from 0, and the groups' names."""
    model: Any = getattr(source, "model", None) if given is None and not target else None
    if isinstance(model, Model):
        table = getattr(source, "table", None) or source.as_table()
        labels = source.labels if hasattr(source, "labels") else model.label(table).labels
    elif given is not None:
        if (model := model_of(given)).preparation:
            source, options = (
                replayed(model.preparation, model.related_tables, NewRows(source, {}, None, options)).table,
                {},
            )
        table, found = model.labelled(source, options)
        labels = found.labels
    else:
        table = read(source, options)
        if not target and "cluster" not in table.by_name:
            raise UmbelError(
                "Name what to explain: a model with --model, or a column of labels with --target.", "target"
            )
        codes, names = table.column(target or "cluster").categories
        return table, None, codes, names
    return table, model, labels - 1, model.classes or [str(one + 1) for one in range(len(model.rules))]


def _predictor(model: Model | None, table: Table, features: list[Feature], rows: Ints) -> Predictor | None:
    """The model itself, if it gives probabilities and these are all its columns."""
    columns = [table.by_name[one.input.name] for one in features]
    if (
        not model
        or not model.has_chances
        or not {*map(str.casefold, model.needs)} <= {one.name.casefold() for one in columns}
    ):
        return None

    def predict(donors: Ints) -> Floats:
        taken = [(one, one.values.take(pa.array(rows[own]))) for one, own in zip(columns, donors.T, strict=True)]
        return model.chances(
            Table(table.name, [replace(one, values=cells, cells=cells) for one, cells in taken], table.reading)
        )

    return predict
