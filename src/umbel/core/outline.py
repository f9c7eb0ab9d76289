"""What is known of a table's columns before any row is read."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from umbel.core.errors import pick_name

_MAX_COMMAS_IN_A_NAME = 8
NO_GROUP = "none"  # given as --group, it leaves every row on its own


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]
    stems: tuple[str, ...] = ()  # the rows decide which columns start with these

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    def pick(self, wanted: str) -> str:
        """The column that a user means by `wanted`."""
        if wanted in self._known:
            return wanted
        folded = wanted.strip().casefold()
        may_come = any(folded.startswith(stem.casefold()) for stem in self.stems)
        if may_come and all(name.casefold() != folded for name in self.names):
            return wanted
        return pick_name(wanted, self.names, "column")

    def pick_all(self, texts: Iterable[str]) -> list[str]:
        """Names may be joined by commas, and may also hold commas themselves."""
        folded, names = {name.casefold() for name in self.names}, []
        for text in texts:
            pieces = text.split(",")
            while pieces:
                lengths = range(min(len(pieces), _MAX_COMMAS_IN_A_NAME), 1, -1)
                length = next((count for count in lengths if ",".join(pieces[:count]).strip().casefold() in folded), 1)
                names.append(" ".join(",".join(pieces[:length]).split()))
                del pieces[:length]
        return list(dict.fromkeys(self.pick(name) for name in names if name))

    def adding(self, names: Iterable[str] = (), stems: Iterable[str] = ()) -> "Outline":
        return Outline(tuple(dict.fromkeys([*self.names, *names])), tuple(dict.fromkeys([*self.stems, *stems])))

    def without(self, names: Iterable[str]) -> "Outline":
        gone = set(names)
        return Outline(tuple(name for name in self.names if name not in gone), self.stems)


UNKNOWN = Outline((), ("",))


@dataclass(frozen=True)
class NamesColumns:
    """Marks an option that names columns of the table at `port`. `find` raises for one that is not there."""

    find: Callable[[Outline, Any], object]
    port: str = "source"
    is_expression: bool = False  # the names stand among other words, so an awkward one needs quotes
    is_ordered: bool = False  # their order matters


def pairs_in(given: Iterable[str]) -> list[tuple[str, str]]:
    """Reads a=2,b=0.5. The name is empty where there is no equals sign."""
    pairs = (pair for text in given for pair in re.findall(r"(.+?=[^,=]*|.+)(?:,|$)", text))
    return [(name.strip(), value.strip()) for name, _, value in (pair.rpartition("=") for pair in pairs)]


ONE_COLUMN = NamesColumns(Outline.pick)
GROUP_COLUMN = NamesColumns(lambda outline, given: given.casefold() == NO_GROUP or outline.pick(given))
COLUMNS = NamesColumns(Outline.pick_all)
ORDERED_COLUMNS = NamesColumns(Outline.pick_all, is_ordered=True)
OF_ANY_SOURCE = NamesColumns(lambda outlines, given: None)  # of several tables, so it is offered and not checked
COLUMN_KEYS = NamesColumns(lambda outline, given: [outline.pick(name) for name in given])
COLUMN_PAIRS = NamesColumns(lambda outline, given: [outline.pick(name) for name, _ in pairs_in(given) if name])
