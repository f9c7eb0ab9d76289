"""Declares the steps that read and write tables."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from umbel.core.ports import NOTHING, RESULT, Takes
from umbel.core.step import step
from umbel.steps.options import Place, RowFormat, Rows, Shared, Text
from umbel.steps.preparing.opening import Prepared, lazy, same_columns

if TYPE_CHECKING:
    from umbel.steps.results.written import Written


@step(group="Files", outline=same_columns)
def read(source: Rows, **options: Unpack[Shared]) -> Prepared:
    """Open a file or a database table."""
    return lazy(source, options)


@step(out_name="{}-written.csv", group="Files")
def write(
    source: Rows, *, out: Place, into: Text | None = None, replace: bool = False, **options: Unpack[Shared]
) -> Annotated["Written", NOTHING]:
    """Write the rows to a file or a database table.

    Parameters
    ----------
    out
        A .csv, .parquet, .xlsx or .geojson file, or a SQLite (.sqlite, .db) or DuckDB (.duckdb) database.
    into
        The table to make in the database.
    replace
        Replace that table if it exists.
    """
    from umbel.steps.results.written import Written

    table = lazy(source, options)
    written = table.written
    table.save(out, into, replace)
    files, table.written = table.written, written
    return Written(files)


@step(group="Files", is_command=False)
def report(
    result: Annotated[Any, Takes(RESULT)], *, out: Place, format: RowFormat | None = None
) -> Annotated["Written", NOTHING]:
    """Write an analysis's report and files to a folder.

    Parameters
    ----------
    result
        What an analysis step gave.
    out
        The folder. A clustering writes report.html, clusters.csv and model.json.
    format
        The format of a clustering's labelled rows. By default csv.
    """
    from umbel.steps.results.written import saved

    return saved(result, out, format)
