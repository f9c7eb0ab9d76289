"""Rows with the clusters that a model gives them."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.console import Group, RenderableType

from umbel.columns.encoding import Input, weights_of
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.formats import DEFAULT_FORMAT, FORMATS, Destination, format_for
from umbel.core.output import write_together
from umbel.core.provenance import files_behind
from umbel.core.wording import number, percent
from umbel.lazy.notes import reading_notes
from umbel.lazy.plans.plan import Plan, PlanSource
from umbel.methods.explain.column_sums import ColumnSums, sums_of
from umbel.methods.labels import cluster_sums
from umbel.report import terminal
from umbel.report.terminal import plain_table, text
from umbel.results.drift import Observed, drift_of, drift_text, observed_in
from umbel.results.evaluation.subjects import dropped_subjects
from umbel.results.model import Labels, Model
from umbel.tables.table import Table, table_of
from umbel.tables.writing import writers
from umbel.tables.writing.cell_forms import ColumnForms

_MOST_PROBABILITIES = 500_000_000
_STEPS = {"clusters": "cluster", "classes": "classify", "a number": "regress"}


def check_probabilities(rows: int, k: int) -> None:
    if rows * k > _MOST_PROBABILITIES:
        cause = f"{rows:,} rows by {k:,} clusters are too many probabilities; the limit is {_MOST_PROBABILITIES:,}."
        raise UmbelError(cause, "probabilities")


def check_has_labels(model: Model) -> None:
    if model.predicts == "a number":
        raise UmbelError("This model predicts a number, so it has no probabilities.", "probabilities")


def row_format_for(path: Path) -> str:
    return DEFAULT_FORMAT if path.name and not path.suffix else format_for(path, "rows", "shapes")


def result_columns(
    model: Model, labelling: Labels, probabilities: Floats | None = None, bindings: Floats | None = None
) -> dict[str, Any]:
    nowhere = labelling.labels == 0
    added = {"cluster": pa.array(labelling.labels, pa.int64(), mask=nowhere)}
    if model.predicts == "a number":
        added = {"prediction": pa.array(labelling.amounts, pa.float64(), mask=nowhere)}
    elif model.classes:
        added = {"prediction": _typed(pa.array([None, *model.classes], pa.large_string())).take(labelling.labels)}
    elif model.names:
        added["cluster_name"] = pa.array([None, *model.names], pa.large_string()).take(labelling.labels)
    if labelling.probability is not None:
        added["probability"] = pa.array(np.round(labelling.probability, 4), mask=nowhere)
    for what, table in (("probability", probabilities), ("binding", bindings)):
        each = () if table is None else zip(model.one_for_each(what), table.T, strict=True)
        added |= {name: pa.array(np.round(shares, 4), mask=nowhere) for name, shares in each}
    note_codes, texts = np.full(len(nowhere), -1), list[str]()
    for note, rows in labelling.noted_rows.items():
        earlier, inverse = np.unique(note_codes[rows], return_inverse=True)
        note_codes[rows] = inverse + len(texts)
        texts += [note if code < 0 else f"{texts[code]}; {note}" for code in earlier.tolist()]
    return added | {"note": pa.array(texts, pa.large_string()).take(pa.array(note_codes, mask=note_codes < 0))}


def _typed(names: Any) -> Any:
    """Classes such as 0 and 1 are given back as numbers."""
    are_integers = pc.all(pc.match_substring_regex(names, r"^(0|-?[1-9]\d{0,17})$")).as_py()
    return names.cast(pa.int64()) if are_integers else names


def with_results(table: Table, added: Mapping[str, Any], step: str) -> Table:
    """The rows for further steps, which take no result but a cluster as an input."""
    renamed = writers.renamed(table.by_name, added)
    unscaled = (column.unscaled or column for column in table.columns)
    columns = [replace(column, name=renamed.get(column.name, column.name)) for column in unscaled]
    for column in table_of(step, pa.table(dict(added))).columns:
        columns.append(replace(column, aside="" if column.name == "cluster" else "an earlier result"))
    # Raw rows do not get these columns by any plan.
    plan = table.preparation
    if plan and plan.stages:
        subjects = None if table.fetched_from is None else dropped_subjects(table.fetched_from)
        plan = Plan(source=PlanSource(name="table", types={}, made_by=step, earlier=plan, subjects=subjects))
    return replace(
        table, columns=columns, preparation=plan, fetched_from=None, path=None, other_paths=tuple(table.paths)
    )


class Assignment:
    """Also acts as the array of its labels, or of the numbers that were predicted."""

    def __init__(
        self, model: Model, table: Table, labelling: Labels, prepared: Table | None = None, origins: Ints | None = None
    ) -> None:
        """If the model saw other rows, those are `prepared`, and `origins` are their places in `table`."""
        self.model, self.table, self.shows_probabilities = model, table, False
        self._prepared, self._origins = prepared or table, origins
        self.labels: Ints = labelling.labels
        """Each row's cluster, from 1; 0 for a row that belongs nowhere."""
        self.probability: Floats | None = labelling.probability
        self.amounts: Floats | None = labelling.amounts
        """Each row's prediction, if the model predicts a number."""
        self.noted_rows = {note: rows for note, rows in labelling.noted_rows.items() if len(rows)}
        self.written: list[Path | str] = []
        self._own_notes = labelling.notes

    @property
    def k(self) -> int:
        return len(self.model.rules)

    def changed(self, model: Model, shows_probabilities: bool) -> "Assignment":
        """The same labels, under a model that differs only in its names or its options."""
        rows = copy.copy(self)
        vars(rows).pop("_labelled", None)
        rows.model, rows.shows_probabilities, rows.written = model, shows_probabilities, []
        return rows

    @cached_property
    def probabilities(self) -> Floats:
        """A column for each cluster or class. Where the model has none, or they gainsay the label, its own has 1."""
        check_has_labels(self.model)
        check_probabilities(len(self), self.k)
        certain: Floats = (self.labels[:, None] == np.arange(1, self.k + 1)) * 1.0
        if not self.labels.any() or (shares := self.model.probabilities(self._prepared)) is None:
            return certain
        if self._origins is not None:
            sums = cluster_sums(np.nan_to_num(shares), self._origins, len(self))
            shares = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-300)
        # A classifier with costs may rightly choose a less likely class.
        agrees = ((shares * certain).sum(axis=1) >= shares.max(axis=1) - 1e-9) | bool(self.model.classes)
        return np.where((agrees & (self.labels > 0))[:, None], shares, certain)

    @cached_property
    def bindings(self) -> Floats:
        """A column for each cluster of a mixture. A row that was prepared into several has their mean."""
        check_probabilities(len(self), self.k)
        bindings = self.model.bindings(self._prepared)
        if self._origins is None:
            return bindings
        parts = np.maximum(np.bincount(self._origins, minlength=len(self)), 1)
        return cluster_sums(bindings, self._origins, len(self)) / parts[:, None]

    def sums(self, inputs: Sequence[Input], weight: str | None) -> list[ColumnSums]:
        weights = weights_of(self.table, self.table.column(weight)) if weight else np.ones(len(self))
        columns = (self.table.by_name[input.name] for input in inputs)
        return [
            sums_of(input.cells(column.unscaled or column), len(input.levels), self.labels - 1, weights, self.k)
            for input, column in zip(inputs, columns, strict=True)
        ]

    @cached_property
    def note(self) -> np.ndarray:
        """Each row's note, or the empty string."""
        return np.asarray(self.result_columns()["note"].fill_null(""))

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know."""
        added = [
            name
            for name in self.model.results(self.shows_probabilities)
            if name != "probability" or self.probability is not None
        ]
        renamed = writers.renamed(self.table.by_name, added)
        return [
            *reading_notes(self.table),
            *self._own_notes,
            *(f"Your column '{name}' is kept as '{new_name}'." for name, new_name in renamed.items()),
            *(
                f"{counted(len(rows), 'row')} noted '{text}', the first at {self.table.place(rows[0])}."
                for text, rows in self.noted_rows.items()
            ),
        ]

    @property
    def summary(self) -> dict[str, Any]:
        if self.amounts is not None:
            return _summary_of_amounts(self.model.rules[0], self.amounts, self.notes)
        sizes = np.bincount(self.labels, minlength=self.k + 1).tolist()
        return assignment_summary(self.model, sizes, self.notes, observed_in(self._prepared, self.model.baseline))

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `cluster_name`, `probability` and `note`."""
        return writers.typed_rows(self.table, self.result_columns())

    def to_pandas(self) -> Any:
        """As `to_arrow`, in a pandas data frame."""
        frame, index = self.to_arrow().to_pandas(), self.table.index
        frame = frame.astype({"cluster": "Int64"}) if self.model.predicts == "clusters" else frame
        return frame if index is None else frame.drop(columns=index.names, errors="ignore").set_axis(index)

    def as_table(self) -> Table:
        """The labelled rows, for further steps."""
        return self._labelled

    @cached_property
    def _labelled(self) -> Table:
        return with_results(self.table, self.result_columns(), _STEPS[self.model.predicts])

    @property
    def paths(self) -> list[Path]:
        return self.table.paths

    def batches(self, names: Sequence[str], destination: Destination) -> tuple[Iterable[Any], ColumnForms]:
        table = self.as_table()
        columns = [
            table.by_name[name]
            for name in (*names, *self.model.results(self.shows_probabilities))
            if name in table.by_name
        ]
        rows, forms = writers.rows_for(replace(table, columns=columns), {}, destination)
        return [rows], forms

    def select_on_server(self, keys: Sequence[str]) -> None:
        return None

    def write_rows(self, path: Path, file_format: str, **extras: Any) -> None:
        if FORMATS[file_format].holds != "shapes":
            writers.write_rows(self.table, self.result_columns(), file_format, path, **extras)
        elif self.table.geometry is None:
            raise UmbelError(f"Cannot write GeoJSON: {self.table.name} is not a map.")
        else:
            writers.write_map(self.table, self.to_arrow(), file_format, path)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the labelled rows, as .csv, .parquet, .xlsx or .geojson."""
        path = Path(file).expanduser()
        file_format = row_format_for(path)
        progress.stage("Writing the rows")
        inputs = [*filter(None, (self.table.path, *self.table.other_paths, self.model.path)), *files_behind(self)]
        write_together(path.parent, {path.name: lambda to: self.write_rows(to, file_format)}, inputs)
        self.written = [path]

    def result_columns(self) -> dict[str, Any]:
        labelling = Labels(self.labels, self.probability, self.noted_rows, amounts=self.amounts)
        probabilities = self.probabilities if self.shows_probabilities else None
        return result_columns(
            self.model, labelling, probabilities, self.bindings if self.model.shows_bindings else None
        )

    @property
    def _values(self) -> Ints | Floats:
        return self.labels if self.amounts is None else self.amounts

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[float]:
        yield from self._values.tolist()

    def __getitem__(self, rows: Any) -> Any:
        return self._values[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._values, dtype, copy=copy)

    def __rich__(self) -> RenderableType:
        return assignment_text(self.summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)


def assignment_summary(model: Model, sizes: list[int], notes: list[str], observed: list[Observed]) -> dict[str, Any]:
    """`sizes` counts the rows with no label, and then each label's."""
    ending = {"unassigned": sizes[0], "notes": notes}
    if model.classes:
        return {"rows": sum(sizes), "predictions": dict(zip(model.classes, sizes[1:], strict=True)), **ending}
    named = enumerate(zip(model.names or [""] * len(model.rules), model.rules, strict=True), 1)
    clusters = [
        {"cluster": number, "name": name, "size": sizes[number], "rule": rule} for number, (name, rule) in named
    ]
    drift = drift_of(model.baseline, sizes[1:], observed)
    return {"k": len(clusters), "rows": sum(sizes), "clusters": clusters, "drift": drift, **ending}


