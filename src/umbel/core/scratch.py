"""Folders for work in progress. Each has a lock while its process lives, so a later run can clear an abandoned one."""

import errno
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from umbel.core.context import scoped
from umbel.core.errors import UmbelError

if sys.platform != "win32":
    import fcntl

_PREFIX, _LOCK_NAME = ".umbel-scratch-", ".lock"
_NAME = re.compile(re.escape(_PREFIX) + "[0-9a-f]{12}")
_SECONDS_TO_LOCK = 60

_fallback: ContextVar[Path | None] = ContextVar("fallback", default=None)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for temporary files. It goes when the block ends or, after a kill, in a later run."""
    with ExitStack() as stack:
        for parent in _temporary_folders():
            with suppress(OSError):
                _clear_once(parent)
                folder = stack.enter_context(locked_folder(parent, mode=0o700))
                break
        else:
            remedy = "Set TMPDIR to a writable folder with room."
            raise UmbelError("There is nowhere to write temporary files.", remedy=remedy)
        try:
            yield folder
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UmbelError(
                f"There is no space left for temporary files in {parent}. Free some, or set TMPDIR to another folder."
            ) from error


def scratch_fallback(folder: Path) -> AbstractContextManager[None]:
    """In this block, temporary files go to the folder if the system has no writable place for them."""
    return scoped(_fallback, folder)


@contextmanager
def locked_folder(parent: Path, mode: int = 0o777) -> Iterator[Path]:
    """A hidden folder for the time of the block. By default it inherits its parent's permissions."""
    # On Windows, `mkdtemp` shuts out other users, and retries almost for ever in a folder that it may not write.
    folder = parent / f"{_PREFIX}{secrets.token_hex(6)}"
    folder.mkdir(mode)
    try:
        with (folder / _LOCK_NAME).open("wb") as lock:
            if sys.platform != "win32":  # There, a file that is open cannot be deleted, which is lock enough.
                with suppress(OSError):  # Some network drives have no locks.
                    fcntl.flock(lock, fcntl.LOCK_EX)
            lock.truncate(1)  # An empty file is one that is yet to be locked.
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove what killed runs have left in a folder; by default in the temporary one."""
    with suppress(OSError):
        parent = parent or Path(tempfile.gettempdir())
        for name in filter(_NAME.fullmatch, os.listdir(parent)):  # noqa: PTH208 (a Path for each name is slow)
            with suppress(OSError):
                if _is_abandoned(parent / name):
                    shutil.rmtree(parent / name, ignore_errors=True)


_clear_once = cache(clear_abandoned)


def _is_abandoned(folder: Path) -> bool:
    """Raises `OSError` if its process still has the lock."""
    lock = folder / _LOCK_NAME
    if folder.is_symlink():
        return False
    if not lock.is_file() or not lock.stat().st_size:
        return time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK
    if sys.platform == "win32":
        lock.unlink()
    else:
        with lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return True


def _temporary_folders() -> Iterator[Path]:
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir())
    if fallback := _fallback.get():
        yield fallback
    if sys.platform == "linux":
        yield Path("/dev/shm")  # It stays writable in a read-only container.
