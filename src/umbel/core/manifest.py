"""Tells which files in a results folder Umbel wrote, and for which step."""

import json
import os
import re
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from umbel.core.formats import MAP_FORMATS, row_format_names
from umbel.core.paths import Stamp, stamp_of

REPORT_NAME, PROFILE_NAME, MODEL_NAME, ROWS_NAME = "report.html", "profile.html", "model.json", "rows.csv"
MANIFEST_NAME = ".umbel.json"
PROFILE_STEP = "profile"

Manifest: TypeAlias = dict[str, dict[str, str]]  # by step and then by file name, a checksum

# What each built-in step writes beside its report. A name with no ending is a table, in the format that was asked for.
_USUAL_FILES = {
    "cluster": ("clusters", MODEL_NAME),
    "regions": ("clusters", MODEL_NAME),
    "texts": ("clusters", MODEL_NAME),
    "views": ("clusters", MODEL_NAME),
    "compare": ("indices", "clusters"),
    "explain": ("contributions",),
    "baskets": ("rules", "itemsets"),
    "classify": ("predictions", MODEL_NAME),
    "regress": ("predictions", MODEL_NAME),
    "forecast": ("forecast", "series"),
    "outliers": ("outliers",),
    "discretise": ("rows",),
    "features": ("rows",),
}
_MAP_FILES = tuple(f"clusters.{ending}" for ending in MAP_FORMATS)
_OCCASIONAL_FILES = {"cluster": _MAP_FILES, "regions": _MAP_FILES, "texts": ("feeds.opml",), "compare": ("moves",)}
_STEP_OF_TITLE = {
    "Clusters": "cluster",
    "Regions": "regions",
    "Topics": "texts",
    "Clusterings": "compare",
    "Explanation": "explain",
    "Baskets": "baskets",
    "Classifier": "classify",
    "Regression": "regress",
    "Forecast": "forecast",
    "Outliers": "outliers",
    "Bins": "discretise",
    "Columns": "features",
    "Profile": PROFILE_STEP,
}
_PAGE_START = re.compile(r'(?s)<meta name="generator" content="Umbel">.*?<title>(\w+) ')
_INSIDE = re.compile(r"(?:(?!\.\./)[^/\\:\0]+/)*[^/\\:\0]+")
_SECONDS_OF_ONE_RUN = 600
_BLOCK = 1 << 20


def usual_names(step: str, file_format: str | None = None) -> list[str]:
    """The files that a built-in step is going to write to its folder. Nothing is known of a plug-in's."""
    if step == "split":
        return ["train.csv", "test.csv"]
    if step not in _USUAL_FILES:
        return [REPORT_NAME] if step == PROFILE_STEP else []
    return [REPORT_NAME, *(name if "." in name else f"{name}.{file_format or 'csv'}" for name in _USUAL_FILES[step])]


def step_that_writes(names: list[str]) -> str:
    """A guess, for a result that has lost its provenance by being pickled."""
    stems = {Path(name).stem for name in names}
    alike = (step for step in (*_USUAL_FILES, "split") if {Path(name).stem for name in usual_names(step)} <= stems)
    return next(alike, "cluster" if MODEL_NAME in names else PROFILE_STEP)


def manifest_text(manifest: Manifest) -> str:
    return json.dumps({"format": 1, "steps": manifest}, indent=1, sort_keys=True) + "\n"


def read_manifest(folder: Path) -> Manifest:
    """The files may have been changed or deleted since. A folder with no manifest is known by its reports."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        steps = json.loads((folder / MANIFEST_NAME).read_bytes())["steps"]
        return {step: {name: files[name] for name in files if _INSIDE.fullmatch(name)} for step, files in steps.items()}
    return _infer_manifest(folder)


def checksum(file: Path) -> str | None:
    """None for anything but a regular file that can be read."""
    with suppress(OSError):
        if stamp := stamp_of(file):
            # A small file can change twice within one tick of the clock.
            return (_cached_checksum if stamp[0] > _BLOCK else _checksum)(file, stamp)
    return None


def _checksum(file: Path, stamp: Stamp) -> str:
    crc = 0
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK):
            crc = zlib.crc32(block, crc)
    return f"{stamp[0]}:{crc:08x}"


_cached_checksum = lru_cache(_checksum)


def _infer_manifest(folder: Path) -> Manifest:
    names = {PROFILE_STEP: [PROFILE_NAME]} if _step_of_page(folder / PROFILE_NAME) == PROFILE_STEP else {}
    if step := _step_of_page(folder / REPORT_NAME):
        files = _beside_report(folder, step)
        if step == "cluster" and '"method": "views"' in _start_of(folder / MODEL_NAME):
            step = "views"
        if step == "compare":  # `cluster` with several methods has a subfolder for each row of the indices.
            for method in re.findall(r'(?m)^"?([a-z-]+)"?,', _start_of(folder / "indices.csv")):
                if _step_of_page(folder / method / REPORT_NAME) == "cluster":
                    step = "cluster"
                    files += [f"{method}/{name}" for name in _beside_report(folder / method, step)]
        names[step] = [*names.get(step, ()), *files]
    return {step: {name: checksum(folder / name) or "" for name in files} for step, files in names.items()}


def _beside_report(folder: Path, step: str) -> list[str]:
    """Of a table in several formats, the run wrote the one that is nearest to the report in time."""
    names, written = [REPORT_NAME], (folder / REPORT_NAME).stat().st_mtime
    for name in (*_USUAL_FILES.get(step, ()), *_OCCASIONAL_FILES.get(step, ())):
        forms = [name] if "." in name else [f"{name}.{ending}" for ending in row_format_names()]
        gaps = {form: abs((folder / form).stat().st_mtime - written) for form in forms if (folder / form).is_file()}
        if gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < _SECONDS_OF_ONE_RUN:
            names.append(nearest)
    return names


def _step_of_page(page: Path) -> str | None:
    match = _PAGE_START.search(_start_of(page))
    return _STEP_OF_TITLE.get(match[1]) if match else None


def _start_of(file: Path) -> str:
    with suppress(OSError):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            with file.open("rb") as stream:
                return stream.read(4096).decode(errors="replace")
    return ""
