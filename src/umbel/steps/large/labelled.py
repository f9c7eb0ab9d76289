"""Rows with their clusters, worked out when something asks for them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.kinds import RESULTS
from umbel.core.output import write_together
from umbel.methods.compiling import serial_blas
from umbel.methods.discovery.model import ClusterModel
from umbel.prepare.fetching import as_shown, check_fits, like
from umbel.prepare.lazy_table import LazyTable
from umbel.pushdown.cells import data_of
from umbel.pushdown.labelling import labelled_sql
from umbel.pushdown.workplaces import InSql, OnExecutors, Workplace
from umbel.report import terminal
from umbel.steps.mixture.model import MixtureModel, as_labels
from umbel.steps.results.assignment import Assignment, format_for, result_columns
from umbel.steps.results.model import Labels
from umbel.tables import writers
from umbel.tables.arrow_types import standard_values
from umbel.tables.lazy.query import Query
from umbel.tables.lazy.remote import Remote
from umbel.tables.table import Column, Table


class LabelledRows:
    """`sizes` counts the rows with no cluster, and then each cluster's. With `votes`, a row's parts give one label."""

    def __init__(
        self,
        table: LazyTable,
        model: MixtureModel,
        work: Workplace,
        notes: list[str],
        sizes: list[int],
        votes: bool = False,
        start: Query | None = None,
    ) -> None:
        self.lazy, self.model, self.notes = table, model, notes
        self._work, self._sizes, self._votes, self._start = work, sizes, votes, start
        self.written: list[Path | str] = []

    @property
    def k(self) -> int:
        return len(self.model.rules)

    @property
    def labels(self) -> Ints:
        """Each row's cluster, from 1; 0 for a row that belongs nowhere. This brings them into memory."""
        return np.asarray(self._results["cluster"].fill_null(0))

    @property
    def probability(self) -> Floats:
        return np.asarray(self._results["probability"].fill_null(np.nan))

    @property
    def note(self) -> Any:
        return np.asarray(self._results["note"].fill_null(""))

    @property
    def summary(self) -> dict[str, Any]:
        clusters = [
            {"cluster": one, "size": self._sizes[one], "rule": rule} for one, rule in enumerate(self.model.rules, 1)
        ]
        return {"k": self.k, "rows": len(self), "clusters": clusters, "unassigned": self._sizes[0], "notes": self.notes}

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`."""
        check_fits(self.lazy)
        return pa.concat_tables(self.batches())

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas().astype({"cluster": "Int64"})

    def to_spark(self) -> Any:
        """As `to_arrow`, in a Spark data frame."""
        server: Any = self.lazy.query.server
        if not server or server.dialect.name != "spark":
            raise UmbelError("These rows are not on Spark.")
        return server.frame(self.select(*self._own_columns))

    def as_table(self) -> Table:
        *own, cluster, probability, note = (rows := self.to_arrow().combine_chunks()).columns
        columns = [
            Column(name, standard_values(array.chunk(0)), array.chunk(0))
            for name, array in zip(rows.column_names, own, strict=False)
        ]
        notes = np.asarray(note.fill_null(""))
        noted: dict[str, Ints] = {text: np.flatnonzero(notes == text) for text in set(notes.tolist()) - {""}}
        labels = Labels(np.asarray(cluster.fill_null(0)), np.asarray(probability.fill_null(np.nan)), noted)
        return Assignment(self.model, like(self.lazy, columns), labels).as_table()

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the labelled rows, as .csv, .parquet or .xlsx."""
        path = Path(file).expanduser()
        inputs = [*self.lazy.paths, *filter(None, [self.model.path])]
        write_together(path.parent, {path.name: partial(self.write_rows, file_format=format_for(path))}, inputs)
        self.written = [path]

    def write_rows(self, path: Path, file_format: str) -> None:
        progress.stage("Writing the rows")
        if file_format in ("csv", "parquet"):
            self.lazy.query.announce(len(self))
            writers.write_batches(self.batches(), file_format, path)
        elif file_format == "xlsx":
            writers.check_size(len(self), len(self.lazy.columns) + len(RESULTS), file_format)
            writers.write_rows(self.as_table(), {}, file_format, path)
        else:
            raise UmbelError(f"Cannot write GeoJSON: {self.lazy.name} is not a map.")

    def count(self) -> None:
        """Works out the sizes."""
        query, cluster = self.lazy.query, self.lazy.query.engine.dialect.quote(RESULTS[0])
        if not query.server:
            self._sizes = self._work.tallies(self.model.clusters, [])[0][0].sum(axis=1).astype(int).tolist()
            return
        found = query.engine.arrow(
            f"SELECT {cluster}, COUNT(*) FROM ({self.select([])}) AS labels GROUP BY 1", query.relations
        )
        counts = dict(zip(*(column.to_pylist() for column in found.columns), strict=True))
        self._sizes = [counts.get(one or None, 0) for one in range(self.k + 1)]

    @property
    def _own_columns(self) -> tuple[list[str], bool]:
        """New rows come back as their server stores them, and a clustering's as they were prepared."""
        held = self.lazy.held
        if isinstance(held, Remote) and self.lazy.query.carried and (self._votes or not self.lazy.plan.stages):
            return list(held.fields), True
        return self.lazy.columns, False

    def select(self, names: Sequence[str], as_stored: bool = False, in_order: bool = False) -> str:
        """The SELECT of these columns and the results."""
        held, work, new_names = self.lazy.held, self._work, _kept_apart(names)
        originals = held.stored_names if as_stored and isinstance(held, Remote) and self.lazy.query.carried else {}
        stored = {new_names[one]: originals[one] for one in names if one in originals}
        fields = {new_names[one]: one for one in names if one not in originals}
        return labelled_sql(
            work.cells, self.model.clusters, work.census, fields, stored, self._votes, in_order, self._start
        )

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Any]:
        """These columns, by default all, and the results, in the rows' order."""
        query, cells = self.lazy.query, self._work.cells
        if names is None:
            names = self._own_columns[0] if self._votes else self.lazy.columns
        if self._votes or (isinstance(self._work, InSql | OnExecutors) and not names):
            yield from query.engine.batches(self.select(names, self._votes, in_order=True), query.relations)
            return
        shown = as_shown(replace(query, fields={name: query.fields[name] for name in names}))
        own = {f"\0{name}": query.fields[name].unscaled or shown[name] for name in names}
        remarks = {f"umbel_r{place}": test for place, test in enumerate(cells.remarks.values())}
        for batch in query.batches(cells.terms | remarks | own):
            noted: dict[str, Ints] = {
                note: np.flatnonzero(batch[name].fill_null(False))
                for note, name in zip(cells.remarks, remarks, strict=True)
            }
            added = _results(self.model.clusters, cells.levels, batch, noted)
            yield pa.table([*batch.select(list(own)).columns, *added.values()], [*_kept_apart(names).values(), *added])

    @cached_property
    def _results(self) -> Any:
        return pa.concat_tables(self.batches([]))

    def __len__(self) -> int:
        return sum(self._sizes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.labels, dtype, copy=copy)

    def __rich__(self) -> Any:
        return terminal.assigned(self.summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)


def _kept_apart(names: Sequence[str]) -> dict[str, str]:
    return {name: name for name in names} | writers.renamed(names, RESULTS)


def _results(model: ClusterModel, levels: tuple[int, ...], batch: Any, noted: dict[str, Ints]) -> dict[str, Any]:
    if not len(batch):
        return result_columns(Labels(np.zeros(0, int), np.zeros(0), {}))
    with serial_blas():
        return result_columns(as_labels(model.label(data_of(batch, len(model.space.scales), levels)[0]), noted))
