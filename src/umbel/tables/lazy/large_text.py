"""A text file too large for memory is copied once to Parquet, with every cell as text, and scanned from there."""

import atexit
import glob
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import duckdb

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.tables import engine

_folders = ExitStack()
atexit.register(_folders.close)


def as_parquet(path: Path, separator: str, skipped: int, width: int) -> Path:
    facts = path.stat()
    return _copied(path, separator, skipped, width, (facts.st_size, facts.st_mtime_ns))


@cache
def _copied(path: Path, separator: str, skipped: int, width: int, stamp: tuple[int, int]) -> Path:
    progress.stage("Copying the rows to a temporary file")
    copy = Path(_folders.enter_context(tempfile.TemporaryDirectory(prefix="umbel-")), "rows.parquet")
    columns = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(width))
    rows = f"""read_csv({engine.literal(glob.escape(str(path)))}, auto_detect = false, header = false, skip = {skipped},
        delim = {engine.literal(separator)}, quote = '"', escape = '"', columns = {{{columns}}},
        hive_partitioning = false)"""
    try:
        with engine.connect() as connection:
            connection.execute(f"COPY (FROM {rows}) TO {engine.literal(str(copy))} (FORMAT parquet)")
    except duckdb.Error as error:
        cause = " ".join(line for line in str(error).splitlines()[:3] if not line.startswith("Original"))
        raise UmbelError(f"Cannot read {path}. A file this large must be regular UTF-8 throughout. {cause}") from None
    return copy
