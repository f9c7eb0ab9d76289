"""The few operations that every fitted step comes down to. Each is plain data, and turns one query into the next."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from umbel.core.errors import UmbelError
from umbel.lazy import sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import SQL_TYPES, Field, standard
from umbel.lazy.origins import Carriers, Origin
from umbel.lazy.plans.tracing import traced
from umbel.lazy.query import Query
from umbel.lazy.source_queries import relation_of
from umbel.lazy.sql import ROW
from umbel.tables.arrow.conversions import as_text

_LARGEST_KEY = 2**62


def _checked_if_loaded(text: str, info: ValidationInfo) -> str:
    """SQL from a file is someone else's."""
    if info.mode == "python":
        return text
    from umbel.lazy.expressions import from_file

    return from_file(text)


Expression: TypeAlias = Annotated[str, AfterValidator(_checked_if_loaded)]


class PlanPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_post_init(self, _: object) -> None:
        """A model file has only what was set, and must say which operation each is."""
        self.model_fields_set.update({"op"} & vars(self).keys())


class Compute(PlanPart):
    """Adds columns at the end, or replaces them where they are. Every expression sees the columns as they were."""

    op: Literal["compute"] = "compute"
    columns: dict[str, Expression]
    drop: list[str] = []
    # For a replaced column that still means the same: SQL from its new value back to its old units, if only itself.
    units: dict[str, Expression] = {}
    aside: dict[str, str] = {}  # bookkeeping columns, and what each is
    describing: dict[str, str] = {}  # columns that from here on only describe clusters, and why
    may_lack: list[str] = []  # columns that count as blank when new rows do not have them
    doubts: dict[str, str] = {}  # columns that cannot be used, and why
    reread: list[str] = []  # columns that are only typed or spelled anew for computing, and keep their cells
    weight: str | None = None  # a column that from here on says how much each row counts

    def apply(self, query: Query) -> Query:
        texts = [f"({text})" for text in self.columns.values()]
        terms, fields, carriers = {}, {}, Carriers(query.sql)
        for name, text, engine_type in zip(self.columns, texts, query.types_of(texts) if texts else (), strict=True):
            terms[name], kind = standard(text, engine_type)
            if query.server:  # It may choose another type for the expression than DuckDB does.
                terms[name] = f"CAST({terms[name]} AS {SQL_TYPES[kind]})"
            needed = [sql.column(used) for used in sql.columns_in(text) if used == name or used not in self.may_lack]
            doubt = self.doubts.get(name) or query.doubt_in(*needed)
            field = Field(name, kind, doubt, aside=self.aside.get(name, ""))
            fields[name] = replace(field, origin=self._origin(query, field, carriers))
            if name in self.units:
                old, back = query.fields[name], self.units[name]
                unscaled = sql.with_column(old.unscaled or old.sql, f"({back})")
                unscaled = unscaled if old.unscaled or back != old.sql else ""
                fields[name] = replace(fields[name], unscaled=unscaled, aside=old.aside, describes=old.describes)
        for name, why in self.describing.items():
            fields[name] = replace(query.fields[name], aside=why, describes=True)
        remaining = {name: field for name, field in (query.fields | fields).items() if name not in self.drop}
        weight = self.weight or (query.weight if query.weight in remaining else None)
        return replace(selecting(query, remaining, terms, carriers=carriers), weight=weight)

    def _origin(self, query: Query, new: Field, carriers: Carriers) -> Origin | None:
        old = query.fields.get(new.name)
        if old and self.units.get(new.name, old.sql) != old.sql:  # A scale, which is undone for the user.
            return old.origin
        if old and new.name in self.reread:
            return old.origin if old.origin and (old.origin.has_text or old.type == new.type) else None
        scaled = new.name if new.name in self.units else None
        trace = traced(query, self.columns[new.name], new.type == "text", scaled)
        return trace and carriers.origin(*trace)


class Select(PlanPart):
    op: Literal["select"] = "select"
    columns: dict[str, str]  # each new name, and its old one

    def apply(self, query: Query) -> Query:
        fields = {new: query.fields[old].named(new) for new, old in self.columns.items()}
        weight = next((new for new, old in self.columns.items() if old == query.weight), None)
        terms = {new: sql.column(old) for new, old in self.columns.items()}
        return replace(selecting(query, fields, terms), weight=weight)


class Filter(PlanPart):
    op: Literal["filter"] = "filter"
    where: Expression

    def apply(self, query: Query) -> Query:
        require(query, self.where)
        return replace(query, sql=f"SELECT * FROM {query.table} WHERE {self.where}")


