"""Opens a data frame, a Parquet path or a table on Spark."""

import io
import os
import sys
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import accumulate
from pathlib import Path, PurePath

from pyspark.sql import DataFrame, SparkSession, types

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.lazy.remote import Remote
from umbel.lazy.servers.columns import ServerColumn, example_of, normalised_columns, relation_of
from umbel.lazy.servers.spark import Spark, translating_errors
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import parse_options_of
from umbel.tables.table import Column, Declared

_ARROW_TYPES = (
    types.NumericType,
    types.StringType,
    types.BinaryType,
    types.BooleanType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
    types.DayTimeIntervalType,
)
_CONNECT, _RETRIES = "sc://", 4  # Spark Connect would try an address that is down for ten minutes.
_PARTITION_BITS = 33  # in monotonically_increasing_id
# Spark gives up on a query that takes over 100 rounds to resolve, and each step nests one.
_ROUNDS, _ROUNDS_NEEDED = "spark.sql.analyzer.maxIterations", 5000


def open_frame(source: object, request: ReadOptions) -> Remote:
    with translating_errors():
        name, frame = ("the data frame", source) if isinstance(source, DataFrame) else _read(source, request)
        server = Spark(frame.sparkSession)
        settings = server.session.conf
        settings.set(_ROUNDS, str(max(int(settings.get(_ROUNDS) or 0), _ROUNDS_NEEDED)))
        if len({column.lower() for column in frame.columns}) < len(frame.columns) or "${" in "".join(frame.columns):
            raise UmbelError("Spark cannot tell these columns apart by name.", remedy="Rename them.")
        frame = _in_one_order(frame)
        view = server.view_of(frame, server)
        sizes = dict(server.frame(f"SELECT SPARK_PARTITION_ID(), COUNT(*) FROM {view} GROUP BY 1").collect())
    starts = list(accumulate((sizes.get(part, 0) for part in range(max(sizes, default=0) + 1)), initial=0))
    shifts = ", ".join(f"{start - (part << _PARTITION_BITS)}L" for part, start in enumerate(starts[:-1]))
    key = f"MONOTONICALLY_INCREASING_ID() + ARRAY({shifts})[SPARK_PARTITION_ID()]"
    examples = _examples(server, view, frame.schema.fields)
    columns = [replace(_stored(field, server), example=examples.get(field.name)) for field in frame.schema.fields]
    stored = f"{view} AS umbel_stored"
    columns = normalised_columns(server, stored, columns)
    relation, fields, names = relation_of(server.dialect, stored, key, columns, parse_options_of(request).missing)
    return Remote(server, name, relation, fields, max(starts[-1], 1), "Spark", names)


def _read(source: object, request: ReadOptions) -> tuple[str, DataFrame]:
    if not isinstance(source, str | os.PathLike):
        raise UmbelError(Hint("{spark} takes the path of Parquet files, or the name of a table."), "spark")
    session, text = _session(str(request.spark)), request.table or os.fspath(source)
    if not request.table and "://" in text:
        return PurePath(text).name, session.read.parquet(text)
    if not request.table and (path := Path(text).expanduser()).exists():
        return path.name, session.read.parquet(str(path.absolute()))
    if not request.table and ("/" in text or text.endswith(".parquet")):
        if str(request.spark).startswith(_CONNECT):  # The server has files of its own.
            return PurePath(text).name, session.read.parquet(text)
        raise UmbelError(f"Cannot read {text}. There is no such file.")
    return text, session.table(text)


def _session(master: str) -> SparkSession:
    if session := SparkSession.getActiveSession():
        return session
    progress.stage("Starting Spark")
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # Rows travel as Arrow.
    if master.startswith(_CONNECT):
        from pyspark.sql.connect.client.retries import DefaultPolicy

        session = SparkSession.builder.remote(master).getOrCreate()
        session.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
        return session
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    return SparkSession.builder.appName("umbel").master(master).config(map=settings).getOrCreate()


def _in_one_order(frame: DataFrame) -> DataFrame:
    """A row's key is its place, and after a shuffle the rows of a partition come in any order."""
    with redirect_stdout(plan := io.StringIO()):
        frame.explain()
    if "Exchange" not in plan.getvalue() or "Sort [" in plan.getvalue().partition("Exchange")[0].partition("Join")[0]:
        return frame
    content = frame.selectExpr("*", "XXHASH64(TO_JSON(STRUCT(*))) AS umbel_hash")
    parts = int(frame.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)
    return content.repartition(min(parts, 16), "umbel_hash").sortWithinPartitions("umbel_hash").drop("umbel_hash")


def _examples(server: Spark, view: str, columns: list[types.StructField]) -> dict[str, Column]:
    """Of a type that Arrow lacks, only the text can leave."""
    names = [column.name for column in columns if _fits_arrow(column.dataType)]
    with translating_errors():
        terms = ", ".join(map(server.dialect.quote, names)) or "1"
        schema = server.frame(f"SELECT {terms} FROM {view} LIMIT 0").toArrow().schema
    return {name: example_of(name, kind, Declared("Arrow")) for name, kind in zip(names, schema.types, strict=False)}


def _fits_arrow(kind: types.DataType) -> bool:
    match kind:
        case types.ArrayType():
            return _fits_arrow(kind.elementType)
        case types.MapType():
            return _fits_arrow(kind.keyType) and _fits_arrow(kind.valueType)
        case types.StructType():
            return all(_fits_arrow(field.dataType) for field in kind.fields)
    return isinstance(kind, _ARROW_TYPES)


def _stored(column: types.StructField, server: Spark) -> ServerColumn:
    cell, kind = f"umbel_stored.{server.dialect.quote(column.name)}", column.dataType
    is_whole_decimal = isinstance(kind, types.DecimalType) and not kind.scale and kind.precision <= 18
    if is_whole_decimal or isinstance(kind, types.IntegralType):
        return ServerColumn(column.name, f"CAST({cell} AS BIGINT)", "integer")
    if isinstance(kind, types.DecimalType) and not kind.scale:
        return ServerColumn(column.name, cell, "number", is_decimal=True)
    if isinstance(kind, types.BinaryType):
        return ServerColumn(column.name, f"HEX({cell})", "text")
    if isinstance(kind, types.NumericType):
        # A float goes through text, so that 39.1 does not become 39.099998.
        number = f"CAST({cell} AS STRING)" if isinstance(kind, types.FloatType) else cell
        return ServerColumn(column.name, f"CAST({number} AS DOUBLE)", "number")
    if isinstance(kind, types.DateType | types.TimestampType | types.TimestampNTZType):
        return ServerColumn(column.name, server.dialect.of_any_type["date"].format(cell), "date")
    if isinstance(kind, types.BooleanType):
        return ServerColumn(column.name, cell, "boolean")
    return ServerColumn(column.name, f"CAST({cell} AS STRING)", "text")
