"""The files of a clustering."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from umbel.core.errors import pick_name
from umbel.core.formats import MAP_FORMATS, row_format_names
from umbel.core.output import MODEL_NAME, REPORT_NAME, Writers, check_targets, text_writer
from umbel.results.labelled import Labelled
from umbel.results.model_file import model_text
from umbel.tables.table import Table
from umbel.tables.writing.writers import check_fits


def check_folder(folder: Path, table: Table, file_format: str | None, others: Sequence[Path] = ()) -> None:
    names = [f"clusters.{ending}" for ending in row_formats(table, file_format)]
    check_fits(table, pick_name(file_format or "csv", row_format_names(), "format"))
    check_targets(folder, (REPORT_NAME, *names, MODEL_NAME), [*table.paths, *others])


def clustering_writers(
    folder: Path, rows: Labelled, formats: Sequence[str], texts: Mapping[str, str], add_sheets: Callable[[Any], None]
) -> Writers:
    endings = [pick_name(ending, (*row_format_names(), *MAP_FORMATS), "format") for ending in formats]
    extras: dict[str, dict[str, Any]] = {"xlsx": {"add_sheets": add_sheets}}
    return {
        **{
            f"clusters.{ending}": partial(rows.write_rows, file_format=ending, **extras.get(ending, {}))
            for ending in endings
        },
        MODEL_NAME: text_writer(partial(model_text, rows.model, folder)),
        **{name: text_writer(text) for name, text in texts.items()},
    }


def row_formats(table: Table, given: str | None) -> list[str]:
    """A server's rows are written only on request."""
    if given is None and table.reading.format == "PostgreSQL":
        return []
    ending = pick_name(given or "csv", row_format_names(), "format")
    return [ending] if table.geometry is None else [ending, *MAP_FORMATS]
