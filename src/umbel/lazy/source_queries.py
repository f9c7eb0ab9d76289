"""Makes a query of a source. Large Parquet and DuckDB tables are scanned in place, and the rest are in memory."""

import itertools
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.lazy import embedded, sql
from umbel.lazy.embedded import OnDisk
from umbel.lazy.fields import SQL_TYPES, Field, standard
from umbel.lazy.origins import Carriers, Origin
from umbel.lazy.query import Query
from umbel.lazy.remote import WHOLE_ROW, Remote
from umbel.lazy.sql import ROW, FieldType
from umbel.tables.arrow.conversions import PER_SECOND, as_text, cast_like, standard_values
from umbel.tables.arrow.text import as_contiguous, is_text
from umbel.tables.formats import databases
from umbel.tables.formats.parquet import cells_of_parquet
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.inference.spelling import BLANKS, rough_number
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import parse_options_of
from umbel.tables.table import Cells, Column, Declared, Reading, Table

TableSource: TypeAlias = Table | OnDisk | Remote

_MOST_VALUES_TYPED = 200_000

_relation_numbers = itertools.count()


def relation_of(columns: Mapping[str, pa.Array], keyed: bool = True) -> tuple[str, pa.Table]:
    """A name for SQL, and the Arrow table to bind to it. Names that start with `umbel_` are bare unless `keyed`."""
    arrays = {sql.engine_name(name) if keyed else name: array for name, array in columns.items()}
    key = {ROW: pa.array(np.arange(len(next(iter(arrays.values())))))} if keyed else {}
    return _new_name(), pa.table(key | arrays)


def _new_name() -> str:
    return f"umbel_table_{next(_relation_numbers)}"


def query_of(source: TableSource, reading: Mapping[str, Any]) -> Query:
    if isinstance(source, OnDisk):
        return query_of_file(source, parse_options_of(ReadOptions(**reading)))
    return query_of_table(source) if isinstance(source, Table) else query_of_remote(source)


def query_of_table(table: Table) -> Query:
    arrays = {
        column.name: column.cells if pa.types.is_boolean(column.cells.type) else column.values
        for column in table.columns
    }
    name, relation = relation_of(arrays)
    carriers = Carriers(name)
    fields = {}
    for column in table.columns:
        values = arrays[column.name]
        kind = sql.kind_of_array(values)
        field = Field(column.name, kind, column.doubt, column.remark, column.aside, column.describes)
        origin = None if _is_its_values(column, values) else Origin(carriers.add(ROW), "place", (column,))
        fields[column.name] = replace(field, origin=origin)
    selected = ", ".join(["*", *(f"{ROW} AS {carrier}" for carrier in carriers)])
    return Query(f"SELECT {selected} FROM {name}", fields, len(table), {name: relation}, weight=table.weight)


def _is_its_values(column: Column, values: pa.Array) -> bool:
    """A scaled column's cells are from before the scaling."""
    is_plain = column.declared in (None, Declared("Arrow")) and not column.is_date
    return bool(column.unscaled or (is_plain and column.cells.type == values.type and column.cells.equals(values)))


def query_of_remote(remote: Remote) -> Query:
    name = _new_name()
    return Query(f"SELECT * FROM {name}", remote.fields, remote.key_limit, {name: remote}, carried=(WHOLE_ROW,))


def query_of_file(file: OnDisk, spelling: ParseOptions) -> Query:
    """Its columns get the types and blanks that reading it into memory would give them."""
    name = _new_name()
    raw = Query(f"SELECT * FROM {name}", {}, 0, {name: file})
    (last,) = raw.totals([f"MAX({ROW})"])
    terms, fields, relations, joins = [ROW], {}, dict(raw.relations), []
    carriers = Carriers(name)
    engine_types = embedded.types(raw.sql, raw.relations)[1:]
    for column, engine_type, example in zip(file.names, engine_types, _examples(file, raw, engine_types), strict=True):
        term = cell = sql.column(column)
        field, kind = Field(column, "text"), example.cells.type
        if file.table and databases.is_read_as_text(engine_type):
            term = cell = f"CAST({term} AS TEXT)"
        elif pa.types.is_duration(kind):
            term, field = f"{term} / {sql.value(float(PER_SECOND[kind.unit]))}", Field(column, "number")
        elif getattr(kind, "extension_name", "") == "pandas.period":
            counts = raw.arrow(f"SELECT DISTINCT {term} FROM {raw.table}").column(0).combine_chunks()
            periods = _typed(column, as_text(cast_like(counts, example.cells)), spelling).values
            lookup, relations[lookup] = relation_of({"umbel_from": counts, "umbel_to": periods}, False)
            joins.append(f" LEFT JOIN {lookup} ON {term} = {lookup}.umbel_from")
            term, field = f"{lookup}.umbel_to", Field(column, sql.kind_of_array(periods))
        elif engine_type != "VARCHAR":
            term, field_type = _declared(raw, term, engine_type, spelling.of_column(column))
            field = Field(column, field_type)
        elif len(written := _values(raw, term)) > _MOST_VALUES_TYPED:
            term, field = _by_sample(raw, typed := _typed(column, written, spelling), spelling.of_column(column))
            example = replace(typed, declared=example.declared) if is_text(example.cells) else example
        else:
            typed = _typed(column, written, spelling)
            remark = re.sub(r" \(row [\d,]+\)", "", typed.remark)
            field = Field(column, sql.kind_of_array(typed.values), typed.doubt, remark)
            example = replace(typed, declared=example.declared) if is_text(example.cells) else example
            if not typed.values.equals(typed.cells):
                lookup, relations[lookup] = relation_of({"umbel_from": typed.cells, "umbel_to": typed.values}, False)
                joins.append(f" LEFT JOIN {lookup} ON {term} = {lookup}.umbel_from")
                term = f"{lookup}.umbel_to"
        terms.append(f"{term} AS {sql.column(column)}")
        fields[column] = replace(field, origin=Origin(carriers.add(cell), "cell", (example,)))
    terms += [f"{cell} AS {carrier}" for carrier, cell in carriers.items()]
    return Query(f"SELECT {', '.join(terms)} FROM {name}{''.join(joins)}", fields, (last or 0) + 1, relations)


