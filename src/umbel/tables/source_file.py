"""A file or standard input, as the formats' readers see it."""

import gzip
import io
import os
import sys
import zlib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from umbel.core.errors import UmbelError
from umbel.core.scratch import scratch_folder
from umbel.tables import limits
from umbel.tables.decoding import decode_text
from umbel.tables.read_options import ReadOptions

_HEAD_LENGTH, _GZIP = 512, b"\x1f\x8b"


class SourceFile(ExitStack):
    """Its content, with any gzip undone. Each form is made when a reader first asks, and lasts to the block's end."""

    def __init__(self, path: Path | None, options: ReadOptions) -> None:
        """With no path it is standard input."""
        super().__init__()
        self._path, self.options = path, options
        self.encoding: str | None = None  # once it has been read as text

    @cached_property
    def head(self) -> bytes:
        """The first bytes."""
        return self._head_on_disk or self.data[:_HEAD_LENGTH]

    @property
    def is_on_disk(self) -> bool:
        """Whether `path` is the user's own file, and no copy."""
        return self._head_on_disk is not None

    @cached_property
    def path(self) -> Path:
        """A file with the content."""
        if self._path and self.is_on_disk:
            return self._path
        copy = self.enter_context(scratch_folder()) / "table"
        copy.write_bytes(self.data)
        return copy

    @cached_property
    def data(self) -> bytes:
        data = self._read(-1)
        return _unpacked(data) if data.startswith(_GZIP) else data

    @cached_property
    def text(self) -> str:
        text, self.encoding = decode_text(self.data, self.options.encoding)
        if self.is_on_disk:
            del self.data  # A large file would otherwise stay in memory twice.
        return text

    @cached_property
    def _head_on_disk(self) -> bytes | None:
        if not (self._path and os.path.isfile(self._path)):  # noqa: PTH113 (it never raises)
            return None
        return None if (head := self._read(_HEAD_LENGTH)).startswith(_GZIP) else head

    def _read(self, size: int) -> bytes:
        try:
            if self._path is None:
                return sys.stdin.buffer.read()
            with self._path.open("rb") as file:
                return file.read(size)
        except (FileNotFoundError, ValueError):  # The second is for a name with a null in it.
            raise UmbelError("There is no such file.") from None
        except OSError as error:
            raise UmbelError(f"{error.strerror}.") from error


def _unpacked(packed: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            data = file.read(limits.unpacked_limit(len(packed)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UmbelError(f"Its gzip data is damaged ({error}).") from error
    limits.check_unpacked(len(data), len(packed))
    return data
