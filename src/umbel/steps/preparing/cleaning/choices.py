"""Reads what a user chose for each column: a treatment of `clean`, or a method of `impute`. No row is needed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.hints import Hint
from umbel.core.outline import Outline

EVERY = "*"
LITERAL = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:[\d:.]+)?|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|'(?:[^']|'')*'|true|false"

STATISTICS = ("mean", "median", "min", "max", "mode")
TREATMENTS = ("keep", "blank", "drop", "constant", "mean", "median", "mode", "clip")
METHODS = ("auto", "keep", "drop", "unknown", "constant", *STATISTICS, "partial", "random", "model")
_SYNONYMS = {"minimum": "min", "maximum": "max", "commonest": "mode", "average": "mean", "null": "blank"}


@dataclass(frozen=True)
class ColumnAction:
    action: str
    constant: str = ""
    is_general: bool = False  # it was given for every column


@dataclass(frozen=True)
class ColumnActions:
    general: ColumnAction | None
    by_column: dict[str, ColumnAction]

    def of(self, name: str, default: str) -> ColumnAction:
        return self.by_column.get(name) or self.general or ColumnAction(default, is_general=True)


@dataclass(frozen=True)
class ImputeOptions:
    methods: ColumnActions
    columns: list[str] | None
    by: str | None
    using: list[str] | None
    indicators: bool
    seed: int

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys([*(self.columns or []), *self.methods.by_column]))

    @property
    def covers_all(self) -> bool:
        return self.columns is None and bool(self.methods.general or not self.methods.by_column)

    @property
    def actions(self) -> set[str]:
        others = {self.methods.of(EVERY, "auto").action} if self.covers_all else set()
        return others | {self.methods.of(name, "auto").action for name in self.named}


def read_choices(
    outline: Outline, given: Mapping[str, str] | None, actions: Sequence[str], option: str
) -> ColumnActions:
    general, by_column, noun = None, {}, "treatment" if actions == TREATMENTS else "method"
    try:
        for key, text in (given or {}).items():
            if key == EVERY:
                general = ColumnAction(*_action(text, actions, noun), is_general=True)
                continue
            for name in named_by(outline, key):
                if name in by_column:
                    raise UmbelError(f"Column '{shorten(name)}' is given two {noun}s.")
                by_column[name] = ColumnAction(*_action(text, actions, noun))
    except UmbelError as error:
        raise error.restated(option=option) from None
    return ColumnActions(general, by_column)


def named_by(outline: Outline, key: str) -> list[str]:
    """The one column, or the several with commas between them."""
    return [key] if key in outline.names else outline.pick_all([key]) or [outline.pick(key)]


def unquoted(word: str) -> str:
    return word[1:-1].replace("''", "'") if re.fullmatch(r"'(?:[^']|'')*'", word) else word


def _action(text: str, actions: Sequence[str], noun: str) -> tuple[str, str]:
    if re.fullmatch(LITERAL, text.strip(), re.IGNORECASE):
        text = f"constant {text}"
    word, _, rest = (part.strip() for part in text.strip().partition(" "))
    try:
        action = pick_name(_SYNONYMS.get(word.lower(), word), actions, noun)
    except UmbelError as error:
        raise UmbelError(Hint("{} A fixed value is written 'constant VALUE'.", error.message)) from None
    if action == "constant" and not unquoted(rest).strip():
        raise UmbelError("Say which constant, as in 'constant 0'.")
    if action != "constant" and rest:
        raise UmbelError(f"'{shorten(text)}' is not a {noun}: nothing may follow {action}.")
    return action, unquoted(rest)
