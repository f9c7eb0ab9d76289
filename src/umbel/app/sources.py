"""Tells which of a folder's files and folders hold something to analyse."""

import os
from itertools import islice
from pathlib import Path

from umbel.app.project import MOST_FILES, Project
from umbel.core.formats import FORMATS
from umbel.core.manifest import MODEL_NAME, REPORT_NAME

_OTHER_TABLES = (".asc", ".dat", ".data", ".json", ".ndjson", ".shp", ".gpkg", ".zip")
_FEEDS, _LISTS = (".xml", ".rss", ".atom", ".rdf"), (".opml",)
_TEXTS = (".txt", ".md", ".markdown", ".rst", ".htm", ".html", ".eml")
_MOST_DEPTH, _MOST_LOOKED_AT = 3, 2000


def stem_of(name: str) -> str:
    """Without its ending, which for a compressed file is two: `Sales v1.2.csv.gz` gives `Sales v1.2`."""
    return Path(name[:-3] if name.lower().endswith(".gz") and name.count(".") > 1 else name).stem


def is_table(path: Path) -> bool:
    known = (ending for entry in FORMATS.built_in.values() for ending in (*entry.suffixes, *entry.other_suffixes))
    return path.name.lower().endswith((*known, *_OTHER_TABLES)) and path.name != MODEL_NAME


def is_feed(path: Path) -> bool:
    return path.suffix.lower() in _FEEDS


def _entries(project: Project, folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as found:
            names = sorted(entry.name for entry in islice(found, _MOST_LOOKED_AT) if not entry.name.startswith("."))
    except OSError:
        return []
    paths = (folder / name for name in names if name not in ("__pycache__", "node_modules"))
    return [path for path in paths if not path.is_symlink() or (project.contains(path) and path.is_file())]


def tables_under(project: Project, folder: Path, depth: int = _MOST_DEPTH) -> list[Path]:
    """Those in it, or if it has none, in its folders."""
    entries = _entries(project, folder)
    tables = [path for path in entries if is_table(path) and path.is_file()]
    inner = (path for path in entries if depth and not tables and path.is_dir())
    return tables or [table for path in inner for table in tables_under(project, path, depth - 1)]


def holds_documents(project: Project, folder: Path, depth: int = _MOST_DEPTH) -> bool:
    """Whether most of what it holds is feeds, texts, or folders of those."""
    entries = _entries(project, folder)[:200]
    are_documents = [
        bool(depth) and holds_documents(project, path, depth - 1)
        if path.is_dir()
        else path.suffix.lower() in _FEEDS + _TEXTS
        for path in entries
    ]
    has_several = sum(are_documents) > 1 or (len(entries) == 1 and entries[0].is_dir())
    return has_several and sum(are_documents) > len(entries) / 2 and not (folder / REPORT_NAME).exists()


def sources_in(project: Project) -> list[str]:
    """A folder's name ends in a slash. A folder of documents stands for them all."""

    def within(folder: Path, depth: int) -> list[str]:
        entries = _entries(project, folder)
        files = [
            path for path in entries if path.is_file() and (is_table(path) or path.suffix.lower() in _FEEDS + _LISTS)
        ]
        found = list(map(project.name_of, files))
        if folder != project.folder and sum(map(is_table, files)) > 1 and not (folder / REPORT_NAME).exists():
            found.insert(0, f"{project.name_of(folder)}/")
        for path in (path for path in entries if depth and path.is_dir() and len(found) < MOST_FILES):
            found += [f"{project.name_of(path)}/"] if holds_documents(project, path) else within(path, depth - 1)
        return found

    return within(project.folder, _MOST_DEPTH)[:MOST_FILES]


def models_in(project: Project) -> list[str]:
    return [project.name_of(file) for file in project.files() if file.name == MODEL_NAME]
