"""Looks at a source: what it holds, and which jobs suit it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

from umbel.app.jobs import Job, jobs_for
from umbel.app.project import Project
from umbel.app.sources import holds_documents, is_feed, tables_under
from umbel.columns.kinds import kind_of
from umbel.core import progress
from umbel.core.errors import UmbelError, counted
from umbel.core.hints import as_key, options_in, worded
from umbel.core.paths import visible_files
from umbel.core.shared_options import Shared
from umbel.lazy.opening import lazy, read
from umbel.lazy.peek import sheets_in, tables_in
from umbel.results.row_listing import cell_texts
from umbel.steps.texts.documents.feeds import feed_of, markup_kind
from umbel.steps.texts.documents.gathering import is_documents, listed_sources
from umbel.tables.formats.long_form import is_xml_folder
from umbel.tables.table import Table

_ROWS_LOOKED_AT, _ROWS_SHOWN, _COLUMNS_SHOWN, _MOST_TABLES, _MOST_VIEWS = 5000, 8, 60, 200, 20


@dataclass(frozen=True)
class FirstLook:
    about: str
    sources: list[Path]  # a node reads each
    headings: list[tuple[str, str]]  # a column, and its kind
    rows: list[list[str]]
    jobs: list[Job]  # the likeliest first
    reading: dict[str, str] = field(default_factory=dict)  # the sheet or the table
    parts: list[str] = field(default_factory=list)  # the sheets or tables to choose from
    notes: list[str] = field(default_factory=list)


def look_at(project: Project, path: Path, part: str = "") -> FirstLook:
    """It fetches nothing from the network. Raises if there is nothing to be made of it."""
    with progress.speaking(False):
        if not path.is_dir():
            return _of_documents(project, path, [path]) if is_documents(path) else _of_file(path, part)
        files = [file for file in visible_files(path) if project.contains(file)]
        if is_xml_folder(path) and not any(markup_kind(_head(file)) == "feed" for file in files[:20] if is_feed(file)):
            with suppress(UmbelError):
                return _of_file(path, "")
        tables = tables_under(project, path)
        if holds_documents(project, path) or (files and not tables):
            return _of_documents(project, path, files)
        if not tables:
            raise UmbelError(f"There is no table, feed or text in {path.name}.")
        return _of_file(tables[0], part) if len(tables) == 1 else _of_tables(tables)


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1 << 20)


def _of_documents(project: Project, path: Path, files: list[Path]) -> FirstLook:
    job = [Job("texts")]
    if path.is_file() and (listed := listed_sources(path)) is not None:
        about = f"A list of {counted(len(listed), 'feed')}, which will be fetched."
        return FirstLook(about, [path], [("feed", "")], [[name] for name in listed[:_ROWS_SHOWN]], job)
    if feeds := [file for file in files if is_feed(file) or file == path]:
        first = [feed_of(file.name, file.read_bytes()) for file in feeds[:_ROWS_SHOWN]]
        if len(feeds) <= _ROWS_SHOWN and not any(feed.entries for feed in first):
            raise UmbelError(f"{feeds[0].name} is no table, and as a feed it is {first[0].status}.")
        rows = [[feed.source, feed.title, feed.entries[0].title if feed.entries else feed.status] for feed in first]
        return FirstLook(
            f"{counted(len(feeds), 'feed')}.", [path], [("file", ""), ("title", ""), ("first headline", "")], rows, job
        )
    if not holds_documents(project, path):
        raise UmbelError(f"There is no table, feed or text in {path.name}.")
    rows = [[file.name, " ".join(_head(file)[:400].decode(errors="replace").split())] for file in files[:_ROWS_SHOWN]]
    return FirstLook(f"{counted(len(files), 'file')} of text.", [path], [("file", ""), ("it begins", "")], rows, job)


def _opened(path: Path, reading: dict[str, Any]) -> tuple[Table, int, list[str]]:
    """The table or its first rows, how many it has in all, and what a reader should know."""
    try:
        rows = lazy(path, cast(Shared, reading))
    except UmbelError as error:
        if "skip_bad_lines" in reading or "skip_bad_lines" not in options_in(error.message):
            raise
        return *_opened(path, reading | {"skip_bad_lines": True})[:2], [error.worded(as_key)]
    table = rows.root if isinstance(rows.root, Table) else read(rows.fetch(_ROWS_LOOKED_AT), {})
    return table, len(rows), [worded(note, as_key) for note in table.reading.notes if "sheet" not in options_in(note)]


def _of_file(path: Path, part: str) -> FirstLook:
    parts, option = sheets_in(path), "sheet"
    if not parts and path.is_file():
        with suppress(UmbelError):
            parts, option = tables_in(str(path)), "table"
    # The reader's own choice comes first, and then the first part that has rows.
    candidates = [part] if part in parts else ["", *parts] if len(parts) > 1 else [""]
    for candidate in candidates:
        try:
            table, size, notes = _opened(path, reading := {option: candidate} if candidate else {})
            break
        except UmbelError:
            if candidate == candidates[-1]:
                raise
    if len(parts) > 1 and not reading:
        reading = {option: table.reading.choices[option]}
    about = (
        f"{'A map of ' if table.geometry else ''}{counted(size, 'row')} and {counted(len(table.columns), 'column')}."
    )
    return FirstLook(
        about, [path], *_preview(table), jobs_for(_first_rows(table)), reading, parts if len(parts) > 1 else [], notes
    )


def _of_tables(paths: list[Path]) -> FirstLook:
    """Tables with the same columns are parts of one. Others may be views of the same subjects."""
    if len(paths) > _MOST_TABLES:
        raise UmbelError(f"That is {counted(len(paths), 'table')}, and the canvas takes {_MOST_TABLES} at once.")
    opened, notes = {}, []
    for path in paths:
        try:
            table, size, _ = _opened(path, {})
            opened[path] = _first_rows(table), size
        except UmbelError as error:
            notes.append(f"{path.name} is left out. {error.worded(as_key)}")
    if not opened:
        raise UmbelError(notes[0].replace(" is left out.", ":", 1))
    tables, sizes = zip(*opened.values(), strict=True)
    names = {frozenset(map(str.casefold, table.by_name)) for table in tables}
    can_be_matched = len(set(sizes)) == 1 or bool(frozenset.intersection(*names))
    views = [Job("views")] if can_be_matched and 1 < len(opened) <= _MOST_VIEWS else []
    if len(names) == 1:
        about = f"{counted(len(opened), 'table')} with the same columns, and {counted(sum(sizes), 'row')} in all."
        jobs = [job for job in jobs_for(tables[0]) if job.step != "regions" or not tables[0].geometry]
        are_numbered = len(set(sizes)) == 1 and all(
            name.removeprefix("column_").isdecimal() for name in tables[0].by_name
        )
        jobs = (
            [*views, *jobs] if are_numbered else [*jobs, *views]
        )  # Numbers for names do not show that columns are the same.
        return FirstLook(about, list(opened), *_preview(tables[0]), jobs, notes=notes)
    rows = [
        [path.name, f"{size:,}", f"{len(table.columns):,}", ", ".join(list(table.by_name)[:12])]
        for path, (table, size) in opened.items()
    ]
    headings = [(name, "") for name in ("file", "rows", "columns", "the first of them")]
    return FirstLook(
        f"{counted(len(opened), 'table')} with different columns.", list(opened), headings, rows, views, notes=notes
    )


def _first_rows(table: Table) -> Table:
    return table.taken(np.arange(_ROWS_LOOKED_AT)) if len(table) > _ROWS_LOOKED_AT and not table.geometry else table


def _preview(table: Table) -> tuple[list[tuple[str, str]], list[list[str]]]:
    columns, rows = _first_rows(table).columns[:_COLUMNS_SHOWN], np.arange(min(len(table), _ROWS_SHOWN))
    cells = zip(*(cell_texts(column, rows) for column in columns), strict=True)
    return [(column.name, kind_of(column).kind.value) for column in columns], list(map(list, cells))
