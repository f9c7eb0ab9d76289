"""Declares `outliers`."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field

from umbel.core.ports import REPORTED_TABLE
from umbel.core.step import step
from umbel.steps.options import Columns, Id, Ignore, Place, Rows, Seed, Shared, TableFormat, column_names, read

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


@step(out_name="{}-outliers", group="Mining")
def outliers(
    source: Rows,
    *,
    method: Literal["mixture", "svm"] = "mixture",
    share: Annotated[float, Field(gt=0, le=0.5)] | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REPORTED_TABLE]:
    """Find the unusual rows, and the columns that make each so.

    Parameters
    ----------
    method
        Typicality under a mixture, or a one-class SVM.
    share
        Flag this share of the rows. By default only those that stand clear of the rest, which may be none.
    columns
        Judge by these columns: a,b. By default every measurement and category.
    out
        The folder for report.html and outliers.csv.
    seed
        Sets the samples and the starts.
    """
    from umbel.columns.roles import assign_roles
    from umbel.steps.outliers.fit import find_outliers

    table = read(source, options)
    named, ignored = columns and column_names(table, columns), column_names(table, ignore or [])
    usages = assign_roles(table, named, ignored, id, None, uses_years=True)
    return find_outliers(table, usages, table.column(id) if id else None, method, share, seed).saved_to(out, format)
