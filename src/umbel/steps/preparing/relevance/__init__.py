"""Declares the steps that keep what matters for a class."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field

from umbel.core.errors import UmbelError, unused_option
from umbel.core.hints import Hint, flag
from umbel.core.outline import COLUMN_KEYS, Outline
from umbel.core.ports import REPORTED_TABLE
from umbel.core.selecting import Classifier, Criterion, SearchName, SelectionOptions
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Count, Definitions, Group, Place, Rows, Seed, Shared, Weight
from umbel.steps.preparing.opening import from_options, lazy

if TYPE_CHECKING:
    from umbel.results.reported_table import ReportedTable

_GROUP = "Transforming"
_USUAL_BINS, _USUAL_ALPHA = 5, 0.05

Folder = Annotated[Place | None, "The folder for report.html and rows.csv."]


def _method(
    method: str | None,
    target: object,
    columns: object,
    cuts: object,
    group: object,
    bins: object,
    min_rows: object,
    alpha: object,
) -> str:
    """The one that the options imply."""
    chosen = method or ("mdl" if target and not bins else "frequency")
    is_kex, cuts_any = chosen in ("kex", "fuzzy"), columns is not None or not (cuts or group)
    if not target and (group or chosen not in ("width", "frequency")):
        what = "Grouping" if group else f"The method {chosen}"
        raise UmbelError(f"{what} needs a class.", "target", remedy=Hint("Name its column with {target}."))
    unused = {
        "method": (method, not cuts_any, Hint("{columns}, once {cuts} or {group} names some")),
        "bins": (bins, not cuts_any or is_kex or chosen == "mdl", "width, frequency or hellinger"),
        "min_rows": (min_rows, not (cuts_any and (is_kex or method == "hellinger")), "hellinger, kex or fuzzy"),
        "alpha": (alpha, not (cuts_any and is_kex) and not group, Hint("kex, fuzzy or {group}")),
    }
    for option, (value, is_unused, partner) in unused.items():
        if is_unused and value is not None:
            raise unused_option(option, partner)
    return chosen


def _discretise_outline(given: Any) -> Outline:
    source: Outline = given.source
    return source.adding(stems=["weight"] if from_options(_method)(given) == "fuzzy" else [])


@step(out_name="{}-bins", group=_GROUP, outline=_discretise_outline)
def discretise(
    source: Rows,
    *,
    target: Column | None = None,
    method: Literal["mdl", "width", "frequency", "hellinger", "kex", "fuzzy"] | None = None,
    columns: Columns | None = None,
    bins: Annotated[int, Field(ge=2, le=1000)] | None = None,
    cuts: Annotated[Definitions, COLUMN_KEYS] | None = None,
    group: Columns | None = None,
    alpha: Annotated[float, Field(gt=0, lt=1)] | None = None,
    min_rows: Count | None = None,
    weight: Weight = None,
    codes: bool = False,
    out: Folder = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["ReportedTable", REPORTED_TABLE]:
    """Cut numbers into named bins, and group the values of categories.

    Parameters
    ----------
    target
        The class, which the bins should tell apart.
    method
        Fayyad-Irani MDL, equal width, equal frequency, Lee-Shin, KEX, or fuzzy KEX with partial rows. By default mdl;
        frequency with no target, or with bins.
    columns
        The numbers or dates to cut by the method: a,b. By default the measurements, unless cuts or group is given.
    bins
        How many, for width, frequency and hellinger. By default 5.
    cuts
        COLUMN=CUTS of your own: age=18,65. A bin includes its upper cut. May be repeated.
    group
        Categories whose values to group by the class that they point to: a,b.
    alpha
        The level of KEX's chi-square test. By default 0.05.
    min_rows
        The fewest rows in a bin of Lee-Shin, or an interval of KEX. By default it is chosen for each column.
    codes
        Give each bin's number, from 0, in place of its name.
    seed
        Sets the sample, if the table is too large to fit on.
    """
    chosen = _method(method, target, columns, cuts, group, bins, min_rows, alpha)
    from umbel.methods.discretisation.bins import Binning
    from umbel.steps.preparing.relevance import bin_report, discretisation

    table, binning = lazy(source, options), Binning(chosen, bins or _USUAL_BINS, alpha or _USUAL_ALPHA, min_rows)
    how = discretisation.DiscretiseOptions(binning, target, columns, cuts or {}, group or [], weight, codes, seed)
    fitted, fetched = discretisation.fit(table, how)
    cut = discretisation.apply_bins(table, fitted, fetched, how)
    return bin_report.report_bins(cut, fitted, fetched, target and table.field(target).name).saved_to(out)


def _check_selection(how: SelectionOptions, target: str | None, group: str | None) -> SelectionOptions:
    how = how.with_defaults(bool(target))
    how.refuse_unused()
    if group and how.criterion != "accuracy":
        raise unused_option("group", flag("criterion", "accuracy"))
    return how


def _features_outline(given: Any) -> Outline:
    """The rows decide which columns stay."""
    source: Outline = given.source
    _check_selection(from_options(SelectionOptions)(given), given.target, given.group)
    return source


@step(out_name="{}-features", group=_GROUP, outline=_features_outline)
def features(
    source: Rows,
    *,
    target: Column | None = None,
    criterion: Criterion | None = None,
    search: SearchName | None = None,
    keep: Count | None = None,
    columns: Columns | None = None,
    ignore: Columns | None = None,
    model: Classifier = "bayes",
    balance: Literal["auto", "yes", "no"] = "auto",
    folds: Annotated[int, Field(ge=2, le=100)] = 5,
    group: Group = None,
    add: Annotated[int, Field(ge=0)] = 2,
    drop: Annotated[int, Field(ge=0)] = 1,
    trials: Annotated[int, Field(ge=1, le=100_000)] = 1000,
    neighbours: Count = 10,
    k: Annotated[int, Field(ge=2, le=100)] | None = None,
    weight: Weight = None,
    out: Folder = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["ReportedTable", REPORTED_TABLE]:
    """Rank the columns, and keep those that matter for a class or for clustering.

    Parameters
    ----------
    target
        The class. For correlation it may be a measurement.
    criterion
        A wrapper (accuracy), a filter, or a wrapper for clustering (separability, likelihood). By default accuracy, or
        with no target separability.
    search
        rank scores each column alone. By default floating for accuracy, forward for clustering, and rank for a filter.
    keep
        How many columns. By default the evidence decides.
    columns
        Choose among these: a,b. By default all but identifiers and free text. The rest stay in the table.
    ignore
        Do not choose among these: a,b.
    model
        The classifier whose accuracy counts.
    balance
        Whether each class counts alike in it. auto does so if one class has over three quarters of the rows.
    folds
        How many folds its cross-validation has.
    add
        How many columns a round of stepwise adds.
    drop
        How many it drops. If that is more, it starts from all the columns.
    trials
        How many subsets random tries.
    neighbours
        How many rows of each class relief compares a row with.
    k
        The number of clusters, in selecting for clustering. By default BIC chooses it for each subset.
    seed
        Sets the folds, the samples and the random subsets.
    """
    how = SelectionOptions(criterion, search, keep, model, folds, add, drop, trials, neighbours, k, seed, balance)
    how = _check_selection(how, target, group)
    from umbel.steps.preparing.relevance.selection import select_columns

    return select_columns(lazy(source, options), how, target, columns, ignore or [], weight, group).saved_to(out)
