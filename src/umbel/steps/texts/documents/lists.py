"""Lists of feeds: OPML, or one on each line."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import listparser

from umbel.core.output import real_path
from umbel.core.wording import printable
from umbel.steps.texts.documents.feeds import markup_kind
from umbel.tables.decoding import decode_text

_SCHEME = re.compile(r"(?i)([a-z][a-z0-9+.-]+):")
_OF_A_FEED = re.compile(r"(?i)[a-z][a-z0-9+]+://\S+|[^,;\t]+\.(?:xml|rss|atom|rdf)")
_CELL_END = re.compile(r"\t|[,;](?![^/]*=)(?![^,;\s]*/[^/])|[,;](?=\s*\"?https?://)")
_URL_OF_AN_OUTLINE = re.compile(r"(?i)(<outline\b(?![^>]*xmlUrl)(?=[^>]*type=.rss)[^>]*\s)url=")
_SIGN_OF_A_FEED = re.compile(rb"://|\.(?:xml|rss|atom|rdf)")
_ADDRESS_HEADINGS = {"url", "xmlurl", "address", "feed", "feed url", "rss"}
_OTHER_HEADINGS = {"name", "title", "blog", "site", "category", "folder"}
_LONGEST_PLAIN_LIST = 4 * 1024**2


def is_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def listed_in(data: bytes) -> list[str] | None:
    """None if it is no list."""
    if (kind := markup_kind(data)) == "list":
        text = _URL_OF_AN_OUTLINE.sub(r"\1xmlUrl=", decode_text(data, None)[0])
        parsed = listparser.parse(text.encode("ascii", "xmlcharrefreplace"))
        return [_as_meant(feed["url"]) for feed in parsed["feeds"]]
    if kind or len(data) > _LONGEST_PLAIN_LIST or not _SIGN_OF_A_FEED.search(data.replace(b"\0", b"")):
        return None
    stripped = map(str.strip, decode_text(data, None)[0].splitlines())
    lines = [line for line in stripped if line and not line.startswith("#")]
    rows = [[cell.strip(' "') for cell in _CELL_END.split(re.sub(r"\s+#.*", "", line))] for line in lines]
    feeds = [next((cell for cell in row if _OF_A_FEED.fullmatch(cell)), None) for row in rows]
    if len(rows) > 1 and not feeds[0] and not re.search(r"\w[./]\w", lines[0]):  # A heading.
        heading, rows, feeds = [cell.lower() for cell in rows[0]], rows[1:], feeds[1:]
        if len(heading) > 1 and not set(heading) <= _ADDRESS_HEADINGS | _OTHER_HEADINGS:
            return None
    is_short = max((len(row) for row in rows), default=0) <= 4 and all(
        len(cell) <= 80 or cell == feed for row, feed in zip(rows, feeds, strict=True) for cell in row
    )
    if not is_short or not rows or sum(map(bool, feeds)) < 0.7 * len(rows):
        return None
    return [_as_meant(feed or row[0]) for feed, row in zip(feeds, rows, strict=True)]


def _as_meant(text: str) -> str:
    """Feed readers write feed:// for http://."""
    return re.sub(r"(?i)^feed:(?:(//)|(?=https?:))", lambda match: "http://" if match[1] else "", text.strip())


def file_named(name: str, folder: Path | None) -> Path | str:
    """The file that a list in this folder means, or why it may not be read."""
    scheme = match[1].lower() if (match := _SCHEME.match(name)) else ""
    if scheme not in ("", "file") or "\0" in name:
        return "refused: only http and https addresses are fetched"
    if folder is None:
        return "refused: a list from the web cannot name a file"
    path = real_path(folder / (unquote(re.sub(r"(?i)^file:(?://)?", "", name)) if scheme else name))
    return path if path.is_relative_to(real_path(folder)) else "refused: it is outside the list's folder"


def opml_of(title: str, folders: Mapping[str, Iterable[tuple[str, str, str]]]) -> str:
    """Each feed is its title, its address, and its site's."""
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = printable(title)
    body = ElementTree.SubElement(root, "body")
    for name, feeds in folders.items():
        folder = ElementTree.SubElement(body, "outline", text=printable(name), title=printable(name))
        for text, address, site in feeds:
            site = site if is_address(site) else ""
            facts = {"type": "rss", "text": text, "title": text, "xmlUrl": address, "htmlUrl": site}
            ElementTree.SubElement(folder, "outline", {key: printable(value) for key, value in facts.items() if value})
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
