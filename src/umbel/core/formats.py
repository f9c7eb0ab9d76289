"""The format table: every kind of file that is read or written. A plug-in adds one in the group `umbel.formats`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from umbel.core.errors import UmbelError
from umbel.core.plugins import ExtensibleTable

Destination: TypeAlias = Literal["Umbel", "csv", "xlsx", "Arrow", "SQLite", "DuckDB", "PostgreSQL"]
"""Whose types the cells should have when they leave."""


@dataclass(frozen=True)
class FileFormat:
    """Each function may be given as "module:name". `sniff` and `read` take a `tables.source_file.SourceFile`."""

    name: str  # in summaries and messages
    suffixes: tuple[str, ...] = ()  # a file's name chooses the format for writing, and never for reading
    sniff: Callable[[Any], bool] | str | None = None
    read: Callable[[Any], Any] | str | None = None
    """Gives a data frame, an Arrow table or `Cells`; or None if the file is of another format after all."""
    options: tuple[str, ...] = ()  # those of table, query, sheet, separator and header that apply to it
    write: Callable[[Iterable[Any], Any, Path], None] | str | None = None
    """Takes Arrow tables of one schema, their `ColumnForms` and the path."""
    destination: Destination = "Arrow"
    holds: Literal["rows", "shapes", "tables"] = "rows"
    check_size: Callable[[int, int], None] | str | None = None  # refuses too many rows or columns before any work


_READERS = "umbel.tables.readers"

FORMATS = ExtensibleTable(
    "umbel.formats",
    FileFormat,
    {
        # A file is tried against each in turn, so the plainest come last. A key is the word for `--format`.
        "gpkg": FileFormat("GeoPackage", (), f"{_READERS}:is_geopackage", f"{_READERS}:geopackage", ("table",)),
        "sqlite": FileFormat(
            "SQLite",
            (".sqlite", ".sqlite3", ".db"),
            f"{_READERS}:is_sqlite",
            f"{_READERS}:sqlite",
            ("table", "query"),
            destination="SQLite",
            holds="tables",
        ),
        "duckdb": FileFormat(
            "DuckDB",
            (".duckdb", ".ddb"),
            f"{_READERS}:is_duckdb",
            f"{_READERS}:duckdb",
            ("table", "query"),
            destination="DuckDB",
            holds="tables",
        ),
        "parquet": FileFormat(
            "Parquet",
            (".parquet",),
            f"{_READERS}:is_parquet",
            f"{_READERS}:parquet",
            write="umbel.tables.parquet_writer:write_parquet",
        ),
        "shp": FileFormat("shapefile", (), f"{_READERS}:may_be_shapefile", f"{_READERS}:shapefile", ("table",)),
        "xlsx": FileFormat(
            "workbook",
            (".xlsx",),
            f"{_READERS}:is_workbook",
            f"{_READERS}:workbook",
            ("sheet", "header"),
            "umbel.tables.xlsx_writer:write_xlsx",
            "xlsx",
            check_size="umbel.tables.xlsx_writer:check_sheet_size",
        ),
        "geojson": FileFormat("GeoJSON", (".geojson",), f"{_READERS}:is_json", f"{_READERS}:geojson", holds="shapes"),
        "json": FileFormat("JSON", (), f"{_READERS}:is_json", f"{_READERS}:json", ("table", "header")),
        "jsonl": FileFormat("JSON Lines", options=("header",)),  # JSON's reader tells the two apart.
        "arff": FileFormat("ARFF", (), f"{_READERS}:is_arff", f"{_READERS}:arff"),
        "csv": FileFormat(
            "text",
            (".csv", ".txt"),
            lambda source: True,
            f"{_READERS}:delimited",
            ("separator", "header"),
            "umbel.tables.csv_writer:write_csv",
            "csv",
        ),
    },
)
DEFAULT_FORMAT = "csv"


def in_reading_order() -> Iterator[FileFormat]:
    """A plug-in's come first, since any text passes for CSV."""
    yield from FORMATS.plug_ins().values()
    yield from FORMATS.built_in.values()


def row_format_names() -> list[str]:
    """The choices of `--format`, the default first. No plug-in is imported for them."""
    names = [name for name in FORMATS if name not in FORMATS.built_in or FORMATS.built_in[name].write]
    return sorted(names, key=lambda name: name != DEFAULT_FORMAT)


def suffixes(*holds: str) -> dict[str, str]:
    """Those of the formats that can be written and hold this, each with the format's key."""
    formats = FORMATS.built_in | FORMATS.plug_ins()
    ordered = [name for name in (*row_format_names(), *formats) if name in formats]
    return {
        suffix: name
        for kind in holds
        for name in ordered
        for suffix in formats[name].suffixes
        if formats[name].holds == kind and (formats[name].write or kind != "rows")
    }


def format_for(path: Path, *holds: str) -> str:
    """The key of the format that the file's name asks for."""
    known = suffixes(*holds)
    if path.suffix.lower() not in known:
        raise UmbelError(f"Cannot write {path}: name a file that ends in {', '.join(known)}.", "out")
    return known[path.suffix.lower()]
