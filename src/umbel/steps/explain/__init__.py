"""The declaration of the `explain` step."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from umbel.core.ports import MODEL, REPORTED_TABLE, Port
from umbel.core.step import step
from umbel.steps.options import (
    Column,
    Columns,
    Contributions,
    Id,
    Ignore,
    Place,
    Row,
    Rows,
    Seed,
    Shared,
    TableFormat,
    at_most_one,
)

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


@step(out_name="{}-explained", group="Analysis")
def explain(
    source: Rows,
    *,
    model: Annotated[Any, Port(MODEL)] = None,
    target: Column | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    row: Row = None,
    method: Contributions = "ime",
    measure: Literal["odds", "information", "difference"] = "odds",
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REPORTED_TABLE]:
    """Explain a clustering or a classifier: a set of rules, and what each column contributes.

    Parameters
    ----------
    source
        Rows; or in Python or a workflow the result of a clustering or a classifier, which brings its model.
    model
        The model.json to explain on these rows.
    target
        A column of labels to explain instead. By default `cluster`.
    columns
        Explain by these columns: a,b. By default those that the model uses.
    measure
        What EXPLAIN's contributions are in.
    out
        The folder for report.html and contributions.csv.
    seed
        Sets the samples.
    """
    at_most_one(model=model, target=target)
    from umbel.results.explanation import ExplainOptions
    from umbel.steps.explain.fit import explain_labels

    explain_options = ExplainOptions(method, measure, seed)
    return explain_labels(source, model, target, columns, ignore or [], id, row, explain_options, options).saved_to(
        out, format
    )
