"""Guards all writing. Files are written whole or not at all, never over an input, and only where they may go."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from umbel.core import progress
from umbel.core.confinement import current_confinement, out_error
from umbel.core.context import scoped
from umbel.core.errors import UmbelError
from umbel.core.formats import row_format_names
from umbel.core.hints import Hint, flag
from umbel.core.manifest import MANIFEST_NAME, checksum, manifest_text, step_that_writes, usual_names
from umbel.core.manifest import MODEL_NAME as MODEL_NAME
from umbel.core.manifest import PROFILE_NAME as PROFILE_NAME
from umbel.core.manifest import REPORT_NAME as REPORT_NAME
from umbel.core.manifest import ROWS_NAME as ROWS_NAME
from umbel.core.moving import check_unlocked, move_in
from umbel.core.paths import is_one_of as is_one_of
from umbel.core.paths import real_path as real_path
from umbel.core.provenance import provenance_of
from umbel.core.results_folder import FolderUpdate, plan_update, results_with
from umbel.core.scratch import clear_abandoned, locked_folder, scratch_fallback

Writers = Mapping[str, Callable[[Path], object]]

_NOT_ON_WINDOWS = re.compile(r'(?is).*[<>:"|?*\0-\x1f].*|(?:con|prn|aux|nul|com\d|lpt\d) *(?:\..*)?')


@dataclass
class Run:
    """A call of a step: what it reads, and where it was told to write."""

    step: str
    inputs: set[Path] = field(default_factory=set)
    folders: list[Path] = field(default_factory=list)  # for results
    files: list[Path] = field(default_factory=list)
    replace: bool = False
    file_format: str | None = None
    written: set[Path] = field(default_factory=set)

    def has_folder(self, folder: Path) -> bool:
        return real_path(folder) in map(real_path, self.folders)

    def check(self) -> list[Path]:
        """Refuse a place where the results cannot or must not go. Returns the files that they will replace."""
        replaced = list(self.files)
        for file in self.files:
            _check_place(file.parent, [file.name], self.inputs)
            _check_file(file, self)
        for folder in self.folders:
            names = usual_names(self.step, self.file_format)
            _check_place(folder, names, self.inputs)
            replaced += [folder / name for name in _update(folder, names, self).replaced]
        return replaced


_run: ContextVar[Run | None] = ContextVar("run", default=None)


@contextmanager
def guarded(run: Run) -> Iterator[None]:
    """Check the run's places before its work, and hold what is written in the block to it."""
    if outer := _run.get():
        run.inputs |= outer.inputs
        if any(map(outer.has_folder, run.folders)):  # It does part of the outer step's work.
            run.step, run.replace, run.written = outer.step, run.replace or outer.replace, outer.written
    replaced = run.check()
    with ExitStack() as stack:
        for folder in (*run.folders, *(file.parent for file in run.files)):
            nearest = _nearest(folder)
            for place in (None, nearest, nearest.parent):  # The last was the fallback, before the folder was made.
                clear_abandoned(place)
            # Only trying tells, since `os.access` ignores the permissions of Windows.
            with _reporting_os_errors(folder), locked_folder(nearest):
                stack.enter_context(scratch_fallback(nearest))
        check_unlocked(replaced)
        stack.enter_context(scoped(_run, run))
        yield
    if outer:
        outer.inputs |= run.inputs


def add_inputs(files: Iterable[Path]) -> None:
    """For files that the running step reads, and that none of its arguments names."""
    if run := _run.get():
        run.inputs.update(file.absolute() for file in files)


def text_writer(text: str | Callable[[], str]) -> Callable[[Path], object]:
    """For `write_together`. The bytes are the same on every platform."""
    return lambda path: path.write_text(text if isinstance(text, str) else text(), "utf-8", newline="\n")


def write_text(path: Path, text: str, inputs: Iterable[Path] = ()) -> None:
    write_together(path.parent, {path.name: text_writer(text)}, inputs)


def check_database(place: Path | str) -> None:
    """For a table that is to be made in a file, or at an address."""
    confinement = current_confinement()
    if confinement is None or "*" in confinement.databases or place in confinement.databases:
        return
    if isinstance(place, str):
        remedy = Hint("Run it with {}.", flag("allow_write", place))
        raise UmbelError("A workflow may write to a server only if told to.", remedy=remedy)
    confinement.check_place(place)


