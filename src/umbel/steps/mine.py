"""The declarations of the mining steps."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import AfterValidator, Field

from umbel.core.ports import CLASSIFIER, REPORTED_TABLE, TABLE, Takes
from umbel.core.step import step
from umbel.steps.options import (
    Column,
    Columns,
    Count,
    Id,
    Ignore,
    Pairs,
    Place,
    Rows,
    Seed,
    Shared,
    Weight,
    Words,
    column_names,
    read,
)

if TYPE_CHECKING:
    from umbel.steps.results.analysis import Analysis

__all__ = ["baskets", "classify", "forecast", "outliers"]


def _shares(text: str) -> list[float]:
    try:
        return [float(word.strip().removesuffix("%")) / (100 if "%" in word else 1) for word in text.split(",")]
    except ValueError:
        raise ValueError("it should be a share such as 0.05 or 5%, or several with commas between") from None


def _as_supports(text: str) -> str:
    if not all(0 < one <= 1 or (one > 1 and one.is_integer()) for one in _shares(text)):
        raise ValueError("it should be a share above 0 and up to 1, or a whole number of baskets")
    return text


def _as_confidences(text: str) -> str:
    if not all(0 <= one <= 1 for one in _shares(text)):
        raise ValueError("it should be from 0 to 1")
    return text


_Single: TypeAlias = Literal["bayes", "tree", "network", "genetic", "ripper", "mixture"]
_Reported: TypeAlias = Annotated["Analysis", REPORTED_TABLE]


@step(out_name="{}-baskets", group="Mining")
def baskets(
    source: Rows,
    *,
    min_support: Annotated[Words, AfterValidator(_as_supports)] | None = None,
    min_confidence: Annotated[Words, AfterValidator(_as_confidences)] = "0.5",
    hierarchy: Annotated[Any, Takes(TABLE)] = None,
    form: Literal["lines", "pairs", "table"] | None = None,
    basket: Columns | None = None,
    item: Column | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    weight: Weight = None,
    max_size: Count | None = None,
    consequents: Count = 1,
    out: Place | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> _Reported:
    """Find the items that go together: frequent itemsets, and rules with support, confidence and lift.

    Parameters
    ----------
    source
        One basket a line, pairs of a basket and an item, or a table of categories. In Python also a list of lists.
    min_support
        The least share of baskets, or above 1 their number. With a hierarchy, one for each level from the top: a,b.
        By default 0.01, or more if that gives over 20,000 itemsets.
    min_confidence
        The least confidence of a rule; likewise one for each level.
    hierarchy
        The items' groups: a column for each level, or a row for each child and its parent.
    form
        The layout. By default it is told from the source.
    basket
        For pairs: the columns that together name a basket.
    item
        For pairs: the column of items. A cell may list several.
    columns
        For a table: take the items from these columns.
    max_size
        The most items in an itemset.
    consequents
        The most items on the right of a rule.
    out
        The folder for report.html, rules.csv and itemsets.csv.
    seed
        Taken by every analysis. This one draws nothing at random.
    """
    from umbel.steps.mining.basket_reading import Layout
    from umbel.steps.mining.baskets import mined

    layout, supports = Layout(form, basket, item, columns, ignore or [], weight), min_support and _shares(min_support)
    found = mined(source, layout, supports or None, _shares(min_confidence), hierarchy, max_size, consequents, options)
    return found.saved_to(out)


@step(out_name="{}-classified", group="Mining")
def classify(
    source: Rows,
    *,
    target: Column,
    method: Literal["auto", _Single, "vote"] = "auto",
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    weight: Weight = None,
    class_weights: Pairs | None = None,
    costs: Pairs | None = None,
    folds: Annotated[int, Field(ge=2, le=100)] = 10,
    test: Annotated[Any, Takes(TABLE)] = None,
    leaves: Annotated[int, Field(ge=2, le=100_000)] | None = None,
    member: _Single = "tree",
    parts: Annotated[int, Field(ge=2, le=1000)] = 5,
    out: Place | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", CLASSIFIER]:
    """Learn to predict a column of classes, and measure how well that works on unseen rows.

    Parameters
    ----------
    target
        The column of classes. Rows where it is blank get a prediction.
    method
        The classifier. auto takes the best of bayes, tree, network and mixture.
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
    from umbel.methods.classifying.learners import Learner
    from umbel.steps.mining.classifying import Asked, classified
    from umbel.steps.preparing.opening import lazy

    asked = Asked(Learner(method, seed, leaves, member, parts), folds, test, class_weights, costs)
    return classified(lazy(source, options), target, columns, ignore or [], id, weight, asked).saved_to(out)


@step(out_name="{}-forecast", group="Mining")
def forecast(
    source: Rows,
    *,
    value: Column | None = None,
    horizon: Annotated[int, Field(ge=1, le=2000)] | None = None,
    date: Columns | None = None,
    method: Literal["auto", "simple", "holt", "damped", "additive", "multiplicative"] = "auto",
    period: Annotated[int, Field(ge=1, le=10_000)] | None = None,
    level: Annotated[float, Field(ge=0.5, le=0.99)] = 0.95,
    repeats: Literal["sum", "mean"] | None = None,
    out: Place | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> _Reported:
    """Forecast a series by exponential smoothing, with intervals and a back-test.

    Parameters
    ----------
    value
        The column to forecast. By default the only one of numbers.
    horizon
        How many steps ahead. By default one season, or 10.
    date
        The column of times, or year,month. By default the only one of dates or years, or else the rows' order.
    method
        additive and multiplicative are Holt-Winters. auto takes the one with the best AICc.
    period
        The steps in a season; 1 for none. By default it follows from the dates.
    level
        The share of outcomes that the interval should hold.
    repeats
        How to combine rows of one date.
    out
        The folder for report.html and forecast.csv.
    seed
        Sets the simulation of the intervals.
    """
    from umbel.prepare.series import series_of
    from umbel.steps.mining.forecasting import forecasted

    series = series_of(table := read(source, options), value, date, repeats)
    return forecasted(table, series, horizon, None if method == "auto" else method, period, level, seed).saved_to(out)


@step(out_name="{}-outliers", group="Mining")
def outliers(
    source: Rows,
    *,
    method: Literal["mixture", "svm"] = "mixture",
    share: Annotated[float, Field(gt=0, le=0.5)] | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    id: Id = None,
    out: Place | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> _Reported:
    """Find the unusual rows, and the columns that make each so.

    Parameters
    ----------
    method
        Typicality under a mixture, or a one-class SVM.
    share
        Flag this share of the rows. By default only those that stand clear of the rest, which may be none.
    columns
        Judge by these columns: a,b. By default every measurement and category.
    out
        The folder for report.html and outliers.csv.
    seed
        Sets the samples and the starts.
    """
    from umbel.prepare.roles import assign_parts
    from umbel.steps.mining.outlying import found_outliers

    table = read(source, options)
    parts = assign_parts(
        table, columns and column_names(table, columns), column_names(table, ignore or []), id, None, uses_years=True
    )
    return found_outliers(table, parts, table.column(id) if id else None, method, share, seed).saved_to(out)
