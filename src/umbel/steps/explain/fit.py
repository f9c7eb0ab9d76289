"""Runs the `explain` step."""

from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from umbel.columns.roles import assign_roles
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Role, is_result_column
from umbel.core.shared_options import Shared
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.opening import read
from umbel.lazy.table import LazyTable
from umbel.methods.explain.contributions import Predictor
from umbel.report.pages import render
from umbel.results.analysis import Analysis
from umbel.results.description import Description, Feature, features_of
from umbel.results.evaluation.groups import fold_groups_of
from umbel.results.evaluation.subjects import find_subjects
from umbel.results.evaluation.target import refuse_leaks
from umbel.results.explanation import ExplainOptions, examples_of, explanation_of, including
from umbel.results.figures import RowStatistics
from umbel.results.model import Model
from umbel.results.model_file import method_of, model_of
from umbel.results.replay import NewRows, replayed
from umbel.results.row_listing import row_named
from umbel.steps.explain.summary import ExplanationSummary
from umbel.steps.options import column_names
from umbel.tables.table import Table, table_of

_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 5000, 40, 100


@runtime_checkable
class _HasLabels(Protocol):
    labels: Ints


def explain_labels(
    source: Any,
    model_source: object,
    target: str | None,
    columns: list[str] | None,
    ignore: list[str],
    id: str | None,
    row: str | None,
    explain_options: ExplainOptions,
    options: Shared,
) -> Analysis:
    table, model, labels, names = _read_labels(source, model_source, target, options)
    if not 1 < (count := len(np.unique(labels[labels >= 0]))) <= _MOST_CLASSES:
        raise UmbelError(
            f"An explanation takes rows of 2 to {_MOST_CLASSES} groups, and these are of {count:,}.",
            remedy=Hint("To explain one row, give it among the others, and name it with {row}."),
        )
    is_of_texts = bool(model and method_of(model) == "texts")
    max_others = 1 if len(table.columns) < 5 else 2
    if is_of_texts and sum(not column.is_number for column in table.columns) > max_others:
        raise UmbelError("To explain clusters of texts, give their model and the table that `words` makes.", "source")
    is_of_results = not model and target in (None, "cluster", "prediction")
    results = [name for name in table.by_name if is_of_results and (is_result_column(name) or name == "prediction")]
    needed = [name for name in model.needs if name in table.by_name] if model and not is_of_texts else []
    left_out = [*column_names(table, ignore), *results, *filter(None, [target])]
    named = column_names(table, columns) if columns else [name for name in needed if name not in left_out]
    ignored = [name for name in left_out if name not in results or name not in named]
    usages = assign_roles(table, named or None, ignored, id, None)
    features = features_of(usage for usage in usages.values() if usage.role == Role.USED)
    if target:
        used = {name for name, usage in usages.items() if usage.role == Role.USED}
        refuse_leaks(table.preparation, table.column(target).name, used)
    order = np.random.default_rng(explain_options.seed).permutation(np.flatnonzero(labels >= 0))
    notes = reading_notes(table)
    if is_cut := len(features) > _MOST_COLUMNS:
        notes.append(f"These are the {_MOST_COLUMNS} of {len(features):,} columns that differ most between the groups.")
        features = Description(features, RowStatistics(labels, None, order)).features[:_MOST_COLUMNS]
    row_index, name = row_named(table, table.column(id) if id else None, row, labels)
    rows, at = including(order[:_ROWS], row_index)
    if len(order) > _ROWS:
        notes.append(f"The figures are of a sample of {counted(_ROWS, 'row')}.")
    progress.stage("Explaining")
    predict = None if is_cut else _predictor(model, table, features, rows)
    groups = _groups(table, labels, id, [*results, *filter(None, [target])], notes)
    examples = replace(examples_of(features, rows, labels[rows]), origins=None if groups is None else groups[rows])
    explanation = explanation_of(examples, features, names, predict, (at, name), explain_options)
    noun = "class" if target or (model and model.classes) else "cluster"
    summary = ExplanationSummary(len(table), noun, explanation, notes=notes, source=source_of(table))
    records = [{noun: group, **vars(mean)} for group, means in explanation.groups.items() for mean in means]
    tables = {"contributions": table_of("contributions", pa.Table.from_pylist(records))}
    page = partial(render, "steps/explain/templates/explanation.html", summary=summary)
    return Analysis(summary, page, table.paths, tables)


def _groups(table: Table, labels: Ints, id: str | None, labelling: list[str], notes: list[str]) -> Ints | None:
    """The rules' fidelity is tested on other subjects than those that they were learned from."""
    rows = LazyTable.opened(table, "table", {}, table.preparation and table.preparation.source.made_by)
    indices = np.flatnonzero(labels >= 0)
    but = [table.column(name).name for name in labelling]
    grouping = fold_groups_of(rows, find_subjects(rows, None, id, but), indices, labels[indices], but, table)
    if grouping.column:
        notes.append(f"The rules' fidelity is tested on other values of '{shorten(grouping.column)}'.")
    return grouping.of(np.arange(len(table)))


def _read_labels(
    source: Any, model_source: object, target: str | None, options: Shared
) -> tuple[Table, Model | None, Ints, list[str]]:
    """The rows as the model takes them, the model, each row's group from 0, and the groups' names."""
    model: Any = getattr(source, "model", None) if model_source is None and not target else None
    if isinstance(model, Model):
        table = getattr(source, "table", None) or source.as_table()
        labels = source.labels if isinstance(source, _HasLabels) else model.label(table).labels
    elif model_source is not None:
        if (model := model_of(model_source)).preparation:
            new = NewRows(source, {}, None, options)
            source, options = replayed(model.preparation, model.related_tables, new).table, {}
        table, labelling = model.labelled(source, options)
        labels = labelling.labels
    else:
        table = read(source, options)
        if not target and "cluster" not in table.by_name:
            cause = Hint("Name what to explain: a model with {model}, or a column of labels with {target}.")
            raise UmbelError(cause, "target")
        codes, names = table.column(target or "cluster").categories
        return table, None, codes, names
    if model.predicts == "a number":
        remedy = "The report of regress says which columns matter most."
        raise UmbelError("This model predicts a number, and explain is for clusters and classes.", "model", remedy)
    return table, model, labels - 1, model.classes or [str(label + 1) for label in range(len(model.rules))]


def _predictor(model: Model | None, table: Table, features: list[Feature], rows: Ints) -> Predictor | None:
    """The model itself, if it gives probabilities and these are all its columns."""
    columns = [table.by_name[feature.input.name] for feature in features]
    names = {column.name.casefold() for column in columns}
    if not model or not model.has_proba or not set(map(str.casefold, model.needs)) <= names:
        return None

    def predict(donors: Ints) -> Floats:
        taken = (column.values.take(pa.array(rows[indices])) for column, indices in zip(columns, donors.T, strict=True))
        mixed = [replace(column, values=cells, cells=cells) for column, cells in zip(columns, taken, strict=True)]
        return model.predict_proba(Table(table.name, mixed, table.reading))

    return predict
