"""Declares the steps that put columns on another scale or in other terms."""

from typing import Annotated, Any, Literal, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag, sentences
from umbel.core.outline import COLUMN_KEYS, UNKNOWN, Outline
from umbel.core.ports import TABLE, Port
from umbel.core.step import step
from umbel.lazy.opening import side_options
from umbel.steps.options import Column, Columns, Count, Definitions, Prepared, Rows, Shared, Text, at_most_one, read
from umbel.steps.preparing.opening import from_options, lazy, name_taken, same_columns

_GROUP = "Transforming"

Finite = Annotated[float, Field(allow_inf_nan=False)]
Measurements = Annotated[Columns | None, "The columns: a,b. By default the measurements."]
Prefix = Annotated[Text, "What the new columns' names start with."]
Keep = Annotated[bool, "Keep the columns too. They then describe clusters, and do not form them."]


def _check_scale(source: Outline, method: str, low: float, high: float) -> Outline:
    if method != "minmax" and (low, high) != (0, 1):
        raise UmbelError(Hint("{low} and {high} go with {method=minmax}."), "low" if low else "high")
    if low >= high:
        raise UmbelError(Hint("{high} must be above {low}."), "high")
    return source


@step(group=_GROUP, outline=from_options(_check_scale))
def scale(
    source: Rows,
    *,
    columns: Measurements = None,
    method: Literal["z", "minmax", "decimal", "robust"] = "z",
    low: Finite = 0,
    high: Finite = 1,
    **options: Unpack[Shared],
) -> Prepared:
    """Put numbers on a common scale.

    Parameters
    ----------
    method
        z-scores; from the least to the greatest value; by the power of ten that brings all within 1; or by the median
        and the interquartile range.
    low
        What minmax makes of the least value.
    high
        What it makes of the greatest.
    """
    _check_scale(UNKNOWN, method, low, high)
    from umbel.steps.preparing.transforming import scaling

    return scaling.scale(lazy(source, options), columns, method, low, high)


