"""Steps word their remedies for the command line. A workflow has options where that has flags."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from umbel.core.step import Step

_FLAG = re.compile(r"(?<![\w'\"/.-])(?:--([a-z][a-z-]*[a-z]|[a-z])|-(k))(?![\w-])(?: ([\w+-]+))?")


def reworded(message: str, steps: Iterable[Step[..., Any]]) -> str:
    """`--dates dmy` becomes `dates = "dmy"`, and a bare `--column-weights` becomes `'column_weights'`."""
    if not _FLAG.search(message):
        return message
    choices: dict[str, set[str]] = defaultdict(set)
    for option in (option for step in steps for option in step.options.values()):
        choices[option.name] |= _choices(option.annotation)

    def as_option(found: re.Match[str]) -> str:
        name, word = (found[1] or found[2]).replace("-", "_"), found[3] or ""
        if name not in choices:
            return found[0]
        if word in choices[name]:
            return f'{name} = "{word}"'
        return f"{name} = {word}" if word.isdigit() else f"'{name}' {word}".rstrip()

    return _FLAG.sub(as_option, message)


def _choices(annotation: Any) -> set[str]:
    if get_origin(annotation) is Literal:
        return {word for word in get_args(annotation) if isinstance(word, str)}
    return {word for part in get_args(annotation) for word in _choices(part)}
