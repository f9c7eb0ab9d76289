"""Declares the steps that sample and divide rows."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field

from umbel.core.errors import UmbelError, unused_option
from umbel.core.hints import Hint
from umbel.core.outline import UNKNOWN, Outline
from umbel.core.ports import SPLIT
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Count, Group, Prepared, Rows, Seed, Shared, Text, at_most_one
from umbel.steps.preparing.opening import from_options, lazy

if TYPE_CHECKING:
    from umbel.steps.preparing.sampling.partitions import Split

_GROUP = "Sampling"

Strata = Annotated[Columns | None, "Keep the shares of these columns' values: a,b."]
DrawSeed = Annotated[Seed, "Sets which rows are drawn."]


def _check_sample(
    source: Outline,
    rows: object,
    share: object,
    each: object,
    replace: bool,
    by: object,
    balance: object,
    pick: object,
    columns: object,
) -> Outline:
    at_most_one(rows=rows, share=share, each=each)
    if pick != "random" and replace:
        raise unused_option("replace", "a random sample")
    if pick == "random" and columns is not None:
        raise unused_option("columns", Hint("{pick=typical} or {pick=unusual}"))
    if by is None and (balance or (each and pick == "random")):
        raise UmbelError(Hint("Name the class{}, with {by}.", " to balance" if balance else ""), "by")
    if rows is None and share is None and each is None and not replace and not balance:
        raise UmbelError(Hint("Say how large the sample is, with {rows}, {share} or {each}."), "rows")
    source = source if pick == "random" else source.adding(["rank"], ["rank_"])
    return source.adding(["weight"], ["weight_"]) if balance == "weights" else source


@step(group=_GROUP, outline=from_options(_check_sample))
def sample(
    source: Rows,
    *,
    rows: Count | None = None,
    share: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None,
    each: Count | None = None,
    replace: bool = False,
    by: Strata = None,
    balance: Literal["rows", "weights"] | None = None,
    pick: Literal["random", "typical", "unusual"] = "random",
    columns: Columns | None = None,
    seed: DrawSeed = 0,
    **options: Unpack[Shared],
) -> Prepared:
    """Draw a random sample and check it against the whole, or pick the most typical or unusual rows.

    Parameters
    ----------
    rows
        The size of the sample.
    share
        Its size as a share of the rows, such as 0.1.
    each
        Take so many rows of each class in `by`, or all of a smaller one.
    replace
        A row may be drawn again. With no size, as many are drawn as there are rows.
    balance
        Make the classes in `by` equal, in rows or by a weight column. With no size, each gets as many rows as the
        smallest has, or with replace the largest.
    pick
        Which rows of each class in `by` to take. For typical or unusual ones, `by` is by default a column `cluster`.
    columns
        Judge what is typical by these columns: a,b. By default a clustering's own, or every measurement and category.
    """
    _check_sample(UNKNOWN, rows, share, each, replace, by, balance, pick, columns)
    from umbel.steps.preparing.sampling import samples

    table = lazy(source, options)
    if pick != "random":
        by = ["cluster"] if by is None and "cluster" in table.columns else by
        known = getattr(getattr(source, "model", None), "needs", ()) if by == ["cluster"] else ()
        columns = columns or [name for name in dict.fromkeys(known) if name in table.columns] or None
    return samples.sample(table, samples.SampleOptions(rows, share, each, replace, by, balance, pick, columns, seed))


def _check_split(source: Outline, by: object, group: object, order: object) -> Outline:
    at_most_one(by=by, order=order)
    at_most_one(group=group, order=order)
    return source


@step(out_name="{}-split", group=_GROUP, outline=from_options(_check_split))
def split(
    source: Rows,
    *,
    test: Annotated[float, Field(gt=0, lt=1)] = 0.25,
    by: Strata = None,
    group: Group = None,
    order: Column | None = None,
    seed: DrawSeed = 0,
    **options: Unpack[Shared],
) -> Annotated["Split", SPLIT]:
    """Divide the rows into two tables, train and test. The steps before it are fitted on the training rows.

    Parameters
    ----------
    test
        The share to hold out.
    order
        Hold out the last rows by this column, in place of random ones.
    """
    _check_split(UNKNOWN, by, group, order)
    from umbel.steps.preparing.sampling.partitions import PartitionOptions, split_and_refit

    return split_and_refit(lazy(source, options), test, PartitionOptions(by, group, seed), order)


@step(group=_GROUP, outline=lambda given: given.source.adding([given.name]))
def folds(
    source: Rows,
    *,
    k: Annotated[int, Field(ge=2, le=100)] = 5,
    by: Strata = None,
    group: Group = None,
    name: Text = "fold",
    seed: DrawSeed = 0,
    **options: Unpack[Shared],
) -> Prepared:
    """Deal the rows into k folds, and number each row's fold in a new column.

    Parameters
    ----------
    k
        The number of folds.
    name
        The new column.
    """
    from umbel.steps.preparing.sampling import partitions

    return partitions.folds(lazy(source, options), k, partitions.PartitionOptions(by, group, seed), name)