@step(group=_GROUP, outline=same_columns)
def log(
    source: Rows,
    *,
    columns: Columns | None = None,
    base: Annotated[Literal["e", "2", "10"], BeforeValidator(str)] = "e",
    shift: Finite | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Replace numbers with their logarithms.

    Parameters
    ----------
    columns
        The columns: a,b. By default the measurements that have a skew above 1 and no negative value.
    base
        The base.
    shift
        What to add first. By default 1 in a column that has zeros, and otherwise nothing.
    """
    from umbel.steps.preparing.transforming import scaling

    return scaling.log(lazy(source, options), columns, base, shift)


def _encoding(method: str | None, order: object, most: int | None, drop_first: bool) -> str:
    method = method or ("ordinal" if order else "onehot")
    needs = (("order", order, "ordinal"), ("most", most, "onehot"), ("drop_first", drop_first, "onehot"))
    for option, value, needed in needs:
        if value and method != needed:
            raise UmbelError(Hint("{} goes with {}.", flag(option), flag("method", needed)), option)
    return method


def _encode_outline(given: Any) -> Outline:
    source: Outline = given.source
    if from_options(_encoding)(given) != "onehot":
        return source
    names = [] if given.columns is None else source.pick_all(given.columns)
    return source.without(names).adding(stems=[f"{name}_" for name in names or source.names])


@step(group=_GROUP, outline=_encode_outline)
def encode(
    source: Rows,
    *,
    columns: Columns | None = None,
    method: Literal["onehot", "ordinal", "frequency"] | None = None,
    order: Annotated[Definitions, COLUMN_KEYS] | None = None,
    most: Count | None = None,
    drop_first: bool = False,
    **options: Unpack[Shared],
) -> Prepared:
    """Turn categories into numbers.

    Parameters
    ----------
    columns
        The columns: a,b. By default those that order names, or else the categories that are not numbers already.
    method
        A 0/1 column NAME_VALUE for each value; the value's place in an order, from 0; or its share of the rows. By
        default onehot, or ordinal with order.
    order
        COLUMN=VALUES, lowest first: size=small,medium,large. May be repeated.
    most
        Give a column to this many of the commonest values, and one more, NAME_other, to the rest.
    drop_first
        Give none to the first value, as a regression wants.
    """
    chosen = _encoding(method, order, most, drop_first)
    from umbel.steps.preparing.transforming import encoding

    table = lazy(source, options)
    if chosen == "onehot":
        return encoding.one_hot(table, columns, most, drop_first)
    return encoding.encode_as_numbers(table, columns, chosen, order or {})


def _check_generalise(
    source: Outline, hierarchy: object, groups: object, level: object, most: object, name: str | None
) -> Outline:
    at_most_one(hierarchy=hierarchy, groups=groups)
    at_most_one(level=level, most=most)
    if name and name.casefold() in map(str.casefold, source.names):
        raise name_taken(name, "name")
    return source.adding([name] if name else [])


@step(group=_GROUP, outline=from_options(_check_generalise))
def generalise(
    source: Rows,
    *,
    column: Column,
    hierarchy: Annotated[Any, Port(TABLE)] = None,
    groups: Definitions | None = None,
    level: Text | None = None,
    most: Count | None = None,
    name: Text | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Replace a column's values with the broader concepts that they fall under.

    Parameters
    ----------
    column
        The column. Dates need no hierarchy: their levels are day, week, month, quarter and year.
    hierarchy
        A table with a column for each level, or with a row for each child and its parent.
    groups
        One level, in place of a table: GROUP=VALUES, such as Nordic=DK,NO,SE. May be repeated.
    level
        The level's name, or how many levels to go up. By default one; for dates, month.
    most
        Go up until at most this many values are left.
    name
        A new column for the concepts. By default they replace the values.
    """
    from umbel.lazy.concepts import concepts_of
    from umbel.lazy.notes import side_notes
    from umbel.steps.preparing.transforming import generalisation

    table = lazy(source, options)
    _check_generalise(table.outline, hierarchy, groups, level, most, name)
    field = table.field(column)
    if (field.type == "date") != (hierarchy is None and groups is None):
        if field.type == "date":
            raise UmbelError("Dates take no hierarchy.", "level", remedy=Hint("Give {level}, such as year."))
        hint = "It was read as numbers; derive with strptime makes dates of them." if field.is_number else ""
        cause = field.remark or hint
        raise UmbelError(sentences(Hint("Say what the values fall under, with {hierarchy} or {groups}."), cause))
    if field.type == "date":
        return generalisation.to_periods(table, field, level, most, name or field.name)
    if groups:
        concepts, notes = generalisation.concepts_from(groups), []
    else:
        tree = read(hierarchy, side_options(hierarchy, options))
        concepts, notes = concepts_of(tree, field.name), side_notes(tree)
    return generalisation.generalise(table, field, concepts, level, most, name or field.name, notes)


def _windows_outline(source: Outline, columns: Columns, width: int) -> Outline:
    from umbel.steps.preparing.transforming.lags import lag_names

    return source.adding(lag_names(source.pick_all(columns), width))


@step(group=_GROUP, outline=from_options(_windows_outline))
def windows(
    source: Rows,
    *,
    columns: Columns,
    width: Annotated[int, Field(ge=2)],
    order: Column | None = None,
    by: Columns | None = None,
    stride: Count = 1,
    **options: Unpack[Shared],
) -> Prepared:
    """Slide a window along a time series, giving each row the values before its own.

    Parameters
    ----------
    columns
        The series: a,b. Each gets the columns NAME_lag1, NAME_lag2 and so on, and is itself the target.
    width
        How many values a window has, the row's own included.
    order
        The dates or numbers that put the rows in order. By default they are in order.
    by
        The columns that tell several series apart: a,b.
    stride
        How many rows the window moves at a time.
    """
    from umbel.steps.preparing.transforming import lags

    return lags.windows(lazy(source, options), columns, width, order, by, stride)


def _with_scores(given: Any, count: int | None) -> Outline:
    source: Outline = given.source
    if not given.keep and given.columns is not None:
        # One that does not vary stays.
        source = source.adding(stems=(names := source.pick_all(given.columns))).without(names)
    numbered = [f"{given.prefix}{number}" for number in range(1, (count or 1) + 1)]
    return source.adding(numbered, [] if count else [given.prefix])


def _with_components(given: Any) -> Outline:
    at_most_one(components=given.components, variance=given.variance)
    return _with_scores(given, given.components)


@step(group=_GROUP, outline=_with_components)
def pca(
    source: Rows,
    *,
    columns: Measurements = None,
    components: Annotated[int, Field(ge=1, le=5000)] | None = None,
    variance: Annotated[float, Field(gt=0, le=1)] | None = None,
    unscaled: bool = False,
    prefix: Prefix = "pc",
    keep: Keep = False,
    **options: Unpack[Shared],
) -> Prepared:
    """Replace related measurements with their principal components.

    Parameters
    ----------
    components
        How many to keep.
    variance
        Keep enough for this share of the variance. By default 0.95.
    unscaled
        Take the columns in their own units, and not as z-scores.
    """
    at_most_one(components=components, variance=variance)
    from umbel.steps.preparing.transforming.components import pca

    return pca(lazy(source, options), columns, components, variance or 0.95, not unscaled, prefix, keep)


@step(group=_GROUP, outline=lambda given: _with_scores(given, given.factors))
def factors(
    source: Rows,
    *,
    columns: Measurements = None,
    factors: Annotated[int, Field(ge=1, le=500)] | None = None,
    rotation: Literal["varimax", "none"] = "varimax",
    prefix: Prefix = "factor",
    keep: Keep = False,
    **options: Unpack[Shared],
) -> Prepared:
    """Replace related measurements with the common factors behind them.

    Parameters
    ----------
    factors
        How many. By default as many as stand out from chance.
    rotation
        varimax ties each column to few factors, which makes them easier to name.
    """
    from umbel.steps.preparing.transforming.components import factor_analysis

    return factor_analysis(lazy(source, options), columns, factors, rotation == "varimax", prefix, keep)