class Lookup(PlanPart):
    """Adds or replaces columns from a stored table; a row with no key there gets blanks.

    A key that is listed several times makes as many partial rows. Give those a weight.
    """

    op: Literal["lookup"] = "lookup"
    on: Expression
    keys: list[Cell]
    columns: dict[str, list[Cell]]
    makes_parts: bool = True  # if not, the rows that it makes stand on their own
    withheld: list[int] = []  # places of the keys that rest on too few rows for a model to keep

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        if not self.keys or any(len(cells) != len(self.keys) for cells in self.columns.values()):
            raise ValueError("a lookup's columns differ in length")
        return self

    def apply(self, query: Query) -> Query:
        seen, indices = Counter[Cell](), []
        for key in self.keys:
            indices.append(seen[key])
            seen[key] += 1
        arrays = {"umbel_key": _array(self.keys), "umbel_place": pa.array(indices)}
        arrays |= {f"umbel_{index}": _array(cells) for index, cells in enumerate(self.columns.values())}
        table, relation = relation_of(arrays, keyed=False)
        terms = {name: f"umbel_{index}" for index, name in enumerate(self.columns)}
        doubt = query.doubt_in(self.on)
        fields = {name: Field(name, sql.kind_of_array(arrays[term]), doubt) for name, term in terms.items()}
        copies = max(seen.values())
        query = with_room_for(query, copies)
        key = ROW if copies == 1 else f"{ROW} * {copies} + COALESCE(umbel_place, 0)"
        joined = selecting(query, query.fields | fields, terms, key, f" LEFT JOIN {table} ON ({self.on}) = umbel_key")
        relations = {**query.relations, table: relation}
        joined = replace(joined, relations=relations, key_limit=query.key_limit * copies, spread=query.spread * copies)
        return joined if self.makes_parts else joined.as_new_rows()


class Window(PlanPart):
    """Adds columns from other rows of the same group. Blanks sort last, and ties keep the rows' order."""

    op: Literal["window"] = "window"
    by: list[Expression] = []
    order: list[Expression] = []
    descending: bool = False
    as_written: bool = False  # the groups are only told apart, for which even a column in doubt will do
    place: str | None = None  # a column for the row's place in its group, from 1
    size: str | None = None  # one for the number of rows in the group
    lags: dict[str, tuple[str, int]] = {}  # a new column: the column that it copies, and from how many rows before
    greatest: dict[str, str] = {}  # a new column, and the one whose greatest value in the group it holds

    def apply(self, query: Query) -> Query:
        doubt = query.doubt_in(*self.order, *() if self.as_written else self.by)
        group = f"PARTITION BY {', '.join(self.by)}" if self.by else ""
        order = ", ".join(f"{term} {'DESC' if self.descending else 'ASC'} NULLS LAST" for term in (*self.order, ROW))
        terms, fields, carriers = {}, {}, Carriers(query.sql)
        row_number, count = f"ROW_NUMBER() OVER ({group} ORDER BY {order})", f"COUNT(*) OVER ({group})"
        for name, term in ((self.place, row_number), (self.size, count)):
            if name:
                terms[name], fields[name] = term, Field(name, "integer", doubt)
        for name, of in self.greatest.items():
            terms[name] = f"MAX({query.fields[of].sql}) OVER ({group})"
            fields[name] = Field(name, query.fields[of].type, doubt or query.fields[of].doubt)
        for name, (copied, rows) in self.lags.items():
            old = query.fields[copied]
            lag, window = f"{'LAG' if rows >= 0 else 'LEAD'}(", f", {abs(rows)}) OVER ({group} ORDER BY {order})"
            terms[name] = f"{lag}{old.sql}{window}"
            origin = old.origin and carriers.origin(old.origin, f"{lag}{old.origin.sql}{window}")
            fields[name] = replace(old.named(name), doubt=doubt or old.doubt, origin=origin)
        return selecting(query, query.fields | fields, terms, carriers=carriers)


