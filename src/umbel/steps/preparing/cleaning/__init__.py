"""Declares the steps that tag faulty cells, fill blanks and smooth noise."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeAlias, Unpack

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError, shorten, unused_option
from umbel.core.hints import Hint, flag
from umbel.core.outline import NamesColumns, Outline
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Prepared, Rows, Seed, Shared
from umbel.steps.preparing.cleaning.choices import EVERY, METHODS, STATISTICS, ImputeOptions, named_by, read_choices
from umbel.steps.preparing.cleaning.rules import TAGS, read_clean_options
from umbel.steps.preparing.opening import from_options, lazy

_GROUP = "Cleaning"
_USUAL_BINS = 10


def _several(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _entries(given: object) -> Iterator[tuple[str, str]]:
    """Reads a mapping, or words: COLUMN=TEXT, and TEXT alone for every column."""
    for entry in _several(given):
        if isinstance(entry, Mapping):
            yield from ((str(key), _word(value)) for key, values in entry.items() for value in _several(values))
            continue
        key, equals, text = (part.strip() for part in _word(entry).partition("="))
        if not equals or not key.strip("<>!"):
            yield EVERY, _word(entry)
        elif key[-1] in "<>!" or not text:
            raise ValueError("it should be the column, an equals sign and then the rest, as in 'age=<= 0'")
        else:
            yield key, text


def _word(given: object) -> str:
    if given is None or not str(given).strip():
        raise ValueError("a part of it is empty")
    return str(given).lower() if isinstance(given, bool) else str(given).strip()


def _as_rules(given: object) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for key, text in _entries(given):
        rules.setdefault(key, []).append(text)
    return rules


def _as_choices(given: object) -> dict[str, str]:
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
    names = [name + suffix for name in sorted(certain, key=lambda name: (*source.names, name).index(name))]
    numbered = [f"{name}_" for name in names if name.casefold() in taken]
    return source.adding(names, [*numbered, *(name + suffix for name in possible)])


def _clean_outline(given: Any) -> Outline:
    source: Outline = given.source
    rules = {tag: getattr(given, f"{tag}_if") for tag in TAGS}
    settings = read_clean_options(source, rules, {tag: getattr(given, f"on_{tag}") for tag in TAGS}, given.columns)
    possible = source.names if settings.covers_all or settings.covers_measurements else ()
    return _with_suffix(source, settings.named, possible, "_tag") if given.tags else source


@step(group=_GROUP, outline=_clean_outline)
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
    return clean(table, read_clean_options(table.outline, rules, treatments, columns), tags)


def _impute_options(
    source: Outline,
    method: dict[str, str] | None,
    columns: list[str] | None,
    by: str | None,
    using: list[str] | None,
    indicators: bool,
    seed: int,
) -> ImputeOptions:
    actions = read_choices(source, method, METHODS, "method")
    columns = None if columns is None else source.pick_all(columns)
    by, using = by and source.pick(by), using and source.pick_all(using)
    settings = ImputeOptions(actions, columns, by, using, indicators, seed)
    if columns == []:
        raise UmbelError(Hint("{columns} names no column."), "columns")
    if actions.general and columns and actions.by_column.keys() >= set(columns):
        raise UmbelError(f"{actions.general.action} would do nothing: every column has its own method.", "method")
    if settings.actions == {"keep"}:
        raise UmbelError(
            "keep alone would do nothing.", "method", remedy="Give a method for the other columns too, such as auto."
        )
    for option, methods in (("by", ("auto", *STATISTICS)), ("using", ("model",)), ("seed", ("random", "model"))):
        if getattr(settings, option) and settings.actions.isdisjoint(methods):
            raise unused_option(option, ", ".join(methods))
    if indicators and settings.actions <= {"keep", "drop"}:
        raise UmbelError(Hint("{indicators} would do nothing, since no blank is filled."), "indicators")
    if by and not settings.covers_all and settings.named == [by]:
        raise UmbelError(f"'{shorten(by)}' cannot be filled within its own classes.", "by")
    if using and not settings.covers_all and settings.named == using and len(using) == 1:
        raise UmbelError(f"'{shorten(using[0])}' cannot be predicted from itself.", "using")
    return settings


def _impute_outline(given: Any) -> Outline:
    outline: Outline = given.source
    settings = from_options(_impute_options)(given)
    if settings.indicators:
        filled = [name for name in settings.named if settings.methods.of(name, "auto").action not in ("keep", "drop")]
        outline = _with_suffix(outline, filled, outline.names if settings.covers_all else (), "_was_blank")
    # Rows that already have weights keep their column.
    return outline.adding(stems=["weight"]) if "partial" in settings.actions else outline


@step(group=_GROUP, outline=_impute_outline)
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
    return impute(table, _impute_options(table.outline, method, columns, by, using, indicators, seed))


def _check_smooth(
    source: Outline, method: str, columns: Columns | None, on: Columns | None, bins: object, equal: object, seed: int
) -> Outline:
    is_regression = method == "regression"
    for option, value in ({"bins": bins, "equal": equal} if is_regression else {"on": on, "seed": seed}).items():
        if value:
            raise unused_option(option, "smoothing by bins" if is_regression else flag("method", "regression"))
    if columns is not None and not source.pick_all(columns):
        raise UmbelError(Hint("{columns} names no column."), "columns")
    inputs = source.pick_all(on or [])
    if is_regression and not inputs:
        raise UmbelError(Hint("Name the columns to regress on, with {on}."), "on")
    if both := [name for name in source.pick_all(columns or []) if name in inputs]:
        raise UmbelError(f"'{shorten(both[0])}' cannot be regressed on itself.", "on")
    return source


@step(group=_GROUP, outline=from_options(_check_smooth))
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
    _check_smooth(table.outline, method, columns, on, bins, equal, seed)
    if on:
        return smooth_by_regression(table, columns, on, seed)
    return smooth_by_bins(table, columns, method, bins or _USUAL_BINS, equal or "frequency")
