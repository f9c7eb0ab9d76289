"""Declares `baskets`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import AfterValidator

from umbel.core.ports import REPORTED_TABLE, TABLE, Port
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Count, Ignore, Place, Rows, Seed, Shared, TableFormat, Weight, Words

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


def _shares(text: str) -> list[float]:
    try:
        return [float(word.strip().removesuffix("%")) / (100 if "%" in word else 1) for word in text.split(",")]
    except ValueError:
        raise ValueError("it should be a share such as 0.05 or 5%, or several with commas between") from None


def _as_supports(text: str) -> str:
    if not all(0 < support <= 1 or (support > 1 and support.is_integer()) for support in _shares(text)):
        raise ValueError("it should be a share above 0 and up to 1, or a whole number of baskets")
    return text


def _as_confidences(text: str) -> str:
    if not all(0 <= confidence <= 1 for confidence in _shares(text)):
        raise ValueError("it should be from 0 to 1")
    return text


@step(out_name="{}-baskets", group="Mining")
def baskets(
    source: Rows,
    *,
    min_support: Annotated[Words, AfterValidator(_as_supports)] | None = None,
    min_confidence: Annotated[Words, AfterValidator(_as_confidences)] = "0.5",
    hierarchy: Annotated[Any, Port(TABLE)] = None,
    form: Literal["lines", "pairs", "table"] | None = None,
    basket: Columns | None = None,
    item: Column | None = None,
    quantity: Column | None = None,
    columns: Columns | None = None,
    ignore: Ignore = None,
    weight: Weight = None,
    max_size: Count | None = None,
    consequents: Count = 1,
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REPORTED_TABLE]:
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
    quantity
        For pairs: the column of quantities. An item is bought if they sum to more than 0 in its basket.
        By default one with a name such as quantity or qty, less a column of returned quantities.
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
    from umbel.steps.baskets.fit import mine_baskets
    from umbel.steps.baskets.reading import LayoutOptions

    layout = LayoutOptions(form, basket, item, quantity, columns, ignore or [], weight)
    supports = _shares(min_support) if min_support else None
    confidences = _shares(min_confidence)
    return mine_baskets(source, layout, supports, confidences, hierarchy, max_size, consequents, options).saved_to(
        out, format
    )
