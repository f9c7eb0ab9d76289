"""Text that names options. The options are kept as data, so that each front end can spell them its own way."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from string import Formatter
from typing import Any


@dataclass(frozen=True)
class Mention:
    """An option that a text names, with the value to give it if the text suggests one."""

    option: str
    value: str | None = None


Spelling = Callable[[Mention], str]
RUN_OPTIONS = frozenset({"allow_write", "set"})  # They belong to the command `run`, and have no place in a file.


def as_flag(mention: Mention) -> str:
    """The command line's spelling: `--min-size`, `--dates dmy`, `-k`."""
    flag = "-k" if mention.option == "k" else f"--{mention.option.replace('_', '-')}"
    return flag if mention.value is None else f"{flag} {mention.value}"


def as_key(mention: Mention) -> str:
    """The spelling of workflow files and the canvas: `'min_size'`, `dates = "dmy"`, `k = 3`."""
    if mention.option in RUN_OPTIONS:
        return as_flag(mention)
    if mention.value is None:
        return f"'{mention.option}'"
    return f"{mention.option} = " + (mention.value if mention.value.isdigit() else f'"{mention.value}"')


page_spelling: ContextVar[Spelling] = ContextVar("page_spelling", default=as_flag)
"""How a report names options."""


class Hint(str):
    """A template in which `{min_size}` and `{dates=dmy}` name options, and each `{}` takes the next of the values.

    A user's text goes among the values, where it is never interpreted. As a plain string a hint shows flags.
    `+` and `joined` keep the options as data, and an f-string does not.
    """

    parts: tuple[str | Mention, ...]

    def __new__(cls, template: str, *values: object) -> "Hint":
        parts: list[str | Mention] = []
        remaining = iter(values)
        for literal, field, format_spec, _ in Formatter().parse(template):
            parts.append(literal)
            if field:
                parts.append(Mention(*field.split("=")))
            elif field is not None:
                value = next(remaining)
                parts.append(value if isinstance(value, str | Mention) else format(value, format_spec or ""))
        return concatenate(parts)

    def __add__(self, other: str) -> "Hint":
        return concatenate([self, other])

    def __radd__(self, other: str) -> "Hint":
        return concatenate([other, self])

    def __reduce__(self) -> tuple[Any, ...]:
        return concatenate, (self.parts,)


def concatenate(pieces: Iterable[str | Mention]) -> Hint:
    parts = tuple(part for piece in pieces for part in (piece.parts if isinstance(piece, Hint) else [piece]))
    hint = str.__new__(Hint, _spell(parts, as_flag))
    hint.parts = parts
    return hint


def _spell(parts: Iterable[str | Mention], spelling: Spelling) -> str:
    return "".join(part if isinstance(part, str) else spelling(part) for part in parts)


def flag(option: str, value: str | None = None) -> Hint:
    """The name of an option that is known only when the program runs."""
    return concatenate([Mention(option, value)])


def worded(text: str, spelling: Spelling) -> str:
    return _spell(text.parts, spelling) if isinstance(text, Hint) else text


def options_in(text: str) -> list[str]:
    return [mention.option for mention in mentions_in(text)]


def mentions_in(text: str) -> list[Mention]:
    return [part for part in text.parts if isinstance(part, Mention)] if isinstance(text, Hint) else []


def joined(separator: str, texts: Iterable[str]) -> str:
    """As `str.join`, but it keeps the options of any hint among the texts."""
    texts = list(texts)
    if not any(map(options_in, texts)):
        return separator.join(texts)
    return concatenate([piece for text in texts for piece in (separator, text)][1:])


def excerpt(text: str, start: int, stop: int) -> str:
    """A slice that keeps the options that lie wholly inside it."""
    if not isinstance(text, Hint):
        return text[start:stop]
    pieces: list[str | Mention] = []
    for part in text.parts:
        spelled = _spell([part], as_flag)
        pieces.append(part if start <= 0 and len(spelled) <= stop else spelled[max(start, 0) : max(stop, 0)])
        start, stop = start - len(spelled), stop - len(spelled)
    return concatenate(pieces)


def sentences(*texts: str | None) -> str:
    """Those that are not empty, with a space between."""
    return joined(" ", filter(None, texts))
