"""Where a workflow's steps may write."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from umbel.core.context import scoped
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.manifest import checksum
from umbel.core.paths import is_one_of, real_path


def out_error(cause: str, option: str | None = None) -> UmbelError:
    return UmbelError(cause, option, Hint("Choose another {out}."))


@dataclass(frozen=True)
class Confinement:
    """Links are followed, so it is the place that counts and not its name."""

    home: Path
    allowed: tuple[Path, ...] = ()  # further files and folders, which the user has named
    protected: tuple[Path, ...] = ()  # files that must not be replaced
    databases: tuple[str, ...] = ()  # addresses that the user has named; "*" for whichever the step reads
    own_files: Mapping[Path, str] | None = None  # if given, only a file with its checksum here is replaced unasked

    def check_place(self, target: Path) -> None:
        # A rename replaces a link, and a database is written through it. Both ends must be in bounds.
        for real in (real_path(target), Path(os.path.normpath(real_path(target.parent) / target.name))):
            self._check_real(target, real)

    def _check_real(self, target: Path, real: Path) -> None:
        home = real_path(self.home)
        if any(real.is_relative_to(real_path(place)) or target == place for place in self.allowed):
            return
        if not real.is_relative_to(home):
            outside = "outside the workflow's folder"
            where = f"is {outside}" if real == target else f"leads {outside}, to {real}"
        elif any(part.startswith(".") for part in real.relative_to(home).parts):
            where = "is hidden, and hidden files hold other programs' settings"
        else:
            return
        remedy = Hint("To allow that, run with {allow_write} DIR.")
        raise UmbelError(f"Cannot write to {target}: it {where}.", remedy=remedy)

    def check(self, target: Path) -> None:
        self.check_place(target)
        if is_one_of(real_path(target), self.protected):
            raise out_error(f"Writing {target} would replace a file that the workflow needs.")

    def check_own(self, target: Path) -> None:
        if self.own_files is None or not target.exists():
            return
        if self.own_files.get(real_path(target), "") != checksum(target):
            remedy = "To overwrite it, tick replace. Or choose another name."
            raise UmbelError(f"{target.name} exists, and is not as this workflow wrote it.", "replace", remedy=remedy)


_confinement: ContextVar[Confinement | None] = ContextVar("confinement", default=None)


def confined(confinement: Confinement) -> AbstractContextManager[None]:
    """`check_targets`, and so `write_together`, hold to the confinement in this block."""
    return scoped(_confinement, confinement)


def current_confinement() -> Confinement | None:
    return _confinement.get()
