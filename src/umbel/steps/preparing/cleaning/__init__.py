"""Declares the steps that tag faulty cells, fill blanks and smooth noise."""

from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError, shorten
from umbel.core.outline import NamesColumns, Outline
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Prepared, Rows, Seed, Shared
from umbel.steps.preparing.cleaning.choices import EVERY, FIGURES, METHODS, Imputing, named_by, read_choices
from umbel.steps.preparing.cleaning.rules import TAGS, read_orders
from umbel.steps.preparing.opening import lazy

_GROUP = "Cleaning"
_USUAL_BINS = 10


def _several(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _entries(given: Any) -> Iterator[tuple[str, str]]:
    """Reads a mapping, or words: COLUMN=TEXT, and TEXT alone for every column."""
    for one in _several(given):
        if isinstance(one, Mapping):
            yield from ((str(key), _word(value)) for key, values in one.items() for value in _several(values))
            continue
        key, equals, text = (part.strip() for part in _word(one).partition("="))
        if not equals or not key.strip("<>!"):
            yield EVERY, _word(one)
        elif key[-1] in "<>!" or not text:
            raise ValueError("it should be the column, an equals sign and then the rest, as in 'age=<= 0'")
        else:
            yield key, text


def _word(given: Any) -> str:
    if given is None or not str(given).strip():
        raise ValueError("a part of it is empty")
    return str(given).lower() if isinstance(given, bool) else str(given).strip()


def _as_rules(given: Any) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for key, text in _entries(given):
        rules.setdefault(key, []).append(text)
    return rules


def _as_choices(given: Any) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for key, text in _entries(given):
        if chosen.setdefault(key, text) != text:
            raise ValueError(f"it has two choices for {'every column' if key == EVERY else repr(shorten(key))}")
    return chosen


_KEYS = NamesColumns(lambda outline, given: [named_by(outline, key) for key in given if key != EVERY])
Rules: TypeAlias = Annotated[dict[str, list[str]], BeforeValidator(_as_rules), _KEYS]
ForEachColumn: TypeAlias = Annotated[dict[str, str], BeforeValidator(_as_choices), _KEYS]


def _with_suffix(source: Outline, certain: Iterable[str], possible: Iterable[str], suffix: str) -> Outline:
    """A name that is taken gets a number."""
    taken = {name.casefold() for name in source.names}
    names = [name + suffix for name in sorted(certain, key=lambda one: (*source.names, one).index(one))]
    numbered = [f"{name}_" for name in names if name.casefold() in taken]
    return source.adding(names, [*numbered, *(name + suffix for name in possible)])


def _cleaned(given: Any) -> Outline:
    source: Outline = given.source
    rules = {tag: getattr(given, f"{tag}_if") for tag in TAGS}
    orders = read_orders(source, rules, {tag: getattr(given, f"on_{tag}") for tag in TAGS}, given.columns)
    possible = source.names if orders.covers_all or orders.covers_measurements else ()
    return _with_suffix(source, orders.named, possible, "_tag") if given.tags else source


@step(group=_GROUP, outline=_cleaned)
def clean(
    source: Rows,
    *,
    empty_if: Rules | None = None,
    missing_if: Rules | None = None,
    invalid_if: Rules | None = None,
    outlier_if: Rules | None = None,
    on_empty: ForEachColumn | None = None,
    on_missing: ForEachColumn | None = None,
    on_invalid: ForEachColumn | None = None,
    on_outlier: ForEachColumn | None = None,
    columns: Columns | None = None,
    tags: bool = False,
    **options: Unpack[Shared],
) -> Prepared:
    """Tag each cell as valid, invalid, missing, empty or an outlier, count the tags, and treat them.

    Parameters
    ----------
    empty_if
        COLUMN=RULE for cells to which no value applies: "spouse_age=not married". A rule is a SQL condition, a value,
        or a range such as "outside 0 to 120" or "< 0". With no column it is for every measurement. May be repeated.
    missing_if
        COLUMN=RULE for cells whose value was not recorded: glucose,bmi=0. A blank is missing unless it is empty.
    invalid_if
        COLUMN=RULE for cells that cannot be right: "age=outside 0 to 120". A word among numbers is invalid.
    outlier_if
        COLUMN=RULE for unusual cells, also "iqr 1.5", "z 3" or "tails 1%". With no rule of any kind, "iqr 1.5".
    on_empty
        keep, blank, drop (the row), "constant VALUE", or the mean, median or mode of the valid cells. COLUMN=TREATMENT
        is for one column. May be repeated. By default keep.
    on_missing
        A treatment, as for empty cells.
    on_invalid
        A treatment, as for empty cells, or clip to the rule's range.
    on_outlier
        A treatment, as for empty cells, or clip to the rule's range.
    columns
        The columns to clean, besides those named elsewhere: a,b. By default those that rules reach; all if there is
        no rule.
    tags
        Add a column NAME_tag for each cleaned column.
    """
    from umbel.steps.preparing.cleaning.treatments import clean

    table = lazy(source, options)
    rules = dict(zip(TAGS, (empty_if, missing_if, invalid_if, outlier_if), strict=True))
    treatments = dict(zip(TAGS, (on_empty, on_missing, on_invalid, on_outlier), strict=True))
    return clean(table, read_orders(table.outline, rules, treatments, columns), tags)


def _imputing(given: Any) -> Imputing:
    source: Outline = given.source
    how = Imputing(
        read_choices(source, given.method, METHODS, "method"),
        None if given.columns is None else source.pick_all(given.columns),
        given.by and source.pick(given.by),
        given.using and source.pick_all(given.using),
        given.indicators,
        given.seed,
    )
    if how.columns == []:
        raise UmbelError("--columns names no column.", "columns")
    if how.methods.general and how.columns and how.methods.by_column.keys() >= set(how.columns):
        raise UmbelError(f"{how.methods.general.action} would do nothing: every column has its own method.", "method")
    if how.actions == {"keep"}:
        raise UmbelError(
            "keep alone would do nothing. Give a method for the other columns too, such as auto.", "method"
        )
    for option, methods in (("by", ("auto", *FIGURES)), ("using", ("model",)), ("seed", ("random", "model"))):
        if getattr(how, option) and how.actions.isdisjoint(methods):
            raise UmbelError(f"--{option} would do nothing here. It goes with {', '.join(methods)}.", option)
    if how.indicators and how.actions <= {"keep", "drop"}:
        raise UmbelError("--indicators would do nothing, since no blank is filled.", "indicators")
    if how.by and not how.covers_all and how.named == [how.by]:
        raise UmbelError(f"'{shorten(how.by)}' cannot be filled within its own classes.", "by")
    if how.using and not how.covers_all and how.named == how.using and len(how.using) == 1:
        raise UmbelError(f"'{shorten(how.using[0])}' cannot be predicted from itself.", "using")
    return how


def _imputed(given: Any) -> Outline:
    outline: Outline = given.source
    how = _imputing(given)
    if how.indicators:
        filled = [name for name in how.named if how.methods.of(name, "auto").action not in ("keep", "drop")]
        outline = _with_suffix(outline, filled, outline.names if how.covers_all else (), "_was_blank")
    # Rows that already have weights keep their column.
    return outline.adding(stems=["weight"]) if "partial" in how.actions else outline


@step(group=_GROUP, outline=_imputed)
def impute(
    source: Rows,
    *,
    method: ForEachColumn | None = None,
    columns: Columns | None = None,
    by: Column | None = None,
    using: Columns | None = None,
    indicators: bool = False,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Prepared:
    """Fill blanks, or drop the rows that have them.

    Parameters
    ----------
    method
        auto, mean, median, min, max, mode, "constant VALUE", unknown, random, partial, model, drop or keep.
        COLUMN=METHOD is for one column. May be repeated. By default auto: the median of numbers and dates, and the
        mode of categories.
    columns
        The columns to fill: a,b. By default all but identifiers and free text, or only those that method names.
    by
        Take the mean, median, min, max or mode within each class of this column. The fills give the class away, so
        it cannot then be the target of a classifier.
    using
        The columns that a model may predict from: a,b. By default all but identifiers and free text.
    indicators
        Add a column NAME_was_blank for each filled column that has blanks or is named.
    seed
        Decides the random values, and the sample that models are fitted on.
    """
    from umbel.steps.preparing.cleaning.imputation import impute

    table = lazy(source, options)
    given = SimpleNamespace(
        source=table.outline, method=method, columns=columns, by=by, using=using, indicators=indicators, seed=seed
    )
    return impute(table, _imputing(given))


def _smoothed(given: Any) -> Outline:
    source: Outline = given.source
    is_regression = given.method == "regression"
    for option in ("bins", "equal") if is_regression else ("on", "seed"):
        if getattr(given, option):
            purpose = "smoothing by bins" if is_regression else "--method regression"
            raise UmbelError(f"--{option} would do nothing here. It goes with {purpose}.", option)
    if given.columns is not None and not source.pick_all(given.columns):
        raise UmbelError("--columns names no column.", "columns")
    inputs = source.pick_all(given.on or [])
    if is_regression and not inputs:
        raise UmbelError("Name the columns to regress on, with --on.", "on")
    if both := [name for name in source.pick_all(given.columns or []) if name in inputs]:
        raise UmbelError(f"'{shorten(both[0])}' cannot be regressed on itself.", "on")
    return source


@step(group=_GROUP, outline=_smoothed)
def smooth(
    source: Rows,
    *,
    columns: Columns | None = None,
    method: Literal["mean", "median", "boundary", "regression"] = "mean",
    bins: Annotated[int, Field(ge=2, le=1000)] | None = None,
    equal: Literal["frequency", "width"] | None = None,
    on: Columns | None = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Prepared:
    """Take the noise out of numbers, by bins or by regression.

    Parameters
    ----------
    columns
        The columns to smooth: a,b. By default the measurements.
    method
        What replaces a value: its bin's mean or median, the nearer of its bin's least and greatest value, or the
        prediction of a linear regression.
    bins
        How many bins. By default 10.
    equal
        What the bins have in common. By default frequency.
    on
        The columns that a regression predicts from: a,b.
    seed
        Decides the sample that a regression is fitted on, if the table is large.
    """
    from umbel.steps.preparing.cleaning.smoothing import smooth_by_bins, smooth_by_regression

    table = lazy(source, options)
    _smoothed(
        SimpleNamespace(source=table.outline, columns=columns, method=method, bins=bins, equal=equal, on=on, seed=seed)
    )
    if on:
        return smooth_by_regression(table, columns, on, seed)
    return smooth_by_bins(table, columns, method, bins or _USUAL_BINS, equal or "frequency")
