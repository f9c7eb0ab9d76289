"""Rows with their clusters, worked out when something asks for them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.columns.encoding import Input
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.formats import FORMATS, Destination
from umbel.core.hints import Hint
from umbel.core.output import write_together
from umbel.core.provenance import files_behind
from umbel.lazy.fetching import columns_of
from umbel.lazy.output import QueryOutput
from umbel.lazy.query import Query
from umbel.lazy.remote import Remote
from umbel.lazy.source_queries import query_of_remote
from umbel.lazy.table import LazyTable
from umbel.methods.compiling import serial_blas
from umbel.methods.explain.column_sums import ColumnSums
from umbel.report import terminal
from umbel.results.assignment import (
    assignment_summary,
    assignment_text,
    check_probabilities,
    result_columns,
    row_format_for,
    with_results,
)
from umbel.results.clustering import Clustering
from umbel.results.drift import Observed
from umbel.results.model import Labels, Model
from umbel.steps.mixture.in_place.backends import Backend, SparkBackend, SqlBackend
from umbel.steps.mixture.in_place.column_sums import cluster_sums, observed_in_place
from umbel.steps.mixture.in_place.labelling import labelled_sql
from umbel.steps.mixture.in_place.sql_columns import data_of
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.tables.table import Table
from umbel.tables.writing import writers
from umbel.tables.writing.cell_forms import ColumnForms, with_pandas_types


@dataclass(eq=False, repr=False)
class LabelledRows:
    lazy: LazyTable
    model: MixtureModel
    _backend: Backend
    notes: list[str]
    _sizes: list[int]  # of the rows with no cluster, and then of each cluster
    _votes: bool = False  # the parts of a row give it one label
    _start: Query | None = None  # the rows from before a preparation that may drop some
    written: list[Path | str] = field(default_factory=list)
    shows_probabilities: bool = False

    def changed(self, model: Model, shows_probabilities: bool) -> "LabelledRows":
        assert isinstance(model, MixtureModel)
        return replace(self, model=model, shows_probabilities=shows_probabilities, written=[])

    def sums(self, inputs: Sequence[Input], weight: str | None) -> list[ColumnSums]:
        """The backend has the weight."""
        return cluster_sums(self._backend, self.model.clusters, inputs)

    @property
    def _added(self) -> list[str]:
        return self.model.results(self.shows_probabilities)

    @property
    def k(self) -> int:
        return len(self.model.rules)

    @property
    def table(self) -> Table:
        return self.lazy.as_table()

    @property
    def paths(self) -> list[Path]:
        return self.lazy.paths

    @property
    def labels(self) -> Ints:
        """Each row's cluster, from 1; 0 for a row that belongs nowhere. This brings them into memory."""
        return np.asarray(self._results["cluster"].fill_null(0))

    @property
    def probability(self) -> Floats:
        return np.asarray(self._results["probability"].fill_null(np.nan))

    @property
    def probabilities(self) -> Floats:
        check_probabilities(len(self), self.k)
        results = self.changed(self.model, True)._results
        return np.column_stack([results[f"probability_{number + 1}"].fill_null(0.0) for number in range(self.k)])

    @property
    def bindings(self) -> Floats:
        check_probabilities(len(self), self.k)
        results = self.changed(self.model.with_bindings(True), False)._results
        return np.column_stack([results[name].fill_null(0.0) for name in self.model.one_for_each("binding")])

    @property
    def note(self) -> np.ndarray:
        return np.asarray(self._results["note"].fill_null(""))

    @property
    def summary(self) -> dict[str, Any]:
        return assignment_summary(self.model, self._sizes, self.notes, self._observed)

    @cached_property
    def _observed(self) -> list[Observed]:
        return observed_in_place(self.lazy.query, self.model.baseline)

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`."""
        self.lazy.check_fits()
        return pa.concat_tables(self.batches(None, "Arrow")[0])

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas().astype({"cluster": "Int64"})

    def to_spark(self) -> Any:
        """As `to_arrow`, in a Spark data frame."""
        server: Any = self.lazy.query.server
        if not server or server.dialect.name != "spark":
            raise UmbelError("These rows are not on Spark.")
        return server.frame(self.select(*self._own_columns))

    def as_table(self) -> Table:
        self.lazy.check_fits()
        query = self._own_query
        fetched = columns_of(query, QueryOutput(query, "Umbel", in_own_units=True))[0]
        columns = [column.unscaled or column for column in fetched]
        notes = self.note
        noted: dict[str, Ints] = {text: np.flatnonzero(notes == text) for text in set(notes.tolist()) - {""}}
        labels = Labels(self.labels, self.probability, noted)
        probabilities = self.probabilities if self.shows_probabilities else None
        added = result_columns(self.model, labels, probabilities, self.bindings if self.model.shows_bindings else None)
        return with_results(self.lazy.table_of(columns), added, "cluster")

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the labelled rows, as .csv, .parquet or .xlsx."""
        path = Path(file).expanduser()
        inputs = [*self.lazy.paths, *filter(None, [self.model.path]), *files_behind(self)]
        write_together(path.parent, {path.name: partial(self.write_rows, file_format=row_format_for(path))}, inputs)
        self.written = [path]

    def write_rows(self, path: Path, file_format: str, **extras: Any) -> None:
        progress.stage("Writing the rows")
        if FORMATS[file_format].holds == "shapes":
            raise UmbelError(f"Cannot write GeoJSON: {self.lazy.name} is not a map.")
        writers.check_size(len(self), len(self.lazy.columns) + len(self._added), file_format)
        self.lazy.query.announce(len(self))
        writers.write_batches(*self.batches(None, FORMATS[file_format].destination), file_format, path, **extras)

    def count(self) -> None:
        """Works out the sizes."""
        query, cluster = self.lazy.query, self.lazy.query.engine.dialect.quote("cluster")
        if not query.server:
            self._sizes = self._backend.tallies(self.model.clusters, [])[0][0].sum(axis=1).astype(int).tolist()
            return
        text = f"SELECT {cluster}, COUNT(*) FROM ({self.select([])}) AS labels GROUP BY 1"
        answer = query.engine.arrow(text, query.relations)
        counts = dict(zip(*(column.to_pylist() for column in answer.columns), strict=True))
        self._sizes = [counts.get(label or None, 0) for label in range(self.k + 1)]

    @property
    def _own_columns(self) -> tuple[list[str], bool]:
        """New rows come back as their server stores them, and a clustering's as they were prepared."""
        origin = self.lazy.root
        if isinstance(origin, Remote) and self.lazy.query.carried and (self._votes or not self.lazy.plan.stages):
            return list(origin.fields), True
        return self.lazy.columns, False

    @cached_property
    def _own_query(self) -> Query:
        """The rows that get the labels: new rows as they were before their preparation, or else the prepared ones."""
        origin, query = self.lazy.root, self.lazy.query
        if not (self._votes and query.carried and isinstance(origin, Remote)):
            return query
        return self._start or query_of_remote(origin)

    def select(self, names: Sequence[str], as_stored: bool = False, in_order: bool = False) -> str:
        """The SELECT of these columns and the results."""
        new_names, stored = self._kept_apart(names), self._stored_names(names) if as_stored else {}
        computed = [name for name in names if name not in stored]
        terms = QueryOutput(self.lazy.query, "PostgreSQL", computed, True).in_place()
        fields = {new_names[name]: term for name, term in terms.items()}
        return self._sql(fields, {new_names[name]: old for name, old in stored.items()}, in_order)

    def select_on_server(self, keys: Sequence[str]) -> str | None:
        return None if self.model.shows_bindings else self.select(keys, as_stored=True)

    def _stored_names(self, names: Sequence[str]) -> dict[str, str]:
        origin = self.lazy.root
        originals = origin.stored_names if isinstance(origin, Remote) and self.lazy.query.carried else {}
        return {name: originals[name] for name in names if name in originals}

    def _sql(self, fields: dict[str, str], stored: dict[str, str], in_order: bool, as_text: bool = False) -> str:
        if self.model.shows_bindings:
            raise UmbelError(Hint("These rows are labelled in SQL, which cannot work out {bindings}."), "bindings")
        columns, stats, each = self._backend.columns, self._backend.stats, self.shows_probabilities
        return labelled_sql(
            columns, self.model, stats, fields, stored, self._votes, in_order, self._start, as_text, each
        )

    def batches(self, names: Sequence[str] | None, destination: Destination) -> tuple[Iterator[Any], ColumnForms]:
        """These columns, by default all, and the results, in batches in the rows' order."""
        query = self._own_query
        names = list(query.fields) if names is None else names
        output = QueryOutput(query, destination, names, in_own_units=True)
        if self._votes or (
            isinstance(self._backend, SqlBackend | SparkBackend) and not (names or self.model.shows_bindings)
        ):
            parts = self._labelled_there(output, self._stored_names(names) if self._votes else {})
        else:
            parts = self._labelled_here(output)
        new_names = self._kept_apart(names)
        forms = output.forms.renamed(new_names)
        batches = (pa.table([*rows.columns, *added.values()], [*new_names.values(), *added]) for rows, added in parts)
        return (with_pandas_types(batch, forms) for batch in batches), forms

    def _labelled_there(self, output: QueryOutput, stored: dict[str, str]) -> Iterator[tuple[Any, dict[str, Any]]]:
        query = self.lazy.query
        numbered = {f"umbel_own_{index}": term for index, term in enumerate((stored or output.terms).values())}
        text = self._sql(*(({}, numbered) if stored else (numbered, {})), True, query.engine.dialect.has_exact_text)
        for batch in query.engine.batches(text, query.relations):
            cells = batch.columns[: len(numbered)]
            rows = output.rows_of_cells(cells) if stored else output.rows(dict(zip(output.terms, cells, strict=True)))
            yield rows, {name: batch[name] for name in self._added}

    def _labelled_here(self, output: QueryOutput) -> Iterator[tuple[Any, dict[str, Any]]]:
        columns = self._backend.columns
        remarks = {f"umbel_r{index}": test for index, test in enumerate(columns.remarks.values())}
        for batch in columns.query.batches(columns.terms | remarks | output.terms):
            noted: dict[str, Ints] = {
                note: np.flatnonzero(batch[name].fill_null(False))
                for note, name in zip(columns.remarks, remarks, strict=True)
            }
            yield output.rows(batch), self._results_of(batch, noted)

    def _results_of(self, batch: Any, noted: dict[str, Ints]) -> dict[str, Any]:
        clusters, labelling = self.model.clusters, Labels(np.zeros(0, int), np.zeros(0), {})
        each: Floats = np.zeros((0, self.k))
        bindings = each if self.model.shows_bindings else None
        if len(batch):
            data = data_of(batch, len(clusters.space.scales), self._backend.columns.levels)[0]
            with serial_blas():
                labelling = as_labels(clusters.label(data), noted)
                each = self.model.probabilities_of(data) if self.shows_probabilities else each
            bindings = None if bindings is None else self.model.bindings_of(data)
        return result_columns(self.model, labelling, each if self.shows_probabilities else None, bindings)

    def _kept_apart(self, names: Sequence[str]) -> dict[str, str]:
        return {name: name for name in names} | writers.renamed(names, self._added)

    @cached_property
    def _results(self) -> Any:
        return pa.concat_tables(self.batches([], "Arrow")[0])

    def __len__(self) -> int:
        return sum(self._sizes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.labels, dtype, copy=copy)

    def __rich__(self) -> object:
        return assignment_text(self.summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)


class LargeClustering(Clustering):
    """Its labels are worked out again, and fetched, when they are asked for."""

    rows: LabelledRows
    writes_rows = True

    def to_spark(self) -> Any:
        """Every row with its own columns and the results, in a Spark data frame."""
        return self.rows.to_spark()

    def row_formats(self, given: str | None) -> list[str]:
        """A server's labelled rows are written only if given a format."""
        usual = None if not self.writes_rows else "parquet" if self.rows.lazy.query.server else "csv"
        return list(filter(None, [given or usual]))
