"""The words of `--missing`. One such as income=-1 or q1,q2=9 holds only for those columns."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from umbel.core.errors import UmbelError, pick_name


class Remembered(str):
    """A word that a model brings, whose columns new rows need not have."""


def remembered(words: Iterable[str]) -> list[str]:
    return list(map(Remembered, words))


def blanks_of(column: str, words: Iterable[str]) -> list[str]:
    """The words that mean a blank in this column."""
    parts = (_split(word) for word in words)
    return [value for names, value in parts if not names or any(_is_named(column, name) for name in names)]


def check_columns(words: Iterable[str], columns: Sequence[str]) -> None:
    for word in words:
        for name in () if isinstance(word, Remembered) else _split(word)[0][1:]:
            if not any(_is_named(column, own) for column in columns for own in (name, _split(word)[0][0])):
                try:
                    pick_name(name, columns, "column")
                except UmbelError as error:
                    raise error.restated(option="missing") from None


def _split(word: str) -> tuple[list[str], str]:
    """The names come first as one, since a column's own may have a comma."""
    names, _, value = word.partition("=")
    return ([names, *names.split(",")], value) if names.strip() and value.strip() else ([], word)


def _is_named(column: str, name: str) -> bool:
    return fnmatchcase(column.casefold(), name.strip().casefold().replace("[", "[[]").replace("?", "[?]"))
