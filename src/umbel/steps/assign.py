"""The declaration of the `assign` step."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from umbel.core import progress
from umbel.core.ports import ASSIGNMENT, MODEL, Takes
from umbel.core.step import step
from umbel.steps.options import Place, Rows, Shared

if TYPE_CHECKING:
    from umbel.steps.results.assignment import Assignment


@step(out_name="{}-assigned.csv", group="Analysis")
def assign(
    model: Annotated[Any, Takes(MODEL)], source: Rows, *, out: Place | None = None, **options: Unpack[Shared]
) -> Annotated["Assignment", ASSIGNMENT]:
    """Label new rows with a saved model.

    Parameters
    ----------
    model
        A model.json, or the folder that holds it. In Python also the result of `cluster` or `regions`.
    source
        The rows to label, with the columns that the model used.
    out
        The file for the labelled rows: .csv, .parquet, .xlsx or, for a map, .geojson.
    """
    from umbel.steps.results.assignment import Assignment
    from umbel.steps.results.model_file import load_model
    from umbel.steps.results.result import Clustering

    loaded = model.model if isinstance(model, Clustering) else load_model(model)
    table = loaded.read(source, options)
    progress.stage("Labelling the rows")
    result = Assignment(loaded, table, loaded.label(table))
    if out is not None:
        result.save(out)
    return result
