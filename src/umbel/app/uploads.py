"""Puts uploaded files in the project. They replace nothing, and a failure leaves nothing."""

import io
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from umbel.app.project import Project, unused_path
from umbel.app.sources import stem_of
from umbel.core.errors import UmbelError, counted
from umbel.core.scratch import locked_folder
from umbel.tables.limits import ZIP_ERRORS

MOST_FILES, _MOST_UNPACKED, _LONGEST_NAME = 100_000, 8 * 1024**3, 120
_NOT_IN_A_NAME = re.compile(r'[<>:"|?*\x00-\x1f]')


class Upload(NamedTuple):
    name: str  # with its folders, if a folder was uploaded
    content: bytes


@contextmanager
def uploaded(project: Project, uploads: Sequence[Upload]) -> Iterator[Path]:
    """One file, or a folder of several or of a zip's. If the block fails, it is taken away again."""
    files: list[tuple[str, Callable[[], IO[bytes]]]] = [
        (name, partial(io.BytesIO, content)) for name, content in uploads
    ]
    title = ""
    if len(uploads) == 1 and uploads[0].name.lower().endswith(".zip"):
        title, files = stem_of(_parts(uploads[0].name)[-1]), _members(uploads[0])
    parts = [_parts(name) for name, _ in files]
    is_kept = [len(files) == 1 or not _is_clutter(name) for name, _ in files]
    if not (kept := [(own, opener) for own, (_, opener), keep in zip(parts, files, is_kept, strict=True) if keep]):
        raise UmbelError("There is no file in that.")
    shared = _shared_start([own[:-1] for own, _ in kept])
    with locked_folder(project.folder) as scratch:
        (folder := scratch / "files").mkdir()
        try:
            for own, opener in kept:
                (inner := folder.joinpath(*own[len(shared) : -1])).mkdir(parents=True, exist_ok=True)
                with opener() as source, _free(inner, own[-1]).open("xb") as copy:
                    shutil.copyfileobj(source, copy)
        except (*ZIP_ERRORS, OSError) as error:
            raise UmbelError(f"Cannot take the upload: {getattr(error, 'strerror', None) or error}.") from None
        if len(kept) == 1:
            path = next(folder.iterdir()).rename(_free(project.folder, kept[0][0][-1]))
        else:
            common = "".join(_shared_start([stem_of(own[-1]) for own, _ in kept])).rstrip(" ._-")
            name = title or (shared[-1] if shared else common if len(common) > 2 else "upload")
            path = folder.rename(unused_path(project.folder, name))
    try:
        yield path
    except BaseException:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def _members(upload: Upload) -> list[tuple[str, Callable[[], IO[bytes]]]]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(upload.content))
    except ZIP_ERRORS as error:
        raise UmbelError(f"{_parts(upload.name)[-1]} is not a zip that can be opened ({error}).") from None
    members = [member for member in archive.infolist() if not member.is_dir() and not _is_clutter(member.filename)]
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > _MOST_UNPACKED:
        raise UmbelError(f"A zip may hold {counted(MOST_FILES, 'file')}, of {_MOST_UNPACKED >> 30} GB in all.")
    return [(member.filename, partial(archive.open, member)) for member in members]


def _shared_start(sequences: Sequence[Sequence[str]]) -> list[str]:
    return [items[0] for items in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))]


def _is_clutter(name: str) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in PurePosixPath(name).parts)


def _parts(name: str) -> list[str]:
    """None of them leads out of a folder, or is hidden."""
    parts = (
        _NOT_IN_A_NAME.sub("_", part).strip(". ")[-_LONGEST_NAME:].lstrip(". ") for part in re.split(r"[/\\]", name)
    )
    return list(filter(None, parts)) or ["upload"]


def _free(folder: Path, name: str) -> Path:
    return unused_path(folder, stem := stem_of(name), name[len(stem) :])
