"""A workflow as the Python script that a person would have written."""

import builtins
import datetime
import inspect
import keyword
import math
import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import umbel
from umbel.core.errors import UmbelError
from umbel.core.paths import real_path, relative_path
from umbel.core.ports import NOTHING, TABLE
from umbel.core.secrets import without_passwords
from umbel.workflow.checks import CheckedWorkflow
from umbel.workflow.graph import unused_name
from umbel.workflow.locations import Location
from umbel.workflow.tasks import Task

_WIDTH, _INDENT = 100, "    "
_OWN_NAMES = ("HERE", "Path", "datetime", "made_by", "rich", "umbel")


@dataclass(frozen=True)
class _Bracketed:
    """Code that goes on one line if it fits, and otherwise has a line for each item."""

    opening: str
    items: list["_Code"]
    closing: str


_Code: TypeAlias = str | _Bracketed


def script_text(checked: CheckedWorkflow, folder: Path) -> str:
    """`folder` is where the script will lie."""
    script = _Script(folder)
    for task in checked.tasks.values():
        script.import_step(task)
    for task in checked.tasks.values():
        script.call(task)
    title = _literal(f"The Umbel workflow {checked.workflow.path.name}, as a script.".replace('"', "'"))
    groups = [
        [f'""{title}""'],
        sorted(script.standard_imports, key=lambda line: line.startswith("from")),
        sorted(script.imports, key=lambda line: (line.startswith("from"), line)),
        ["HERE = Path(__file__).resolve().parent"] if "from pathlib import Path" in script.standard_imports else [],
        script.lines,
    ]
    return "\n\n".join("\n".join(lines).strip() for lines in groups if lines) + "\n"


@dataclass
class _Script:
    folder: Path
    standard_imports: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)
    _functions: dict[str, str] = field(default_factory=dict)  # by step
    _variables: dict[str, str] = field(default_factory=dict)  # by node
    _taken: set[str] = field(default_factory=lambda: {*_OWN_NAMES, *dir(builtins), *keyword.kwlist})

    def import_step(self, task: Task) -> None:
        step = task.step
        if task.step_name in self._functions or _is_report(task):
            return
        if task.is_built_in and step.name in umbel.__all__:
            self.imports.add("import umbel")
            self._functions[task.step_name] = f"umbel.{step.name}"
            return
        module = inspect.unwrap(step).__module__
        if getattr(sys.modules.get(module), step.name, None) is not step:
            raise UmbelError(f"A script cannot import the step {task.step_name}: it is not {module}.{step.name}.")
        name = self._functions[task.step_name] = self._reserve(step.name)
        self.imports.add(f"from {module} import {step.name}" + ("" if name == step.name else f" as {name}"))

    def call(self, task: Task) -> None:
        values = {name: self._value(task, name) for name in task.step.options if name in task.links | task.options}
        if _is_report(task):
            result = values.pop(next(iter(task.links)))
            wanted = [values.pop("out"), *(_prefixed(f"{name}=", code) for name, code in values.items())]
            self.lines += _lines(_Bracketed(f"{result}.save(", wanted, ")"))
            return
        call = _Bracketed(f"{self._functions[task.step_name]}(", _arguments(task, values), ")")
        if task.step.gives == NOTHING:
            self.lines += _lines(call)
            return
        if task.step.gives == TABLE and not task.is_built_in:
            call = self._as_lazy_table(call, task, values)
        variable = self._variables[task.name] = self._reserve(_identifier(task.name) or _identifier(task.step_name))
        self.lines += _lines(_prefixed(f"{variable} = ", call))
        if task.is_analysis and task.is_built_in:
            self.lines.append(f"print({variable})")
        elif task.is_analysis:
            self.imports.add("import rich")
            self.lines.append(f"rich.print({variable})")

    def _as_lazy_table(self, call: _Code, task: Task, values: dict[str, _Code]) -> _Bracketed:
        """As the runner does, so that a model knows whether it can do the same to new rows."""
        self.imports.add("from umbel.steps.preparing.opening import made_by")
        ports = {name: port for name in values if (port := task.step.options[name].port)}
        inputs = [_prefixed("*" if port.many else "", values[name]) for name, port in ports.items()]
        return _Bracketed("made_by(", [call, _literal(task.step_name), _Bracketed("[", inputs, "]")], ")")

    def _reserve(self, stem: str) -> str:
        self._taken.add(name := unused_name(stem, self._taken))
        return name

    def _value(self, task: Task, name: str) -> _Code:
        if name not in task.links:
            return self._code(task.options[name])
        links, port = task.links[name], task.step.options[name].port
        named: list[_Code] = [".".join(filter(None, (self._variables[link.node], link.part))) for link in links]
        return _Bracketed("[", named, "]") if port and port.many else named[0]

    def _code(self, value: object) -> _Code:
        if isinstance(value, list | tuple):
            return _Bracketed("[", [self._code(item) for item in value], "]")
        if isinstance(value, dict):
            pairs = [_prefixed(f"{_literal(key)}: ", self._code(item)) for key, item in value.items()]
            return _Bracketed("{", pairs, "}")
        if isinstance(value, Location):
            return self._path(value)
        if isinstance(value, datetime.date | datetime.time):
            self.standard_imports.add("import datetime")
            return f"datetime.{type(value).__name__}.fromisoformat({_literal(value.isoformat())})"
        return _literal(value)

    def _path(self, location: Location) -> str:
        if location.path is None or not location.is_relative:
            return _literal(without_passwords(location.text))
        self.standard_imports.add("from pathlib import Path")
        # The folder's links are resolved first, since a '..' after one does not undo it.
        real = real_path(location.path.parent) / location.path.name
        relative = relative_path(real, self.folder).as_posix()
        path = "HERE" if relative == "." else f"HERE / {_literal(relative)}"
        return f"{_literal(location.prefix)} + str({path})" if location.prefix else path


def _is_report(task: Task) -> bool:
    """`umbel.report` is a package, and the step is a result's `save`."""
    return task.is_built_in and task.step_name == "report"


def _arguments(task: Task, values: dict[str, _Code]) -> list[_Code]:
    """Inputs go by position, up to the first that is not given."""
    arguments, by_position = list[_Code](), True
    for name, option in task.step.options.items():
        by_position = by_position and option.is_input and name in values
        if name in values:
            arguments.append(values[name] if by_position else _prefixed(f"{name}=", values[name]))
    return arguments


def _prefixed(prefix: str, code: _Code) -> _Code:
    return prefix + code if isinstance(code, str) else _Bracketed(prefix + code.opening, code.items, code.closing)


def _lines(code: _Code, indent: str = "", ending: str = "") -> Iterable[str]:
    line = indent + _flat(code) + ending
    if isinstance(code, str) or len(line) <= _WIDTH:
        return [line]
    inner = [line for item in code.items for line in _lines(item, indent + _INDENT, ",")]
    return [indent + code.opening, *inner, indent + code.closing + ending]


def _flat(code: _Code) -> str:
    return code if isinstance(code, str) else code.opening + ", ".join(map(_flat, code.items)) + code.closing


def _literal(value: object) -> str:
    if isinstance(value, str):
        text = repr(str(value))
        return text if '"' in value else f'"{text[1:-1]}"'
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    raise UmbelError(f"A script cannot hold a {type(value).__name__}.", remedy="Save it as a file, and give the path.")


def _identifier(name: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name.lower()))
    text = "_".join(word for word in words if f"_{word}".isidentifier())
    return text if text.isidentifier() or not text else f"node_{text}"
