"""Reads GeoJSON, GeoPackage and shapefiles through GDAL, and writes GeoJSON.

GDAL takes some file names and contents for addresses. It is only ever given a private copy under a fixed name, in a
format that has been recognised here.
"""

import io
import json
import math
import re
import shutil
import struct
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError, listing, pick_name, shorten
from umbel.core.hints import Hint
from umbel.core.scratch import scratch_folder
from umbel.tables import limits
from umbel.tables.formats.json_rows import documents_in
from umbel.tables.geometry import checked_geometry, note_unusable
from umbel.tables.limits import ZIP_ERRORS
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading, Table, distinct_names

MAGIC_LENGTH = 100
_FEATURE = re.compile(r'"type"\s*:\s*"(?:Feature|FeatureCollection|Topology)"')
_SIDE_FILES = (".shx", ".dbf", ".prj", ".cpg")
_NESTED_AS_COLUMNS = {"FLATTEN_NESTED_ATTRIBUTES": "YES", "NESTED_ATTRIBUTE_SEPARATOR": "."}
_CRS_CODE = re.compile(r"(?i)(?:^|[:/])(EPSG|ESRI|OGC)[:/]+(?:[\d.]+[:/])?(\w+)$")


_ROWS_IN_A_BATCH = 2000


def is_shapefile(magic: bytes) -> bool:
    return magic.startswith(b"\0\0\x27\x0a") and magic[28:32] == b"\xe8\x03\0\0"


def is_geopackage(magic: bytes) -> bool:
    return magic.startswith(b"SQLite format 3\0") and magic[68:72] in (b"GPKG", b"GP10", b"GP11")


def sniff_geopackage(source: SourceFile) -> bool:
    """With a query, it is read as the SQLite file that it is."""
    return is_geopackage(source.head) and source.options.query is None


def sniff_shapefile(source: SourceFile) -> bool:
    return is_shapefile(source.head) or source.head.startswith(limits.ZIP_MAGIC)


def read_shapefile(source: SourceFile) -> Cells | None:
    layer, encoding = source.options.table, source.options.encoding
    if source.head.startswith(limits.ZIP_MAGIC):
        return _read_zipped_map(source.data, layer, encoding)
    if not source.is_on_disk:
        remedy = "Give the path of its .shp file, or a zip of them all."
        raise UmbelError("A shapefile is several files.", remedy=remedy)
    _choose_layer([(path := source.path).stem], layer)
    beside = {file.suffix.lower(): file for file in path.parent.iterdir() if file.stem.lower() == path.stem.lower()}
    if beside.get(".shx") == path:
        raise UmbelError("It is the index of a shapefile.", remedy="Give the .shp file.")
    parts = {suffix: beside[suffix] for suffix in _SIDE_FILES if suffix in beside} | {".shp": path}
    return _read_parts(parts, lambda file: file.open("rb"), encoding)


def read_geopackage(source: SourceFile) -> Cells:
    path, layer = source.path, source.options.table
    with scratch_folder() as folder:
        shutil.copyfile(path, copy := Path(folder, "map.gpkg"))
        if (journal := path.with_name(f"{path.name}-wal")).is_file():  # Edits that are saved but not yet merged.
            shutil.copyfile(journal, f"{copy}-wal")
        return _read_layer(str(copy), "GeoPackage", layer)


