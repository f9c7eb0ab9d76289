"""The embedded DuckDB engine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from umbel.core.threads import thread_count


def set_up(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    # In a notebook with no ipywidgets there is no bar, and DuckDB refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection.execute("SET TimeZone = 'UTC'; SET arrow_large_buffer_size = true")


@contextmanager
def connect(database: Path | None = None) -> Iterator[DuckDBPyConnection]:
    """A connection that never fetches an extension. A user's database opens read-only and reaches no other file."""
    config: dict[str, Any] = {
        "threads": thread_count(),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    if database:
        config["enable_external_access"] = False
    with duckdb.connect(database or ":memory:", read_only=bool(database), config=config) as connection:
        set_up(connection)
        with interruptible():
            yield connection


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB reports Ctrl-C as an error of its own."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt) or "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
