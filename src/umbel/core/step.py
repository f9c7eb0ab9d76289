"""A step is declared once, as a typed function with a docstring. Its options, checks and help all come from that."""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, ParamSpec, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from umbel.core import progress, sessions
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.manifest import MODEL_NAME, usual_names
from umbel.core.outline import UNKNOWN, NamesColumns, Outline
from umbel.core.output import Run, guarded
from umbel.core.paths import expand_user, files_at
from umbel.core.ports import ASSIGNMENT, MODEL, RESULT, TABLE, Access, Port, PortType
from umbel.core.protocols import RecordsCall
from umbel.core.provenance import Provenance, files_behind, items_of, provenance_of, set_provenance
from umbel.core.threads import using_threads

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Mark = TypeVar("Mark")

_SHARES = ("share", "level", "test", "alpha", "variance", "similarity", "density")


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any  # `inspect.Parameter.empty` if there is none
    help: str
    is_shared: bool = False  # other steps have it too
    is_input: bool = False  # given by position
    section: str = ""  # the heading under which it is listed; those that matter most have none

    @property
    def plain_type(self) -> Any:
        """What a front end should parse a word into. The step itself checks the rest."""
        return _plain_type(self.annotation)

    @property
    def is_share(self) -> bool:
        return self.plain_type is float and self.name.endswith(_SHARES)

    def as_share(self, value: object) -> object:
        """30% is 0.3, where the option is a share."""
        if self.is_share and isinstance(value, str) and value.rstrip().endswith("%"):
            with suppress(ValueError):
                return float(value.strip()[:-1].strip() + "e-2")
        return value

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def port(self) -> Port | None:
        """An input with no mark takes a table."""
        return _mark(self.annotation, Port) or (Port(TABLE) if self.is_input else None)

    @property
    def access(self) -> Access | None:
        """An option named `out` is written to, whether or not it says so."""
        implied = Access.READS if self.port else Access.WRITES if self.name == "out" else None
        return _mark(self.annotation, Access) or implied

    @property
    def columns(self) -> NamesColumns | None:
        return _mark(self.annotation, NamesColumns)


_REPLACE_HELP = "Overwrite files in the folder that Umbel did not write, and remove another analysis's results from it."
REPLACE = Option("replace", bool, False, _REPLACE_HELP)


