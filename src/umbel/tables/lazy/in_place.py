"""Decides whether a file is scanned where it lies."""

from pathlib import Path

import duckdb

from umbel.core.errors import UmbelError
from umbel.tables import databases, engine, limits
from umbel.tables.frames import names_of_arrow
from umbel.tables.lazy.embedded import OnDisk
from umbel.tables.peek import head_of
from umbel.tables.sources import Request, check_options_apply, database_format

CELLS_IN_MEMORY, TEXT_BYTES_IN_MEMORY = 10_000_000, 1024**3


def on_disk(path: Path | None, request: Request) -> OnDisk | None:
    """None for anything else, also a file with a fault: the ordinary reader has the words for that."""
    if not path or request.query is not None:
        return None
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            found = database_format(file.read(16))
        if not found and path.stat().st_size > TEXT_BYTES_IN_MEMORY:
            return _large_text(path, request)
        if found not in ("Parquet", "DuckDB"):
            return None
        check_options_apply(found, request)
        with engine.connect(path if found == "DuckDB" else None) as connection:
            table = databases.stored_table(connection, request.table) if found == "DuckDB" else None
            if found == "DuckDB" and table is None:
                return None
            rows = connection.sql(
                f"FROM {'.'.join(map(engine.identifier, table)) if table else databases.scan_of(path)}"
            )
            names, size = names_of_arrow(rows.columns), rows.count("*").fetchall()[0][0]
    except (OSError, ValueError, duckdb.Error, UmbelError):
        return None
    hides_key = ("rowid" if table else "file_row_number") in map(str.lower, names)
    if size * len(names) <= CELLS_IN_MEMORY or len(names) > limits.COLUMNS or hides_key:
        return None
    return OnDisk(path=path.absolute(), table=table, names=tuple(names))


def _large_text(path: Path, request: Request) -> OnDisk | None:
    """Its first lines say how it is laid out."""
    head = head_of(path, request)
    if head is None or head.reading.format != "text" or head.line_numbers is None:
        return None
    choices, skipped = head.reading.choices, int(head.line_numbers[0]) - 1
    separator = {"tab": "\t"}.get(choices.get("separator", ","), choices.get("separator", ","))
    is_regular = len(separator) == 1 and all(line <= skipped for line in head.reading.set_aside)
    if not is_regular or not choices.get("encoding", "").lower().startswith(("ascii", "utf-8")):
        return None
    return OnDisk(path=path.absolute(), names=tuple(head.by_name), text=(separator, skipped))
