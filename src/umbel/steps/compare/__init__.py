"""The declaration of the `compare` step."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.ports import REPORTED_TABLE, TABLE, Port
from umbel.core.step import step
from umbel.steps.options import AnyColumn, AnyColumns, Place, Scaling, Seed, Shared, TableFormat, as_list

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


@step(out_name="{}-compared", group="Analysis")
def compare(
    source: Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1), Port(TABLE, many=True)],
    *,
    id: AnyColumn | None = None,
    labels: AnyColumns | None = None,
    truth: AnyColumn | None = None,
    columns: AnyColumns | None = None,
    ignore: AnyColumns | None = None,
    scale: Scaling = "z",
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REPORTED_TABLE]:
    """Compare clusterings with each other and with known classes, and see who moved between them.

    Parameters
    ----------
    source
        Clusterings: their folders or files, or in Python or a workflow the results. Or a table with columns of labels.
    id
        The column that matches the results' rows, which may then differ. The moves are from the first to the last.
    labels
        The columns of labels: a,b. By default cluster, or those that start with cluster_. A blank or -1 is noise.
    truth
        A column of known classes.
    columns
        Measure distances in these columns: a,b. By default all that any of the results used, or a table's measurements.
    ignore
        Leave these columns out of the distances.
    out
        The folder for report.html, indices.csv and clusters.csv, and with an id moves.csv.
    seed
        Sets the samples.
    """
    from umbel.steps.compare.fit import CompareOptions, compare_sources

    compare_options = CompareOptions(truth, columns, ignore or [], scale, seed, id)
    return compare_sources(source, labels or [], compare_options, options).saved_to(out, format)
