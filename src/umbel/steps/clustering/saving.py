"""The three files of a clustering."""

from collections.abc import Callable
from pathlib import Path

from umbel.core import progress
from umbel.core.errors import pick_name
from umbel.core.output import check_targets, is_one_of, write_together
from umbel.steps.clustering.assignment import Assignment
from umbel.steps.clustering.model_file import MODEL_NAME, model_text, rows_file_beside
from umbel.tables.table import Table
from umbel.tables.writers import check_fits

REPORT_NAME = "report.html"
_ROWS_NAMES = {"csv": "clusters.csv", "parquet": "clusters.parquet", "xlsx": "clusters.xlsx"}


def check_folder(folder: Path, table: Table, file_format: str) -> None:
    check_fits(table, file_format)
    check_targets(folder, (REPORT_NAME, _ROWS_NAMES[file_format], MODEL_NAME), _inputs(table))


def save_clustering(folder: Path, rows: Assignment, report: Callable[[], str], file_format: str) -> list[Path]:
    progress.stage("Writing the results")
    file_format = pick_name(file_format, _ROWS_NAMES, "format")
    rows_name, earlier = _ROWS_NAMES[file_format], rows_file_beside(folder)
    writers: dict[str, Callable[[Path], object]] = {
        REPORT_NAME: lambda path: path.write_text(report(), encoding="utf-8"),
        rows_name: lambda path: rows.write_rows(path, file_format),
        MODEL_NAME: lambda path: path.write_text(model_text(rows.model, rows_name), encoding="utf-8"),
    }
    write_together(folder, writers, _inputs(rows.table))
    # Rows that an earlier run wrote in another format would contradict the new model.
    for name in set(_ROWS_NAMES.values()) - {rows_name}:
        if name == earlier and (folder / name).is_file() and not is_one_of(folder / name, _inputs(rows.table)):
            (folder / name).unlink()
    return [folder / name for name in writers]


def _inputs(table: Table) -> list[Path]:
    return [table.path] if table.path else []
