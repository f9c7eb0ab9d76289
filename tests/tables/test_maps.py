import gzip
import json
import sqlite3
import sys
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from shapely import box

from umbel.core.errors import UmbelError
from umbel.tables.formats.map_files import write_geojson
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.writing.writers import typed_rows

SHAPES = [box(0, 0, 1, 1), box(1, 0, 2, 1), None]
COLUMNS = {"name": ["Åre", "Évry", "Ulm"], "code": ["01", "02", "10"], "size": [1.5, None, 3.0]}


def save(path, crs="EPSG:4326", **options):
    rows = pa.table(COLUMNS | {"shape": pa.array(shapely.to_wkb(SHAPES), pa.binary())})
    pyogrio.write_arrow(rows, path, geometry_name="shape", geometry_type="Polygon", crs=crs, **options)
    return path


def collection(*geometries, **members):
    features = [{"type": "Feature", "properties": {"n": n}, "geometry": one} for n, one in enumerate(geometries)]
    return json.dumps({"type": "FeatureCollection", "features": features} | members)


def polygon(*ring):
    return {"type": "Polygon", "coordinates": [ring]}


SQUARE = polygon([0, 0], [1, 0], [1, 1], [0, 1], [0, 0])


def zipped(path, *stems):
    with zipfile.ZipFile(path, "w") as archive:
        for stem in stems:
            for part in save(path.with_name(f"{stem}.shp")).parent.glob(f"{stem}.*"):
                archive.write(part, f"inner/{part.name.upper()}")
    return path


@pytest.mark.parametrize(("crs", "geographic"), [("EPSG:4326", True), ("EPSG:4269", True), ("EPSG:3857", False)])
@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp"])
def test_each_format_there_and_back(tmp_path, values, suffix, crs, geographic):
    table = open_table(save(tmp_path / f"map.{suffix}", crs), ReadOptions())
    write_geojson(table, typed_rows(table, {"cluster": pa.array([1, 2, None])}), tmp_path / "out")
    again = open_table(tmp_path / "out", ReadOptions())
    assert values(table) == COLUMNS
    assert values(again) == COLUMNS | {"cluster": [1, 2, None]}
    for geometry in (table.geometry, again.geometry):
        assert (geometry.crs, geometry.geographic) == (crs, geographic)
        assert shapely.equals(geometry.shapes[:2], SHAPES[:2]).all()
        assert geometry.shapes[2] is None


def test_a_crs_with_no_code_is_kept(tmp_path):
    table = open_table(save(tmp_path / "map.shp", "+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84"), ReadOptions())
    write_geojson(table, typed_rows(table, {}), tmp_path / "out")
    assert table.geometry.geographic is open_table(tmp_path / "out", ReadOptions()).geometry.geographic is False


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_a_map_may_have_no_crs(tmp_path, suffix):
    geometry = open_table(save(tmp_path / f"map.{suffix}", None), ReadOptions()).geometry
    assert (geometry.crs, geometry.geographic) == (None, None)


def test_packed_maps_and_odd_names(tmp_path, read, values):
    assert values(read(zipped(tmp_path / "all.zip", "one").read_bytes())) == COLUMNS
    assert values(read(gzip.compress(save(tmp_path / "map.gpkg").read_bytes()))) == COLUMNS
    for part in list(tmp_path.glob("one.*")):
        part.rename(tmp_path / f"a!b.zip;c{part.suffix.upper()}")
    assert values(open_table(tmp_path / "a!b.zip;c.SHP", ReadOptions())) == COLUMNS


def test_table_chooses_the_layer(tmp_path):
    for layer in ("north", "south"):
        save(tmp_path / "map.gpkg", layer=layer)
    for path in (tmp_path / "map.gpkg", zipped(tmp_path / "all.zip", "north", "south")):
        with pytest.raises(UmbelError, match=r"(?i)several layers: .*north.*--table"):
            open_table(path, ReadOptions())
        with pytest.raises(UmbelError, match=r"(?i)Did you mean 'south'"):
            open_table(path, ReadOptions(table="suoth"))
        assert len(open_table(path, ReadOptions(table="South"))) == 3
    assert open_table(tmp_path / "map.gpkg", ReadOptions(query="SELECT name FROM north")).geometry is None


def test_edits_in_a_geopackages_journal_are_read(tmp_path, values):
    with closing(sqlite3.connect(save(tmp_path / "map.gpkg", SPATIAL_INDEX="NO"))) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; UPDATE map SET size = 7;")
        assert values(open_table(tmp_path / "map.gpkg", ReadOptions()))["size"] == [7, 7, 7]


def test_a_shapefile_in_a_code_page(tmp_path, values):
    path = save(tmp_path / "map.shp", encoding="cp1252")
    assert values(open_table(path, ReadOptions())) == COLUMNS
    path.with_suffix(".cpg").unlink()
    assert values(open_table(path, ReadOptions(encoding="cp1252"))) == COLUMNS
    try:
        assert values(open_table(path, ReadOptions())) == COLUMNS
    except UmbelError as error:
        assert "--encoding" in str(error)


@pytest.mark.parametrize(
    ("suffix", "kept", "message"),
    [
        (".shx", None, ".shx file is missing"),
        (".dbf", None, ".dbf file is missing"),
        (".shp", 150, "cut short"),
        (".shx", 108, "cannot be paired"),
        (".dbf", 200, "cut short"),
    ],
)
def test_a_damaged_shapefile(tmp_path, suffix, kept, message):
    part = save(tmp_path / "map.shp").with_suffix(suffix)
    part.write_bytes(part.read_bytes()[:kept]) if kept else part.unlink()
    with pytest.raises(UmbelError, match=message):
        open_table(tmp_path / "map.shp", ReadOptions())


