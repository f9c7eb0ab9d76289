"""Where paths lead, and which files they stand for."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from umbel.core.errors import UmbelError

MAX_FILES_IN_A_FOLDER = 20_000

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_JOURNALS = ("-wal", "-journal", ".wal")

Stamp = tuple[int, ...]


def expanded(name: str | os.PathLike[str]) -> Path:
    """With the home folder in place of a leading ~."""
    try:
        return Path(name).expanduser()
    except RuntimeError:
        remedy = "Give the whole path."
        raise UmbelError(f"Cannot find the home folder that {name} starts from.", remedy=remedy) from None


def expand_user(name: str | os.PathLike[str]) -> Path:
    """As `expanded`, but a ~ that leads nowhere is taken as part of the name."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def real_path(path: Path) -> Path:
    """Where the path will lead once its folders exist. Unlike `Path.resolve`, this never raises on a loop of links."""
    return Path(os.path.realpath(path))


def is_one_of(path: Path, others: Iterable[Path]) -> bool:
    """Whether it is the same file as one of the others, through any link and in any letter case that reaches it."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
        return False
    for other in others:
        with suppress(OSError, ValueError):
            if path.samefile(other):
                return True
    return False


def relative_path(path: Path, start: Path) -> Path:
    """The path stays absolute if it is on another drive, to which Windows has no relative path."""
    try:
        return Path(os.path.relpath(path, start))
    except ValueError:
        return path


def files_at(path: Path) -> list[Path]:
    """A folder's files, or a file with those beside it that hold part of its content."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return list(islice(visible_files(path), MAX_FILES_IN_A_FOLDER))
    # A reader of a SQLite database leaves an empty journal behind.
    journals = [Path(f"{place}{ending}") for place in {path, real_path(path)} for ending in _JOURNALS]
    beside = [journal for journal in journals if os.path.lexists(journal) and journal.lstat().st_size]
    if path.suffix.lower() == ".shp" and os.path.lexists(path):
        namesakes = (file for file in path.parent.iterdir() if file.stem.lower() == path.stem.lower())
        beside += [file for file in namesakes if file.suffix.lower() in _SHAPEFILE_PARTS]
    return [path, *sorted(beside)]


def visible_files(folder: Path, skipped: Container[str] = (), max_depth: int | None = None) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        if max_depth and len(Path(parent).relative_to(folder).parts) == max_depth:
            folders.clear()
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def stamp_of(path: Path) -> Stamp | None:
    """Changes whenever the file is written. None for anything but a regular file."""
    try:
        facts = path.stat()
    except (OSError, ValueError):
        return None
    return (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino) if stat.S_ISREG(facts.st_mode) else None
