"""Writes files whole or not at all."""

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from umbel.core.errors import UmbelError

REPORT_NAME, PROFILE_NAME, MODEL_NAME = "report.html", "profile.html", "model.json"


def is_one_of(path: Path, others: Iterable[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def check_targets(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a place where the results cannot or must not go."""
    inputs = list(inputs)
    with _blaming(folder):
        real = _real(folder)
        nearest = next(place for place in (real, *real.parents) if place.exists())
        if not nearest.is_dir():
            raise UmbelError(f"Cannot write to {folder}: {nearest} is a file, not a folder. Choose another --out.")
        if not os.access(nearest, os.W_OK):
            raise UmbelError(f"Cannot write to {folder}: permission denied. Choose another --out.")
        for name in names:
            if (real / name).is_dir():
                raise UmbelError(f"Cannot write {folder / name}: it is a folder. Choose another --out.")
            if is_one_of(real / name, inputs):
                raise UmbelError(f"Writing {folder / name} would replace the input. Choose another --out.")


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object]], inputs: Iterable[Path] = ()) -> None:
    """Write each named file beside its place, and move them all in only when every one is complete."""
    check_targets(folder, writers, inputs)
    real = _real(folder)
    with _blaming(folder), _made(real), tempfile.TemporaryDirectory(prefix=".umbel-", dir=real) as staging:
        for name, write in writers.items():
            write(Path(staging, name))
        with _interrupts_held():
            for name in writers:
                Path(staging, name).replace(real / name)


def _real(folder: Path) -> Path:
    """Where the path will lead once its folders exist. Unlike `Path.resolve`, this never raises on a loop of links."""
    return Path(os.path.realpath(folder))


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UmbelError(f"Cannot write to {folder}: {error.strerror or error}.") from error


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make the folder and its parents, and take the new ones away again if the block fails."""
    new = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for place in new:
            with suppress(OSError):
                place.rmdir()
        raise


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
