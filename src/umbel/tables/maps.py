"""Writes a map's rows back as GeoJSON, with columns of results added."""

import json
import math
import re
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.tables.table import Table

_ROWS_IN_A_BATCH = 2000


def write_geojson(table: Table, rows: Any, path: Path) -> None:
    """The Arrow table's rows, with the shapes of `table`.

    Coordinates stay as they were read, and the file names any CRS other than WGS 84.
    """
    import shapely

    if table.geometry is None:
        raise UmbelError(f"Cannot write GeoJSON: {table.name} has no shapes.", "out")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"type":"FeatureCollection",{_crs_member(table.geometry.crs)}"features":[')
        for start in range(0, len(rows), _ROWS_IN_A_BATCH):
            shapes = shapely.orient_polygons(table.geometry.shapes[start : start + _ROWS_IN_A_BATCH])
            records = rows.slice(start, _ROWS_IN_A_BATCH).to_pylist()
            for row, (record, shape) in enumerate(zip(records, shapely.to_geojson(shapes), strict=True), start):
                properties = json.dumps(_json_value(record), ensure_ascii=False, separators=(",", ":"))
                file.write(",\n" if row else "\n")
                file.write(f'{{"type":"Feature","properties":{properties},"geometry":{shape or "null"}}}')
        file.write("\n]}\n")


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
