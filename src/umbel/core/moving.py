"""Moves finished files into a folder: all of them, or none."""

import os
import secrets
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from umbel.core.errors import UmbelError

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_SHARING_VIOLATION = 32


def check_unlocked(files: Iterable[Path]) -> None:
    """Windows will not rename a file that a program has open, even to the name that it has."""
    for file in files:
        try:
            os.replace(file, file)  # noqa: PTH105
        except FileNotFoundError:
            continue
        except OSError as error:
            if getattr(error, "winerror", None) in (None, _SHARING_VIOLATION):  # The true move will tell of others.
                raise _refusal(file, error) from error


def move_in(folder: Path, new: Path, arriving: Sequence[str], leaving: Sequence[str]) -> None:
    """Replace the files named in `leaving` by those in `arriving`, which are in the scratch folder `new`.

    Every old file is out before a new one comes in, so not even a kill leaves the two side by side.
    """
    old = new.with_name("old")
    present = [name for name in leaving if os.path.lexists(folder / name)]
    if len(arriving) == 1 and present == list(arriving):
        present = []  # One rename replaces it.
    moves = [(name, folder, old) for name in present] + [(name, new, folder) for name in arriving]
    done: list[tuple[str, Path, Path]] = []
    with _deferring_signals():
        for name, source, target in moves:
            try:
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(target / name)
            except OSError as error:
                _undo(done, old, folder)
                raise _refusal(folder / name, error) from error
            done.append((name, source, target))
        for subfolder in {(folder / name).parent for name in present} - {folder}:
            with suppress(OSError):
                subfolder.rmdir()


def _undo(done: Sequence[tuple[str, Path, Path]], old: Path, folder: Path) -> None:
    for name, source, target in reversed(done):
        with suppress(OSError):
            (target / name).replace(source / name)
    if any(file.is_file() for file in old.rglob("*")):
        kept = old.rename(folder / f"earlier-{secrets.token_hex(2)}")
        raise UmbelError(f"Cannot write to {folder}, nor put all of its earlier files back. They are in {kept}.")


def _refusal(file: Path, error: OSError) -> UmbelError:
    hint = " If it is open in a program such as Excel, close it." if isinstance(error, PermissionError) else ""
    return UmbelError(f"Cannot write {file}: {error.strerror or error}.{hint} Nothing was changed.", "out")


@contextmanager
def _deferring_signals() -> Iterator[None]:
    received: list[int] = []
    try:
        with ExitStack() as stack:
            for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if (previous := signal.getsignal(number)) is not None:  # None is a handler that Python did not set.
                    signal.signal(number, lambda signal_number, _: received.append(signal_number))
                    stack.callback(signal.signal, number, previous)
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