class Step(Generic[Parameters, Result]):
    """Call it as you would the function.

    The options and `out` are checked first, and `threads` and `quiet` are put in force. A step with `out` also takes
    `replace`, without declaring it.
    """

    def __init__(
        self,
        function: Callable[Parameters, Result],
        out_name: str,
        group: str,
        outline: Callable[[Any], Outline] | None,
        is_command: bool,
        writes_unless: tuple[str, ...],
        sections: Mapping[str, str],
        unused: Callable[[Mapping[str, Any]], Collection[str]] | None,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._outline = function, outline
        self._fixed: dict[str, object] = {}  # the options that a narrowed step no longer takes
        self.name = self.analysis = function.__name__  # A narrowed step's results count as this one's.
        self.group, self.is_command, self.writes_unless = group, is_command, writes_unless
        self.summary = (inspect.getdoc(function) or "").partition("\n")[0]
        self.options = {option.name: option for option in _with_replace(list(_options(function)))}
        for section, names in sections.items():
            self.options |= {name: replace(self.options[name], section=section) for name in names.split()}
        self.sections, self._unused = list(sections), unused
        self.gives = _mark(_result_type(function), PortType) or RESULT
        self.out_name = out_name or (f"{{}}-{self.name}.csv" if self.gives == TABLE else "{}-umbel")
        self.__signature__ = inspect.Signature([parameter_for(option) for option in self.options.values()])

    @property
    def main_port(self) -> str | None:
        """The table to which the reading options apply."""
        return next((name for name, option in self.options.items() if option.port and option.port.type == TABLE), None)

    def unused_options(self, given: Mapping[str, Any]) -> Collection[str]:
        """Those that do nothing beside the ones given, which need not be valid."""
        return self._unused({**given, **self._fixed}) if self._unused else ()

    def __call__(self, *inputs: Parameters.args, **options: Parameters.kwargs) -> Result:
        for name in options:
            if pick_name(name, self.options, "option") != name:
                raise UmbelError(f"There is no option '{name}'.", remedy=f"Did you mean '{name.lower()}'?")
        ports = [option.port for option in self.options.values() if option.is_input]
        gathers = len(inputs) > len(ports) == 1 and ports[0] and ports[0].many
        bound = self.__signature__.bind_partial(*([list(inputs)] if gathers else inputs), **options)
        arguments = self.checked(bound.arguments)
        for option in self.options.values():
            if option.is_required and option.name not in arguments:
                raise UmbelError(f"{self.name} needs {option.name}. {option.help}".strip(), option.name)
        run = self.run_of(arguments)
        arguments = {name: value for name, value in arguments.items() if self.options[name].help != REPLACE.help}
        with using_threads(arguments.get("threads")), progress.speaking(not arguments.get("quiet")), sessions.shared():
            call: Callable[..., Result] = self._function
            with guarded(run):
                result = call(**arguments)
        provenance = Provenance(self.analysis, frozenset(run.inputs))
        for made in (result, *(getattr(result, part, None) for part in self.gives.parts)):
            set_provenance(made, provenance)
        if isinstance(result, RecordsCall) and callable(result.record_call):  # A data frame's column is not.
            recorded = {name for name, option in self.options.items() if not (option.is_shared or option.is_input)} - {
                "out"
            }
            result.record_call(self.name, {name: value for name, value in arguments.items() if name in recorded})
        return result

    def run_of(self, arguments: Mapping[str, Any]) -> Run:
        """What a call with these checked options reads, and where it writes."""
        run = Run(self.analysis, replace="out" in self.options and arguments.get("replace") is True)
        run.file_format = arguments["format"] if isinstance(arguments.get("format"), str) else None
        targets = []
        for name, value in arguments.items():
            option = self.options[name]
            if option.access is Access.WRITES:
                targets += _paths_in(value)
                continue
            run.inputs.update(files_behind(value))
            if option.port and option.port.type == RESULT:  # It saves another step's result.
                run.step = provenance_of(value).step or run.step
            for path in _paths_in(value) if option.access else ():
                if path == Path("-"):
                    run.inputs.add(Path("/dev/stdin"))  # The shell may have pointed it at a file.
                elif option.port and option.port.type == MODEL:
                    run.inputs.update(files_behind(path / MODEL_NAME))
                elif arguments.get("spark"):  # It reads a folder as one table.
                    run.inputs.update(files_at(path.absolute()))
        for target in targets:
            # A plug-in's `out` may be either. One that does not exist yet serves as a folder only if it is used as one.
            is_file = self.gives == ASSIGNMENT or self.name == "write" or os.path.isfile(target)  # noqa: PTH113
            if usual_names(run.step) or not is_file:
                run.folders.append(target)
            elif self.gives == ASSIGNMENT or not arguments.get(
                "into"
            ):  # A table may be added to a database that is read.
                run.files.append(target)
        return run

    def narrowed(
        self, name: str, module: str, summary: str, without: Collection[str], **fixed: object
    ) -> "Step[..., Result]":
        """A step of its own for some fixed options. It is no command, since this step's own does the job."""
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        new._fixed = {key: self.options[key].default for key in without} | self.checked(fixed)
        new.name, new.summary, new.is_command = name, summary, False
        vars(new).update(__name__=name, __qualname__=name, __module__=module, __doc__=summary)
        new._function = functools.partial(self._function, **self.checked(fixed))
        new.options = {key: option for key, option in self.options.items() if key not in new._fixed}
        new.__signature__ = inspect.Signature([parameter_for(option) for option in new.options.values()])
        return new

    def __reduce__(self) -> str:
        return self.name

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The values as their types want them. None stands for an option that was not given."""
        import pydantic

        checked = {}
        for name, value in arguments.items():
            option = self.options[name]
            if value is None and not option.is_input:
                continue
            try:
                checked[name] = pydantic.TypeAdapter(option.annotation).validate_python(option.as_share(value))
            except pydantic.ValidationError as error:
                problem = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
                raise UmbelError(f"{name} cannot be {shorten(repr(value))}: {problem}.", name) from None
        return checked

    def infer_schema(self, given: Mapping[str, Any]) -> Outline:
        """The columns that will come out. `given` has checked options, and an outline in place of each table.

        Raises for a column that will not be there, or for options that do not agree.
        """
        values = {name: given.get(name, option.default) for name, option in self.options.items()}
        for name, option in self.options.items():
            if option.columns and values[name] is not None:
                try:
                    option.columns.find(values[option.columns.port] or UNKNOWN, values[name])
                except UmbelError as error:
                    raise error.restated(option=name) from None
        values |= self._fixed
        return self._outline(_arguments_record(tuple(values))(**values)) if self._outline else UNKNOWN


AnyStep: TypeAlias = Step[..., Any]


def step(
    *,
    out_name: str = "",
    group: str = "Other",
    outline: Callable[[Any], Outline] | None = None,
    is_command: bool = True,
    writes_unless: tuple[str, ...] = (),
    sections: Mapping[str, str] | None = None,
    unused: Callable[[Mapping[str, Any]], Collection[str]] | None = None,
) -> Callable[[Callable[Parameters, Result]], Step[Parameters, Result]]:
    """Declare a step.

    Shared options come in as `**options: Unpack[SomeTypedDict]`, and are documented in that class's docstring.

    Parameters
    ----------
    out_name
        Makes the command line's default for `out` from the source's name.
    group
        The heading under which it is listed.
    outline
        Says which columns come out, before any row is read. It gets a frozen record of the options, with an `Outline`
        in place of each table. Without it, later steps' column names are checked only when they run.
    is_command
        False for a step whose input no file can give.
    writes_unless
        Options that send the result elsewhere, so that the command line gives `out` no default.
    sections
        Headings for the help and the canvas, each with the names of its options, which spaces separate.
    unused
        From the options that are set, says which others do not apply, so that the canvas can leave them out.
    """
    return lambda function: Step(function, out_name, group, outline, is_command, writes_unless, sections or {}, unused)


def parameter_for(option: Option, annotation: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if option.is_input else inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=option.default, annotation=annotation or option.annotation)


@functools.cache
def _arguments_record(names: tuple[str, ...]) -> type:
    """What an outline function gets. It may annotate that with a protocol of the fields that it reads."""
    return make_dataclass("Arguments", names, frozen=True)


def _paths_in(value: object) -> list[Path]:
    names = [os.fspath(item) for item in items_of(value) if isinstance(item, str | os.PathLike)]
    return [expand_user(name) for name in names if "://" not in name]


def _with_replace(options: list[Option]) -> list[Option]:
    names = [option.name for option in options]
    if "out" in names and "replace" not in names:
        after_inputs = max(index for index, option in enumerate(options) if option.is_input or option.name == "out")
        options.insert(after_inputs + 1, REPLACE)
    return options


def _options(function: Callable[..., Any]) -> Iterator[Option]:
    helps = _helps(function)
    for name, parameter in inspect.signature(function).parameters.items():
        hint = _resolved(function, function.__annotations__.get(name, Any))
        if parameter.kind is not parameter.VAR_KEYWORD:
            is_input = parameter.kind is not parameter.KEYWORD_ONLY
            yield Option(name, hint, parameter.default, helps.get(name) or _mark(hint, str) or "", is_input=is_input)
        else:
            yield from _shared_options(*get_args(hint))


@functools.cache
def _shared_options(shared: type) -> list[Option]:
    helps = _helps(shared)
    hints = get_type_hints(shared, include_extras=True)
    return [Option(key, hint, False if hint is bool else None, helps[key], True) for key, hint in hints.items()]


def _resolved(function: Callable[..., Any], hint: Any) -> Any:
    """A module that postpones its annotations has them as text."""
    if not isinstance(hint, str):
        return hint
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    return get_type_hints(holder, function.__globals__, include_extras=True)["hint"]


def _result_type(function: Callable[..., Any]) -> Any:
    try:
        return _resolved(function, function.__annotations__.get("return"))
    except NameError:  # The result's class is imported only when the step runs.
        return None


def _mark(annotation: object, kind: type[Mark]) -> Mark | None:
    """The outermost mark of this kind in `Annotated[...]`, which may be one side of a union with None."""
    if get_origin(annotation) in (Union, UnionType):
        return next(filter(None, (_mark(argument, kind) for argument in get_args(annotation))), None)
    if get_origin(annotation) is not Annotated:
        return None
    inner, *marks = get_args(annotation)
    return next((mark for mark in reversed(marks) if isinstance(mark, kind)), None) or _mark(inner, kind)


def _plain_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _plain_type(arguments[0])
    if origin in (Union, UnionType):
        return _plain_type([argument for argument in arguments if argument is not NoneType][-1])
    if origin is list:
        return list[_plain_type(arguments[0])]  # type: ignore[misc]
    return list[str] if origin is dict else str if annotation is Any else annotation


def _helps(documented: object) -> dict[str, str]:
    from docstring_parser import numpydoc

    parsed = numpydoc.parse(inspect.getdoc(documented))
    return {parameter.arg_name: " ".join((parameter.description or "").split()) for parameter in parsed.params}
