"""Writes files whole or not at all, and only where they may go."""

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from umbel.core.errors import UmbelError

REPORT_NAME, PROFILE_NAME, MODEL_NAME = "report.html", "profile.html", "model.json"
ROWS_NAME = "rows.csv"


@dataclass(frozen=True)
class Confinement:
    """Where a workflow's steps may write. Links are followed, so it is the place that counts and not its name."""

    home: Path
    allowed: tuple[Path, ...] = ()  # further files and folders, which the user has named
    kept: tuple[Path, ...] = ()  # files that must not be replaced
    databases: tuple[str, ...] = ()  # addresses that the user has named; "*" for whichever the step reads

    def check_place(self, target: Path) -> None:
        # A rename replaces a link, and a database is written through it. Both ends must be in bounds.
        for real in (real_path(target), Path(os.path.normpath(real_path(target.parent) / target.name))):
            self._check_real(target, real)

    def _check_real(self, target: Path, real: Path) -> None:
        home = real_path(self.home)
        if any(real.is_relative_to(real_path(place)) or target == place for place in self.allowed):
            return
        if not real.is_relative_to(home):
            where = (
                "is outside the workflow's folder"
                if real == target
                else f"leads outside the workflow's folder, to {real}"
            )
        elif any(part.startswith(".") for part in real.relative_to(home).parts):
            where = "is hidden, and hidden files hold other programs' settings"
        else:
            return
        raise UmbelError(f"Cannot write to {target}: it {where}. To allow that, run with --allow-write DIR.")

    def check(self, target: Path) -> None:
        self.check_place(target)
        if is_one_of(real_path(target), self.kept):
            raise UmbelError(f"Writing {target} would replace a file that the workflow needs. Choose another --out.")


_confinement: ContextVar[Confinement | None] = ContextVar("confinement", default=None)


@contextmanager
def confined(confinement: Confinement) -> Iterator[None]:
    """`check_targets`, and so `write_together`, hold to the confinement in this block."""
    token = _confinement.set(confinement)
    try:
        yield
    finally:
        _confinement.reset(token)


def check_database(place: Path | str) -> None:
    """For a table that is to be made in a file, or at an address."""
    confinement = _confinement.get()
    if confinement is None or "*" in confinement.databases or place in confinement.databases:
        return
    if isinstance(place, str):
        raise UmbelError(f"A workflow may write to a server only if told to. Run it with --allow-write {place}.")
    confinement.check_place(place)


def is_one_of(path: Path, others: Iterable[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def check_targets(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a place where the results cannot or must not go."""
    names, inputs = list(names), list(inputs)
    with _blaming(folder):
        if confinement := _confinement.get():
            for target in [folder / name for name in names] or [folder]:
                confinement.check(target)
        real = real_path(folder)
        if folder.suffix.lower() in (".csv", ".parquet", ".xlsx") and not real.exists() and names:
            raise UmbelError(f"{folder} looks like a file, and this writes several to a folder. Choose another --out.")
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
    real = real_path(folder)
    with _blaming(folder), _made(real), tempfile.TemporaryDirectory(prefix=".umbel-", dir=real) as staging:
        for name, write in writers.items():
            write(Path(staging, name))
        with _interrupts_held():
            for name in writers:
                Path(staging, name).replace(real / name)


def real_path(path: Path) -> Path:
    """Where the path will lead once its folders exist. Unlike `Path.resolve`, this never raises on a loop of links."""
    return Path(os.path.realpath(path))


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
