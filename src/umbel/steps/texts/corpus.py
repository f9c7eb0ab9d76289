"""Texts as the rows of a table, whatever they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import counted, shorten
from umbel.methods.text.words import WordCounts, count_words, letters_in, words_in
from umbel.steps.texts.documents.feeds import Feed
from umbel.steps.texts.documents.lists import is_address
from umbel.tables.table import Table

TITLE_LENGTH = 90


@dataclass(frozen=True)
class CorpusOptions:
    """How the texts are to be read."""

    recipe: str = "tfidf"
    by: str | None = None
    text: list[str] | None = None
    id: str | None = None
    timeout: float = 20.0
    offline: bool = False
    is_explicit: bool = True  # False if `by` and `text` are only how a model's own texts were read


@dataclass(frozen=True)
class Corpus:
    table: Table
    content: list[str] | WordCounts
    noun: str  # feed, entry, file or text
    used: list[str] = field(default_factory=list)  # the columns that the content is from
    titles: Sequence[str | None] = ()
    links: Sequence[str | None] = ()
    problems: dict[str, Ints] = field(default_factory=dict)  # why rows have no content
    feeds: list[Feed] = field(default_factory=list)

    def counted(self, recipe: str) -> tuple[WordCounts, Ints]:
        """The counts of the different texts, and which of them each row has. The published recipe keeps repeats."""
        if isinstance(self.content, WordCounts):
            return self.content, np.arange(len(self.table))
        if recipe == "counts":
            return count_words(self.content, letters_in), np.arange(len(self.table))
        places: dict[str, int] = {}
        copies = np.array([places.setdefault(text, len(places)) for text in self.content], np.intp)
        return count_words(list(places), words_in), copies

    def title(self, row: int) -> str:
        if self.titles and (title := self.titles[row]):
            return shorten(title, 2 * TITLE_LENGTH)
        first = "" if isinstance(self.content, WordCounts) else self.content[row].strip()[: 2 * TITLE_LENGTH]
        line = " ".join(first.partition("\n")[0].split())
        return line[:TITLE_LENGTH] + ("…" if len(line) > TITLE_LENGTH else "") or self.table.place(row)

    def link(self, row: int) -> str:
        return link if self.links and is_address(link := self.links[row] or "") else ""


def first_rows(copies: Ints) -> Ints:
    """The first row with each text."""
    places, rows = np.unique(copies, return_index=True)
    return rows[places >= 0]


def plural(noun: str, count: int) -> str:
    return f"{count:,} entries" if noun == "entry" and count != 1 else counted(count, noun)
