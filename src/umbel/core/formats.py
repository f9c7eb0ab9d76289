"""The format table: every kind of file that is read or written. A plug-in adds one in the group `umbel.formats`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from umbel.core.errors import UmbelError
from umbel.core.plugins import ExtensibleTable

Destination: TypeAlias = Literal["Umbel", "csv", "spreadsheet", "survey", "Arrow", "SQLite", "DuckDB", "PostgreSQL"]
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
    write_map: Callable[[Any, Any, Path], None] | str | None = None  # takes a `Table`, its Arrow rows and the path
    check_size: Callable[[int, int], None] | str | None = None  # refuses too many rows or columns before any work
    other_suffixes: tuple[str, ...] = ()  # of files that it reads and does not write


_IN = "umbel.tables.formats"

FORMATS = ExtensibleTable(
    "umbel.formats",
    FileFormat,
    {
        # A file is tried against each in turn, so the plainest come last. A key is the word for `--format`.
        "gpkg": FileFormat(
            "GeoPackage", (), f"{_IN}.map_files:sniff_geopackage", f"{_IN}.map_files:read_geopackage", ("table",)
        ),
        "sqlite": FileFormat(
            "SQLite",
            (".sqlite", ".sqlite3", ".db"),
            f"{_IN}.databases:sniff_sqlite",
            f"{_IN}.databases:read_sqlite",
            ("table", "query"),
            destination="SQLite",
            holds="tables",
        ),
        "duckdb": FileFormat(
            "DuckDB",
            (".duckdb", ".ddb"),
            f"{_IN}.databases:sniff_duckdb",
            f"{_IN}.databases:read_duckdb",
            ("table", "query"),
            destination="DuckDB",
            holds="tables",
        ),
        "parquet": FileFormat(
            "Parquet",
            (".parquet",),
            f"{_IN}.parquet:sniff_parquet",
            f"{_IN}.parquet:read_parquet",
            write=f"{_IN}.parquet:write_parquet",
        ),
        "sav": FileFormat(
            "SPSS",
            (".sav",),
            f"{_IN}.survey_files:sniff_spss",
            f"{_IN}.survey_files:read_spss",
            write=f"{_IN}.survey_writers:write_spss",
            destination="survey",
            other_suffixes=(".zsav",),
        ),
        "dta": FileFormat(
            "Stata",
            (".dta",),
            f"{_IN}.survey_files:sniff_stata",
            f"{_IN}.survey_files:read_stata",
            write=f"{_IN}.survey_writers:write_stata",
            destination="survey",
        ),
        "sas7bdat": FileFormat(
            "SAS", (), f"{_IN}.survey_files:sniff_sas", f"{_IN}.survey_files:read_sas", other_suffixes=(".sas7bdat",)
        ),
        "shp": FileFormat(
            "shapefile", (), f"{_IN}.map_files:sniff_shapefile", f"{_IN}.map_files:read_shapefile", ("table",)
        ),
        "xlsx": FileFormat(
            "workbook",
            (".xlsx",),
            f"{_IN}.workbooks:sniff_workbook",
            f"{_IN}.workbooks:read_workbook",
            ("sheet", "header"),
            f"{_IN}.workbooks:write_xlsx",
            "spreadsheet",
            check_size=f"{_IN}.workbooks:check_sheet_size",
            other_suffixes=(".xls", ".xlsb", ".xlsm", ".ods"),
        ),
        "geojson": FileFormat(
            "GeoJSON",
            (".geojson",),
            f"{_IN}.json_rows:sniff_json",
            f"{_IN}.map_files:read_geojson",
            holds="shapes",
            write_map=f"{_IN}.map_files:write_geojson",
        ),
        "json": FileFormat(
            "JSON", (), f"{_IN}.json_rows:sniff_json", f"{_IN}.json_rows:read_json", ("table", "header")
        ),
        # JSON's reader tells the two apart.
        "jsonl": FileFormat("JSON Lines", options=("header",), other_suffixes=(".jsonl",)),
        "arff": FileFormat("ARFF", (), f"{_IN}.arff:sniff_arff", f"{_IN}.arff:read_arff", other_suffixes=(".arff",)),
        "csv": FileFormat(
            "text",
            (".csv", ".txt"),
            lambda source: True,
            f"{_IN}.delimited.reader:read_delimited",
            ("separator", "header"),
            f"{_IN}.delimited.writer:write_csv",
            "csv",
            other_suffixes=(".tsv", ".gz"),
        ),
    },
)
DEFAULT_FORMAT = "csv"
MAP_FORMATS: list[str] = [name for name, entry in FORMATS.built_in.items() if entry.write_map]  # beside the rows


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
    by_suffix = suffixes(*holds)
    if path.suffix.lower() not in by_suffix:
        raise UmbelError(f"Cannot write {path}: name a file that ends in {', '.join(by_suffix)}.", "out")
    return by_suffix[path.suffix.lower()]


def table_option_for(name: str) -> str:
    """The option that chooses among the tables of a source, going by its name; "" if it holds only one."""
    for entry in FORMATS.built_in.values():
        if entry.holds == "rows" and name.lower().endswith(entry.suffixes + entry.other_suffixes):
            return next((option for option in ("sheet", "table") if option in entry.options), "")
    return "table"
