"""Texts as the rows of a table, whatever they came from."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.shared_options import Shared
from umbel.methods.text.words import WordCounts, count_words, letters_in, words_in
from umbel.steps.texts.documents.feeds import Entry, Feed
from umbel.steps.texts.documents.gathering import Gathered, gathered, is_documents
from umbel.steps.texts.documents.lists import is_address
from umbel.steps.texts.documents.markup import without_boilerplate
from umbel.tables.addresses import is_postgresql
from umbel.tables.sources import path_of
from umbel.tables.table import Column, Reading, Table

_TITLE_LENGTH = 90
_LIKE_A_PLACE = re.compile(r"^(?:\w+://|[/~])|\.[A-Za-z]{2,7}$")
_ASIDE = {"link": "an address", "title": "the title", "status": "how it was read", "entries": "a count"}


@dataclass(frozen=True)
class Wanted:
    """How the texts are to be read."""

    recipe: str = "tfidf"
    by: str | None = None
    text: list[str] | None = None
    id: str | None = None
    timeout: float = 20.0
    offline: bool = False
    is_asked: bool = True  # False if `by` and `text` are only how a model's own texts were read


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
            return shorten(title, 2 * _TITLE_LENGTH)
        first = "" if isinstance(self.content, WordCounts) else self.content[row].strip()[: 2 * _TITLE_LENGTH]
        line = " ".join(first.partition("\n")[0].split())
        return line[:_TITLE_LENGTH] + "…" * (len(line) > _TITLE_LENGTH) or self.table.place(row)

    def link(self, row: int) -> str:
        return link if self.links and is_address(link := self.links[row] or "") else ""


def plural(noun: str, count: int) -> str:
    return f"{count:,} entries" if noun == "entry" and count != 1 else counted(count, noun)


def corpus_of(sources: Sequence[Any], wanted: Wanted, options: Shared) -> Corpus:
    from umbel.steps.texts.table_texts import corpus_of_table

    if _are_texts(sources, wanted.is_asked):
        return corpus_of_table({"text": list(sources)}, replace(wanted, text=["text"]), options)
    places = [_place(source) for source in sources]
    if len(places) == 1 and _is_a_table(places[0], wanted):
        return corpus_of_table(sources[0], wanted, options)
    if None in places:
        raise UmbelError("Give one table, or any number of feeds, lists, folders and files.", "source")
    unused = [name for name in options if name not in ("threads", "quiet", "encoding")]
    if unused := [*unused, *(name for name in ("text", "id") if wanted.is_asked and getattr(wanted, name))]:
        raise UmbelError(f"--{unused[0]} applies only to a table.", unused[0])
    found = gathered([one for one in places if one], wanted.timeout, wanted.offline, options.get("encoding"))
    name = _name(places)
    if not found.feeds:
        return _of_pages(found, name, wanted)
    if not any(feed.entries for feed in found.feeds):
        causes = "".join(f"\n{shorten(feed.source, 100)}: {feed.status}" for feed in found.feeds[:10])
        raise UmbelError(f"No feed could be read.{causes}")
    by_entry = wanted.by == "entry" or (wanted.by != "feed" and len(found.feeds) == 1)
    return (_of_entries if by_entry else _of_feeds)(found, name, wanted.recipe)


def _is_a_table(place: Path | str | None, wanted: Wanted) -> bool:
    if not isinstance(place, Path):
        return place is None
    if wanted.by == "file" and place.suffix.lower() in (".txt", ".md"):
        return False
    return not is_documents(place) or bool(
        wanted.is_asked and wanted.text and place.is_file() and place.suffix.lower() in (".csv", ".tsv", ".txt")
    )


def _are_texts(sources: Sequence[Any], needs_two: bool) -> bool:
    """A list of the texts themselves, as Python can give."""
    texts = [one for one in sources if isinstance(one, str)]
    if len(sources) <= needs_two or any(isinstance(one, os.PathLike) or hasattr(one, "columns") for one in sources):
        return False
    is_prose = [not one.isascii() or " " in one.strip() for one in texts if not _LIKE_A_PLACE.search(one)]
    return 2 * sum(is_prose) > len(texts) and not all(os.path.lexists(one[:4000]) for one in texts[:100])


def _place(source: Any) -> Path | str | None:
    return source if is_address(source) else None if is_postgresql(source) else path_of(source)


def _name(places: Sequence[Path | str | None]) -> str:
    if len(places) > 1:
        return counted(len(places), "source")
    return places[0].absolute().name if isinstance(places[0], Path) else shorten(str(places[0]))


def _table(found: Gathered, name: str, kind: str, **cells: Sequence[Any]) -> Table:
    arrays = {key: pa.array([one if one != "" else None for one in own]) for key, own in cells.items()}
    arrays = {key: one if pa.types.is_integer(one.type) else one.cast(pa.large_string()) for key, one in arrays.items()}
    columns = [
        Column(key, one.cast(pa.timestamp("us")) if key == "date" else one, one, aside=_ASIDE.get(key, ""))
        for key, one in arrays.items()
    ]
    return Table(name, columns, Reading(kind, notes=list(found.notes)), other_paths=tuple(found.paths))


def _problems(causes: Sequence[str]) -> dict[str, Ints]:
    rows: dict[str, list[int]] = {}
    for row, cause in enumerate(causes):
        rows.setdefault(cause, []).append(row)
    return {cause: np.array(own, np.intp) for cause, own in rows.items() if cause}


def _of_pages(found: Gathered, name: str, wanted: Wanted) -> Corpus:
    if wanted.by and wanted.is_asked:
        raise UmbelError("--by applies only to feeds.", "by")
    texts, pages = [page.text for page in found.pages], found.pages
    texts = texts if wanted.recipe == "counts" else without_boilerplate(texts)
    firsts = [" ".join(text.strip()[:300].partition("\n")[0].split())[:_TITLE_LENGTH] for text in texts]
    titles = [page.title or first for page, first in zip(pages, firsts, strict=True)]
    table = _table(found, name, "text files", source=[page.source for page in pages], title=titles)
    named = [f"{page.source}: {title}" for page, title in zip(pages, titles, strict=True)]
    return Corpus(table, texts, "file", titles=named, problems=_problems([page.problem for page in pages]))


def _texts_of(feed: Feed, recipe: str, seen: set[tuple[str, str]]) -> list[tuple[Entry, str]]:
    """Without the entries that were seen before."""
    if recipe == "counts":
        return [(entry, entry.summary) for entry in feed.entries]
    new, links = [], Counter(entry.link for entry in feed.entries if entry.link)
    for entry, body in zip(feed.entries, without_boilerplate([entry.body for entry in feed.entries]), strict=True):
        # Feeds cut one story's summary in different places, but only a link of its own says that it is one story.
        keys = {(entry.title.casefold(), text) for text in (body.casefold(), *[entry.link] * (links[entry.link] == 1))}
        if seen.isdisjoint(keys):
            new.append((entry, f"{entry.title}\n{body}".strip()))
        seen |= keys
    return new


def _feed_notes(found: Gathered, kept: int) -> None:
    if failed := [feed.source for feed in found.feeds if not feed.entries]:
        found.notes.append(f"{counted(len(failed), 'feed')} could not be used: {listing(failed, 4)}.")
    if repeats := sum(len(feed.entries) for feed in found.feeds) - kept:
        found.notes.append(f"Dropped {plural('entry', repeats)} that repeated another.")


def _of_feeds(found: Gathered, name: str, recipe: str) -> Corpus:
    feeds, entries = found.feeds, [_texts_of(feed, recipe, set()) for feed in found.feeds]
    _feed_notes(found, sum(map(len, entries)))
    cells = {key: [getattr(feed, key) for feed in feeds] for key in ("source", "title", "link")}
    table = _table(found, name, "feeds", **cells, entries=list(map(len, entries)), status=[one.status for one in feeds])
    texts, titles = ["\n".join(text for _, text in own) for own in entries], [one.title or one.source for one in feeds]
    problems = _problems([feed.status * (not feed.entries) for feed in feeds])
    return Corpus(table, texts, "feed", [], titles, cells["link"], problems, feeds)


def _of_entries(found: Gathered, name: str, recipe: str) -> Corpus:
    seen: set[tuple[str, str]] = set()
    rows = [(feed.source, *pair) for feed in found.feeds for pair in _texts_of(feed, recipe, seen)]
    _feed_notes(found, len(rows))
    cells = {key: [getattr(entry, key) for _, entry, _ in rows] for key in ("title", "link", "date")}
    texts = [text for _, _, text in rows]
    table = _table(found, name, "feeds", source=[source for source, _, _ in rows], **cells, text=texts)
    return Corpus(table, texts, "entry", ["text"], cells["title"], cells["link"], feeds=found.feeds)
