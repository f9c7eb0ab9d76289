"""Declares `regress`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field

from umbel.core.errors import unused_option
from umbel.core.ports import REGRESSOR, TABLE, Port
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Group, Id, Ignore, Place, Rows, Seed, Shared, TableFormat, Weight

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


@step(out_name="{}-regressed", group="Mining")
def regress(
    source: Rows,
    *,
    target: Column,
    method: Literal["auto", "linear", "tree", "boosted"] = "auto",
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    group: Group = None,
    weight: Weight = None,
    folds: Annotated[int, Field(ge=2, le=100)] = 10,
    test: Annotated[Any, Port(TABLE)] = None,
    leaves: Annotated[int, Field(ge=2, le=100_000)] | None = None,
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REGRESSOR]:
    """Learn to predict a column of numbers, and measure the error on unseen rows.

    Parameters
    ----------
    target
        The column of numbers. Rows where it is blank get a prediction.
    method
        The model. auto takes the one with the least cross-validated error.
    columns
        Predict from these columns: a,b. By default every measurement and category.
    folds
        For the cross-validation.
    test
        Further rows with a known target, for the held-out score. By default a quarter is held out for it.
    leaves
        The size of a tree. By default cross-validation chooses.
    out
        The folder for report.html, predictions.csv and model.json.
    seed
        Sets the folds and the samples.
    """
    if leaves is not None and method not in ("auto", "tree"):
        raise unused_option("leaves", "a tree")
    from umbel.lazy.opening import lazy
    from umbel.methods.regression.fit import RegressionLearner
    from umbel.steps.regress.fit import fit_regressor
    from umbel.steps.supervised.problem import TaskOptions

    settings = TaskOptions(columns, ignore or [], id, group, weight, folds, test, seed)
    learner = RegressionLearner(method, seed, leaves)
    return fit_regressor(lazy(source, options), target, settings, learner).saved_to(out, format)
