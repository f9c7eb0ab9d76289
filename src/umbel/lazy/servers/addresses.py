"""Tells which sources lie on a server, and opens them."""

import os
import re
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag
from umbel.tables.addresses import is_postgresql

if TYPE_CHECKING:
    from umbel.lazy.remote import Remote
    from umbel.lazy.servers.postgresql import PostgreSQL
    from umbel.tables.read_options import ReadOptions


def is_spark_frame(source: object) -> bool:
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(source, spark.DataFrame)


def is_remote(source: object, spark: str | None = None) -> bool:
    return bool(spark) or is_postgresql(source) or is_spark_frame(source)


def postgresql_at(address: Any) -> "PostgreSQL":
    if not is_postgresql(address):
        raise UmbelError("The address should look like postgresql://user@host/database.")
    _require("psycopg", "PostgreSQL", "postgres")
    from umbel.lazy.servers.postgresql import PostgreSQL

    return PostgreSQL(re.sub(r"^[^/]*//?", "", os.fspath(address)))


def open_remote(source: Any, request: "ReadOptions") -> "Remote":
    unused = ("sheet", "separator", "header", "encoding", "decimal", "dates")
    for option in (*unused, *(("spark",) if is_postgresql(source) else ("query",))):
        if getattr(request, option) is not None:
            raise UmbelError(Hint("{} does not apply to a table on this server.", flag(option)), option)
    if request.table is not None and request.query is not None:
        raise UmbelError(Hint("Give {table} or {query}, not both."))
    if is_postgresql(source):
        server = postgresql_at(source)
        from umbel.lazy.servers.postgresql_tables import open_table

        return open_table(server, request)
    _require("pyspark", "Spark", "spark")
    from umbel.lazy.servers.spark_tables import open_frame

    return open_frame(source, request)


def _require(module: str, what: str, extra: str) -> None:
    if find_spec(module) is None:
        raise UmbelError(f'{what} needs the {extra} extra. In the clone, run: pip install ".[{extra}]"')
