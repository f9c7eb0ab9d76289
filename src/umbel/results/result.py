"""What every step with a report returns."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from rich.console import RenderableType

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.output import REPORT_NAME, Writers, text_writer, write_together
from umbel.report.pages import framed
from umbel.report.summary import Summary
from umbel.report.terminal import as_text

SummaryType = TypeVar("SummaryType", bound=Summary)


class Result(Generic[SummaryType]):
    """A summary and its page. A subclass adds the rows, and says in `row_writers` which files they go to."""

    def __init__(self, summary: SummaryType, page: Callable[[], str] | str, inputs: Sequence[Path] = ()) -> None:
        self.findings = summary
        """The summary as typed data."""
        self.inputs = list(inputs)
        self.written: list[Path | str] = []
        self._page: str | Callable[[], str] = page

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        values = asdict(self.findings)
        common = {name: values.pop(name) for name in ("notes", "source")}
        return values | common

    @property
    def notes(self) -> list[str]:
        return self.findings.notes

    @property
    def paths(self) -> list[Path]:
        """The files that it was made from, which saving it must spare."""
        return self.inputs

    def report(self) -> str:
        """The text of report.html."""
        if not isinstance(self._page, str):
            self._page = self._page()
        return self._page

    def save(self, dir: str | os.PathLike[str], format: str | None = None, replace: bool = False) -> None:
        """Write report.html, and any rows and model, to a folder. `format` and `replace` are as for the step."""
        progress.stage("Writing the results")
        folder = Path(dir).expanduser()
        written = write_together(folder, self.writers(folder, format), self.paths, result=self, replace=replace)
        self.written = list(dict.fromkeys(folder / file.relative_to(folder).parts[0] for file in written))

    def saved_to(self, out: Path | str | None, format: str | None = None) -> Self:
        if out is not None:
            self.save(out, format)
        return self

    def writers(self, folder: Path, file_format: str | None) -> Writers:
        """What writes each of its files, if they are to lie in the folder."""
        return {REPORT_NAME: text_writer(self.report), **self.row_writers(folder, file_format)}

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        if file_format:
            raise UmbelError(Hint("{format} does not apply: this result has no rows to write."), "format")
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """The function that draws the page cannot be stored, but the page can."""
        return vars(self) | {"_page": self.report()}

    def __rich__(self) -> RenderableType:
        return self.findings.__rich__()

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return framed(self.report())
