"""Finds out what each source is, and reads the feeds and files that it leads to."""

import email
import email.policy
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from umbel.core import progress
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import joined
from umbel.core.output import real_path
from umbel.core.secrets import without_passwords
from umbel.steps.texts.documents import web
from umbel.steps.texts.documents.feeds import Feed, feed_of, markup_kind
from umbel.steps.texts.documents.lists import file_named, is_address, listed_in
from umbel.steps.texts.documents.markup import page_of, plain
from umbel.tables.decoding import decode_text, encoding_notes

MOST_FEEDS, MOST_FILES = 20_000, 500_000
_OF_TEXTS = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".htm", ".html", ".xhtml", ".eml", ".tex")
_OF_TABLES = (".txt", ".csv", ".tsv", ".asc", ".dat", ".data")
_OF_FEEDS = (".xml", ".rss", ".atom", ".rdf")
_HEAD_BYTES, _MOST_NOTES = 16_384, 10


@dataclass(frozen=True)
class Page:
    source: str
    title: str
    text: str
    problem: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass
class Gathered:
    """Feeds, or else pages."""

    feeds: list[Feed] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Source:
    name: str
    place: Path | str | None  # a file or an address; None if it must not be read
    is_feed: bool
    refusal: str = ""


def is_documents(path: Path) -> bool:
    """Whether a source that stands alone is to be gathered, and is no table."""
    if not path.is_file():
        return path.is_dir()
    kind, suffix = markup_kind(_head(path)), path.suffix.lower()
    # A table's first heading may look like a tag, as <ID> does.
    is_markup = kind in ("feed", "list") or bool(kind and suffix not in _OF_TABLES)
    return is_markup or suffix in _OF_FEEDS or listed_sources(path) is not None


def gathered(sources: Sequence[Path | str], seconds: float, offline: bool, encoding: str | None) -> Gathered:
    documents, answers = Gathered(), dict[str, web.FetchResult]()

    def fetch(places: Sequence[object]) -> None:
        addresses = list(dict.fromkeys(place for place in places if isinstance(place, str) and place not in answers))
        if len(addresses) > MOST_FEEDS:
            raise UmbelError(f"There are {len(addresses):,} feeds to fetch; the limit is {MOST_FEEDS:,}.")
        answers.update(zip(addresses, web.fetch_all(addresses, seconds, offline), strict=True))

    fetch(sources)
    named = _told_apart([item for source in sources for item in _within(source, answers, documents)])
    if not named:
        raise UmbelError(f"There is no feed or text in {listing(map(str, sources), 3)}.")
    fetch([item.place for item in named])
    documents.paths += [item.place for item in named if isinstance(item.place, Path)]
    is_of_feeds = 2 * sum(item.is_feed for item in named) >= len(named)
    for count, item in enumerate(named):
        progress.stage(f"Reading {count + 1:,} of {len(named):,}")
        if is_of_feeds:
            documents.feeds.append(_feed(item, answers, encoding))
        else:
            documents.pages.append(_page(item, answers, encoding))
    if answers:
        web.forget_old()
    notes = [note for feed in documents.feeds for note in _feed_notes(feed)]
    notes += [note for page in documents.pages for note in page.notes]
    documents.notes += notes[:_MOST_NOTES]
    if rest := notes[_MOST_NOTES:]:
        names = (note.partition(": ")[0] for note in rest)
        documents.notes.append(f"Something was likewise lost or guessed in {listing(names, 20)}.")
    return documents


def _feed_notes(feed: Feed) -> list[str]:
    remarks = [feed.status, *feed.notes] if feed.entries and feed.status != "read" else feed.notes
    return [f"{shorten(feed.source, 100)}: " + joined("; ", remarks) + "."] if remarks else []


def _within(source: Path | str, answers: dict[str, web.FetchResult], documents: Gathered) -> Iterator[_Source]:
    if isinstance(source, str):
        body = answers[source].body or b""
        if markup_kind(body) != "list":
            yield _Source(without_passwords(source), source, True)
            return
        web.keep(source, answers[source])
        yield from (_listed(name, None) for name in listed_in(body) or ())
    elif source.is_dir():
        yield from _in_folder(source, documents.notes)
    elif not source.is_file():
        raise UmbelError(f"Cannot read {source}. There is no such file.")
    elif (names := listed_sources(source)) is not None:
        documents.paths.append(source)
        yield from (_listed(name, source.parent) for name in names)
    else:
        yield _Source(source.name, source, _is_feed(source))


