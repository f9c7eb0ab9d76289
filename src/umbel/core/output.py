"""Writes files whole or not at all."""

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from umbel.core.errors import UmbelError


def is_one_of(path: Path, others: Iterable[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def check_targets(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a place where the results cannot or must not go."""
    inputs = list(inputs)
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise UmbelError(f"Cannot write to {folder}: {nearest} is a file, not a folder. Choose another --out.")
    if not os.access(nearest, os.W_OK):
        raise UmbelError(f"Cannot write to {folder}: permission denied. Choose another --out.")
    for target in (folder / name for name in names):
        if target.is_dir():
            raise UmbelError(f"Cannot write {target}: it is a folder. Choose another --out.")
        if is_one_of(target, inputs):
            raise UmbelError(f"Writing {target} would replace the input. Choose another --out.")


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object]], inputs: Iterable[Path] = ()) -> None:
    """Write each named file beside its place, and move them all in only when every one is complete."""
    check_targets(folder, writers, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".umbel-", dir=folder) as staging:
            for name, write in writers.items():
                write(Path(staging, name))
            with _interrupts_held():
                for name in writers:
                    Path(staging, name).replace(folder / name)
    except OSError as error:
        raise UmbelError(f"Cannot write to {folder}: {error.strerror or error}.") from error


@contextmanager
def _interrupts_held() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    previous = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if received:
            signal.raise_signal(signal.SIGINT)
