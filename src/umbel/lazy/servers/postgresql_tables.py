"""Opens a table or a query on PostgreSQL. No row is read."""

import re
from dataclasses import replace

import pyarrow as pa
from psycopg import Column as Description

from umbel.core.errors import UmbelError, listing, pick_name, shorten
from umbel.core.hints import Hint
from umbel.lazy.remote import Remote
from umbel.lazy.servers.columns import ServerColumn, example_of, normalised_columns, relation_of
from umbel.lazy.servers.postgresql import PostgreSQL, without_quotes
from umbel.tables.engine import identifier
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import parse_options_of
from umbel.tables.table import Column, Declared

_TABLES = """SELECT c.oid, n.nspname::TEXT, c.relname::TEXT, PG_TABLE_IS_VISIBLE(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY 2, 3"""
_FACTS = """SELECT c.relkind IN ('r', 'm') AND NOT c.relhassubclass, ARRAY(
        SELECT a.attname::TEXT FROM pg_index i JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY(i.indkey)
        WHERE i.indrelid = c.oid AND i.indisprimary ORDER BY a.attnum), c.relkind = 'p'
    FROM pg_class c WHERE c.oid = %s"""
_WHOLE_NUMBERS, _BOOLEAN, _REAL, _DOUBLE, _NUMERIC, _MONEY, _INTERVAL = (20, 21, 23), 16, 700, 701, 1700, 790, 1186
_DATES = (1082, 1114, 1184)
_ARROW_TYPES = {16: pa.bool_(), 17: pa.large_binary(), 20: pa.int64(), 21: pa.int16(), 23: pa.int32()}
_ARROW_TYPES |= {700: pa.float64(), 701: pa.float64()}
_ARROW_TYPES |= {1082: pa.date32(), 1114: pa.timestamp("us"), 1184: pa.timestamp("us", "UTC")}
_DIGITS_OF_A_DECIMAL = 38
_LAST_SEMICOLON = re.compile(r";[\s;]*(?:--[^\n']*\s*)*\Z")
_LARGEST_KEY, _EXACT_DIGITS = 2**40, 18
_PLACE_ON_DISK = "(umbel_stored.ctid::TEXT::POINT)[0]::BIGINT * 2048 + (umbel_stored.ctid::TEXT::POINT)[1]::BIGINT"


def open_table(server: PostgreSQL, request: ReadOptions) -> Remote:
    is_plain, is_partitioned, primary_key = False, False, []
    if request.query is not None:
        name, stored = "query", f"({_LAST_SEMICOLON.sub('', request.query)}\n) AS umbel_stored"
    else:
        name, (oid, schema, table) = _choose_table(server, request.table)
        stored = f"{identifier(schema)}.{identifier(table)} AS umbel_stored"
        ((is_plain, primary_key, is_partitioned),) = server.ask(_FACTS, [oid])
    described, types = server.described(f"SELECT * FROM {stored}")
    names = [column.name for column in described]
    if repeated := [column for index, column in enumerate(names) if column in names[:index]]:
        raise UmbelError(
            f"The query has two columns named '{shorten(repeated[0])}'.", "query", remedy="Rename one with AS."
        )
    if not described:
        raise UmbelError(f"{name} has no columns.")
    columns = [
        replace(_stored(column, [column.name] == primary_key), example=_example(column, declared))
        for column, declared in zip(described, types, strict=True)
    ]
    columns = normalised_columns(server, stored, columns)
    key, limit = _key(server, stored, columns, is_plain, is_partitioned)
    relation, fields, stored_names = relation_of(
        server.dialect, stored, key, columns, parse_options_of(request).missing
    )
    keys = tuple(name for name, own in stored_names.items() if own in primary_key)
    return Remote(server, name, relation, fields, limit, "PostgreSQL", stored_names, keys)