def _listed(name: str, folder: Path | None) -> _Source:
    place = name if is_address(name) else file_named(name, folder)
    if isinstance(place, str) and not is_address(name):
        return _Source(without_passwords(name), None, True, refusal=place)
    return _Source(without_passwords(name), place, True)


def _in_folder(folder: Path, notes: list[str]) -> list[_Source]:
    named, others, home = list[_Source](), list[str](), real_path(folder)
    for parent, folders, names in os.walk(folder):
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if not _holds_results(Path(parent, name)))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            name, ending = path.relative_to(folder).as_posix(), path.suffix.lower()
            is_readable = path.is_file() and (not path.is_symlink() or real_path(path).is_relative_to(home))
            if is_readable and ((is_feed := _is_feed(path)) or ending in _OF_TEXTS or ending[1:].isdecimal()):
                named.append(_Source(name, path, is_feed))
            else:
                others.append(name)
        if len(named) > MOST_FILES:
            raise UmbelError(f"{folder} has over {MOST_FILES:,} files.", remedy="Put their texts in a table.")
    if others:
        notes.append(f"Passed over {counted(len(others), 'file')} with no text or feed: {listing(others, 4)}.")
    return named


def _holds_results(folder: Path) -> bool:
    return (folder / "model.json").exists() and (folder / "report.html").exists()


def _told_apart(named: list[_Source]) -> list[_Source]:
    """Each once, and with its path where two files have one name."""
    once = {real_path(item.place) if isinstance(item.place, Path) else item.place or item.name: item for item in named}
    uses = Counter(item.name for item in once.values())
    return [
        replace(item, name=item.place.as_posix()) if uses[item.name] > 1 and isinstance(item.place, Path) else item
        for item in once.values()
    ]


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


def _is_feed(path: Path) -> bool:
    kind = markup_kind(_head(path))
    return kind == "feed" or (path.suffix.lower() in _OF_FEEDS and kind != "list")


def listed_sources(path: Path) -> list[str] | None:
    try:
        return listed_in(_bytes_of(path))
    except UmbelError:
        return None


def _bytes_of(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UmbelError("there is no such file")
        if path.stat().st_size > web.MOST_BYTES:
            raise UmbelError(f"larger than {web.MOST_BYTES // 1024**2} MB")
        return path.read_bytes()
    except OSError as error:
        raise UmbelError(f"cannot be read: {error.strerror}") from None


def _feed(item: _Source, answers: dict[str, web.FetchResult], encoding: str | None) -> Feed:
    if not isinstance(item.place, str):
        try:
            if not item.place:
                return Feed(item.name, item.refusal)
            return feed_of(item.name, _bytes_of(item.place), None, encoding)
        except UmbelError as error:
            return Feed(item.name, str(error))
    if (answer := answers[item.place]).body is None:
        return Feed(item.name, answer.remark, address=item.name)
    if (feed := feed_of(item.name, answer.body, answer.headers, encoding)).entries:
        web.keep(item.place, answer)
    return replace(feed, address=item.name, status=" ".join(filter(None, [feed.status, answer.remark])))


def _letter(name: str, data: bytes) -> Page:
    message = email.message_from_bytes(data, policy=email.policy.default)
    body, subject = message.get_body(("plain", "html")), str(message.get("subject", ""))
    try:
        return Page(name, subject, f"{subject}\n{plain(body.get_content()) if body else ''}")
    except LookupError as error:
        return Page(name, subject, "", f"cannot be decoded: {error}")


def _page(item: _Source, answers: dict[str, web.FetchResult], encoding: str | None) -> Page:
    if item.is_feed or not isinstance(item.place, Path):
        feed = _feed(item, answers, encoding)
        text = "\n".join(f"{entry.title}\n{entry.body}" for entry in feed.entries)
        return Page(item.name, feed.title, text, "" if text else feed.status, _feed_notes(feed))
    try:
        if item.place.suffix.lower() == ".eml":
            return _letter(item.name, _bytes_of(item.place))
        text, used = decode_text(data, encoding) if (data := _bytes_of(item.place)) else ("", "ASCII")
    except UmbelError as error:
        return Page(item.name, "", "", str(error))
    notes = [f"{shorten(item.name, 100)}: " + note for note in encoding_notes(text, used, encoding)]
    if markup_kind(data) or item.place.suffix.lower() in (".htm", ".html"):
        title, text = page_of(text)
        return Page(item.name, title, f"{title}\n{text}", notes=notes)
    return Page(item.name, "", text, notes=notes)
