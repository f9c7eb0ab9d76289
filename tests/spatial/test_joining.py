import pytest
from shapely import box

from umbel.core.errors import UmbelError
from umbel.steps.regions.reading.locations import locate
from umbel.steps.regions.reading.map_join import join_map

SHAPES = [box(x, 0, x + 1, 1) for x in range(4)]


@pytest.fixture
def counties(table_of):
    columns = {
        "serial": [1, 2, 3, 4],
        "FIPS": ["01001", "01003", "02010", "05000"],
        "NAME": ["Ada", "Bay", "Cole", "Dade"],
    }
    return table_of(columns, SHAPES, "EPSG:4326", True)


def shapes_of(table):
    return [shape and SHAPES.index(shape) for shape in table.geometry.shapes]


@pytest.mark.parametrize(
    ("name", "keys", "on"),
    [
        ("fips", [2010, 1001, 9999, 1003], "Fips"),
        ("code", [2010.0, 1001.0, None, 1003.0], "code = FIPS"),
        ("county", [" COLE ", "ada", "Eddy", "Bay"], None),
        ("code", [2010, 1001, 9999, 1003], None),
    ],
)
def test_keys_match_however_they_are_written(table_of, counties, name, keys, on):
    table = table_of({"rank": [1, 2, 3, 4], name: keys})
    joined = join_map(table, counties, on)
    assert shapes_of(joined) == [2, 0, None, 1]
    assert (list(joined.by_name), joined.geometry.crs, table.reading.notes) == (["rank", name], "EPSG:4326", [])
    notes = " ".join(joined.reading.notes)
    assert "No shape for 1 row" in notes
    assert "Dade" in notes


def test_repeated_keys_are_handled_and_named(table_of):
    joined = join_map(table_of({"key": ["a", "b", "b"]}), table_of({"key": ["a", "a", "b", "c"]}, SHAPES), "key")
    assert joined.geometry.shapes[0].equals(box(0, 0, 2, 1))
    assert list(joined.geometry.shapes[1:]) == [SHAPES[2]] * 2
    assert [note.split(", ")[1] for note in joined.reading.notes[-2:]] == [
        "whose rows share one shape: b.",
        "whose shapes were merged into one: a.",
    ]


def test_a_table_of_coordinates_serves_as_the_map(table_of):
    towns = table_of({"town": ["Ayr", "Ely"], "lat": [55.5, 52.4], "lon": [-4.6, 0.3]})
    places = locate(join_map(table_of({"town": ["Ely", "Ayr"]}), towns, None))
    assert (places.points.tolist(), places.spherical) == ([[0.3, 52.4], [-4.6, 55.5]], True)


@pytest.mark.parametrize(
    ("columns", "on", "message"),
    [
        ({"name": ["Ada", "Bay"]}, "name=FIPS", "No key matches.*Ada.*01001.*--on name=NAME"),
        ({"name": ["Ada", "Bay"]}, "name=NAM", "Did you mean 'NAME'"),
        ({"name": ["Xi", "Yu"]}, None, "No column"),
        ({"rank": [4, 3, 2, 1]}, None, "Only serial numbers"),
        ({"from": ["Ada", "Bay", "Cole"], "to": ["Bay", "Cole", "Ada"]}, None, "different shapes"),
    ],
)
def test_bad_joins(table_of, counties, columns, on, message):
    with pytest.raises(UmbelError, match=message):
        join_map(table_of(columns), counties, on)


def test_a_map_needs_shapes(table_of):
    with pytest.raises(UmbelError, match="neither shapes nor coordinates"):
        join_map(table_of({"a": ["x"]}), table_of({"a": ["x"]}), "a")


def test_the_countries_of_the_world(real):
    table, world = real("all_countries/AllCountries.csv"), real("natural_earth/ne_110m_admin_0_countries.geojson")
    joined = join_map(table, world, None)
    drawn = dict(zip(world.column("NAME").values.to_pylist(), world.geometry.shapes, strict=True))
    given = dict(zip(table.column("Code").values.to_pylist(), joined.geometry.shapes, strict=True))
    assert sum(shape is not None for shape in given.values()) == 170
    for code, name in {"FRA": "France", "NOR": "Norway", "SSD": "S. Sudan", "XKX": "Kosovo", "MAR": "Morocco"}.items():
        assert given[code] is drawn[name]
    notes = " ".join(join_map(table, world, "Code=ISO_A3").reading.notes)
    assert "FRA (France)" in notes
    assert "Code=ADM0_A3 and other columns would match 170" in notes
