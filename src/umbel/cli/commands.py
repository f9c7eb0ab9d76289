"""Makes a command from a step's declaration."""

import inspect
import re
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path, PurePath
from typing import Annotated, Any

from cyclopts import Group, Parameter

from umbel.cli.console import print_json, say, show, spinning
from umbel.cli.without_pandas import put_off_pandas
from umbel.core import sessions
from umbel.core.manifest import PROFILE_STEP
from umbel.core.output import Run, guarded
from umbel.core.paths import expanded
from umbel.core.ports import TABLE
from umbel.core.results_folder import analysis_in
from umbel.core.secrets import without_passwords
from umbel.core.step import REPLACE, AnyStep, Option, parameter_for
from umbel.core.threads import using_threads
from umbel.lazy.opening import lazy
from umbel.tables.addresses import is_postgresql

_INPUTS, _OPTIONS, _SHARED = "Inputs", "Options", "Reading and running"
_JSON = Option("json", bool, False, "Print the summary as JSON.", is_shared=True)
_OUT_FILE = Option("out", str, None, "The file for the rows: .csv, .parquet, .xlsx or .geojson.")
_OUT_FOLDER = Option("out", str, None, "The folder for the tables.")


def command_for(step: AnyStep) -> Callable[..., None]:
    """A step that gives tables gets `--out` too, since a command has nothing else to hand them to."""
    saves = "out" not in step.options and step.gives.is_prepared
    added = [] if not saves else [_OUT_FOLDER, REPLACE] if step.gives.parts else [_OUT_FILE]
    added = [option for option in added if option.name not in step.options]
    options = [*step.options.values(), *added, _JSON]
    has_out = saves or "out" in step.options
    groups = {name: Group.create_ordered(name) for name in (_INPUTS, _OPTIONS, *step.sections, _SHARED)}
    signature = inspect.Signature([_parameter(option, step, groups) for option in options])

    def command(*inputs: Any, **named: Any) -> None:
        put_off_pandas()
        arguments = dict(signature.bind(*inputs, **named).arguments)
        as_json = arguments.pop("json", False)
        if has_out and arguments.get("out") is None and not any(map(arguments.get, step.writes_unless)):
            arguments["out"] = _default_out(step, arguments)
        saving = {option.name: arguments.pop(option.name, option.default) for option in added}
        guard = guarded(_saving_run(step, arguments, **saving)) if saves else nullcontext()
        with sessions.shared():
            with spinning(bool(arguments.get("quiet"))), using_threads(arguments.get("threads")), guard:
                result = step(**arguments)
                if saves:
                    result = result if step.gives.parts else lazy(result)
                    result.save(saving["out"])
            if as_json:
                print_json(result.summary)
            else:
                show(result)
        if not arguments.get("quiet"):
            for note in getattr(result, "notes", ()):
                say(f"Note: {note}")
            if getattr(result, "written", None):
                say(f"Wrote {', '.join(map(str, result.written))}")

    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    command.__doc__ = step.summary
    return command


def _saving_run(step: AnyStep, arguments: dict[str, Any], out: str, replace: bool = False) -> Run:
    run = step.run_of(step.checked(arguments))
    run.replace, place = replace, expanded(out)
    if step.gives.parts:
        run.folders.append(place)
    else:
        from umbel.lazy.writing import format_of

        format_of(out, None)
        run.files.append(place)
    return run


def _default_out(step: AnyStep, arguments: dict[str, Any]) -> str:
    """Several steps share a default folder. One that finds another's results there takes a folder of its own."""
    usual = step.out_name.format(stem := _stem(step, arguments))
    is_taken = step.analysis != PROFILE_STEP and analysis_in(Path(usual)) not in (None, step.analysis)
    return f"{stem}-{step.name}" if is_taken and usual == f"{stem}-umbel" else usual


def _parameter(option: Option, step: AnyStep, groups: dict[str, Group]) -> inspect.Parameter:
    kind = option.plain_type
    is_defaulted = option.name == "out" and not option.is_required
    default_out = f" By default {step.out_name.format('<source name>')}." if is_defaulted else ""
    described = Parameter(
        name="-k" if option.name == "k" else f"--{option.name}" if len(option.name) == 1 else None,
        help=option.help + default_out,
        group=groups[_INPUTS if option.is_input else _SHARED if option.is_shared else option.section or _OPTIONS],
        negative=(),
        json_list=False,
        converter=(lambda _, tokens: float(str(option.as_share(tokens[0].value)))) if option.is_share else None,
        show_default=option.default not in (None, False) or option.name == "seed",
        allow_leading_hyphen=option.name == "missing",
    )
    parameter = parameter_for(option, Annotated[kind | None if option.default is None else kind, described])
    return parameter.replace(kind=parameter.POSITIONAL_ONLY) if option.is_input else parameter


def _stem(step: AnyStep, arguments: dict[str, Any]) -> str:
    source = arguments.get("source", next(iter(arguments.values()), "table"))
    if isinstance(source, list) and len(source) > 1 and step.gives != TABLE:
        return step.name
    source = without_passwords(str(source[0] if isinstance(source, list) else source))
    if source.lower().startswith(("http://", "https://")):
        return re.sub(r"[^\w.-]+", "_", source.split("/")[2].rpartition("@")[2].partition("?")[0])
    if is_postgresql(source):
        return re.sub(r"[^\w-]+", "_", str(arguments.get("table") or "query")).lstrip("-")
    name = PurePath(source.removesuffix(".gz").removesuffix(".GZ")).stem
    return "stdin" if source == "-" else name or "table"
