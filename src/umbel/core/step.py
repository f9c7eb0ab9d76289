"""A step is declared once, as a typed function with a docstring. Its options, checks and help all come from that."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from umbel.core import progress
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.threads import using_threads

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any  # `inspect.Parameter.empty` if there is none
    help: str
    is_shared: bool  # other steps have it too
    is_input: bool  # given by position; in a workflow, a port

    @property
    def plain_type(self) -> Any:
        """What a front end should parse a word into. The step itself checks the rest."""
        return _plain_type(self.annotation)


class Step(Generic[Parameters, Result]):
    """Call it as you would the function. The options are checked first, and `threads` and `quiet` are put in force."""

    def __init__(self, function: Callable[Parameters, Result], out_name: str) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self.name = function.__name__
        self.out_name = out_name
        self.summary = (inspect.getdoc(function) or "").partition("\n")[0]
        self.options = {option.name: option for option in _options(function)}
        self.__signature__ = inspect.Signature([parameter_for(option) for option in self.options.values()])

    def __call__(self, *inputs: Parameters.args, **options: Parameters.kwargs) -> Result:
        for name in options:
            if pick_name(name, self.options, "option") != name:
                raise UmbelError(f"There is no option '{name}'. Did you mean '{name.lower()}'?")
        given = self.checked(self.__signature__.bind(*inputs, **options).arguments)
        with using_threads(given.get("threads")), progress.speaking(not given.get("quiet")):
            call: Callable[..., Result] = self._function
            return call(**given)

    def __reduce__(self) -> str:
        return self.name

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The values as their types want them. None stands for an option that was not given."""
        import pydantic

        checked = {}
        for name, value in given.items():
            option = self.options[name]
            if value is None and not option.is_input:
                continue
            try:
                checked[name] = pydantic.TypeAdapter(option.annotation).validate_python(value)
            except pydantic.ValidationError as error:
                problem = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
                raise UmbelError(f"{name} cannot be {shorten(repr(value))}: {problem}.") from None
        return checked


def step(out_name: str = "{}-umbel") -> Callable[[Callable[Parameters, Result]], Step[Parameters, Result]]:
    """Declare a step. `out_name` makes the command line's default for `out` from the source's name.

    Shared options come in as `**options: Unpack[SomeTypedDict]`, and are documented in that class's docstring.
    """
    return lambda function: Step(function, out_name)


def parameter_for(option: Option, annotation: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if option.is_input else inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=option.default, annotation=annotation or option.annotation)


def _options(function: Callable[..., Any]) -> Iterator[Option]:
    hints, helps = function.__annotations__, _helps(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            yield Option(
                name,
                hints[name],
                parameter.default,
                helps.get(name) or _own_help(hints[name]),
                False,
                parameter.kind is not parameter.KEYWORD_ONLY,
            )
            continue
        (shared,) = get_args(hints[name])
        shared_helps = _helps(shared)
        for key, annotation in get_type_hints(shared, include_extras=True).items():
            yield Option(key, annotation, False if annotation is bool else None, shared_helps[key], True, False)


def _own_help(annotation: Any) -> str:
    """An option that several steps declare carries its help in its type: `Annotated[int, "The help."]`."""
    return next((extra for extra in getattr(annotation, "__metadata__", ()) if isinstance(extra, str)), "")


def _plain_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _plain_type(arguments[0])
    if origin in (Union, UnionType):
        return _plain_type([one for one in arguments if one is not NoneType][-1])
    return str if annotation is Any else annotation


def _helps(documented: Any) -> dict[str, str]:
    from docstring_parser import numpydoc

    parsed = numpydoc.parse(inspect.getdoc(documented))
    return {one.arg_name: " ".join((one.description or "").split()) for one in parsed.params}
