"""Decides what a run may do to a results folder, which holds one analysis and perhaps a profile."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from umbel.core.confinement import out_error
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.manifest import PROFILE_NAME, PROFILE_STEP, REPORT_NAME, Manifest, checksum, read_manifest
from umbel.core.paths import is_one_of, real_path

_REMEDY = Hint("Choose another {out}, or give {replace}.")


@dataclass(frozen=True)
class FolderUpdate:
    names: dict[str, str]  # for each of the run's files, the name that it gets
    stale: list[str]  # files of earlier runs that go, besides those that are overwritten
    edited: list[str]  # files of earlier runs that stay, because someone has changed them
    kept: Manifest
    moves_profile: bool  # from report.html, which it has while it has the folder to itself, to profile.html

    @property
    def replaced(self) -> list[str]:
        return [*self.names.values(), *([PROFILE_NAME] if self.moves_profile else []), *self.stale]


def plan_update(
    folder: Path, step: str, names: Iterable[str], inputs: Collection[Path], replace: bool, fresh: Collection[str] = ()
) -> FolderUpdate:
    """Raises if something would be lost. `fresh` names what this same run has written there already."""
    real = real_path(folder)
    recorded = read_manifest(real)
    intact = _intact(real, recorded)
    final = {name: name for name in names}
    if step == PROFILE_STEP:
        kept = {other: files for other, files in intact.items() if other != step}
        final |= {REPORT_NAME: PROFILE_NAME} if kept and REPORT_NAME in final else {}
    else:
        kept = {PROFILE_STEP: intact[PROFILE_STEP]} if PROFILE_STEP in intact else {}
    moves_profile = REPORT_NAME in final and REPORT_NAME in kept.get(PROFILE_STEP, ())
    going = {other: files for other, files in intact.items() if other not in kept}
    targets = [*final.values(), *([PROFILE_NAME] if moves_profile else [])]
    stale = [name for files in going.values() for name in files if name not in (*targets, *fresh)]

    for other, files in going.items():
        is_read = any(is_one_of(real / name, inputs) for name in files)
        if other != step and is_read:
            raise out_error(f"{folder} holds the results of {other}, which this run reads.", "out")
        if other != step and not replace:
            raise UmbelError(f"{folder} holds the results of {other}.", "out", _REMEDY)
    for name in (*targets, *stale):
        if is_one_of(real / name, inputs):
            raise out_error(f"Writing to {folder} would replace the input {name}.", "out")
    for name in () if replace else targets:
        if os.path.lexists(real / name) and not _lists(intact, name):
            why = "it has been changed since Umbel wrote it" if _lists(recorded, name) else "Umbel did not write it"
            raise UmbelError(f"{folder / name} would be lost, and {why}.", "out", remedy=_REMEDY)

    if moves_profile:
        kept = {PROFILE_STEP: {PROFILE_NAME: kept[PROFILE_STEP][REPORT_NAME]}}
    edited = [
        name
        for other, files in recorded.items()
        for name in files
        if other not in kept and name not in targets and not _lists(intact, name) and os.path.lexists(real / name)
    ]
    kept[step] = {name: value for name, value in intact.get(step, {}).items() if name in fresh}
    return FolderUpdate(final, stale, edited, kept, moves_profile)


def analysis_in(folder: Path) -> str | None:
    """The step whose results the folder holds, leaving a profile aside."""
    return next((step for step in _intact(folder, read_manifest(folder)) if step != PROFILE_STEP), None)


def results_with(file: Path) -> Manifest:
    """The results that a file is part of, if any."""
    folder = file.parent
    manifest = read_manifest(folder) if os.path.lexists(file) else {}
    return {
        step: files
        for step, files in manifest.items()
        if any(is_one_of(file, [folder / name]) and checksum(file) == value for name, value in files.items())
    }


def _intact(folder: Path, manifest: Manifest) -> Manifest:
    unchanged = {
        step: {name: value for name, value in files.items() if value and checksum(folder / name) == value}
        for step, files in manifest.items()
    }
    return {step: files for step, files in unchanged.items() if files}


def _lists(manifest: Mapping[str, Collection[str]], name: str) -> bool:
    return any(name in files for files in manifest.values())
