"""The options of `cluster` as records, and the checks that need no rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag
from umbel.steps.cluster.methods import METHODS, Method
from umbel.steps.options import at_most_one

if TYPE_CHECKING:
    from umbel.results.model import Model


@dataclass(frozen=True)
class ClusterOptions:
    """Those that apply to every method."""

    columns: list[str] | None
    ignore: list[str]
    id: str | None
    truth: str | None
    out: Path | str | None
    format: str | None
    into: str | None
    replace: bool
    seed: int
    names: dict[str, str] | None
    probabilities: bool
    pictures: str | None
    centre: bool
    earlier: "Model | None"
    bindings: bool


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """Those that apply to some. The method table says to which."""

    k: int | None
    weight: str | None
    family: list[str] | None
    criterion: str
    starts: int
    start: str
    max_iter: int
    tol: float
    stop: str
    compute: str
    no_fetch: bool
    metric: str
    cut: str
    height: float | None
    scale: str
    column_weights: list[str] | None
    blanks: str
    split_by: str
    eps: float | None
    min_samples: int | None
    min_size: int | None
    xi: float | None
    bandwidth: float | None
    min_density: float | None
    gini: float
    resolution: float | None
    sensitivity: float

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: values[name] for name in METHOD_OPTIONS})

    def for_method(self, method: Method, defaults: Self) -> Self:
        """In a comparison, each method takes only the options that apply to it."""
        return replace(defaults, **{name: getattr(self, name) for name in method.options})


METHOD_OPTIONS = tuple(field.name for field in fields(MethodOptions))


def check_options(
    options: MethodOptions,
    defaults: MethodOptions,
    methods: Sequence[str],
    file_format: str | None,
    into: str | None,
    truth: str | None,
) -> None:
    """An option that does nothing would leave its user believing that it had."""
    if options.no_fetch and file_format:
        raise UmbelError(Hint("{format} {} would fetch rows, and {no_fetch} forbids that.", file_format), "no_fetch")
    if options.no_fetch and options.compute == "local":
        raise UmbelError(Hint("{compute=local} would fetch rows, and {no_fetch} forbids that."), "no_fetch")
    if into and len(methods) > 1:
        raise UmbelError(Hint("{into} takes the labels of one method."), "into")
    if options.no_fetch and (truth or len(methods) > 1):
        raise UmbelError(Hint("A comparison would fetch rows, and {no_fetch} forbids that."), "no_fetch")
    at_most_one(eps=options.eps, xi=options.xi)
    if list(methods) == ["leiden"]:
        at_most_one(k=options.k, resolution=options.resolution)
    used = {name for method in methods for name in METHODS[method].options}
    for name in METHOD_OPTIONS:
        if name not in used and getattr(options, name) != getattr(defaults, name):
            raise UmbelError(Hint("{} does not apply to {}.", flag(name), flag("method", ", ".join(methods))), name)
