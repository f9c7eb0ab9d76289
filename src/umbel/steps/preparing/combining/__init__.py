"""Declares the steps that take several tables."""

from typing import Annotated, Any, Literal, Unpack

from pydantic import Field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag
from umbel.core.outline import COLUMN_KEYS, COLUMNS, NamesColumns, Outline
from umbel.core.ports import TABLE, Port
from umbel.core.step import step
from umbel.lazy.opening import side_options
from umbel.steps.options import Prepared, Related, Resembles, Rows, Shared, Text, Texts
from umbel.steps.preparing.opening import from_options, lazy
from umbel.steps.preparing.reshaping import Summaries, summed_up

_GROUP = "Combining"
Relation = Literal["1:1", "n:1", "1:n", "n:m"]


def _union_outline(sources: list[Outline], label: str | None) -> Outline:
    names = {name.casefold(): name for source in reversed(sources) for name in source.names}
    later = [names[name.casefold()] for source in sources if source is not sources[0] for name in source.names]
    stems = (stem for source in sources for stem in source.stems)
    return sources[0].adding([label, *later] if label else later, stems)


@step(group=_GROUP, outline=from_options(_union_outline))
def union(
    sources: Annotated[list[Any], Field(min_length=2), Port(TABLE, many=True)],
    *,
    label: Text | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Stack the rows of several tables, matching their columns by name.

    Parameters
    ----------
    sources
        Two tables or more.
    label
        A new column that says which table each row came from.
    """
    from umbel.steps.preparing.reshaping.rows import union

    return union([lazy(source, options) for source in sources], label)


def _relation(
    relation: Relation | None, aggregate: object, through: object, through_on: object, columns: object, expand: bool
) -> Relation:
    """The one that the other options imply, if none is given."""
    if through is None and through_on is not None:
        raise UmbelError(Hint("{through_on} is the key of a link table, and needs {through}."), "through_on")
    if through is not None and relation not in (None, "n:m"):
        raise UmbelError(f"A link table makes the relation n:m, not {relation}.", "relation")
    if aggregate is not None and (expand or relation in ("1:1", "n:1") or columns is not None):
        other = flag("expand") if expand else flag("columns") if columns is not None else flag("relation", relation)
        raise UmbelError(Hint("{aggregate} does not go with {}.", other), "aggregate")
    if expand and relation in ("1:1", "n:1"):
        raise UmbelError(Hint("{expand} does not go with {}.", flag("relation", relation)), "expand")
    return relation or ("n:m" if through is not None or aggregate is not None or expand else "n:1")


def _join_outline(given: Any) -> Outline:
    from umbel.steps.preparing.combining.joins import key_names

    relation = from_options(_relation)(given)
    source: Outline = given.source
    other, keys = given.other, list[tuple[str, str]]()
    hops = [("on", source, given.through or other), ("through_on", given.through, other)]
    for option, left, right in hops[: 1 + (given.through is not None)]:
        try:
            keys = key_names(left, right, getattr(given, option) or [])
        except UmbelError as error:
            raise error.restated(option=option) from None
    brought = other if given.columns is None else Outline(tuple(other.pick_all(given.columns)))
    if relation in ("1:n", "n:m") and not given.expand:
        return source.adding(stems=summed_up(brought, given.aggregate, given.prefix))
    if given.columns is None and given.through is None:
        brought = brought.without(theirs for _, theirs in keys)
    names, taken = [given.prefix + name for name in brought.names], {name.casefold() for name in source.names}
    stems = [given.prefix + stem for stem in brought.stems]
    stems += [f"{name}_" for name in names if name.casefold() in taken or source.stems]
    # With no key named, a shared column may be the key, which is not brought.
    unsure = [name for name in names if given.on is None and name.removeprefix(given.prefix).casefold() in taken]
    certain = [name for name in names if name.casefold() not in taken and name not in unsure]
    return source.adding(certain, [*stems, *unsure])


@step(group=_GROUP, outline=_join_outline)
def join(
    source: Rows,
    other: Annotated[Any, Port(TABLE)],
    *,
    on: Texts | None = None,
    relation: Relation | None = None,
    columns: Annotated[Texts, NamesColumns(COLUMNS.find, "other")] | None = None,
    aggregate: Annotated[Summaries, NamesColumns(COLUMN_KEYS.find, "other")] = None,
    prefix: Text = "",
    unmatched: Literal["keep", "drop"] = "keep",
    expand: bool = False,
    through: Annotated[Any, Port(TABLE)] = None,
    through_on: Texts | None = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Add a related table's columns, keeping one row for each row of the source.

    Parameters
    ----------
    other
        The related table. To give it reading options, read it first.
    on
        The key: KEY, or OWN=OTHER, with commas between several. By default the one column that the tables share.
    relation
        What to check. With 1:n and n:m a row's partners are summed up. By default n:1, or n:m with aggregate or
        through.
    columns
        The other table's columns to bring: a,b. By default all.
    prefix
        What the new columns' names start with.
    unmatched
        What becomes of a row with no partner.
    expand
        Repeat a row for each of its partners, in place of summing them up.
    through
        The link table of an n:m relation. `on` then joins the source to it.
    through_on
        The key from the link table to the other table.
    """
    from umbel.steps.preparing.combining import joins

    relation = _relation(relation, aggregate, through, through_on, columns, expand)
    how = joins.JoinOptions(on, through_on, relation, columns, aggregate, prefix, unmatched == "keep", expand)
    table = lazy(source, options)
    if through is None:
        return joins.join(table, lazy(other, side_options(other, options)), how)
    link = lazy(through, side_options(through, options))
    return joins.join_through(table, link, lazy(other, side_options(other, options)), how)


@step(group=_GROUP, outline=lambda given: given.like.adding(given.source.names, given.source.stems))
def replay(
    source: Rows,
    like: Annotated[Any, Port(TABLE)],
    *,
    related: Related = None,
    resembles: Resembles = None,
    **options: Unpack[Shared],
) -> Prepared:
    """Prepare raw rows as another table was prepared, learning nothing from them.

    Parameters
    ----------
    source
        The raw rows, such as a test set.
    like
        A saved model. In a workflow or in Python, also the prepared table.
    """
    from umbel.results.replay import NewRows, replayed_table

    return replayed_table(like, NewRows(source, related or {}, resembles, options))
