"""What the preparation steps take and give."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa
from rich.console import Group

from umbel.core import progress
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.core.outline import Outline
from umbel.lazy import fetching, sql
from umbel.lazy.cells import Cell
from umbel.lazy.embedded import OnDisk
from umbel.lazy.fields import Field
from umbel.lazy.literals import date_beside, number_beside
from umbel.lazy.notes import described, notes_on, reading_notes, reading_of, side_notes
from umbel.lazy.output import QueryOutput
from umbel.lazy.plans.plan import Operation, Plan, PlanSource, Stage, StageDetails, applied
from umbel.lazy.query import Query
from umbel.lazy.source_queries import TableSource, query_of
from umbel.lazy.statistics import frequencies
from umbel.report import rows as shown
from umbel.report.summary import SourceFacts
from umbel.tables import limits
from umbel.tables.arrow.conversions import python_cells
from umbel.tables.inference.cell_styles import seconds_beside
from umbel.tables.inference.column_types import fold_case
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.table import Column, Table

_ROWS_SHOWN = 5
_MOST_CELLS_FROM_A_SERVER = 50_000_000


class LazyTable:
    """Rows that are computed when something asks for them, and the plan that a model needs to do the same again."""

    def __init__(self, plan: Plan, sources: Mapping[str, TableSource]) -> None:
        self.plan, self.sources = plan, dict(sources)
        self.written: list[Path | str] = []
        self._opened: dict[str, Query] = {}

    @property
    def name(self) -> str:
        return self.root.name

    @property
    def root(self) -> TableSource:
        """What the rows start from."""
        return self.sources[self.plan.source.name]

    @property
    def columns(self) -> list[str]:
        return list(self.query.fields)

    def __len__(self) -> int:
        return self.query.size

    def to_arrow(self) -> pa.Table:
        return self.fetch()

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def head(self, rows: int = 10) -> Any:
        """The first rows, in a pandas data frame."""
        return self.fetch(max(rows, 1)).slice(0, rows).to_pandas()

    def save(self, file: str | os.PathLike[str], table: str | None = None, replace: bool = False) -> None:
        """Write the rows to a file, or to a table of a database."""
        from umbel.lazy.writing import write_table

        self.written = [write_table(self, file, table, replace)]

    @property
    def notes(self) -> list[str]:
        """What a user should know about the reading of the sources, and about the last step."""
        return list(dict.fromkeys([*self.source_notes(), *(self.plan.stages[-1].notes if self.plan.stages else ())]))

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "rows": len(self),
            "columns": {name: field.type for name, field in self.query.fields.items()},
            "preparation": self.accounts,
            "facts": self.plan.stages[-1].facts if self.plan.stages else {},
            "notes": self.notes,
        }

    @property
    def accounts(self) -> list[str]:
        return [stage.account for stage in self.plan.stages if stage.account]

    def as_table(self, in_own_units: bool = True) -> Table:
        """The rows in memory, as an analysis takes them: a scaled column also has its values from before that."""
        plan, source = self.plan, self.root
        if not plan.stages and isinstance(source, OnDisk) and not source.text:
            source = open_table(source.path, ReadOptions(**plan.source.reading))
        if not plan.stages and isinstance(source, Table):
            return replace(source, preparation=plan)
        progress.stage("Preparing the rows")
        self.check_fits()
        self.check_has_rows()
        query = self.query if in_own_units else fetching.without_units(self.query)
        columns, indices = fetching.columns_of(query, QueryOutput(query, "Umbel", in_own_units=True))
        table = self.table_of(columns)
        return fetching.with_origins(table, source, indices) if isinstance(source, Table) else table

    # The rest is for the steps.

    def fetch(self, limit: int | None = None) -> pa.Table:
        if not limit:
            self.check_fits()
        return QueryOutput(self.query, "Arrow").fetch(limit)

    def check_fits(self) -> None:
        shape = len(self), len(self.columns)
        try:
            limits.check_shape(*shape, _MOST_CELLS_FROM_A_SERVER if self.query.server else limits.CELLS)
        except UmbelError as error:
            raise error.restated(
                "The rows will not fit in memory. ", remedy="Sample them, or write them to a file."
            ) from None
        self.query.announce(len(self))

    def check_has_rows(self) -> None:
        if not len(self):
            cause = "is left after its preparation" if self.plan.stages else "is there"
            raise UmbelError(f"No row of {self.name} " + cause + ".")

    def table_of(self, columns: list[Column]) -> Table:
        """A table of these columns, which knows where this one came from."""
        main = self.root
        return Table(
            self.name,
            columns,
            replace(reading_of(main), tables=self.stored_tables),
            path=main.path,
            weight=self.query.weight,
            preparation=self.plan,
            fetched_from=None if self.query.server else type(self)(self.plan, self.sources),
            other_paths=tuple(self.paths),
            related={name: source for name, source in self.sources.items() if source is not main and not source.path},
        )

    def source_notes(self) -> list[str]:
        """About the reading of every file that the rows come from."""
        main = self.root
        if isinstance(main, Table):  # A step may have mended or dropped a column that was remarked on.
            remarks = {field.remark for field in self.query.fields.values()}
            remaining = [column for column in main.columns if column.remark in remarks]
            notes = reading_notes(replace(main, columns=remaining))
        else:
            notes = notes_on(reading_of(main))
        return notes + [note for source in self.sources.values() if source is not main for note in side_notes(source)]

    def source_facts(self) -> SourceFacts:
        return described(self.name, reading_of(self.root), self.accounts)

    @cached_property
    def query(self) -> Query:
        return self._compiled(self.plan)

    @cached_property
    def outline(self) -> Outline:
        return Outline(tuple(self.query.fields))

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """As `cluster` would judge them; from a sample if the table is large."""
        return fetching.kinds_of(self.query)

    @property
    def paths(self) -> list[Path]:
        """The files that the rows come from."""
        paths: list[Path | None] = []
        for source in self.sources.values():
            paths += [source.path, *source.other_paths] if isinstance(source, Table) else [source.path]
        return [path for path in paths if path]

    @property
    def stored_tables(self) -> list[tuple[Path, str]]:
        """The tables that the rows come from, each with its database file."""
        sources = self.sources.values()
        in_memory = [pair for source in sources if isinstance(source, Table) for pair in source.reading.tables]
        return in_memory + [(file.path, file.table[1]) for file in sources if isinstance(file, OnDisk) and file.table]

    def field(self, name: str) -> Field:
        """The column that a user means, whose values are about to be used."""
        field = self.query.fields[self.outline.pick(name)]
        if field.doubt:
            raise UmbelError(field.doubt)
        return field

    def fields(self, names: Iterable[str]) -> list[Field]:
        return [self.field(name) for name in self.outline.pick_all(names)]

    def numbers(self, names: Sequence[str] | None) -> list[Field]:
        """The named columns, which must hold numbers; by default, the measurements."""
        if names is None:
            offered = [field for field in self.query.fields.values() if not field.aside]
            fields = [field for field in offered if self.kinds[field.name] == Kind.MEASUREMENT]
            if not fields:
                raise no_default_columns(f"{self.name} has no measurements.")
            return fields
        fields = self.fields(names)
        for field in fields:
            if not field.is_number and self.query.totals([f"COUNT({field.sql})"])[0]:
                cause = field.remark or f"It holds {field.type}{'' if field.type == 'text' else 's'}."
                raise UmbelError(f"Column '{shorten(field.name)}' must hold numbers.", "columns", remedy=cause)
            if not field.is_number:
                raise UmbelError(f"Column '{shorten(field.name)}' is blank in every row.", "columns")
        return fields

    def passed_over(self, names: Sequence[str] | None, but: Iterable[str | None] = ()) -> list[str]:
        """A note on the numbers that are no measurements, if no columns were named."""
        if names is not None:
            return []
        reasons = {}
        for name, field in self.query.fields.items():
            if not field.aside and (field.is_number or "numbers" in field.remark or "decimal" in field.doubt):
                flaw = "mixed with text" if field.remark else "unclear" if field.doubt else ""
                reasons[name] = flaw or self.kinds[name].value
        used = {self.outline.pick(name) for name in but if name}
        used |= {name for name, why in reasons.items() if why == Kind.MEASUREMENT}
        left = [f"{shorten(name, 30)} ({why})" for name, why in reasons.items() if name not in used]
        return [Hint("Not taken as measurements: {}. {columns} can name them.", listing(left, 8))] if left else []

    def spelling_of(self, name: str, text: str) -> str:
        """The text as the column spells it, since reading gave one spelling to values that differ in letter case."""
        field = self.query.fields[name]
        if field.type != "text":
            return text
        alike = f"CASE WHEN LOWER({field.sql}) = LOWER({sql.value(text)}) THEN {field.sql} END"
        spellings = [cell for cell, _ in frequencies(self.query, alike, 10) if fold_case(cell) == fold_case(text)]
        return spellings[0] if len(spellings) == 1 else text

    def literal_for(self, name: str, text: str, is_equality: bool) -> str | float:
        """What a text in an expression means beside this column. Beside dates or numbers it is one more of them."""
        field = self.query.fields[name]
        origin = field.origin
        if origin and origin.style.is_duration and self.query.fields[name].is_number:
            seconds = seconds_beside(origin.example, text)
            return text if seconds is None else seconds
        if field.is_number:
            return number_beside(origin.example if origin else None, name, text)
        if field.type == "date":
            return date_beside(origin.example if origin else None, text)
        return self.spelling_of(name, text) if is_equality else text

    def expression(self, text: str) -> str:
        """A user's expression, checked and in Umbel's form."""
        from umbel.lazy import expressions

        written = expressions.from_user(text, lambda name: self.field(name).name, self.literal_for)
        try:
            self.query.types_of([written])
        except UmbelError as error:
            remarked = (field for field in map(self.field, sql.columns_in(written)) if field.remark)
            hint = next((f"'{shorten(field.name)}': " + field.remark for field in remarked), "")
            raise error.restated(f"Cannot compute '{shorten(text)}'. ", remedy=hint) from None
        return written

    def condition(self, text: str) -> str:
        """As `expression`, for one that is true or false."""
        written = self.expression(text)
        kind = self.query.types_of([written])[0]
        if kind != "BOOLEAN" and not (kind == "VARCHAR" and written.startswith('"') and written.endswith('"')):
            raise UmbelError(f"'{shorten(text)}' is not a condition: it is neither true nor false.")
        return f"({written})" if kind == "BOOLEAN" else f"CAST({written} AS BOOLEAN)"

    def free_name(self, name: str, taken: Iterable[str] = ()) -> str:
        """A name for a new column."""
        return free_name(name, [*self.query.fields, *taken])

    def preview(self, operations: Iterable[Operation]) -> Query:
        """The query that these would give."""
        query = self.query
        for operation in operations:
            query = applied(operation, query, self._compiled)
        return query

    def then(self, stage: Stage) -> "LazyTable":
        following = LazyTable(Plan(source=self.plan.source, stages=[*self.plan.stages, stage]), self.sources)
        following._opened, following.query = self._opened, self.preview(stage.operations)
        return following

    def with_stage(
        self, step: str, account: str, *operations: Operation, **details: Unpack[StageDetails]
    ) -> "LazyTable":
        return self.then(Stage(step=step, account=account, operations=list(operations), **details))

    def extended(self, step: str, *operations: Operation) -> "LazyTable":
        """With a stage that is only a step's working, and has no account."""
        return self.with_stage(step, "", *operations)

    def record_call(self, step: str, options: Mapping[str, Any]) -> None:
        """Keeps the options of the step that made the last stage, if they are plain data."""
        if self.plan.stages and (last := self.plan.stages[-1]).step == step and last.options is None:
            with suppress(TypeError):
                plain = json.loads(json.dumps(dict(options), default=os.fspath))
                stages = [*self.plan.stages[:-1], last.model_copy(update={"options": plain})]
                self.plan = Plan(source=self.plan.source, stages=stages)

    def beside(self, other: "LazyTable") -> tuple["LazyTable", "LazyTable"]:
        """Both tables with the sources of both, so that this one's next stage can hold the other's plan."""
        sources, opened, names = dict(self.sources), dict(self._opened), {}
        for name, source in other.sources.items():
            same = (candidate for candidate, held in sources.items() if held is source)
            names[name] = next(same, None) or free_name(name, sources)
            sources[names[name]] = source
            if name in other._opened:
                opened.setdefault(names[name], other._opened[name])
        renamed = other.plan.changed(lambda source: source.model_copy(update={"name": names[source.name]}))
        first, second = LazyTable(self.plan, sources), LazyTable(renamed, sources)
        first._opened = second._opened = opened
        first.query, second.query = self.query, other.query
        return first, second

    @classmethod
    def opened(
        cls,
        root: TableSource,
        name: str,
        reading: Mapping[str, Any],
        made_by: str | None = None,
        rows: dict[str, list[Cell]] | None = None,
    ) -> "LazyTable":
        query = query_of(root, reading)
        types = {field.name: field.type for field in query.fields.values()}
        path = str(root.path) if root.path else None
        choices = root.reading.choices if isinstance(root, Table) else {}
        spelled: dict[str, str] = {key: choices[key] for key in ("separator", "decimal", "dates") if key in choices}
        source = PlanSource(
            name=name, types=types, path=path, reading=dict(reading), made_by=made_by, spelled=spelled, rows=rows
        )
        if made_by and isinstance(root, Table) and (plan := root.preparation) and plan.source.earlier:
            source = source.model_copy(update={"earlier": plan.source.earlier, "subjects": plan.source.subjects})
        table = cls(Plan(source=source), {name: root})
        table._opened[name] = query
        return table

    def _compiled(self, plan: Plan) -> Query:
        if (name := plan.source.name) not in self._opened:
            self._opened[name] = query_of(self.sources[name], plan.source.reading)
        query = self._opened[name]
        for operation in plan.operations():
            query = applied(operation, query, self._compiled)
        return query

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __rich__(self) -> Group:
        return shown.in_terminal(self.summary, self._first_cells())

    def __repr__(self) -> str:
        from umbel.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        return shown.in_notebook(self.summary, self._first_cells())

    def _first_cells(self) -> dict[str, list[Any]]:
        rows = self.fetch(_ROWS_SHOWN)
        return {name: python_cells(rows[name]) for name in rows.column_names}


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name, or else the first of name_2, name_3... that differs from every taken one by more than letter case."""
    used = set(map(str.casefold, taken))
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in used)


def no_default_columns(cause: str) -> UmbelError:
    return UmbelError(cause, "columns", remedy=Hint("Name the columns with {columns}."))
