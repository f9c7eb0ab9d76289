"""Sizes past which a file is refused. docs/files.md lists them."""

import zipfile
import zlib

from umbel.core.errors import UmbelError

COLUMNS = 100_000
CELLS = 500_000_000
CELL_LENGTH = 1_000_000
NESTING = 32
UNPACKED_BYTES = 4 * 1024**3
# Real tables pack to a twentieth at best. Past the first size, a far greater ratio is refused without unpacking more.
FREELY_UNPACKED_BYTES = 256 * 1024**2
PACKING_RATIO = 200
SHEET_CELLS = 100_000_000


ZIP_MAGIC = b"PK\x03\x04"
# zipfile has no one error for a damaged archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def check_shape(rows: int, columns: int, cells: int = CELLS) -> None:
    if columns > COLUMNS:
        raise UmbelError(f"The table has {columns:,} columns; the limit is {COLUMNS:,}.")
    if rows * columns > cells:
        raise UmbelError(f"The table has {rows:,} rows by {columns:,} columns; the limit is {cells:,} cells.")


def unpacked_limit(packed_bytes: int) -> int:
    return min(UNPACKED_BYTES, max(FREELY_UNPACKED_BYTES, PACKING_RATIO * packed_bytes))


def check_unpacked(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > (limit := unpacked_limit(packed_bytes)):
        raise UmbelError(f"The file unpacks to more than {limit // 1024**2:,} MB, the limit for a file of its size.")
