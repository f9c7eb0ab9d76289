"""Makes a command from a step's declaration."""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any

from cyclopts import Group, Parameter

from umbel.cli.console import say, show, watching
from umbel.core.step import Option, Step, parameter_for

_INPUTS, _OPTIONS, _SHARED = (Group.create_ordered(name) for name in ("Inputs", "Options", "Reading and running"))
_JSON = Option("json", bool, False, "Print the summary as JSON.", is_shared=True, is_input=False)


def command_for(step: Step[..., Any]) -> Callable[..., None]:
    signature = inspect.Signature([_parameter(option, step) for option in (*step.options.values(), _JSON)])

    def command(*inputs: Any, **named: Any) -> None:
        given = dict(signature.bind(*inputs, **named).arguments)
        as_json = given.pop("json", False)
        if "out" in step.options and given.get("out") is None:
            given["out"] = step.out_name.format(_stem(given["source"]))
        with watching(bool(given.get("quiet"))):
            result = step(**given)
        if as_json:
            sys.stdout.write(json.dumps(result.summary, indent=2, allow_nan=False) + "\n")
        else:
            show(result)
        if not given.get("quiet"):
            for note in result.notes:
                say(f"Note: {note}")
            if result.written:
                say(f"Wrote {', '.join(map(str, result.written))}")

    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    command.__doc__ = step.summary
    return command


def _parameter(option: Option, step: Step[..., Any]) -> inspect.Parameter:
    kind = option.plain_type
    default_out = f" By default {step.out_name.format('<source name>')}." if option.name == "out" else ""
    described = Parameter(
        name="-k" if option.name == "k" else f"--{option.name}" if len(option.name) == 1 else None,
        help=option.help + default_out,
        group=_INPUTS if option.is_input else _SHARED if option.is_shared else _OPTIONS,
        negative=(),
        json_list=False,
        show_default=option.default not in (None, False) or option.name == "seed",
        allow_leading_hyphen=option.name == "missing",
    )
    parameter = parameter_for(option, Annotated[kind | None if option.default is None else kind, described])
    return parameter.replace(kind=parameter.POSITIONAL_ONLY) if option.is_input else parameter


def _stem(source: str) -> str:
    name = PurePath(source.removesuffix(".gz").removesuffix(".GZ")).stem
    return "stdin" if source == "-" else name or "table"