class Transcribe(PlanPart):
    """Makes text of numbers or dates as their source wrote them, for keys that their values would confuse."""

    op: Literal["transcribe"] = "transcribe"
    columns: dict[str, str]  # each column of text, and the one that it is made from, which may be itself

    def apply(self, query: Query) -> Query:
        terms, fields, joins, relations = {}, {}, [], dict(query.relations)
        for name, old_name in self.columns.items():
            old = query.fields[old_name]
            origin, text = None if old.unscaled else old.origin, f"CAST({old.sql} AS TEXT)"
            if origin:
                cell = f"CAST({origin.sql} AS TEXT)"
                if origin.carries == "place":
                    indices, cells = pa.array(np.arange(len(origin.cells))), as_text(origin.cells)
                    table, relations[table] = relation_of({"umbel_place": indices, "umbel_cell": cells}, keyed=False)
                    joins.append(f" LEFT JOIN {table} ON {origin.sql} = {table}.umbel_place")
                    cell = f"{table}.umbel_cell"
                text = f"COALESCE(TRIM({cell}), {text})"
            # A date with no value may still be a key, such as infinity. A number with none is a blank.
            terms[name] = text if old.type == "date" else sql.cases([(f"{old.sql} IS NOT NULL", text)])
            fields[name] = replace(old.named(name), type="text", unscaled="", origin=origin)
        return replace(selecting(query, query.fields | fields, terms, join="".join(joins)), relations=relations)


class Draw(PlanPart):
    """Draws rows with replacement from each stratum."""

    op: Literal["draw"] = "draw"
    stratum: Expression  # a place in `draws`
    draws: list[int]
    seed: int

    def apply(self, query: Query) -> Query:
        require(query, self.stratum)
        total = sum(self.draws)
        query = with_room_for(query, total)
        counts, strata = pa.array(self.draws), pa.array(range(len(self.draws)))
        bounds = {"umbel_stratum": strata, "umbel_count": counts, "umbel_stop": pc.cumulative_sum(counts)}
        table, relation = relation_of(bounds, keyed=False)
        placed = f"SELECT *, {self.stratum} AS umbel_stratum FROM {query.table}"
        ranked = (
            f"SELECT *, ROW_NUMBER() OVER (PARTITION BY umbel_stratum ORDER BY {ROW}) - 1 AS umbel_place "
            f"FROM ({placed}) AS umbel_placed"
        )
        sizes = f"SELECT umbel_stratum, COUNT(*) AS umbel_size FROM ({placed}) AS umbel_placed GROUP BY umbel_stratum"
        draws = (
            f"SELECT umbel_draw, {table}.umbel_stratum AS umbel_from, "
            f"CAST(FLOOR({sql.uniform(self.seed, 'umbel_draw')} * umbel_size) AS BIGINT) AS umbel_drawn "
            f"FROM RANGE({total}) AS umbel_draws(umbel_draw) "
            f"JOIN {table} ON umbel_draw >= umbel_stop - umbel_count AND umbel_draw < umbel_stop "
            f"JOIN ({sizes}) AS umbel_sizes ON umbel_sizes.umbel_stratum = {table}.umbel_stratum"
        )
        columns = ", ".join([*query.selected(), *(field.sql for field in query.fields.values())])
        text = (
            f"SELECT {ROW} * {total} + umbel_draw AS {ROW}, {columns} FROM ({ranked}) AS umbel_ranked "
            f"JOIN ({draws}) AS umbel_draws ON umbel_stratum = umbel_from AND umbel_place = umbel_drawn"
        )
        spread, relations = query.spread * total, {**query.relations, table: relation}
        return replace(query, sql=text, key_limit=query.key_limit * total, spread=spread, relations=relations)


def selecting(
    query: Query,
    fields: dict[str, Field],
    terms: Mapping[str, str],
    key: str = ROW,
    join: str = "",
    carriers: Mapping[str, str] | None = None,
) -> Query:
    """`terms` has the SQL of the fields, and `carriers` of the bare columns, that are not simply carried over."""
    new = carriers or {}
    bare = [f"{new[name]} AS {name}" if name in new else name for name in query.selected(fields.values())]
    columns = [f"{terms[name]} AS {field.sql}" if name in terms else field.sql for name, field in fields.items()]
    selected = ", ".join([key if key == ROW else f"{key} AS {ROW}", *bare, *columns])
    return replace(query, sql=f"SELECT {selected} FROM {query.table}{join}", fields=fields)


def with_room_for(query: Query, copies: int) -> Query:
    """Closes the gaps between the keys if multiplying them would overflow."""
    if query.key_limit * copies < _LARGEST_KEY:
        return query
    dense = selecting(query, query.fields, {}, f"ROW_NUMBER() OVER (ORDER BY {ROW}) - 1")
    return replace(dense, key_limit=query.size).as_new_rows()


def require(query: Query, *expressions: str) -> None:
    """These decide which rows there are, so none may be in doubt."""
    if doubt := query.doubt_in(*expressions):
        raise UmbelError(doubt)


def _array(cells: list[Cell]) -> pa.Array:
    try:
        array = pa.array(cells)
    except (pa.ArrowException, OverflowError):
        raise UmbelError("A lookup's column mixes values of several types.") from None
    return array.cast(pa.large_string()) if sql.kind_of_array(array) == "text" else array
