"""A text file too large for memory is copied once to Parquet, with every cell as text, and scanned from there.

It is read a piece at a time, by the code that reads a small file.
"""

import atexit
import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import pyarrow as pa

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.scratch import scratch_folder
from umbel.tables import limits
from umbel.tables.arrow.text import as_contiguous
from umbel.tables.formats.delimited.reader import (
    body_of_text,
    choices_of,
    dialect_of,
    text_layout,
    with_formulas_restored,
)
from umbel.tables.formats.delimited.records import CsvDialect, line_count, normalise_text
from umbel.tables.inference.column_types import ParseOptions
from umbel.tables.layout.grid import GridLayout, list_head, real_columns, rows_in
from umbel.tables.layout.totals import without_summaries
from umbel.tables.table import Cells, Reading, distinct_names

FIND_HEADER = -1
_BYTES_IN_A_PIECE = 32 * 1024**2
_LAST_ROWS, _ROWS_IN_A_GROUP = 1000, 122_880

_folders = ExitStack()
atexit.register(_folders.close)


@dataclass(frozen=True)
class TextCopy:
    path: Path
    names: list[str]
    reading: Reading


def text_copy(path: Path, separator: str, header: int) -> TextCopy:
    """`header` is its line, 0 for none, or `FIND_HEADER`. The copy has the lines that can be read."""
    facts = path.stat()
    return _copied(path, separator, header, (facts.st_size, facts.st_mtime_ns))


def as_parquet(path: Path, separator: str, header: int, width: int) -> Path:
    copy = text_copy(path, separator, header)
    if len(copy.names) != width:
        raise UmbelError(f"{path} has changed since it was opened.")
    return copy.path


@cache
def _copied(path: Path, separator: str, header: int, stamp: tuple[int, int]) -> TextCopy:
    import pyarrow.parquet

    progress.stage("Copying the rows to a temporary file")
    reading = Reading("text", {"encoding": "utf-8"}, lines=0)
    with ExitStack() as folder, open_decompressed(path) as file:
        target = folder.enter_context(scratch_folder()) / "rows.parquet"
        pieces = _cells(file, separator, None if header == FIND_HEADER else header, reading)
        names = (cells := next(pieces)).names
        schema = pa.schema([(f"c{index}", pa.large_string()) for index in range(len(names))])
        with pyarrow.parquet.ParquetWriter(target, schema, use_dictionary=False, write_statistics=False) as writer:
            for piece in chain([cells], pieces):
                writer.write_table(pa.table(piece.arrays, schema=schema), _ROWS_IN_A_GROUP)
        _folders.enter_context(folder.pop_all())
    return TextCopy(target, names, reading)


def _cells(file: BufferedIOBase, separator: str, header: int | None, reading: Reading) -> Iterator[Cells]:
    layout: GridLayout | None = None
    dialect, real = CsvDialect(separator), list[int]()
    for written, is_last in _pieces(file):
        first_line = (reading.lines or 0) + 1
        dialect = dialect if layout else dialect_of(written, separator)
        text = normalise_text(written, dialect)
        lines = range(first_line, first_line + line_count(text))
        reading.lines, passed = lines[-1], 0
        if not layout:
            layout = text_layout(text, dialect, header)
            list_head(layout, reading)
            reading.choices |= choices_of(dialect)
            passed = layout.head[layout.start.body].line - 1
        arrays, numbers = rows_in(layout, body_of_text(text, lines, passed, dialect, layout), reading)
        filled = real_columns(layout.names, arrays)
        if not set(filled) <= set(real := real or filled):
            raise UmbelError(
                f"A column with no name has its first cell after line {first_line - 1:,}.", remedy="Give it a name."
            )
        names = distinct_names(layout.names[index] if index < len(layout.names) else "" for index in real)
        cells = Cells(names, [arrays[index] for index in real], reading, numbers, dialect.separator)
        cells = with_formulas_restored(cells) if "'" in text else cells
        if is_last and len(numbers):
            cut = max(len(numbers) - _LAST_ROWS, 0)
            yield _sliced(cells, slice(cut))
            cells = without_summaries(_sliced(cells, slice(cut, None)), ParseOptions())[0]
        yield cells


def _sliced(cells: Cells, rows: slice) -> Cells:
    assert cells.line_numbers is not None
    arrays = [as_contiguous(array[rows]) for array in cells.arrays]
    return replace(cells, arrays=arrays, line_numbers=cells.line_numbers[rows])


def _pieces(file: BufferedIOBase) -> Iterator[tuple[str, bool]]:
    """Whole records, and whether they are the last."""
    ahead, start, is_last = b"", 0, False
    while not is_last:
        parts = [ahead, file.read(_BYTES_IN_A_PIECE), file.readline()]
        quotes, limit = sum(part.count(b'"') for part in parts), file.tell() + limits.CELL_LENGTH
        while quotes % 2 and parts[-1] and file.tell() < limit:
            parts.append(file.readline())
            quotes += parts[-1].count(b'"')
        # A short remainder joins this piece, so that a footnote has rows to be judged by.
        ahead = file.read(_BYTES_IN_A_PIECE // 10)
        is_last = len(ahead) < _BYTES_IN_A_PIECE // 10
        data = b"".join([*parts, ahead] if is_last else parts)
        try:
            yield data.decode("utf-8" if start else "utf-8-sig"), is_last
        except UnicodeDecodeError as error:
            cause = f"A file this large must be UTF-8 throughout, and byte {start + error.start + 1:,} is not."
            raise UmbelError(cause, remedy=Hint("With its {encoding} named, it is read into memory.")) from None
        start += len(data)


@contextmanager
def open_decompressed(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UmbelError(f"Its gzip data is damaged ({error}).") from error
