"""Declares the steps that choose and reshape one table's rows and columns."""

import datetime
from typing import Annotated, Literal, Unpack

from umbel.core.errors import UmbelError, shorten
from umbel.core.outline import COLUMN_KEYS, ORDERED_COLUMNS, Outline
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Definitions, Prepared, Rows, Shared, Text
from umbel.steps.preparing.opening import EXPRESSION, EXPRESSIONS, check_expression, from_options, lazy, same_columns

_GROUP = "Reshaping"


def _selection(
    source: Outline, columns: list[str] | None, drop: list[str] | None, rename: dict[str, str] | None
) -> dict[str, str]:
    """Each new name, and its old one."""
    if columns is None and drop is None and rename is None:
        raise UmbelError("Say which columns to keep, drop or rename.", "columns")
    dropped = set(source.pick_all(drop or []))
    kept = [name for name in (source.names if columns is None else source.pick_all(columns)) if name not in dropped]
    new_names = {source.pick(old): " ".join(new.split()) for old, new in (rename or {}).items()}
    if not all(new_names.values()):
        raise UmbelError("A column's new name is empty.", "rename")
    if gone := [name for name in new_names if name in dropped]:
        raise UmbelError(f"'{shorten(gone[0])}' is both dropped and renamed.", "rename")
    names: dict[str, str] = {}
    for old in dict.fromkeys([*kept, *new_names]):
        if names.setdefault(new := new_names.get(old, old), old) != old:
            raise UmbelError(f"Two columns would be named '{shorten(new)}'.", "rename")
    if not names and (columns is not None or not source.stems):
        raise UmbelError("No column is left.", "drop")
    return names


def _select_outline(
    source: Outline, columns: Columns | None, drop: Columns | None, rename: Definitions | None
) -> Outline:
    return Outline(tuple(_selection(source, columns, drop, rename)), source.stems if columns is None else ())


