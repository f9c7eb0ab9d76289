"""The declaration of the `assign` step."""

from typing import TYPE_CHECKING, Any, Unpack

from umbel.core.step import step
from umbel.steps.options import Place, Shared, read

if TYPE_CHECKING:
    from umbel.steps.clustering.assignment import Assignment


@step(out_name="{}-assigned.csv")
def assign(model: Any, source: Any, *, out: Place | None = None, **options: Unpack[Shared]) -> "Assignment":
    """Label new rows with a saved model.

    Parameters
    ----------
    model
        A model.json, or the folder that holds it. In Python also the result of `cluster`.
    source
        The rows to label, with the columns that the model used.
    out
        The file for the labelled rows: .csv, .parquet or .xlsx.
    """
    from umbel.steps.clustering.assignment import Assignment
    from umbel.steps.clustering.model_file import load_model
    from umbel.steps.clustering.result import Clustering

    loaded = model.model if isinstance(model, Clustering) else load_model(model)
    result = Assignment(loaded, read(source, loaded.reading_options(options)))
    if out is not None:
        result.save(out)
    return result
