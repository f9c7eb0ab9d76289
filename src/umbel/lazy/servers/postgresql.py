"""A PostgreSQL server. All reading is done in one read-only transaction, and writing in another on its snapshot."""

import itertools
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import psycopg
import pyarrow as pa
from psycopg import errors

from umbel.core import sessions
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.hints import Hint
from umbel.core.secrets import without_passwords
from umbel.lazy import sql
from umbel.lazy.dialects.dialect import Relation
from umbel.lazy.dialects.postgresql import POSTGRESQL
from umbel.lazy.remote import Server
from umbel.tables.arrow.conversions import as_text, is_binary, is_date, python_cells
from umbel.tables.engine import identifier
from umbel.tables.writing.cell_forms import ColumnForms

_CELLS_IN_A_BATCH, _LONGEST_NAME = 500_000, 63
# Compiling a long expression just in time takes seconds for each query. Ours are worth workers on small tables.
_SETTINGS = """SET LOCAL jit = off; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
    SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on;
    SET LOCAL IntervalStyle = 'postgres'; SET LOCAL bytea_output = 'hex';
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL min_parallel_table_scan_size = '512kB'"""
_USUAL: dict[str, object] = {"application_name": "umbel", "client_encoding": "utf8", "connect_timeout": 15}
_USUAL |= {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_ARROW_TYPES = {16: pa.bool_(), 25: pa.large_string(), 701: pa.float64(), 1082: pa.date32(), 1114: pa.timestamp("us")}
_ARROW_TYPES |= dict.fromkeys((20, 21, 23), pa.int64())
_NUMERIC = 1700

_numbers = itertools.count()
_readers: set[int] = set()  # the servers' processes that hold this one's reading sessions


@dataclass(frozen=True)
class PostgreSQL(Server):
    _place: str = field(repr=False)  # the address, after its scheme

    dialect = POSTGRESQL

    @property
    def title(self) -> str:  # type: ignore[override]
        return without_passwords(f"postgresql://{self._place}")

    def ask(self, native: str, values: Sequence[object] | Mapping[str, object] | None = None) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            return list(cursor.execute(native, values).fetchall())

    def described(self, native: str) -> tuple[list[Any], list[str]]:
        """The columns that a query would give, and their types as SQL names them."""
        with self._cursor() as cursor:
            columns = list(cursor.execute(f"{native} LIMIT 0").description)
            types = [column.type_code for column in columns], list(map(cursor.pgresult.fmod, range(len(columns))))
        named = "SELECT FORMAT_TYPE(type, modifier) FROM UNNEST(%s::OID[], %s::INTEGER[]) AS types(type, modifier)"
        return columns, [name for (name,) in self.ask(named, types)]

    def arrow(self, native: str, relations: Mapping[str, Any]) -> pa.Table:
        with self._cursor() as cursor:
            return _as_arrow(cursor.execute(native).fetchall(), cursor.description)

    def batches(self, native: str, relations: Mapping[str, Any]) -> Iterator[pa.Table]:
        with self._cursor(f"umbel_rows_{next(_numbers)}") as cursor:
            size = max(_CELLS_IN_A_BATCH // len(cursor.execute(native).description), 1)
            yield _as_arrow(rows := cursor.fetchmany(size), cursor.description)
            while len(rows) == size and (rows := cursor.fetchmany(size)):
                yield _as_arrow(rows, cursor.description)

    def materialise(self, relation: Relation) -> Relation:
        """A read-only transaction can make no table, but it can keep each column as an array in a setting."""
        settings = {name: f"'umbel.held_{next(_numbers)}'" for name in relation.kinds}
        kept = [
            f"LENGTH(SET_CONFIG({key}, COALESCE(ARRAY_AGG({identifier(name)})::TEXT, '{{}}'), TRUE))"
            for name, key in settings.items()
        ]
        self.ask(f"SELECT {', '.join(kept)} FROM ({relation.sql}) AS umbel_rows")
        arrays = [
            f"CURRENT_SETTING({settings[name]})::{self.dialect.types[kind]}[]" for name, kind in relation.kinds.items()
        ]
        terms = [f"UNNEST({array}) AS {identifier(name)}" for array, name in zip(arrays, settings, strict=True)]
        return Relation(f"SELECT {', '.join(terms)}", relation.kinds)

    def check_target(self, table: str, replace: bool) -> None:
        target = self._target(table)
        # A table that a query or a view has read stays locked, whichever address and role reached it.
        (exists, is_read, is_replica, may_create), *_ = self.ask(
            """SELECT TO_REGCLASS(%(whole)s) IS NOT NULL,
                EXISTS (SELECT FROM pg_locks JOIN pg_database ON oid = database AND datname = CURRENT_DATABASE()
                    WHERE pid = ANY(%(readers)s::INTEGER[]) AND TO_REGCLASS(%(whole)s) IN (
                        SELECT relation UNION SELECT PG_PARTITION_ANCESTORS(relation)::OID)),
                PG_IS_IN_RECOVERY(), HAS_SCHEMA_PRIVILEGE((PARSE_IDENT(%(whole)s))[1], 'CREATE')""",
            {"whole": target, "readers": sorted(_readers)},
        )
        if is_replica:
            raise UmbelError(
                f"{self.title} is a read-only replica.", "into", remedy="Use the primary server, or write a file."
            )
        if is_read:
            cause = f"Writing the table {shorten(table)} would replace the input."
            raise UmbelError(cause, "into", remedy=Hint("Choose another {into}."))
        if exists and not replace:
            raise UmbelError(
                f"There is already a table {shorten(table)}.", "replace", remedy=Hint("To replace it, give {replace}.")
            )
        if not may_create:
            raise UmbelError(f"This role has no permission to create {target} on {self.title}.", "into")
        if exists:
            self._check_replaceable(table, target)
        try:
            with self._connected(read_only=False):
                pass
        except UmbelError as error:
            raise error.restated(
                "Writing a table takes a second connection, beside the one that reads. ", "into"
            ) from None

    def _check_replaceable(self, table: str, target: str) -> None:
        ((is_table, is_owner, has_views),) = self.ask(
            """SELECT relkind IN ('r', 'p'), PG_HAS_ROLE(relowner, 'USAGE') OR PG_HAS_ROLE(nspowner, 'USAGE'),
                EXISTS (SELECT FROM pg_depend WHERE refobjid = c.oid AND classid = 'pg_rewrite'::REGCLASS
                    AND deptype = 'n')
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = TO_REGCLASS(%s)""",
            [target],
        )
        if not is_table or not is_owner or has_views:
            cause = "it is no table" if not is_table else "a view depends on it" if is_owner else "another role owns it"
            raise UmbelError(
                f"Cannot replace {shorten(table)}: {cause}.", "into", remedy=Hint("Choose another {into}.")
            )

    def create(self, table: str, native: str, replace: bool) -> None:
        with sessions.shared():
            self.ask(f"SELECT FROM ({native}) AS umbel_rows LIMIT 0")  # This locks the tables that it reads.
            with self._replacing(table, replace) as (connection, target):
                connection.execute(f"CREATE TABLE {target} AS {native}", binary=True)

    def check_names(self, names: Iterable[str]) -> None:
        if too_long := [name for name in names if len(name.encode()) > _LONGEST_NAME]:
            raise UmbelError(
                f"PostgreSQL would cut the name '{shorten(too_long[0])}' short.", remedy="Rename it with select."
            )

    def upload(self, table: str, batches: Iterable[pa.Table], forms: ColumnForms, replace: bool) -> None:
        with sessions.shared():
            first = next(pieces := iter(batches))
            self.check_names(first.column_names)
            columns = ", ".join(f"{identifier(field.name)} {self._type_for(field, forms)}" for field in first.schema)
            with self._replacing(table, replace) as (connection, target):
                connection.execute(f"CREATE TABLE {target} ({columns})", binary=True)
                with connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
                    for batch in itertools.chain([first], pieces):
                        arrays = (as_text(array) if is_date(array.type) else array for array in batch.columns)
                        for row in zip(*map(python_cells, arrays), strict=True):
                            copy.write_row(row)

    def _type_for(self, field: pa.Field, forms: ColumnForms) -> str:
        """The column's own type, if it came from PostgreSQL and this server knows the type."""
        declared, kind = forms.type_in("PostgreSQL", field.name), field.type
        if declared and self.ask("SELECT TO_REGTYPE(%s) IS NOT NULL", [declared])[0][0]:
            return declared
        if pa.types.is_decimal(kind):
            return f"NUMERIC({kind.precision}, {kind.scale})"
        if pa.types.is_timestamp(kind):
            return "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
        tests = {
            "NUMERIC(20)": pa.types.is_uint64,
            "BIGINT": pa.types.is_integer,
            "FLOAT8": pa.types.is_floating,
            "BOOLEAN": pa.types.is_boolean,
            "DATE": pa.types.is_date,
            "INTERVAL": lambda kind: pa.types.is_duration(kind) or pa.types.is_interval(kind),
            "BYTEA": is_binary,
        }
        return next((name for name, test in tests.items() if test(kind)), "TEXT")

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """A transaction that is committed if the block ends well."""
        with self._translating_errors(), self._connected(read_only=False) as connection:
            yield connection
            connection.commit()

    @contextmanager
    def _replacing(self, table: str, replace: bool) -> Iterator[tuple[Any, str]]:
        with sessions.shared():
            self.check_target(table, replace)
            with (
                self._session() as (_, _, snapshot),
                self._translating_errors(),
                self._connected(False, snapshot) as connection,
            ):
                connection.execute("SET LOCAL lock_timeout = '30s'")
                if replace:
                    connection.execute(f"DROP TABLE IF EXISTS {self._target(table)}", binary=True)
                yield connection, self._target(table)
                connection.commit()

    def _target(self, table: str) -> str:
        """What comes before a dot is a schema."""
        schema, dot, name = without_quotes(table).partition(".")
        if dot:
            schemas = (known for (known,) in self.ask("SELECT nspname::TEXT FROM pg_namespace"))
            schema = pick_name(schema, schemas, "schema")
        else:
            schema, name = self.ask("SELECT CURRENT_SCHEMA()::TEXT")[0][0], schema
        if not schema or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise UmbelError(f"Name the table as SCHEMA.NAME, with at most {_LONGEST_NAME} bytes in the name.", "into")
        return f"{identifier(schema)}.{identifier(name)}"

    def _session(self) -> AbstractContextManager[tuple[Any, Any, str]]:
        @contextmanager
        def opened() -> Iterator[tuple[Any, Any, str]]:
            with self._connected(read_only=True) as connection:
                snapshot, process = connection.execute("SELECT PG_EXPORT_SNAPSHOT(), PG_BACKEND_PID()").fetchone()
                _readers.add(process)
                try:
                    yield connection, threading.RLock(), snapshot
                finally:
                    _readers.discard(process)

        return sessions.session(self, opened)

    @contextmanager
    def _cursor(self, name: str = "") -> Iterator[Any]:
        """A binary cursor takes one statement only. The savepoint keeps the snapshot alive after an error."""
        with (
            self._translating_errors(),
            self._session() as (connection, lock, _),
            lock,
            connection.transaction(),
            connection.cursor(name, binary=True) as cursor,
        ):
            yield cursor

    @contextmanager
    def _connected(self, read_only: bool, snapshot: str | None = None) -> Iterator[Any]:
        # The name and the password are kept from libpq's parser, which quotes what it cannot read, and takes what
        # follows any @ for the host.
        setting = re.search(r"(?<=[?&])password=([^&]*)&?", self._place)
        place = self._place.replace(setting[0], "").rstrip("?&") if setting else self._place
        front, _, settings = self.title.partition("?")
        user, *behind = place.rsplit("@", settings.count("@") + 1) if "@" in front else ("", place)
        rest = "@".join(behind)
        name, _, password = user.partition(":")
        credentials = {"user": name, "password": setting[1] if setting else password}
        uri = f"postgresql://{rest.replace('@', '%40')}"
        try:
            given: dict[str, Any] = _USUAL | psycopg.conninfo.conninfo_to_dict(uri)
            given |= {key: unquote(text) for key, text in credentials.items() if text}
        except (psycopg.Error, UnicodeError):
            raise UmbelError(f"{self.title} is not an address that PostgreSQL can read.") from None
        try:
            connection: Any = psycopg.connect(prepare_threshold=None, **given)
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
            hint = " Put the password in PGPASSWORD or .pgpass." if "no password" in cause else ""
            raise UmbelError(f"Cannot connect to {self.title}: {cause.removeprefix('fe_sendauth: ')}.{hint}") from None
        try:
            connection.isolation_level, connection.read_only = psycopg.IsolationLevel.REPEATABLE_READ, read_only
            connection.execute((f"SET TRANSACTION SNAPSHOT {sql.value(snapshot)}; " if snapshot else "") + _SETTINGS)
            # Then the server ends a query whose client has gone. Not every server can.
            with suppress(errors.InvalidParameterValue, errors.UndefinedObject), connection.transaction():
                connection.execute("SET LOCAL client_connection_check_interval = '1s'")
            yield connection
        finally:
            connection.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = sql.without_tags(error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")
            is_cut_off = isinstance(error, psycopg.OperationalError) and not error.sqlstate
            if is_cut_off or isinstance(error, errors.AdminShutdown):
                raise UmbelError(
                    f"Lost the connection to {self.title}: {cause}. No table was left half-written."
                ) from None
            raise UmbelError(f"PostgreSQL says: {shorten(cause, 300)}.") from None


def without_quotes(table: str) -> str:
    """A name as psql takes it, such as "Sales"."Orders"."""
    return table.replace('"', "") if re.fullmatch(r'(?:(?:"[^"]+"|\w+)\.)?(?:"[^"]+"|\w+)', table) else table


def _as_arrow(rows: list[tuple[Any, ...]], description: Sequence[psycopg.Column]) -> pa.Table:
    arrays = []
    for cells, column in zip(zip(*rows, strict=True) if rows else [()] * len(description), description, strict=True):
        if column.type_code == _NUMERIC:
            cells = tuple(map(_plain, cells))
        arrays.append(pa.array(cells, _ARROW_TYPES.get(column.type_code)))
    return pa.table(arrays, [column.name for column in description])


def _plain(number: Decimal | None) -> float | None:
    if number is None:
        return None
    return int(number) if number == number.to_integral() and abs(number) < 2**63 else float(number)