@step(group=_GROUP, outline=from_options(_select_outline))
def select(
    source: Rows,
    *,
    columns: Annotated[Columns, ORDERED_COLUMNS] | None = None,
    drop: Columns | None = None,
    rename: Annotated[Definitions, COLUMN_KEYS] | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Keep, drop, reorder or rename columns.

    Parameters
    ----------
    columns
        Keep these, in this order: a,b. By default all.
    drop
        Leave these out: a,b.
    rename
        OLD=NEW. May be repeated.
    """
    from umbel.steps.preparing.reshaping.columns import select

    table = lazy(source, options)
    return select(table, _selection(table.outline, columns, drop, rename))


def _derive_outline(source: Outline, columns: Definitions) -> Outline:
    for name, text in columns.items():
        try:
            check_expression(source, text)
        except UmbelError as error:
            raise error.restated(f"In '{shorten(name)}': ", "columns") from None
        source = source if name.casefold() in map(str.casefold, source.names) else source.adding([name])
    return source


@step(group=_GROUP, outline=from_options(_derive_outline))
def derive(source: Rows, *, columns: Annotated[Definitions, EXPRESSIONS], **options: Unpack[Shared]) -> Prepared:
    """Compute columns from a row's other columns.

    Parameters
    ----------
    columns
        NAME=SQL, such as "bmi=weight / height ** 2". May be repeated, and each may use those before it.
    """
    from umbel.steps.preparing.reshaping.columns import derive

    return derive(lazy(source, options), columns)


@step(group=_GROUP, outline=same_columns)
def filter(
    source: Rows, *, where: Annotated[str, EXPRESSION], fitting_only: bool = False, **options: Unpack[Shared]
) -> Prepared:
    """Keep the rows that meet a condition.

    Parameters
    ----------
    where
        The condition, in SQL: "age >= 18 and country = 'SI'". A row for which it is blank is left out.
    fitting_only
        It only chooses the rows that a model is fitted on, so assign labels new rows whether or not they meet it.
    """
    from umbel.steps.preparing.reshaping.rows import filter_rows

    return filter_rows(lazy(source, options), where, fitting_only)


@step(group=_GROUP, outline=same_columns)
def deduplicate(
    source: Rows,
    *,
    columns: Columns | None = None,
    keep: Literal["first", "last", "none"] = "first",
    **options: Unpack[Shared],
) -> Prepared:
    """Remove rows that repeat another.

    Parameters
    ----------
    columns
        Rows are alike if they agree in these: a,b. By default in all. A blank agrees with a blank.
    keep
        Which of several alike rows stays.
    """
    from umbel.steps.preparing.reshaping.rows import deduplicate

    return deduplicate(lazy(source, options), columns, keep)


Summaries = Annotated[
    Definitions | None,
    "COLUMN=FUNCTIONS, from count, distinct, sum, mean, median, sd, min, max, mode, first, last and 'has VALUE'. May "
    "be repeated. By default sum, min, max and mean of numbers, and distinct and mode of categories.",
]


def summed_up(source: Outline, requested: dict[str, str] | None, prefix: str = "") -> list[str]:
    """What the names of the summaries start with."""
    names = [*source.names, *source.stems] if requested is None else map(source.pick, requested)
    return [f"{prefix}count", *(prefix + name + ("" if name in source.stems else "_") for name in names)]


def _aggregate_outline(source: Outline, by: Columns, columns: Summaries) -> Outline:
    return Outline(tuple(source.pick_all(by)), tuple(summed_up(source, columns)))


@step(group=_GROUP, outline=from_options(_aggregate_outline))
def aggregate(
    source: Rows, *, by: Columns, columns: Annotated[Summaries, COLUMN_KEYS] = None, **options: Unpack[Shared]
) -> Prepared:
    """Sum up each group of rows in one row, with its count.

    Parameters
    ----------
    by
        The columns that form the groups: a,b.
    """
    from umbel.steps.preparing.reshaping.summaries import aggregate

    return aggregate(lazy(source, options), by, columns)


@step(group=_GROUP, outline=lambda given: Outline((*given.source.pick_all(given.by), "recency", "frequency", "value")))
def rfm(
    source: Rows,
    *,
    by: Columns,
    date: Column | None = None,
    amount: Column | None = None,
    order: Column | None = None,
    as_of: Text | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Turn transactions into each customer's recency, frequency and value.

    Parameters
    ----------
    by
        The columns that name the customer: a,b.
    date
        The column of dates, which may be numbers such as 930101. By default the only one.
    amount
        The column to add up. By default the one with a name such as amount, total or sales.
    order
        A column of order numbers, if an order has several lines. By default every row counts as a purchase.
    as_of
        Count recency to this day, as in 2026-12-31, and leave out later rows. By default the last day in the table.
    """
    from umbel.steps.preparing.reshaping.transactions import rfm

    return rfm(lazy(source, options), by, date, amount, order, _day(as_of) if as_of else None)


def _day(text: str) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(text).date()
    except ValueError:
        raise UmbelError(f"'{shorten(text)}' is not a date such as 2026-12-31.", "as_of") from None


@step(group=_GROUP, outline=lambda given: Outline(tuple(given.source.pick_all(given.by)), (given.prefix,)))
def pivot(
    source: Rows,
    *,
    by: Columns,
    names: Column,
    values: Columns | None = None,
    function: Literal["count", "distinct", "sum", "mean", "median", "sd", "min", "max", "mode", "first", "last"]
    | None = None,
    prefix: Text = "",
    **options: Unpack[Shared],
) -> Prepared:
    """Turn a long table into a wide one, with a column for each value of another.

    Parameters
    ----------
    by
        The columns that make a row: a,b.
    names
        The column whose values become columns.
    values
        The columns that fill the cells. By default the cells count rows.
    function
        How several values for one cell are combined. By default that is an error.
    prefix
        What the new columns' names start with.
    """
    from umbel.steps.preparing.reshaping.summaries import pivot

    return pivot(lazy(source, options), by, names, values, function, prefix)


def _unpivot_outline(source: Outline, columns: Columns, names: str, values: str) -> Outline:
    return source.without(source.pick_all(columns)).adding([names, values])


@step(group=_GROUP, outline=from_options(_unpivot_outline))
def unpivot(
    source: Rows, *, columns: Columns, names: Text = "name", values: Text = "value", **options: Unpack[Shared]
) -> Prepared:
    """Turn a wide table into a long one, with a row for each cell of some columns.

    Parameters
    ----------
    columns
        The columns to turn into rows: a,b.
    names
        The new column for their names.
    values
        The new column for their cells.
    """
    from umbel.steps.preparing.reshaping.summaries import unpivot

    return unpivot(lazy(source, options), columns, names, values)
