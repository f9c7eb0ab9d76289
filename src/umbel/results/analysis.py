"""What an analysis returns if it is not a clustering."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from umbel.core.errors import UmbelError, pick_name
from umbel.core.output import MODEL_NAME, Writers, text_writer
from umbel.core.registry import registry
from umbel.report.summary import Summary
from umbel.results.result import Result
from umbel.tables.table import Table
from umbel.tables.writing import writers

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering
    from umbel.results.model import Model


class Analysis(Result[Summary]):
    """A summary, a report, and perhaps tables and a model. A later step takes it as the first of its tables."""

    def __init__(
        self,
        summary: Summary,
        page: Callable[[], str],
        inputs: Sequence[Path],
        tables: Mapping[str, Table] | None = None,
        model: "Model | None" = None,
    ) -> None:
        super().__init__(summary, page, inputs)
        self.tables, self.model = dict(tables or {}), model
        self.results: dict[str, Clustering] = {}
        """The clusterings that were made to be compared, by their methods. Each is saved in a folder of its name."""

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
        if self.model is None:
            raise UmbelError("This analysis has no model to apply to new rows.", remedy="Run it on those rows.")
        return registry().steps["assign"](self, rows, **options)

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        ending = file_format or "csv"
        files: dict[str, Callable[[Path], object]] = {
            f"{name}.{ending}": partial(writers.write_rows, table, {}, ending) for name, table in self.tables.items()
        }
        if self.model:
            from umbel.results.model_file import model_text

            files[MODEL_NAME] = text_writer(partial(model_text, self.model, folder))
        for method, result in self.results.items():
            files |= {f"{method}/{name}": write for name, write in result.writers(folder / method, file_format).items()}
        return files
