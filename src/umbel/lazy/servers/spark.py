"""A Spark session."""

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from umbel.core import sessions
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.dialects.dialect import Relation
from umbel.lazy.dialects.spark import SPARK
from umbel.lazy.dialects.translation import kinds_of_arrow
from umbel.lazy.remote import Server

_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_numbers = itertools.count()
_sent: dict[tuple[int, int], Relation] = {}


@dataclass(frozen=True)
class Spark(Server):
    session: Any

    dialect = SPARK
    title = "Spark"

    def view_of(self, frame: Any, owner: object | None = None) -> str:
        """A name for SQL. The view goes when `owner` does."""
        frame.createOrReplaceTempView(name := f"umbel_view_{next(_numbers)}")
        if owner is not None:
            weakref.finalize(owner, self._drop, name).atexit = False
        return name

    def _drop(self, view: str) -> None:
        with suppress(Exception):  # The session may have ended.
            self.session.catalog.dropTempView(view)

    def sent(self, rows: pa.Table) -> Relation:
        if (key := (id(self.session), id(rows))) not in _sent:
            kinds = kinds_of_arrow(rows)
            schema = ", ".join(f"{self.dialect.quote(name)} {self.dialect.types[kind]}" for name, kind in kinds.items())
            with translating_errors():
                view = self.view_of(self.session.createDataFrame(rows, schema), rows)
            _sent[key] = Relation(f"SELECT * FROM {view}", kinds)
            weakref.finalize(rows, _sent.pop, key)
        return _sent[key]

    def frame(self, native: str) -> Any:
        with translating_errors():
            return self.session.sql(native)

    def arrow(self, native: str, relations: Mapping[str, Any]) -> pa.Table:
        frame = self.frame(native)
        with translating_errors():
            return _standard(frame.toDF(*map(str, range(len(frame.columns)))).toArrow()).rename_columns(frame.columns)

    def batches(self, native: str, relations: Mapping[str, Any]) -> Iterator[pa.Table]:
        is_empty = True
        with translating_errors():
            for (blob,) in as_blobs(self.frame(native), lambda batches: map(packed, batches)).toLocalIterator(True):
                is_empty = False
                yield _standard(pa.ipc.open_stream(blob).read_all())
        if is_empty:
            yield self.arrow(f"SELECT * FROM ({native}) LIMIT 0", relations)

    def materialise(self, relation: Relation) -> Relation:
        view = self.view_of(self.cached(self.frame(relation.sql).coalesce(1)))
        return Relation(f"SELECT * FROM {view}", relation.kinds)

    def cached(self, frame: Any) -> Any:
        """On the executors, until the step ends."""

        @contextmanager
        def persisted() -> Iterator[Any]:
            try:
                yield frame.persist()
            finally:
                with suppress(Exception):
                    frame.unpersist()

        with sessions.session(next(_numbers), persisted) as kept:
            return kept

    def check_target(self, table: str, replace: bool) -> None:
        """Spark cannot swap a table for another at once, so it is never asked to replace one."""
        with translating_errors():
            if replace or (not _is_path(table) and self.session.catalog.tableExists(self._name(table))):
                cause = Hint("On Spark, {into} makes a new table.")
                raise UmbelError(cause, "into", remedy=f"Drop {shorten(table)} first, or choose another.")

    def create(self, table: str, native: str, replace: bool) -> None:
        self.check_target(table, replace)
        with translating_errors():
            writer = self.frame(native).write.mode("error")
            writer.parquet(table) if _is_path(table) else writer.saveAsTable(self._name(table))

    def _name(self, table: str) -> str:
        return ".".join(map(self.dialect.quote, table.split(".")))


def _is_path(table: str) -> bool:
    return "/" in table or table.endswith(".parquet")


def as_blobs(frame: Any, work: Callable[[Iterator[Any]], Iterable[bytes]]) -> Any:
    """`work` takes the Arrow batches of each partition, on its executor."""

    def in_partition(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow

        return (pyarrow.record_batch({"blob": pyarrow.array([blob], pyarrow.binary())}) for blob in work(batches))

    return frame.mapInArrow(in_partition, "blob binary")


@contextmanager
def in_small_batches(session: Any) -> Iterator[None]:
    """Batches that fit the processor's cache reach Python in half the time."""
    usual = session.conf.get(_BATCH_BYTES)
    session.conf.set(_BATCH_BYTES, "1m")
    try:
        yield
    finally:
        session.conf.set(_BATCH_BYTES, usual)


def packed(batch: pa.RecordBatch | pa.Table) -> bytes:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
        writer.write(batch)
    return bytes(sink.getvalue())


def _standard(rows: pa.Table) -> pa.Table:
    def standard_type(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_integer(kind):
            return pa.int64()
        return pa.large_string() if pa.types.is_string(kind) else kind

    return pa.table([column.cast(standard_type(column.type)) for column in rows.columns], rows.column_names)


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        if "No module named 'umbel'" in (words := str(error)):
            raise UmbelError("Spark's executors need Umbel installed.", remedy=Hint("Or give {compute=sql}.")) from None
        cause = words.partition("SQLSTATE")[0].strip().splitlines() or [type(error).__name__]
        raise UmbelError(f"Spark says: {shorten(sql.without_tags(' '.join(cause[:2])), 400).rstrip('. ')}.") from error
