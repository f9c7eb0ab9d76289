"""The declaration of the `assign` step."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.ports import ASSIGNMENT, MODEL, Takes
from umbel.core.step import step
from umbel.steps.options import Place, Related, Resembles, Rows, Shared

if TYPE_CHECKING:
    from umbel.steps.results.assignment import Assignment


@step(out_name="{}-assigned.csv", group="Analysis")
def assign(
    model: Annotated[Any, Takes(MODEL)],
    source: Rows,
    *,
    out: Place | None = None,
    related: Related = None,
    resembles: Resembles = None,
    prepared: bool = False,
    **options: Unpack[Shared],
) -> Annotated["Assignment", ASSIGNMENT]:
    """Label new rows with a saved model.

    Parameters
    ----------
    model
        A model.json, or the folder that holds it. In Python also the result of `cluster` or `regions`.
    source
        The rows to label. They are raw: the model takes them through the preparation that it was fitted after.
    out
        The file for the labelled rows: .csv, .parquet, .xlsx or, for a map, .geojson.
    prepared
        The rows have been through that preparation already.
    """
    from umbel.steps.results.assignment import Assignment
    from umbel.steps.results.model_file import model_of
    from umbel.steps.results.prepared_rows import assign_raw
    from umbel.steps.results.replaying import NewRows

    loaded = model_of(model)
    if loaded.preparation and not prepared:
        result = assign_raw(loaded, NewRows(source, related or {}, resembles, options))
    elif option := "related" if related else resembles and "resembles":
        raise UmbelError(f"--{option} does not apply: no preparation is replayed.", option)
    else:
        table = loaded.read(source, options)
        progress.stage("Labelling the rows")
        result = Assignment(loaded, table, loaded.label(table))
    if out is not None:
        result.save(out)
    return result
