"""The files of a clustering."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from umbel.core import progress
from umbel.core.errors import pick_name
from umbel.core.output import MODEL_NAME, PROFILE_NAME, REPORT_NAME, check_targets, write_together
from umbel.steps.results.assignment import Assignment
from umbel.steps.results.model_file import model_text
from umbel.tables.table import Table
from umbel.tables.writers import check_fits

_FORMATS = ("csv", "parquet", "xlsx")


def check_folder(folder: Path, table: Table, file_format: str | None, others: Sequence[Path] = ()) -> None:
    check_fits(table, file_format or "csv")
    names = [f"clusters.{ending}" for ending in _formats(table, file_format)]
    check_targets(folder, (REPORT_NAME, *names, MODEL_NAME), _inputs(table, others))


def save_clustering(
    folder: Path,
    rows: Assignment,
    report: Callable[[], str],
    file_format: str | None,
    others: Sequence[Path],
    texts: Mapping[str, str],
) -> list[Path]:
    return save_files(folder, rows, report, _formats(rows.table, file_format), _inputs(rows.table, others), texts)


def save_files(
    folder: Path,
    rows: Any,
    report: Callable[[], str],
    formats: Sequence[str],
    inputs: Sequence[Path],
    texts: Mapping[str, str],
) -> list[Path]:
    """`rows` has the `model`, and `write_rows`."""
    progress.stage("Writing the results")
    files = {
        f"clusters.{ending}": ending for ending in (pick_name(one, (*_FORMATS, "geojson"), "format") for one in formats)
    }
    writers: dict[str, Callable[[Path], object]] = {
        REPORT_NAME: lambda path: path.write_text(report(), encoding="utf-8"),
        **{name: partial(rows.write_rows, file_format=ending) for name, ending in files.items()},
        MODEL_NAME: lambda path: path.write_text(model_text(rows.model, folder), encoding="utf-8"),
        **{name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()},
    }
    if (profile := _profile_in(folder)) is not None:
        writers[PROFILE_NAME] = lambda path: path.write_bytes(profile)
    write_together(folder, writers, inputs)
    for name in (f"clusters.{ending}" for ending in (*_FORMATS, "geojson")):
        if name not in files and (folder / name).exists():
            progress.note(f"Note: {folder / name} is not from this run, and was left as it is.")
    return [folder / name for name in writers]


def _profile_in(folder: Path) -> bytes | None:
    """A profile has the report's name while it has the folder to itself, and must not be lost to it."""
    try:
        page = (folder / REPORT_NAME).read_bytes()
    except OSError:
        return None
    return page if b'content="Umbel"' in page[:1000] and b"<title>Profile of" in page[:1000] else None


def _formats(table: Table, given: str | None) -> list[str]:
    """A server's rows are written only on request."""
    if given is None and table.reading.format == "PostgreSQL":
        return []
    return [pick_name(given or "csv", _FORMATS, "format"), *["geojson"] * (table.geometry is not None)]


def _inputs(table: Table, others: Sequence[Path]) -> list[Path]:
    return [*table.paths, *others]
