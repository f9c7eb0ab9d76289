"""How each built-in format of the format table is told and read."""

import re

from umbel.core.errors import UmbelError
from umbel.tables import arff as arff_files
from umbel.tables import databases, json_rows, map_files
from umbel.tables.delimited import read_delimited
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells
from umbel.tables.workbooks import read_workbook

_MARKUP_START = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html)")
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_geopackage(source: SourceFile) -> bool:
    """With a query, it is read as the SQLite file that it is."""
    return map_files.is_geopackage(source.head) and source.options.query is None


def geopackage(source: SourceFile) -> Cells:
    return map_files.read_geopackage(source.path, source.options.table)


def is_sqlite(source: SourceFile) -> bool:
    return databases.database_format(source.head) == "SQLite"


def sqlite(source: SourceFile) -> Cells:
    return databases.read_sqlite(source.path, source.options.table, source.options.query)


def is_duckdb(source: SourceFile) -> bool:
    return databases.database_format(source.head) == "DuckDB"


def duckdb(source: SourceFile) -> Cells:
    return databases.read_duckdb(source.path, source.options.table, source.options.query)


def is_parquet(source: SourceFile) -> bool:
    return databases.database_format(source.head) == "Parquet"


def parquet(source: SourceFile) -> Cells:
    return databases.read_parquet(source.path)


def may_be_shapefile(source: SourceFile) -> bool:
    return map_files.is_shapefile(source.head) or source.head.startswith(_ZIP)


def shapefile(source: SourceFile) -> Cells | None:
    layer, encoding = source.options.table, source.options.encoding
    if source.head.startswith(_ZIP):
        return map_files.read_zipped_map(source.data, layer, encoding)
    if not source.is_on_disk:
        raise UmbelError("A shapefile is several files. Give the path of its .shp file, or a zip of them all.")
    return map_files.read_shapefile(source.path, layer, encoding)


def is_workbook(source: SourceFile) -> bool:
    return source.head.startswith((_ZIP, _OLD_WORKBOOK))


def workbook(source: SourceFile) -> Cells:
    return read_workbook(source.data, source.options.sheet, source.options.header)


def is_json(source: SourceFile) -> bool:
    return source.options.separator is None and json_rows.is_json(source.text)


def geojson(source: SourceFile) -> Cells | None:
    return map_files.read_geojson(source.text)


def json(source: SourceFile) -> Cells:
    return json_rows.read_json(source.text, source.options.table, source.options.header)


def is_arff(source: SourceFile) -> bool:
    return arff_files.is_arff(source.text)


def arff(source: SourceFile) -> Cells:
    return arff_files.read_arff(source.text)


def is_markup(source: SourceFile) -> bool:
    return bool(_MARKUP_START.match(source.text))


def delimited(source: SourceFile) -> Cells:
    if is_markup(source):
        raise UmbelError("It is a web page or XML, not a table.")
    return read_delimited(source.text, source.options.separator, source.options.header)


def is_text(source: SourceFile) -> bool:
    return not (databases.database_format(source.head) or is_workbook(source))
