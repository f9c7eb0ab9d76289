"""The operation that makes one row of each group."""

from dataclasses import replace
from typing import Literal, TypeAlias

from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.fields import Field, standard
from umbel.lazy.origins import Carriers, Origin
from umbel.lazy.plans.operations import Expression, PlanPart, require
from umbel.lazy.plans.tracing import traced
from umbel.lazy.query import Query
from umbel.lazy.sql import ROW

Function: TypeAlias = Literal[
    "count", "distinct", "sum", "mean", "median", "sd", "min", "max", "mode", "first", "last", "only"
]

# Compensated sums come out the same in whatever order the threads add them.
_TEMPLATES = {
    "count": "COUNT({})",
    "distinct": "COUNT(DISTINCT {})",
    "sum": "FSUM({})",
    "mean": "FAVG({})",
    "median": "MEDIAN({})",
    "sd": "STDDEV_SAMP({})",
    "min": "MIN({})",
    "max": "MAX({})",
    "mode": "MODE({})",  # DuckDB's breaks ties at random, so a join stands in for it there.
    "only": "MAX({})",
    "first": f"ARG_MIN({{}}, {ROW})",
    "last": f"ARG_MAX({{}}, {ROW})",
}
_FOR_A_TYPE = {("sum", "integer"): "CAST(SUM({}) AS BIGINT)", ("mean", "date"): "AVG({})"}


class Aggregate(PlanPart):
    """Groups come in the order of their first rows, and blank keys form one too. Functions pass over blanks."""

    op: Literal["aggregate"] = "aggregate"
    by: list[str]
    columns: dict[str, tuple[Function, Expression]]

    def apply(self, query: Query) -> Query:
        keys = [sql.column(name) for name in self.by]
        require(query, *keys)
        carriers = Carriers(query.sql)
        fields = {name: replace(key, origin=_of_key(key, carriers)) for name in self.by for key in [query.fields[name]]}
        texts = [f"({of})" for _, of in self.columns.values()]
        inner, outer, joins = [f"MIN({ROW}) AS {ROW}", *keys], [ROW, *keys], []
        types = query.types_of(texts) if texts else []
        for index, (name, (function, _)) in enumerate(self.columns.items()):
            of, kind = standard(texts[index], types[index])
            if kind == "boolean" and function in ("sum", "mean", "median", "sd"):
                of, kind = sql.cases([(of, "1"), (f"NOT {of}", "0")]), "integer"
            if function == "mode" and not (query.server and query.server.dialect.name != "duckdb"):
                joins.append(self._commonest(query, of, index))
            else:
                template = _FOR_A_TYPE.get((function, kind), _TEMPLATES[function])
                widens = function in ("mean", "median", "sd") and kind == "integer"
                inner.append(f"{template.format(f'CAST({of} AS DOUBLE)' if widens else of)} AS umbel_{index}")
            if function in ("count", "distinct"):
                kind = "integer"
            elif function in ("mean", "median", "sd") and kind != "date":
                kind = "number"
            outer.append(f"umbel_{index} AS {sql.column(name)}")
            origin = _of_pick(query, function, texts[index], kind == "text", carriers)
            fields[name] = Field(name, kind, query.doubt_in(of), origin=origin)
        inner += [f"{term} AS {name}" for name, term in carriers.items()]
        outer += carriers
        grouped = f"SELECT {', '.join(inner)} FROM {query.table} GROUP BY {', '.join(keys)}"
        text = f"SELECT {', '.join(outer)} FROM ({grouped}) AS umbel_groups{''.join(joins)}"
        return replace(query, sql=text, fields=fields, weight=None).as_new_rows().materialise_if_large()

    def verify(self, query: Query) -> None:
        """'only' takes a group's one value, and must not pick one of several."""
        if not (counts := [f"COUNT({of}) > 1" for function, of in self.columns.values() if function == "only"]):
            return
        keys = ", ".join(map(sql.column, self.by))
        having = f"HAVING {sql.chained('OR', counts)} ORDER BY MIN({ROW}) LIMIT 1"
        for row in query.ask(f"SELECT {keys} FROM {query.table} GROUP BY {keys} {having}"):
            cells = zip(self.by, row, strict=True)
            where = ", ".join(f"{shorten(name)} {shorten(str(cell), 30)}" for name, cell in cells)
            cause = f"Several rows give a value for one cell of the pivot, as for {where}."
            raise UmbelError(cause, "function", remedy=Hint("Say how to combine them, such as with {function=sum}."))

    def _commonest(self, query: Query, of: str, index: int) -> str:
        """A join that brings each group's commonest value, and the least of several."""
        keys = [f"umbel_key_{number}" for number in range(len(self.by))]
        named = ", ".join(f"{sql.column(name)} AS {key}" for name, key in zip(self.by, keys, strict=True))
        listed, value, alias = ", ".join(keys), f"umbel_{index}", f"umbel_modes_{index}"
        rank = f"ROW_NUMBER() OVER (PARTITION BY {listed} ORDER BY COUNT(*) DESC, {value})"
        ranked = (
            f"SELECT {listed}, {value}, {rank} AS umbel_rank "
            f"FROM (SELECT {named}, {of} AS {value} FROM {query.table}) AS umbel_cells "
            f"WHERE {value} IS NOT NULL GROUP BY {listed}, {value}"
        )
        alike = " AND ".join(
            f"{sql.column(name)} IS NOT DISTINCT FROM {alias}.{key}" for name, key in zip(self.by, keys, strict=True)
        )
        return f" LEFT JOIN (SELECT * FROM ({ranked}) AS umbel_ranked WHERE umbel_rank = 1) AS {alias} ON {alike}"


def _of_key(key: Field, carriers: Carriers) -> Origin | None:
    """A key is spelled as in one of its rows. Of several spellings of a word, the usual one names the group."""
    origin = key.origin
    if origin is None or (key.type == "text" and origin.has_text and origin.carries == "place"):
        return None
    cell = f"MIN({origin.sql})"
    if key.type == "text" and origin.has_text:
        cell = f"COALESCE(MIN(CASE WHEN CAST({origin.sql} AS TEXT) = {key.sql} THEN {origin.sql} END), {cell})"
    return carriers.origin(origin, cell)


def _of_pick(query: Query, function: str, of: str, is_text: bool, carriers: Carriers) -> Origin | None:
    """Some functions only pick one of the group's cells."""
    trace = traced(query, of, is_text) if function in ("first", "last", "only") else None
    if not trace or trace[0].is_edited:
        return None
    origin, cell = trace
    template = _TEMPLATES["last" if function == "last" else "first"]
    return carriers.origin(origin, template.format(sql.cases([(f"{of} IS NOT NULL", cell)])))
