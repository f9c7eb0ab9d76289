"""Rows with the clusters that a model gives them."""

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

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.formats import DEFAULT_FORMAT, FORMATS, Destination, format_for
from umbel.core.output import write_together
from umbel.core.provenance import files_behind
from umbel.lazy.notes import reading_notes
from umbel.lazy.plans.plan import Plan, PlanSource
from umbel.report import terminal
from umbel.report.terminal import plain_table, text
from umbel.results.evaluation.subjects import dropped_subjects
from umbel.results.model import Labels, Model
from umbel.tables.table import Table, table_of
from umbel.tables.writing import writers
from umbel.tables.writing.cell_forms import ColumnForms


def row_format_for(path: Path) -> str:
    return DEFAULT_FORMAT if path.name and not path.suffix else format_for(path, "rows", "shapes")


def result_columns(labelling: Labels, classes: Sequence[str] = ()) -> dict[str, Any]:
    nowhere = labelling.labels == 0
    added = {"cluster": pa.array(labelling.labels, pa.int64(), mask=nowhere)}
    if classes:
        added = {"prediction": _typed(pa.array([None, *classes], pa.large_string())).take(labelling.labels)}
    if labelling.probability is not None:
        added["probability"] = pa.array(np.round(labelling.probability, 4), mask=nowhere)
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
    """Also acts as the array of its labels."""

    def __init__(self, model: Model, table: Table, labelling: Labels) -> None:
        self.model, self.table = model, table
        self.labels: Ints = labelling.labels
        """Each row's cluster, from 1; 0 for a row that belongs nowhere."""
        self.probability: Floats | None = labelling.probability
        self.noted_rows = {note: rows for note, rows in labelling.noted_rows.items() if len(rows)}
        self.written: list[Path | str] = []
        self._own_notes = labelling.notes

    @property
    def k(self) -> int:
        return len(self.model.rules)

    @cached_property
    def note(self) -> np.ndarray:
        """Each row's note, or the empty string."""
        return np.asarray(self._added()["note"].fill_null(""))

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know."""
        added = [name for name in self.model.results if name != "probability" or self.probability is not None]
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
        return assignment_summary(self.model, np.bincount(self.labels, minlength=self.k + 1).tolist(), self.notes)

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`."""
        return writers.typed_rows(self.table, self._added())

    def to_pandas(self) -> Any:
        """As `to_arrow`, in a pandas data frame."""
        frame, index = self.to_arrow().to_pandas(), self.table.index
        frame = frame if self.model.classes else frame.astype({"cluster": "Int64"})
        return frame if index is None else frame.drop(columns=index.names, errors="ignore").set_axis(index)

    def as_table(self) -> Table:
        """The labelled rows, for further steps."""
        return self._labelled

    @cached_property
    def _labelled(self) -> Table:
        return with_results(self.table, self._added(), "classify" if self.model.classes else "cluster")

    @property
    def paths(self) -> list[Path]:
        return self.table.paths

    def batches(self, names: Sequence[str], destination: Destination) -> tuple[Iterable[Any], ColumnForms]:
        table = self.as_table()
        columns = [table.by_name[name] for name in (*names, *self.model.results) if name in table.by_name]
        rows, forms = writers.rows_for(replace(table, columns=columns), {}, destination)
        return [rows], forms

    def select_on_server(self, keys: Sequence[str]) -> None:
        return None

    def write_rows(self, path: Path, file_format: str) -> None:
        if FORMATS[file_format].holds != "shapes":
            writers.write_rows(self.table, self._added(), file_format, path)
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

    def _added(self) -> dict[str, Any]:
        return result_columns(Labels(self.labels, self.probability, self.noted_rows), self.model.classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.labels)

    def __getitem__(self, rows: Any) -> Any:
        return self.labels[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.labels, dtype, copy=copy)

    def __rich__(self) -> RenderableType:
        return assignment_text(self.summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)


def assignment_summary(model: Model, sizes: list[int], notes: list[str]) -> dict[str, Any]:
    """`sizes` counts the rows with no label, and then each label's."""
    ending = {"unassigned": sizes[0], "notes": notes}
    if model.classes:
        return {"rows": sum(sizes), "predictions": dict(zip(model.classes, sizes[1:], strict=True)), **ending}
    clusters = [{"cluster": number, "size": sizes[number], "rule": rule} for number, rule in enumerate(model.rules, 1)]
    return {"k": len(clusters), "rows": sum(sizes), "clusters": clusters, **ending}


def assignment_text(summary: dict[str, Any]) -> RenderableType:
    if "predictions" in summary:
        table = plain_table("prediction", "rows", left=("prediction",))
        for name, count in summary["predictions"].items():
            table.add_row(text(name), f"{count:,}")
        return Group(text(f"Predicted {counted(summary['rows'] - summary['unassigned'], 'row')}.", "bold"), "", table)
    table = plain_table("#", "rows", "rule", left=("rule",))
    for cluster in summary["clusters"]:
        table.add_row(str(cluster["cluster"]), f"{cluster['size']:,}", text(cluster["rule"]))
    if summary["unassigned"]:
        table.add_row("", f"{summary['unassigned']:,}", "no cluster")
    return Group(text(f"Labelled {counted(summary['rows'], 'row')}.", "bold"), "", table)