def _examples(file: OnDisk, raw: Query, engine_types: list[str]) -> list[Column]:
    """Columns with the file's own types, and hardly any cells."""
    if file.text:
        arrays, declared = [pa.array([], pa.large_string())] * len(file.names), {}
    elif file.table:
        terms = map(databases.lossless_sql, map(sql.column, file.names), engine_types)
        arrays = raw.arrow(f"SELECT {', '.join(terms)} FROM {raw.table} LIMIT 1").columns
        declared = {name: Declared("DuckDB", kind) for name, kind in zip(file.names, engine_types, strict=True)}
    else:
        first = cells_of_parquet(file.path, only_first_row=True)
        arrays = [first.originals.get(name, array) for name, array in zip(first.names, first.arrays, strict=True)]
        declared = {name: first.declared.get(name, Declared("Arrow")) for name in file.names}
    return [
        Column(name, standard_values(cells), cells, declared=declared.get(name))
        for name, cells in zip(file.names, map(as_contiguous, arrays), strict=True)
    ]


def _declared(raw: Query, term: str, engine_type: str, spelling: ParseOptions) -> tuple[str, FieldType]:
    if engine_type in ("UBIGINT", "HUGEINT") or engine_type.endswith(",0)"):
        if (largest := raw.totals([f"MAX(ABS({term}))"])[0] or 0) >= 2**63:
            return f"CAST({term} AS TEXT)", "text"
        term, engine_type = (f"CAST({term} AS BIGINT)", "BIGINT") if largest >= 2**53 else (term, engine_type)
    if engine_type == "INTERVAL":
        return f"EPOCH({term})", "number"
    # Through text, so that a float32 39.1 does not become 39.099998.
    term, kind = standard(f"CAST({term} AS TEXT)" if engine_type == "FLOAT" else term, engine_type)
    if kind == "date":
        return f"CASE WHEN {term} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999' THEN {term} END", kind
    if kind not in ("integer", "number"):
        return term, kind
    blanks = [sql.value(number) for word in spelling.missing if (number := rough_number(word)) is not None]
    if kind == "number":
        blanks.append("CAST('NaN' AS DOUBLE)")
    return (f"CASE WHEN {term} NOT IN ({', '.join(blanks)}) THEN {term} END" if blanks else term), kind


def _values(raw: Query, term: str) -> pa.Array:
    """A column's different values, the commonest first."""
    counted = f"SELECT {term} FROM {raw.table} WHERE {term} IS NOT NULL GROUP BY 1 ORDER BY COUNT(*) DESC, 1"
    return raw.arrow(f"{counted} LIMIT {_MOST_VALUES_TYPED + 1}").column(0).combine_chunks().cast(pa.large_string())


def _typed(name: str, written: pa.Array, spelling: ParseOptions) -> Column:
    if not len(written):
        return Column(name, written, written)
    (typed,) = typed_columns(Cells([name], [written], Reading("Parquet")), spelling)
    if sql.kind_of_array(typed.values) != "text":
        return typed
    # Of spellings that differ only in letter case, the commonest stands for all.
    commonest: dict[str, str] = {}
    pairs = zip(typed.values.to_pylist(), written.to_pylist(), strict=True)
    values = [value and commonest.setdefault(value, cell.strip()) for value, cell in pairs]
    return replace(typed, values=pa.array(values, pa.large_string()))


def _by_sample(raw: Query, sample: Column, spelling: ParseOptions) -> tuple[str, Field]:
    """For a column with too many values to type one by one."""
    blanks = ", ".join(map(sql.value, sorted({"", *BLANKS, *(word.strip().lower() for word in spelling.missing)})))
    column = sql.column(sample.name)
    text = f"CASE WHEN LOWER(TRIM({column})) NOT IN ({blanks}) THEN TRIM({column}) END"
    kind = sql.kind_of_array(sample.values)
    if kind == "text":
        return text, Field(sample.name, "text")
    has_commas = sample.local_numbers and _differs_only_by_commas(sample)
    plain = f"REPLACE(REPLACE({text}, '.', '!'), ',', '.')" if has_commas else text
    typed, number = (f"TRY_CAST({plain} AS {SQL_TYPES[target]})" for target in (kind, "number"))
    unread = f"MIN(CASE WHEN {number if kind == 'integer' else typed} IS NULL THEN {text} END)"
    inexact = f"COUNT(CASE WHEN {typed} <> {number} THEN 1 END)" if kind == "integer" else "0"
    stray, fractions = raw.totals([unread, inexact])
    if stray is None and (has_commas or not sample.local_numbers):
        return (number, Field(sample.name, "number")) if fractions else (typed, Field(sample.name, kind))
    remark = f"It stays text because of the way that '{stray or sample.cells[0]}' is written. Convert it with derive."
    return text, Field(sample.name, "text", remark=remark)


def _differs_only_by_commas(sample: Column) -> bool:
    known = sample.cells.filter(sample.values.is_valid())
    with suppress(pa.ArrowInvalid):
        return bool(pc.replace_substring(known, ",", ".").cast(pa.float64()).equals(sample.values.drop_null()))
    return False
