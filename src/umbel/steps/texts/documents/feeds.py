"""Reads a feed's bytes."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from email.message import Message
from typing import Any

import feedparser

from umbel.core.errors import counted, listing, shorten
from umbel.core.hints import Hint
from umbel.steps.texts.documents.feed_dates import FeedDate, feed_date
from umbel.steps.texts.documents.markup import page_of, plain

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
_ENTRY_START = re.compile(rb"<(?:\w+:)?(?:item|entry)[\s>]")
_WHOLLY_MARKUP = re.compile(r"(?s)<(?:p|div)\b.*</(?:p|div)>")
_KINDS = {b"rss": "feed", b"feed": "feed", b"rdf": "feed", b"opml": "list", b"html": "page"}


@dataclass(frozen=True)
class FeedEntry:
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
    entries: list[FeedEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was lost or guessed in reading it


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


def feed_of(source: str, data: bytes, headers: Mapping[str, str] | None = None, encoding: str | None = None) -> Feed:
    if has_growing_entities(data):
        return Feed(source, "refused: it defines XML entities that could expand without bound")
    if (kind := markup_kind(data)) == "page":
        title = page_of(data[: 4 * _HEAD_BYTES].decode(errors="replace"))[0]
        return Feed(source, "not a feed: a web page" + (f" titled '{shorten(title)}'" if title else ""))
    # With no type, or one of text/, feedparser would not take UTF-8 for the default.
    charset = encoding or _charset(data, (headers or {}).get("content-type", ""))
    response_headers = {**(headers or {}), "content-type": f"application/xml; charset={charset}"}
    try:
        # As a stream: feedparser would take bare bytes for a file's name, and text for an address.
        parsed = feedparser.parse(
            io.BytesIO(data), response_headers=response_headers, sanitize_html=False, resolve_relative_uris=False
        )
    except (ValueError, LookupError, AssertionError, OverflowError, RecursionError) as error:
        return Feed(source, f"broken XML: {shorten(str(error))}")
    fault = parsed.get("bozo_exception")
    broken = f"{fault.getMessage()} on line {fault.getLineNumber()}" if hasattr(fault, "getLineNumber") else ""
    entries, notes = _entries(parsed, bool(re.search(rb"""type=["']text["']""", data)))
    if broken and (lost := len(_ENTRY_START.findall(data.replace(b"\0", b""))) - len(parsed.entries)) > 0:
        notes.append(f"{lost:,} of its entries could not be read")
    if isinstance(fault, feedparser.CharacterEncodingOverride):
        word = re.search(r"\w*[^\x00-\x7f]\w*", " ".join(entry.title + " " + entry.body for entry in entries))
        example = f", which gives '{shorten(word[0], 30)}'" if word else ""
        guess = parsed.encoding
        notes.append(Hint("its encoding was guessed as {}{}; if that is wrong, give {encoding}", guess, example))
    if entries:
        status = f"read, though its XML is broken: {broken}" if broken else "read"
    elif kind != "feed" and not parsed.get("version"):
        status = "not a feed" + (": it is empty" if not data.strip() else "")
    else:
        status = f"broken XML: {broken}" if broken else "an empty feed"
    address = next((link.get("href", "") for link in parsed.feed.get("links", ()) if link.get("rel") == "self"), "")
    title = " ".join(_text(parsed.feed.get("title_detail"), True).split())
    return Feed(source, status, title, parsed.feed.get("link", ""), address, entries, notes)


def _charset(data: bytes, content_type: str) -> str:
    """The server's word, unless it has added its default to a feed that is marked as Unicode, and is."""
    for unicode in ("utf-8", "utf-32le", "utf-32be", "utf-16le", "utf-16be"):
        if data.startswith("\ufeff".encode(unicode)):
            return unicode
    is_declared_utf8 = re.match(rb"""(?i)\s*<\?xml[^>]*encoding=["']utf-8""", data)
    if is_declared_utf8 and data.decode(errors="replace").encode() == data:
        return ""
    header = Message()
    header["content-type"] = content_type
    return header.get_content_charset("")


def _entries(parsed: Any, declares_text: bool) -> tuple[list[FeedEntry], list[str]]:
    """Those that have any text, and what was lost."""
    entries, unread_dates, unknown_zones = [], [], set()
    for entry in parsed.entries:
        title, summary = (_text(entry.get(f"{name}_detail"), declares_text) for name in ("title", "summary"))
        contents = [_text(part, declares_text) for part in entry.get("content", ())]
        summary = summary or next(iter(contents), "") or plain(entry.get("summary", ""))
        if not (body := max([summary, *contents], key=len)) and not title:
            continue
        written = {name: text for name in ("published", "updated") if (text := dict.get(entry, name))}
        dates = (_date(entry, name, parsed.feed.get("language") or "") for name in written)
        time, zone = next((date for date in dates if date.time), FeedDate(None))
        if written and not time:
            unread_dates.append(next(iter(written.values())))
        if zone:
            unknown_zones.add(zone)
        date = time.isoformat(" ", "seconds") if time else ""
        entries.append(FeedEntry(" ".join(title.split()), entry.get("link", ""), date, summary, body))
    notes = []
    if empty := len(parsed.entries) - len(entries):
        notes.append(f"{empty:,} of its entries had no title or text, and took no part")
    if unread_dates:
        notes.append(f"{counted(len(unread_dates), 'date')} such as '{shorten(unread_dates[0])}' could not be read")
    if unknown_zones:
        notes.append(f"times in the unknown zone {listing(sorted(unknown_zones), 3)} are kept as written")
    return entries, notes


def _date(entry: Any, name: str, language: str) -> FeedDate:
    date = feed_date(text := entry[name], language)
    # feedparser also reads Greek, Hungarian and Korean dates.
    if not date.time and not text.isascii() and (parts := entry.get(f"{name}_parsed")) and 1900 < parts[0] < 3000:
        return FeedDate(datetime(*parts[:6]))
    return date


def _text(detail: Any, declares_text: bool) -> str:
    """Plain text keeps its angle brackets. It is Atom's default, so HTML may get that type by an oversight."""
    text: str = detail.get("value", "") if detail else ""
    is_plain = detail and detail.get("type") == "text/plain" and (declares_text or not _WHOLLY_MARKUP.fullmatch(text))
    return text if is_plain else plain(text)
