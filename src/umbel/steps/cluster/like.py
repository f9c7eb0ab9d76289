"""What `cluster --like` takes over from an earlier model: its method, its options, its preparation and its columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint, flag
from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared
from umbel.lazy.opening import lazy
from umbel.results.model import Model
from umbel.results.model_file import method_of
from umbel.results.replay import NewRows, replayed
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.options import METHOD_OPTIONS, ClusterOptions, MethodOptions
from umbel.tables.named_blanks import remembered

_KINDS = {"mixture": "mixture", "flat": "flat", "tree": "hierarchy"}
_OF_ONE_RUN = ("k", "height", "cut", "resolution", "compute", "no_fetch")


def options_to_keep(
    method: str, common: ClusterOptions, options: MethodOptions, defaults: MethodOptions
) -> dict[str, Any]:
    """The options to keep in the model."""
    own = {name: getattr(options, name) for name in METHOD_OPTIONS if getattr(options, name) != getattr(defaults, name)}
    own |= {"method": [method], "id": common.id, "ignore": common.ignore, "centre": common.centre}
    return {name: value for name, value in own.items() if value and name not in _OF_ONE_RUN}


def inherited(
    earlier: Model, methods: list[str] | None, options: MethodOptions, defaults: MethodOptions
) -> tuple[list[str], MethodOptions]:
    """The one method, and its options. An option that is given again wins."""
    kept = earlier.options
    if method_of(earlier) not in _KINDS or getattr(earlier, "territory", None):
        raise UmbelError(Hint("{like} takes a model that cluster made, and another step made this one."), "like")
    kind, methods = _KINDS[method_of(earlier)], methods or kept.get("method")
    if not methods and kind != "mixture":
        raise UmbelError("That model does not say which method made it.", "method", Hint("Name it with {method}."))
    name, *others = methods or ["auto"]
    if others or METHODS[name].kind != kind:
        raise UmbelError(Hint("{like} keeps the model's own kind of method. Leave out {method}."), "method")
    if "k" not in METHODS[name].options or METHODS[name].cuts_columns:
        remedy = Hint("Run it without {like}, and match the results with compare and {id}.")
        raise UmbelError(
            f"{name} finds its own number of clusters, so it cannot keep the earlier ones.", "like", remedy
        )
    if options.k not in (None, k := len(earlier.rules)) or options.height or options.resolution:
        remedy = Hint("For another number, run it without {like}.")
        raise UmbelError(Hint("{like} keeps the model's {} clusters.", k), "k", remedy)
    unset = [own for own in METHODS[name].options if getattr(options, own) == getattr(defaults, own)]
    return [name], replace(options, k=k, **{own: kept[own] for own in unset if own in kept and own != "k"})


def as_it_was_prepared(earlier: Model, source: object, reading: Shared) -> tuple[object, Shared]:
    """Raw rows go through the earlier preparation. Rows with steps of their own are taken as they are."""
    if has_table(source) and (table := lazy(source, reading)).plan.stages:
        return table, {}
    if earlier.preparation:
        return replayed(earlier.preparation, earlier.related_tables, NewRows(source, {}, None, reading)).table, {}
    if not earlier.missing:
        return source, reading
    return source, cast(Shared, {**reading, "missing": [*remembered(earlier.missing), *reading.get("missing", ())]})


def with_its_columns(common: ClusterOptions, columns: Iterable[str]) -> ClusterOptions:
    """`columns` are the new table's. What was left out before is left out again."""
    if (earlier := common.earlier) is None:
        return common
    present = {name.casefold() for name in columns}
    if absent := [name for name in earlier.needs if name.casefold() not in present]:
        raise UmbelError(f"The earlier model uses the column '{shorten(absent[0])}', which these rows lack.", "like")
    for option in ("columns", "centre"):
        if getattr(common, option):
            raise UmbelError(
                Hint("{like} keeps the model's columns as they were, so leave out {}.", flag(option)), option
            )
    words = (word.strip() for names in earlier.options.get("ignore", ()) for word in (names, *names.split(",")))
    ignore = [*common.ignore, *(word for word in words if word.casefold() in present)]
    id = common.id or (own if (own := earlier.options.get("id")) and own.casefold() in present else None)
    return replace(common, columns=earlier.needs, ignore=ignore, id=id, centre=bool(earlier.options.get("centre")))