def _summary_of_amounts(target: str, amounts: Floats, notes: list[str]) -> dict[str, Any]:
    known = amounts[~np.isnan(amounts)]
    figures = (known.min(), np.median(known), known.mean(), known.max()) if len(known) else ()
    predicted = dict(zip(("least", "median", "mean", "most"), map(float, figures), strict=False))
    ending = {"unassigned": len(amounts) - len(known), "notes": notes}
    return {"rows": len(amounts), "target": target, "predicted": predicted, **ending}


def assignment_text(summary: dict[str, Any]) -> RenderableType:
    if "predicted" in summary:
        table, rows = plain_table(*summary["predicted"]), counted(summary["rows"] - summary["unassigned"], "row")
        table.add_row(*map(number, summary["predicted"].values()))
        return Group(text(f"Predicted {shorten(summary['target'], 40)} for {rows}.", "bold"), "", table)
    if "predictions" in summary:
        table = plain_table("prediction", "rows", left=("prediction",))
        for name, count in summary["predictions"].items():
            table.add_row(text(name), f"{count:,}")
        return Group(text(f"Predicted {counted(summary['rows'] - summary['unassigned'], 'row')}.", "bold"), "", table)
    shares, about = summary["drift"]["shares"], "name and rule"
    table = plain_table("#", "rows", *(("share", "was") if shares else ()), about, left=(about,))
    for place, cluster in enumerate(summary["clusters"]):
        figures = [shares[place][when] for when in ("after", "before")] if shares else []
        figures = ["" if share is None else percent(share) for share in figures]
        lines = [*([text(cluster["name"], "bold")] if cluster["name"] else []), text(cluster["rule"])]
        table.add_row(str(cluster["cluster"]), f"{cluster['size']:,}", *figures, Group(*lines))
    if summary["unassigned"]:
        table.add_row("", f"{summary['unassigned']:,}", *(("", "") if shares else ()), "no cluster")
    heading = text(f"Labelled {counted(summary['rows'], 'row')}.", "bold")
    return Group(heading, "", table, "", *drift_text(summary["drift"]))