def check_targets(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a place where these files cannot or must not go."""
    names, inputs = list(names), list(inputs)
    _check_place(folder, names, inputs)
    if (run := _run.get()) and run.has_folder(folder):
        add_inputs(inputs)
        check_unlocked(folder / name for name in _update(folder, names, run).replaced)


def write_together(
    folder: Path, writers: Writers, inputs: Iterable[Path] = (), *, result: object = None, replace: bool = False
) -> list[Path]:
    """Write each named file beside its place, and move them all in only when every one is complete.

    The running step's `out`, or a folder for a `result`, is a results folder: the files take the place of the same
    step's earlier ones, and of nothing else unless `replace` is given. Elsewhere a file replaces its namesake.
    """
    running, origin = _run.get() or Run(""), provenance_of(result)
    is_out = running.has_folder(folder)
    run = Run(
        running.step if is_out else origin.step or step_that_writes(list(writers)),
        {*inputs, *origin.files, *running.inputs},
        replace=replace or (running.replace and (is_out or bool(running.files))),
        written=running.written,
    )
    _check_place(folder, list(writers), run.inputs)
    if is_out or result is not None:
        return _write_results(folder, writers, run)
    # A plug-in's result does not pass itself in when it is saved again, but has the same files as before.
    for step, files in results_with(real_path(folder) / next(iter(writers), "")).items():
        if not running.step and not usual_names(step) and files.keys() == writers.keys():
            return _write_results(folder, writers, Run(step, run.inputs))
    for name in writers:
        _check_file(folder / name, run)
    with _staged(folder, writers, list(writers)) as new:
        move_in(real_path(folder), new, list(writers), list(writers))
    return [folder / name for name in writers]


def _write_results(folder: Path, writers: Writers, run: Run) -> list[Path]:
    real, update = real_path(folder), _update(folder, writers, run)
    with _staged(folder, writers, update.replaced) as new:
        update = _update(folder, writers, run)  # Writing takes time, in which the folder may have changed.
        for name, final in update.names.items():
            if name != final:
                (new / name).rename(new / final)
        names = list(update.names.values())
        checksums = update.kept[run.step] | {name: checksum(new / name) or "" for name in names}
        text_writer(manifest_text(update.kept | {run.step: checksums}))(new / MANIFEST_NAME)
        if update.moves_profile:
            names.append(shutil.copyfile(real / REPORT_NAME, new / PROFILE_NAME).name)
        # At every moment, the manifest that is in the folder lists the files that are.
        move_in(real, new, [MANIFEST_NAME, *names], [*update.replaced, MANIFEST_NAME])
    run.written.update(real / name for name in checksums)
    for name in update.edited:
        progress.note(f"Note: {folder / name} is of an earlier run. It has been edited, so it was left as it is.")
    return [folder / name for name in names]


def _update(folder: Path, names: Iterable[str], run: Run) -> FolderUpdate:
    real = real_path(folder)
    fresh = [file.relative_to(real).as_posix() for file in run.written if file.is_relative_to(real)]
    with _reporting_os_errors(folder):
        update = plan_update(folder, run.step, names, run.inputs, run.replace, fresh)
    _check_place(folder, update.replaced, ())
    return update


def _check_file(file: Path, run: Run) -> None:
    """For one that goes to no results folder."""
    if run.replace or not os.path.lexists(real := real_path(file.parent) / file.name):
        return
    for step in results_with(real):
        raise out_error(f"{file} is part of the results of {step}.", "out")
    if confinement := current_confinement():
        confinement.check_own(file)


def _check_place(folder: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    if "\0" in str(folder.joinpath(*names)):
        raise out_error("A file's name cannot hold a null character.", "out")
    with _reporting_os_errors(folder):
        if confinement := current_confinement():
            for target in [folder / name for name in names] or [folder]:
                confinement.check(target)
        real, nearest = real_path(folder), _nearest(folder)
        if folder.suffix.lower() in (f".{name}" for name in row_format_names()) and not real.exists() and names:
            raise out_error(f"{folder} looks like a file, and this writes several to a folder.")
        if not nearest.is_dir():
            raise out_error(f"Cannot write to {folder}: {nearest} is a file, not a folder.")
        if not os.access(nearest, os.W_OK):
            raise out_error(f"Cannot write to {folder}: permission denied.")
        if sys.platform == "win32":
            for part in filter(_NOT_ON_WINDOWS.fullmatch, (*real.relative_to(nearest).parts, *names)):
                raise out_error(f"Windows does not allow the name '{part}'.", "out")
        for name in names:
            if (real / name).is_dir():
                raise out_error(f"Cannot write {folder / name}: it is a folder.")
            if is_one_of(real / name, inputs):
                raise out_error(f"Writing {folder / name} would replace the input.")


def _nearest(folder: Path) -> Path:
    """The folder, or else the nearest of its parents that exists."""
    real = real_path(folder)
    if nearest := next((place for place in (real, *real.parents) if place.exists()), None):
        return nearest
    raise out_error(f"Cannot write to {folder}: there is no drive {real.anchor}.", "out")


@contextmanager
def _staged(folder: Path, writers: Writers, replaced: Iterable[str]) -> Iterator[Path]:
    """Gives a scratch folder that holds the finished files."""
    real = real_path(folder)
    clear_abandoned(real)
    check_unlocked(folder / name for name in replaced)
    with _reporting_os_errors(folder), _created(real), locked_folder(real) as scratch:
        (new := scratch / "new").mkdir()
        for name, write in writers.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            write(new / name)
        yield new


@contextmanager
def _reporting_os_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UmbelError(f"Cannot write to {folder}: {error.strerror or error}.") from error


@contextmanager
def _created(folder: Path) -> Iterator[None]:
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
