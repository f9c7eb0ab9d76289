"""Reads feeds, files, a table or a list of texts as a corpus."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.core.shared_options import Shared
from umbel.steps.texts.corpus import TITLE_LENGTH, Corpus, CorpusOptions, plural
from umbel.steps.texts.documents.feeds import Feed, FeedEntry
from umbel.steps.texts.documents.gathering import Gathered, gathered, is_documents
from umbel.steps.texts.documents.lists import is_address
from umbel.steps.texts.documents.markup import without_boilerplate
from umbel.steps.texts.table_texts import corpus_of_table
from umbel.tables.addresses import is_postgresql
from umbel.tables.sources import path_of
from umbel.tables.table import Column, Reading, Table

_LIKE_A_PLACE = re.compile(r"^(?:\w+://|[/~])|\.[A-Za-z]{2,7}$")
_ASIDE = {"link": "an address", "title": "the title", "status": "how it was read", "entries": "a count"}


def corpus_of(sources: Sequence[Any], reading: CorpusOptions, options: Shared) -> Corpus:
    if _are_texts(sources, reading.is_explicit):
        return corpus_of_table({"text": list(sources)}, replace(reading, text=["text"]), options)
    places = [_place(source) for source in sources]
    if len(places) == 1 and _is_a_table(places[0], reading):
        return corpus_of_table(sources[0], reading, options)
    if None in places:
        raise UmbelError("Give one table, or any number of feeds, lists, folders and files.", "source")
    unused = [name for name in options if name not in ("threads", "quiet", "encoding")]
    if unused := [*unused, *(name for name in ("text", "id") if reading.is_explicit and getattr(reading, name))]:
        raise UmbelError(Hint("{} applies only to a table.", flag(unused[0])), unused[0])
    documents = gathered(list(filter(None, places)), reading.timeout, reading.offline, options.get("encoding"))
    name = _name(places)
    if not documents.feeds:
        return _of_pages(documents, name, reading)
    if not any(feed.entries for feed in documents.feeds):
        causes = "".join(f"\n{shorten(feed.source, 100)}: {feed.status}" for feed in documents.feeds[:10])
        raise UmbelError(f"No feed could be read.{causes}")
    by_entry = reading.by == "entry" or (reading.by != "feed" and len(documents.feeds) == 1)
    return (_of_entries if by_entry else _of_feeds)(documents, name, reading.recipe)


def _is_a_table(place: Path | str | None, reading: CorpusOptions) -> bool:
    if not isinstance(place, Path):
        return place is None
    if reading.by == "file" and place.suffix.lower() in (".txt", ".md"):
        return False
    return not is_documents(place) or bool(
        reading.is_explicit and reading.text and place.is_file() and place.suffix.lower() in (".csv", ".tsv", ".txt")
    )


def _are_texts(sources: Sequence[Any], needs_two: bool) -> bool:
    """A list of the texts themselves, as Python can give."""
    texts = [source for source in sources if isinstance(source, str)]
    has_others = any(isinstance(source, os.PathLike) or hasattr(source, "columns") for source in sources)
    if len(sources) <= needs_two or has_others:
        return False
    is_prose = [not text.isascii() or " " in text.strip() for text in texts if not _LIKE_A_PLACE.search(text)]
    return 2 * sum(is_prose) > len(texts) and not all(os.path.lexists(text[:4000]) for text in texts[:100])


def _place(source: Any) -> Path | str | None:
    return source if is_address(source) else None if is_postgresql(source) else path_of(source)


def _name(places: Sequence[Path | str | None]) -> str:
    if len(places) > 1:
        return counted(len(places), "source")
    return places[0].absolute().name if isinstance(places[0], Path) else shorten(str(places[0]))


def _table(documents: Gathered, name: str, kind: str, **cells: Sequence[Any]) -> Table:
    columns = []
    for key, values in cells.items():
        array = pa.array([value if value != "" else None for value in values])
        array = array if pa.types.is_integer(array.type) else array.cast(pa.large_string())
        typed = array.cast(pa.timestamp("us")) if key == "date" else array
        columns.append(Column(key, typed, array, aside=_ASIDE.get(key, "")))
    return Table(name, columns, Reading(kind, notes=list(documents.notes)), other_paths=tuple(documents.paths))


def _problems(causes: Sequence[str]) -> dict[str, Ints]:
    rows: dict[str, list[int]] = {}
    for row, cause in enumerate(causes):
        rows.setdefault(cause, []).append(row)
    return {cause: np.array(places, np.intp) for cause, places in rows.items() if cause}


def _of_pages(documents: Gathered, name: str, reading: CorpusOptions) -> Corpus:
    if reading.by and reading.is_explicit:
        raise UmbelError(Hint("{by} applies only to feeds."), "by")
    texts, pages = [page.text for page in documents.pages], documents.pages
    texts = texts if reading.recipe == "counts" else without_boilerplate(texts)
    firsts = [" ".join(text.strip()[:300].partition("\n")[0].split())[:TITLE_LENGTH] for text in texts]
    titles = [page.title or first for page, first in zip(pages, firsts, strict=True)]
    table = _table(documents, name, "text files", source=[page.source for page in pages], title=titles)
    named = [f"{page.source}: {title}" for page, title in zip(pages, titles, strict=True)]
    return Corpus(table, texts, "file", titles=named, problems=_problems([page.problem for page in pages]))


def _texts_of(feed: Feed, recipe: str, seen: set[tuple[str, str]]) -> list[tuple[FeedEntry, str]]:
    """Without the entries that were seen before."""
    if recipe == "counts":
        return [(entry, entry.summary) for entry in feed.entries]
    new, links = [], Counter(entry.link for entry in feed.entries if entry.link)
    for entry, body in zip(feed.entries, without_boilerplate([entry.body for entry in feed.entries]), strict=True):
        # Feeds cut one story's summary in different places, but only a link of its own says that it is one story.
        keys = {(entry.title.casefold(), body.casefold())}
        if links[entry.link] == 1:
            keys.add((entry.title.casefold(), entry.link))
        if seen.isdisjoint(keys):
            new.append((entry, f"{entry.title}\n{body}".strip()))
        seen |= keys
    return new


def _feed_notes(documents: Gathered, kept: int) -> None:
    if failed := [feed.source for feed in documents.feeds if not feed.entries]:
        documents.notes.append(f"{counted(len(failed), 'feed')} could not be used: {listing(failed, 4)}.")
    if repeats := sum(len(feed.entries) for feed in documents.feeds) - kept:
        documents.notes.append(f"Dropped {plural('entry', repeats)} that repeated another.")


def _of_feeds(documents: Gathered, name: str, recipe: str) -> Corpus:
    feeds, entries = documents.feeds, [_texts_of(feed, recipe, set()) for feed in documents.feeds]
    _feed_notes(documents, sum(map(len, entries)))
    cells = {key: [getattr(feed, key) for feed in feeds] for key in ("source", "title", "link")}
    statuses, titles = [feed.status for feed in feeds], [feed.title or feed.source for feed in feeds]
    table = _table(documents, name, "feeds", **cells, entries=list(map(len, entries)), status=statuses)
    texts = ["\n".join(text for _, text in pairs) for pairs in entries]
    problems = _problems(["" if feed.entries else feed.status for feed in feeds])
    return Corpus(table, texts, "feed", [], titles, cells["link"], problems, feeds)


def _of_entries(documents: Gathered, name: str, recipe: str) -> Corpus:
    seen: set[tuple[str, str]] = set()
    rows = [(feed.source, *pair) for feed in documents.feeds for pair in _texts_of(feed, recipe, seen)]
    _feed_notes(documents, len(rows))
    cells = {key: [getattr(entry, key) for _, entry, _ in rows] for key in ("title", "link", "date")}
    texts = [text for _, _, text in rows]
    table = _table(documents, name, "feeds", source=[source for source, _, _ in rows], **cells, text=texts)
    return Corpus(table, texts, "entry", ["text"], cells["title"], cells["link"], feeds=documents.feeds)