def _read_zipped_map(data: bytes, layer: str | None, encoding: str | None) -> Cells | None:
    """None for an archive that holds no shapefile."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except ZIP_ERRORS:
        return None
    with archive:
        names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith("._")]
        stems = [name[:-4] for name in names if name.lower().endswith(".shp")]
        if not stems:
            return None
        limits.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data))
        short = {PurePosixPath(stem).name: stem for stem in stems}
        layers = short if len(short) == len(stems) else {stem: stem for stem in stems}
        stem = layers[_choose_layer(layers, layer)].lower()
        by_name = {name.lower(): name for name in names}
        parts = {suffix: by_name[stem + suffix] for suffix in (".shp", *_SIDE_FILES) if stem + suffix in by_name}
        try:
            return _read_parts(parts, archive.open, encoding)
        except UmbelError:
            raise
        except ZIP_ERRORS as error:
            raise UmbelError(f"The archive cannot be unpacked ({error}).") from error


def read_geojson(source: SourceFile) -> Cells | None:
    """None for JSON of another kind. Features may also come in a list, or one a line."""
    if not _FEATURE.search(source.text):
        return None
    documents = documents_in(source.text)
    documents = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    kinds = {str(document.get("type")) if isinstance(document, dict) else "" for document in documents}
    if kinds == {"Topology"}:
        raise UmbelError("It is TopoJSON.", remedy="Save the map as GeoJSON, a GeoPackage or a shapefile.")
    if not kinds or not kinds <= {"Feature", "FeatureCollection"}:
        return None
    if "FeatureCollection" not in kinds and not any("geometry" in document for document in documents):
        return None
    lists = [[item] if item["type"] == "Feature" else item.get("features") for item in documents]
    if not all(isinstance(features, list) for features in lists):
        raise UmbelError("Its FeatureCollection has no list of features.")
    features = [_feature(feature, row) for row, feature in enumerate(chain.from_iterable(lists))]
    collection: dict[str, Any] = {"type": "FeatureCollection"}
    if name := _declared_crs(documents[0].get("crs")):
        collection["crs"] = {"type": "name", "properties": {"name": name}}
    with scratch_folder() as folder:
        (copy := Path(folder, "map.geojson")).write_text(json.dumps(collection | {"features": features}), "utf-8")
        has_shape = np.array([feature["geometry"] is not None for feature in features], bool)
        del documents, lists, features
        return _read_layer(f"GeoJSON:{copy}", "GeoJSON", None, has_shape=has_shape)


def _feature(feature: Any, row: int) -> dict[str, Any]:
    """An id becomes a column: GDAL would use it to number the rows, and hide it."""
    properties = feature.get("properties") or {} if isinstance(feature, dict) else None
    if not isinstance(properties, dict):
        raise UmbelError(f"Feature {row + 1:,} is not an object with properties.")
    if feature.get("id") is not None and "id" not in properties:
        properties = {"id": feature["id"]} | properties
    return {"type": "Feature", "id": row, "properties": properties, "geometry": _without_crs(feature.get("geometry"))}


def _without_crs(geometry: Any) -> Any:
    """Without a CRS of its own, which may be a link."""
    if not isinstance(geometry, dict):
        return geometry
    if isinstance(geometry.get("geometries"), list):
        return {"type": geometry.get("type"), "geometries": [_without_crs(part) for part in geometry["geometries"]]}
    return {"type": geometry.get("type"), "coordinates": geometry.get("coordinates")}


def _declared_crs(crs: Any) -> str | None:
    """A code or a full definition. A link is never followed."""
    properties = crs.get("properties") if isinstance(crs, dict) else None
    if not isinstance(properties, dict):
        return None
    name = str(properties.get("name", f"EPSG:{properties['code']}" if "code" in properties else ""))
    if code := _CRS_CODE.search(name):
        return "EPSG:4326" if code[2].upper() == "CRS84" else f"{code[1].upper()}:{code[2]}"
    return name if re.match(r'[A-Z_]+\["', name) else None


def _read_parts(parts: dict[str, Any], opened: Callable[[Any], IO[bytes]], encoding: str | None) -> Cells:
    for suffix in (".shx", ".dbf"):
        if suffix not in parts:
            raise UmbelError(f"Its {suffix} file is missing. A shapefile is a .shp, a .shx and a .dbf of one name.")
    with scratch_folder() as folder:
        for suffix, part in parts.items():
            with opened(part) as source, Path(folder, f"map{suffix}").open("wb") as copy:
                shutil.copyfileobj(source, copy)
        with (path := Path(folder, "map.shp")).open("rb") as file:
            magic = file.read(MAGIC_LENGTH)
        if not is_shapefile(magic) or path.stat().st_size < 2 * int.from_bytes(magic[24:28]):
            raise UmbelError("Its .shp file is damaged or cut short.")
        with path.with_suffix(".dbf").open("rb") as file:
            records, start, length = struct.unpack("<4xIHH", file.read(12).ljust(12, b"\0"))
        if not start or path.with_suffix(".dbf").stat().st_size < start + records * length:
            raise UmbelError("Its .dbf file is damaged or cut short.")
        if records != (shapes := (path.with_suffix(".shx").stat().st_size - 100) // 8):
            raise UmbelError(f"It has {shapes:,} shapes but its .dbf has {records:,} rows, so they cannot be paired.")
        return _read_layer(str(path), "shapefile", None, encoding)


def _choose_layer(layers: Iterable[str], requested: str | None) -> str:
    names = list(layers)
    if requested is not None:
        return pick_name(requested, names, "layer")
    if len(names) != 1:
        several = Hint("It has several layers: {}. Choose one with {table}.", listing(names))
        raise UmbelError(several if names else "It is empty.")
    return names[0]


def _read_layer(
    path: str, file_format: str, layer: str | None, encoding: str | None = None, has_shape: Bools | None = None
) -> Cells:
    try:
        import pyogrio
    except ImportError:
        remedy = 'Install it with: pip install ".[geo]"'
        raise UmbelError(f"Reading a map ({file_format}) needs pyogrio.", remedy=remedy) from None
    reading = Reading(file_format)
    options: dict[str, Any] = dict(_NESTED_AS_COLUMNS) if file_format == "GeoJSON" else {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # What GDAL could not read is reported below, by row.
            if file_format == "GeoPackage":
                kinds = dict(pyogrio.list_layers(path).tolist())
                maps = [name for name, kind in kinds.items() if kind]
                reading.choices["layer"] = layer = _choose_layer(maps if maps and layer is None else kinds, layer)
                # A primary key with a name of its own is the user's column, and may be the key of a join.
                key = pyogrio.read_info(path, layer=layer)["fid_column"]
                options["return_fids"] = key.lower() not in ("", "fid", "ogc_fid")
            metadata, rows = pyogrio.read_arrow(path, layer=layer, encoding=encoding, **options)
    except UmbelError:
        raise
    except (RuntimeError, ValueError, OSError, LookupError, pa.ArrowException) as error:
        cause = shorten(str(error).replace(path, "map").split(";")[0].rstrip("."), 200)
        raise UmbelError(f"It is not a {file_format} that can be opened ({cause}).") from error
    return _cells(rows, metadata, reading, has_shape)


def _cells(rows: pa.Table, metadata: dict[str, Any], reading: Reading, has_shape: Bools | None) -> Cells:
    import shapely

    geometry, names, arrays = None, [], []
    for field, array in zip(rows.schema, rows.columns, strict=True):
        extension = getattr(field.type, "extension_name", "").encode()
        if (extension or (field.metadata or {}).get(b"ARROW:extension:name")) not in (b"geoarrow.wkb", b"ogc.wkb"):
            names.append(field.name)
            arrays.append(_readable(array))
            continue
        encoded = array.to_numpy()
        with np.errstate(invalid="ignore"):
            shapes = shapely.from_wkb(encoded, on_invalid="fix")
        has_shape = np.asarray(array.is_valid()) if has_shape is None else has_shape
        note_unusable(np.flatnonzero(has_shape & shapely.is_missing(shapes)), "that could not be read", reading)
        geometry = checked_geometry(shapes, *_crs(metadata["crs"], field), reading)
    if not arrays:
        names, arrays = ["feature"], [pa.array(np.arange(1, len(rows) + 1))]
    return Cells(distinct_names(names), arrays, reading, geometry=geometry, has_arrow_types=True)


def _readable(array: pa.Array) -> Any:
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        remedy = Hint("Name its encoding with {encoding}, such as cp1252.")
        raise UmbelError("Its text is not UTF-8.", remedy=remedy) from None
    return array


def _crs(crs: str | None, field: pa.Field) -> tuple[str | None, bool | None]:
    """The CRS, and whether it is in longitude and latitude. GDAL describes it in PROJJSON beside the shapes."""
    if not crs or re.search(r'(?i)^\w+\["(?:undefined|unknown)[^"]*SRS', crs):
        return None, None
    if isinstance(field.type, pa.ExtensionType):
        described = field.type.__arrow_ext_serialize__()
    else:
        described = (field.metadata or {}).get(b"ARROW:extension:metadata", b"")
    kinds = re.findall(rb'"type":\s*"(Geographic|Projected|Engineering)CRS"', described)
    return crs, kinds[0] == b"Geographic" if kinds else None


def write_geojson(table: Table, rows: pa.Table, path: Path) -> None:
    """The Arrow table's rows, with the shapes of `table`.

    Coordinates stay as they were read, and the file names any CRS other than WGS 84.
    """
    if table.geometry is None:
        raise UmbelError(f"Cannot write GeoJSON: {table.name} has no shapes.", "out")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(geojson_opening(table))
        for row, (properties, geometry) in enumerate(geojson_features(table, rows)):
            file.write(",\n" if row else "\n")
            file.write(f'{{"type":"Feature","properties":{properties},"geometry":{geometry}}}')
        file.write("\n]}\n")


def geojson_opening(table: Table) -> str:
    return f'{{"type":"FeatureCollection",{_crs_member(table.geometry.crs if table.geometry else None)}"features":['


def geojson_features(table: Table, rows: pa.Table) -> Iterator[tuple[str, str]]:
    """Each row's properties and geometry, as JSON."""
    import shapely

    assert table.geometry is not None
    for start in range(0, len(rows), _ROWS_IN_A_BATCH):
        shapes = shapely.orient_polygons(table.geometry.shapes[start : start + _ROWS_IN_A_BATCH])
        records = rows.slice(start, _ROWS_IN_A_BATCH).to_pylist()
        for record, shape in zip(records, shapely.to_geojson(shapes), strict=True):
            yield json.dumps(_json_value(record), ensure_ascii=False, separators=(",", ":")), shape or "null"


def _crs_member(crs: str | None) -> str:
    if crs in (None, "EPSG:4326", "EPSG:4979", "OGC:CRS84"):
        return ""
    name = re.sub(r"^(\w+):(\w+)$", r"urn:ogc:def:crs:\1::\2", crs)
    return f'"crs":{json.dumps({"type": "name", "properties": {"name": name}})},'


def _json_value(value: object) -> object:
    """JSON has no NaN, infinity or dates."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
            return str(value)
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {name: _json_value(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(inner) for inner in value]
    return value.isoformat() if isinstance(value, date | time) else str(value)