def test_a_damaged_geopackage(tmp_path, read):
    with pytest.raises(UmbelError, match="not a GeoPackage that can be opened"):
        read(save(tmp_path / "map.gpkg").read_bytes()[:5000])


def test_bad_shapes_are_repaired_or_named(read):
    bow_tie, flat = polygon([0, 0], [2, 2], [2, 0], [0, 2], [0, 0]), polygon([0, 0], [1, 1], [2, 2], [0, 0])
    unclosed, nonsense = polygon([0, 0, 5], [1, 0, 5], [1, 1, 5]), {"type": "Polygon", "coordinates": "here"}
    table = read(collection(SQUARE, bow_tie, flat, unclosed, nonsense, None, polygon([0, 0], [1, 1])))
    assert [shape and shape.area for shape in table.geometry.shapes] == [1, 2, None, 0.5, None, None, None]
    notes = " ".join(table.reading.notes)
    assert "row 2 (self-intersection)" in notes
    assert all(f"row {row}" in notes for row in (3, 5, 7))


def test_a_polygon_across_180_degrees_is_cut(read):
    table = read(collection(polygon([179, 0], [-179, 0], [-179, 1], [179, 1], [179, 0])))
    assert table.geometry.shapes[0].equals(box(179, 0, 180, 1) | box(-180, 0, -179, 1))
    assert "180 degrees" in table.reading.notes[0]


def test_layouts_of_geojson(read, values):
    features = [{"geometry": SQUARE, "id": key, "type": "Feature", "properties": None} for key in (7, 3)]
    for text in (json.dumps(features), "\n".join(map(json.dumps, features))):
        assert values(read(text.encode("utf-16"))) == {"id": [7, 3]}
    assert values(read(json.dumps({"type": "Feature", "geometry": SQUARE}))) == {"feature": [1]}
    assert read('[{"type": "Feature", "votes": 3}, {"type": "Bug", "votes": 1}]').geometry is None
    assert read('[{"type": "Feature", "votes": 3}]').geometry is None


def test_properties_of_mixed_types(read, values):
    given = [{"a": 1, "b": {"c": 1}, "d": "x", "D": 2}, {"a": "NA", "b": {"c": 2}, "d": "y", "D": 3}]
    table = read(json.dumps([{"type": "Feature", "geometry": SQUARE, "properties": one} for one in given]))
    assert values(table) == {"a": [1, None], "b.c": [1, 2], "d": ["x", "y"], "D": [2, 3]}


def test_a_linked_crs_is_not_followed(tmp_path, read):
    (definition := tmp_path / "crs.txt").write_text("+proj=merc +datum=WGS84")
    for crs in ({"type": "link", "properties": {"href": str(definition)}}, {"properties": {"name": str(definition)}}):
        assert read(collection(SQUARE | {"crs": crs}, crs=crs)).geometry.crs == "EPSG:4326"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (collection(), "no rows"),
        ('{"type": "FeatureCollection"}', "no list of features"),
        ('{"type": "Topology"}', "TopoJSON"),
        (collection(features=[3]), "Feature 1"),
        (collection(SQUARE)[:-9], "not valid JSON"),
    ],
)
def test_bad_geojson(read, text, message):
    with pytest.raises(UmbelError, match=message):
        read(text)


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(UmbelError, match=r'pip install "\.\[geo\]"'):
        read(collection(SQUARE))


def test_written_geojson_is_strict_json_and_keeps_the_users_columns(tmp_path, read):
    rows = pd.DataFrame({"cluster": ["a", "b"], "day": pd.to_datetime(["2024-03-15", None]), "x": [np.inf, np.nan]})
    plain, shapes = open_table(rows, ReadOptions()), read(collection(SQUARE, None)).geometry
    with pytest.raises(UmbelError, match="no shapes"):
        write_geojson(plain, typed_rows(plain, {}), tmp_path / "out")
    write_geojson(
        replace(plain, geometry=shapes), typed_rows(plain, {"cluster": pa.array([1, None])}), tmp_path / "out"
    )
    features = json.loads((tmp_path / "out").read_text(), parse_constant=pytest.fail)["features"]
    assert [one["properties"] for one in features] == [
        {"cluster_original": "a", "day": "2024-03-15T00:00:00", "x": "inf", "cluster": 1},
        {"cluster_original": "b", "day": None, "x": None, "cluster": None},
    ]


def test_a_geodataframe(values):
    geopandas = pytest.importorskip("geopandas")
    table = open_table(geopandas.GeoDataFrame(COLUMNS, geometry=SHAPES, crs=3857), ReadOptions())
    assert values(table) == COLUMNS
    assert (list(table.geometry.shapes), table.geometry.crs, table.geometry.geographic) == (SHAPES, "EPSG:3857", False)


def test_a_named_primary_key_is_a_column(tmp_path, values):
    assert values(open_table(save(tmp_path / "map.gpkg", FID="geoid"), ReadOptions())) == {"geoid": [1, 2, 3]} | COLUMNS


def test_repeated_ids_keep_their_rows_and_order(read, values):
    features = [{"type": "Feature", "geometry": SQUARE, "properties": {"id": key}} for key in (5, 5, 0)]
    assert values(read(json.dumps(features))) == {"id": [5, 5, 0]}
