"""Names for clusters: made from their traits, or given by the user."""

import re
from collections.abc import Mapping, Sequence

from markupsafe import escape

from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.wording import printable

_SHORT, _USUAL_PHRASES, _LONGEST = 44, 2, 100
_NAME_IN_A_PAGE = re.compile(r'(<\w+ data-name="(\d+)"[^<>]*>)[^<]*')


def distinct_names(phrases: Sequence[Sequence[str]], usual: int = _USUAL_PHRASES) -> list[str]:
    """Each cluster's most telling phrases come first. It takes a further one only to differ from a larger cluster."""
    if len(phrases) == 1:
        return ["All rows"]
    names, taken = dict[str, str](), set[frozenset[str]]()
    for number, own in enumerate(phrases, 1):
        count = max([min(len(own), 1), *(n for n in range(usual + 1) if len(", ".join(own[:n])) <= _SHORT)])
        while frozenset(own[:count]) in taken and count < min(len(own), usual + 1):
            count += 1
        name = printable(", ".join(own[:count])) or f"Cluster {number}"
        name += f" ({number})" if name.casefold() in names or (own and frozenset(own[:count]) in taken) else ""
        taken.add(frozenset(own[:count]))
        names[name.casefold()] = name
    return list(names.values())


def with_given(names: Sequence[str], given: Mapping[str, str]) -> list[str]:
    """`given` has new names by the clusters' numbers."""
    renamed = list(names)
    for number, name in given.items():
        if not number.isdecimal() or not 1 <= int(number) <= len(names):
            there = f"There {'is' if len(names) == 1 else 'are'} {counted(len(names), 'cluster')}"
            raise UmbelError(f"{there}, numbered from 1, so none is '{shorten(number, 20)}'.", "names")
        if (
            not 0 < len(name := " ".join(name.split())) <= _LONGEST
            or not name.replace("\u200c", "").replace("\u200d", "").isprintable()
        ):
            raise UmbelError(f"The name of cluster {number} must be 1 to {_LONGEST} printable characters.", "names")
        renamed[int(number) - 1] = name
    firsts: dict[str, int] = {}
    for number_of_cluster, name in enumerate(renamed, 1):
        if (first := firsts.setdefault(name.casefold(), number_of_cluster)) != number_of_cluster:
            raise UmbelError(f"Clusters {first} and {number_of_cluster} would both be '{shorten(name)}'.", "names")
    return renamed


def in_page(page: str, names: Sequence[str]) -> str:
    """Every name in a page is the text of an element marked `data-name`, so it need not be drawn again."""
    return _NAME_IN_A_PAGE.sub(lambda found: f"{found[1]}{escape(names[int(found[2]) - 1])}", page)
