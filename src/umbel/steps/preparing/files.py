"""Declares the steps that read and write tables."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from umbel.core.outline import UNKNOWN, Outline
from umbel.core.ports import NOTHING, RESULT, Port
from umbel.core.step import step
from umbel.steps.options import Place, Prepared, RowFormat, Rows, Shared, Text
from umbel.steps.preparing.opening import from_options, lazy, same_columns

if TYPE_CHECKING:
    from umbel.results.written import Written


@step(group="Files", outline=same_columns)
def read(source: Rows, **options: Unpack[Shared]) -> Prepared:
    """Open a file or a database table."""
    return lazy(source, options)


def _check_write(out: Place, into: str | None) -> Outline:
    from umbel.lazy.writing import format_of

    format_of(out, into)
    return UNKNOWN


@step(group="Files", outline=from_options(_check_write))
def write(
    source: Rows, *, out: Place, into: Text | None = None, replace: bool = False, **options: Unpack[Shared]
) -> Annotated["Written", NOTHING]:
    """Write the rows to a file or a database table.

    Parameters
    ----------
    out
        A .csv, .parquet, .xlsx or .geojson file, or a database: .sqlite, .db, .duckdb, or a postgresql:// address.
    into
        The table to make in the database.
    replace
        Replace that table if it exists. On the canvas, also a file that the workflow did not write.
    """
    from umbel.lazy.writing import write_table
    from umbel.results.written import Written

    table = lazy(source, options)
    return Written([write_table(table, out, into, replace)], table.source_notes())


@step(group="Files", is_command=False)
def report(
    result: Annotated[Any, Port(RESULT)], *, out: Place, format: RowFormat | None = None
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
    from umbel.results.written import saved

    return saved(result, out, format)
