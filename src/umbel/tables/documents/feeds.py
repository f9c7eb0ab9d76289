"""Reads a feed's bytes."""

import io
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import feedparser

from umbel.core.errors import shorten
from umbel.tables.documents.markup import page_of, plain

_HEAD_BYTES = 16_384
_ROOT = re.compile(rb"<([A-Za-z][\w:.-]*)")
_BEFORE_THE_ROOT = re.compile(
    rb"(?s)(?:[\s\xef\xbb\xbf\xfe\xff]+|<\?.*?\?>|<!--.*?-->|<![A-Za-z][^<>]*>?|\]\s*>|%\w+;)*+"
)
_OWN_DEFINITIONS = re.compile(rb"(?i)<!DOCTYPE[^>]{0,500}\[")
# Old feeds define a few characters by name, or name a public list of them, which is never fetched.
_GROWING_ENTITY = re.compile(
    rb"""<!ENTITY(?!\s+(?:%\s+)?[\w.-]+\s+(?:PUBLIC|SYSTEM|(["'])(?:&#\w+;|[^&%"']){0,30}\1))"""
)
_KINDS = {b"rss": "feed", b"feed": "feed", b"rdf": "feed", b"opml": "list", b"html": "page"}


@dataclass(frozen=True)
class Entry:
    title: str
    link: str
    date: str
    summary: str
    body: str  # the whole text if the feed has it, and else the summary


@dataclass(frozen=True)
class Feed:
    source: str
    status: str
    title: str = ""
    link: str = ""  # of its site
    address: str = ""  # of the feed itself
    entries: list[Entry] = field(default_factory=list)


def markup_kind(data: bytes) -> str | None:
    """feed, list, page, or xml for any other; None if it is not markup."""
    head = data[:_HEAD_BYTES].replace(b"\0", b"")
    before = _BEFORE_THE_ROOT.match(head)
    if root := _ROOT.match(head, before.end() if before else 0):
        is_page = b"<!doctype html" in head[: root.start()].lower() or not head[: root.start()].strip()
        return _KINDS.get(root[1].lower().rpartition(b":")[2], "page" if is_page else "xml")
    return "feed" if before and b"<?xml" in before[0] else None


def has_growing_entities(data: bytes) -> bool:
    data = data.replace(b"\0", b"")
    return bool(_OWN_DEFINITIONS.search(data) and _GROWING_ENTITY.search(data))


def feed_of(source: str, data: bytes, headers: Mapping[str, str] | None = None) -> Feed:
    if has_growing_entities(data):
        return Feed(source, "refused: it defines XML entities that could expand without bound")
    if (kind := markup_kind(data)) == "page":
        title = page_of(data[: 4 * _HEAD_BYTES].decode(errors="replace"))[0]
        return Feed(source, "not a feed: a web page" + f" titled '{shorten(title)}'" * bool(title))
    # Without a charset of its own, a server's type would only contradict the feed's declaration.
    told = {name: text for name, text in (headers or {}).items() if name != "content-type" or "charset" in text}
    try:
        # As a stream: feedparser would take bare bytes for a file's name, and text for an address.
        parsed = feedparser.parse(
            io.BytesIO(data), response_headers=told, sanitize_html=False, resolve_relative_uris=False
        )
    except (ValueError, LookupError, AssertionError, OverflowError, RecursionError) as error:
        return Feed(source, f"broken XML: {shorten(str(error))}")
    fault = parsed.get("bozo_exception")
    broken = f"{fault.getMessage()} on line {fault.getLineNumber()}" if hasattr(fault, "getLineNumber") else ""
    entries = [entry for entry in map(_entry, parsed.entries) if entry.title or entry.body]
    if entries:
        status = f"read, though its XML is broken: {broken}" if broken else "read"
    elif kind != "feed" and not parsed.get("version"):
        status = "not a feed" + ": it is empty" * (not data.strip())
    else:
        status = f"broken XML: {broken}" if broken else "an empty feed"
    own = next((link.get("href", "") for link in parsed.feed.get("links", ()) if link.get("rel") == "self"), "")
    return Feed(source, status, _line(parsed.feed.get("title", "")), parsed.feed.get("link", ""), own, entries)


def _entry(entry: Any) -> Entry:
    summary = plain(entry.get("summary", ""))
    body = max([summary, *(plain(part.get("value", "")) for part in entry.get("content", ()))], key=len)
    when = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    date = time.strftime("%Y-%m-%d %H:%M:%S", when) if when and 1900 < when.tm_year < 3000 else ""
    return Entry(_line(entry.get("title", "")), entry.get("link", ""), date, summary, body)


def _line(text: str) -> str:
    return " ".join(plain(text).split())
