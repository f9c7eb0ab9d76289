"""Declares `classify`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import Field

from umbel.core.errors import unused_option
from umbel.core.hints import flag
from umbel.core.ports import CLASSIFIER, TABLE, Port
from umbel.core.step import step
from umbel.steps.options import (
    Column,
    Columns,
    Group,
    Id,
    Ignore,
    Pairs,
    Place,
    Rows,
    Seed,
    Shared,
    TableFormat,
    Weight,
)

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis

_Single: TypeAlias = Literal["bayes", "tree", "boosted", "network", "genetic", "ripper", "mixture"]
_USUAL_MEMBER: _Single = "tree"
_USUAL_PARTS = 5


def _refuse_unused(method: str, leaves: int | None, member: str, parts: int) -> None:
    grows_trees = (member if method == "vote" else method) in ("auto", "tree")
    for option, is_unused, partner in (
        ("leaves", leaves is not None and not grows_trees, "a tree"),
        ("member", member != _USUAL_MEMBER and method != "vote", flag("method", "vote")),
        ("parts", parts != _USUAL_PARTS and method != "vote", flag("method", "vote")),
    ):
        if is_unused:
            raise unused_option(option, partner)


@step(out_name="{}-classified", group="Mining")
def classify(
    source: Rows,
    *,
    target: Column,
    method: Literal["auto", _Single, "vote"] = "auto",
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    group: Group = None,
    weight: Weight = None,
    class_weights: Pairs | None = None,
    costs: Pairs | None = None,
    folds: Annotated[int, Field(ge=2, le=100)] = 10,
    test: Annotated[Any, Port(TABLE)] = None,
    leaves: Annotated[int, Field(ge=2, le=100_000)] | None = None,
    member: _Single = _USUAL_MEMBER,
    parts: Annotated[int, Field(ge=2, le=1000)] = _USUAL_PARTS,
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", CLASSIFIER]:
    """Learn to predict a column of classes, and measure how well that works on unseen rows.

    Parameters
    ----------
    target
        The column of classes. Rows where it is blank get a prediction.
    method
        The classifier. auto takes the best of bayes, tree, boosted, network and mixture.
    columns
        Predict from these columns: a,b. By default every measurement and category.
    class_weights
        How much each class counts in fitting: balanced, or a=2,b=1.
    costs
        What errors cost, if not 1: CLASS=5 for missing that class, or TRUE:PREDICTED=5 for one kind of error.
    folds
        For the cross-validation.
    test
        Further rows with known classes, for the held-out score. By default a quarter is held out for it.
    leaves
        The size of a tree. By default cross-validation chooses.
    member
        The classifier of which a vote has one for each part.
    parts
        Into how many disjoint parts a vote deals the rows.
    out
        The folder for report.html, predictions.csv and model.json.
    seed
        Sets the folds, the samples and the starts.
    """
    _refuse_unused(method, leaves, member, parts)
    from umbel.lazy.opening import lazy
    from umbel.methods.classification.fit import Learner
    from umbel.steps.classify.fit import fit_classifier
    from umbel.steps.supervised.problem import TaskOptions

    learner = Learner(method, seed, leaves, member, parts)
    settings = TaskOptions(columns, ignore or [], id, group, weight, folds, test, seed)
    return fit_classifier(lazy(source, options), target, settings, learner, class_weights, costs).saved_to(out, format)
