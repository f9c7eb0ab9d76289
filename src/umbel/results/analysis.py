"""What an analysis returns if it is not a clustering."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from umbel.core import progress
from umbel.core.errors import UmbelError, pick_name
from umbel.core.output import MODEL_NAME, REPORT_NAME, text_writer, write_together
from umbel.report import terminal
from umbel.report.pages import framed
from umbel.results.model import Model
from umbel.results.model_file import model_text
from umbel.tables import writers
from umbel.tables.table import Table

_IN_A_TERMINAL = {
    "ExplanationSummary": "umbel.steps.explain.page:explanation_text",
    "BasketsSummary": "umbel.report.mining:baskets_text",
    "ClassifierSummary": "umbel.steps.classify.page:classifier_text",
    "ForecastSummary": "umbel.report.mining:forecast_text",
    "OutliersSummary": "umbel.report.mining:outliers_text",
    "ComparisonSummary": "umbel.steps.compare.page:comparison_text",
}


class Analysis:
    """A summary, a report, and perhaps tables and a model. A later step takes it as the first of its tables."""

    def __init__(
        self,
        summary: Any,
        page: Callable[[], str],
        inputs: Sequence[Path],
        tables: Mapping[str, Table] | None = None,
        model: Model | None = None,
    ) -> None:
        self._summary, self._inputs, self.tables, self.model = summary, list(inputs), dict(tables or {}), model
        self._page: str | Callable[[], str] = page
        self.written: list[Path] = []
        self.results: dict[str, Any] = {}
        """The clusterings that were made to be compared, by their methods. Each is saved in a folder of its name."""

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self._summary)

    @property
    def notes(self) -> list[str]:
        return list(self._summary.notes)

    def add_note(self, note: str) -> None:
        self._summary.notes.append(note)

    def to_arrow(self, name: str | None = None) -> Any:
        """The table that is saved as NAME.csv; by default the first."""
        return writers.typed_rows(self._table(name), {})

    def to_pandas(self, name: str | None = None) -> Any:
        frame, index = self.to_arrow(name).to_pandas(), self._table(name).index
        return frame if index is None else frame.drop(columns=index.names, errors="ignore").set_axis(index)

    def as_table(self) -> Table:
        return self._table(None)

    def _table(self, name: str | None) -> Table:
        return self.tables[pick_name(name, self.tables, "table") if name else next(iter(self.tables))]

    def assign(self, rows: Any, **options: Any) -> Any:
        """Apply the model to new rows, with the options of `umbel.assign`."""
        from umbel.steps.assign import assign

        if self.model is None:
            raise UmbelError("This analysis has no model to apply to new rows. Run it on those rows.")
        return assign(self, rows, **options)

    def report(self) -> str:
        """The text of report.html."""
        if not isinstance(self._page, str):
            self._page = self._page()
        return self._page

    def save(self, dir: str | os.PathLike[str], format: str | None = None, replace: bool = False) -> None:
        """Write report.html, the tables and the model to a folder. `replace` is as for the step."""
        progress.stage("Writing the results")
        folder, model = Path(dir).expanduser(), self.model
        files = {REPORT_NAME: text_writer(self.report)}
        files |= {
            f"{name}.{format or 'csv'}": partial(writers.write_rows, table, {}, format or "csv")
            for name, table in self.tables.items()
        }
        if model:
            files[MODEL_NAME] = text_writer(partial(model_text, model, folder))
        for method, result in self.results.items():
            files |= {f"{method}/{name}": write for name, write in result.writers(folder / method, format).items()}
        written = write_together(folder, files, self._inputs, result=self, replace=replace)
        self.written = [*(file for file in written if file.parent == folder), *(folder / name for name in self.results)]

    def saved_to(self, out: Path | str | None) -> Self:
        if out is not None:
            self.save(out)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_page": self.report()}

    def __rich__(self) -> Any:
        return resolve_name(_IN_A_TERMINAL[type(self._summary).__name__])(self._summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)

    def _repr_html_(self) -> str:
        return framed(self.report())