def tables_of(server: PostgreSQL) -> tuple[dict[str, tuple[int, str, str]], dict[str, tuple[int, str, str]]]:
    """By their shortest names, and by their full ones."""
    rows = server.ask(_TABLES)
    tables = {name if is_visible else f"{schema}.{name}": (oid, schema, name) for oid, schema, name, is_visible in rows}
    return tables, {f"{schema}.{name}": (oid, schema, name) for oid, schema, name, _ in rows}


def _choose_table(server: PostgreSQL, requested: str | None) -> tuple[str, tuple[int, str, str]]:
    tables, in_full = tables_of(server)
    if requested is None and len(tables) != 1:
        have = f"has several tables: {listing(tables)}" if tables else "has no tables"
        raise UmbelError(f"{server.title} {have}.", "table", remedy=Hint("Choose one with {table}, or give {query}."))
    requested = requested if not requested or requested in tables else without_quotes(requested)
    known = in_full | tables if "." in (requested or "") else tables
    name = next(iter(tables)) if requested is None else pick_name(requested, known, "table")
    return name, known[name]


def _stored(column: Description, is_key: bool) -> ServerColumn:
    cell, code, aside = f"umbel_stored.{identifier(column.name)}", column.type_code, "the primary key" if is_key else ""
    is_whole_decimal = code == _NUMERIC and column.scale == 0 and (column.precision or 99) <= _EXACT_DIGITS
    if code in _WHOLE_NUMBERS or is_whole_decimal:
        return ServerColumn(column.name, f"{cell}::BIGINT", "integer", aside)
    if code == _NUMERIC and not column.scale and not is_key:
        return ServerColumn(column.name, cell, "number", aside, is_decimal=True)
    # A real goes through text, so that 39.1 does not become 39.099998.
    steps = {
        _REAL: f"{cell}::TEXT",
        _DOUBLE: cell,
        _MONEY: f"{cell}::NUMERIC",
        _INTERVAL: f"EXTRACT(EPOCH FROM {cell})",
    }
    if number := steps.get(code, cell if code == _NUMERIC and not is_key else None):
        return ServerColumn(column.name, f"{number}::FLOAT8", "number", aside)
    if code in _DATES:
        in_range = f"{cell} >= '0001-01-01' AND {cell} < '10000-01-01'"
        return ServerColumn(column.name, f"CASE WHEN {in_range} THEN {cell}::TIMESTAMP END", "date", aside)
    if code == _BOOLEAN:
        return ServerColumn(column.name, cell, "boolean", aside)
    return ServerColumn(column.name, f"{cell}::TEXT", "text", aside)


def _example(column: Description, declared: str) -> Column:
    arrow_type = _ARROW_TYPES.get(column.type_code, pa.large_string())
    if column.type_code == _NUMERIC:
        has_decimal = 0 <= (column.scale or 0) <= (column.precision or 99) <= _DIGITS_OF_A_DECIMAL
        arrow_type = pa.decimal128(column.precision, column.scale) if has_decimal else arrow_type
    return example_of(column.name, arrow_type, Declared("PostgreSQL", declared))


def _key(
    server: PostgreSQL, stored: str, columns: list[ServerColumn], is_plain: bool, is_partitioned: bool
) -> tuple[str, int]:
    """A whole-number primary key; else the row's place on disk; else its rank, which costs a sort when it is used."""
    primary = next((column.sql for column in columns if column.aside and column.kind == "integer"), None)
    if primary and (is_plain or is_partitioned):
        uncast = primary.removesuffix("::BIGINT")  # So that the index answers.
        ((least, most),) = server.ask(f"SELECT MIN({uncast})::BIGINT, MAX({uncast})::BIGINT FROM {stored}")
        if least is not None and most - least < _LARGEST_KEY:
            return f"{primary} - ({least})", most - least + 1
    if is_plain:
        return _PLACE_ON_DISK, 2**43
    return f"ROW_NUMBER() OVER (ORDER BY {', '.join(column.sql for column in columns)}) - 1", _LARGEST_KEY
