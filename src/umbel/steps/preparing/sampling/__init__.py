"""Declares the steps that sample and divide rows."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field

from umbel.core.errors import UmbelError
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


def _check_sample(source: Outline, rows: object, share: object, replace: bool, by: object, balance: object) -> Outline:
    at_most_one(rows=rows, share=share)
    if balance and by is None:
        raise UmbelError(Hint("Name the class to balance, with {by}."), "by")
    if rows is None and share is None and not replace and not balance:
        raise UmbelError(Hint("Say how large the sample is, with {rows} or {share}."), "rows")
    return source.adding(["weight"], ["weight_"]) if balance == "weights" else source


@step(group=_GROUP, outline=from_options(_check_sample))
def sample(
    source: Rows,
    *,
    rows: Count | None = None,
    share: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None,
    replace: bool = False,
    by: Strata = None,
    balance: Literal["rows", "weights"] | None = None,
    seed: DrawSeed = 0,
    **options: Unpack[Shared],
) -> Prepared:
    """Draw a random sample, and check how well it matches the whole.

    Parameters
    ----------
    rows
        The size of the sample.
    share
        Its size as a share of the rows, such as 0.1.
    replace
        A row may be drawn again. With no size, as many are drawn as there are rows.
    balance
        Make the classes in `by` equal, in rows or by a weight column. With no size, each gets as many rows as the
        smallest has, or with replace the largest.
    """
    _check_sample(UNKNOWN, rows, share, replace, by, balance)
    from umbel.steps.preparing.sampling import samples

    return samples.sample(lazy(source, options), samples.SampleOptions(rows, share, replace, by, balance, seed))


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
