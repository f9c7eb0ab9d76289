"""The declaration of the `assign` step."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag
from umbel.core.outline import UNKNOWN, Outline
from umbel.core.ports import ASSIGNMENT, MODEL, TABLE, Port
from umbel.core.step import step
from umbel.steps.options import (
    Bindings,
    Into,
    Names,
    Place,
    Probabilities,
    Related,
    Resembles,
    Shared,
    Text,
    at_most_one,
)

if TYPE_CHECKING:
    from umbel.results.assignment import Assignment


def _check_source(source: object, sql: str | None, related: object) -> Outline:
    if source is None and not sql and not related:
        raise UmbelError(Hint("Name the rows to label, or ask for a SELECT with {sql}."), "source")
    return UNKNOWN


@step(
    out_name="{}-assigned.csv",
    group="Analysis",
    outline=lambda given: _check_source(given.source, given.sql, given.related),
    writes_unless=("sql", "into"),
)
def assign(
    model: Annotated[Any, Port(MODEL)],
    source: Annotated[Any, Port(TABLE, documents=True)] = None,
    *,
    out: Place | None = None,
    into: Into = None,
    replace: bool = False,
    id: Text | None = None,
    names: Names = None,
    probabilities: Probabilities = False,
    bindings: Bindings = False,
    sql: Literal["duckdb", "postgresql", "postgres", "spark"] | None = None,
    related: Related = None,
    resembles: Resembles = None,
    prepared: bool = False,
    **options: Unpack[Shared],
) -> Annotated["Assignment", ASSIGNMENT]:
    """Label new rows with a saved model, and say whether they have drifted from its own.

    Parameters
    ----------
    model
        A model.json, or the folder that holds it. In Python also the result of a step that fits one.
    source
        The rows to label. They are raw: the model takes them through the preparation that it was fitted after.
    out
        The file for the labelled rows: .csv, .parquet, .xlsx or, for a map, .geojson.
    replace
        Replace the table that into names, if it exists. On the canvas, also a file that the workflow did not write.
    id
        The key for into. By default the table's primary key.
    names
        Names for clusters, by their numbers, in place of the model's: 1=Premium,2=Thrifty.
    probabilities
        Give the rows a column of probabilities for each cluster or class.
    sql
        Label nothing, and give one SELECT in this dialect that does. The source or table then names its table.
    related
        NAME=FILE: new rows for a table that the preparation joins, or for a further view. May be repeated. By default a
        joined table is a file of the same name beside the source, or else the original.
    prepared
        The rows have been through that preparation already.
    """
    at_most_one(sql=sql, into=into)
    if id and not into:
        raise UmbelError(Hint("{id} goes with {into}."), "id")
    _check_source(source, sql, related)
    from umbel.results.assignment import check_has_labels, row_format_for
    from umbel.results.model_file import model_of
    from umbel.results.replay import NewRows
    from umbel.steps.assign.dispatch import AssignOptions, assign_as_sql, assign_rows

    if out is not None and not sql:
        row_format_for(Path(out))
    loaded = model_of(model).named(names) if names else model_of(model)
    if loaded.takes_several and related and (prepared or not loaded.preparation):
        source, related = [*([source] if source is not None else []), related], None
    new = NewRows(source, related or {}, resembles, options)
    if (option := "related" if related else resembles and "resembles") and (prepared or not loaded.preparation):
        raise UmbelError(Hint("{} does not apply: no preparation is replayed.", flag(option)), option)
    if source is None and not sql:
        raise UmbelError("Name the rows to label.", "source")
    if bindings and sql:
        raise UmbelError(Hint("SQL cannot work out {bindings}."), "bindings")
    loaded = loaded.with_bindings(bindings)
    if probabilities:
        check_has_labels(loaded)
    options_of_labels = AssignOptions(prepared, probabilities, into, replace, id)
    result = assign_as_sql(loaded, new, sql, options_of_labels) if sql else assign_rows(loaded, new, options_of_labels)
    if out is not None:
        written = list(result.written)
        result.save(out)
        result.written = [*result.written, *written]
    return result  # type: ignore[return-value]  # With `sql`, or on a server, it only acts like one.
