import numpy as np
import pytest
import shapely
from shapely import box

from umbel.core.errors import UmbelError
from umbel.steps.regions.reading.locations import has_location, locate


@pytest.mark.parametrize(
    ("east", "north", "spherical"),
    [
        ("lon", "lat", True),
        ("Longitude", "LATITUDE", True),
        ("store_lng", "store_lat", True),
        ("long", "lat", True),
        ("decimalLongitude", "decimalLatitude", True),
        ("INTPTLON", "INTPTLAT", True),
        ("Lon (°E)", "Lat (°N)", True),
        ("x", "Y", False),
        ("Easting", "Northing", False),
        ("xcoord", "ycoord", False),
        ("POINT_X", "POINT_Y", False),
        ("store_x", "store_y", False),
        ("site easting", "site northing", False),
    ],
)
def test_coordinates_are_known_by_name(table_of, east, north, spherical):
    table = table_of({north: [50.5, 51.5], "salon": [1, 2], "long_term": [3, 4], east: [3.5, 4.5]})
    places = locate(table)
    assert has_location(table)
    assert (places.columns, places.spherical, places.shapes) == ((east, north), spherical, None)
    assert places.points.tolist() == [[3.5, 50.5], [4.5, 51.5]]


@pytest.mark.parametrize("names", [("salon", "flat"), ("long_term", "lat"), ("max", "day"), ("x", "z")])
def test_other_names_are_not_coordinates(table_of, names):
    table = table_of({name: [1.5, 2.5] for name in names})
    assert not has_location(table)
    with pytest.raises(UmbelError, match=r"no coordinates.*--lat"):
        locate(table)


def test_two_pairs_need_a_choice(table_of):
    table = table_of({name: [1.5, 2.5] for name in ("from_lat", "from_lon", "to_lat", "to_lon")})
    with pytest.raises(UmbelError, match="several pairs"):
        locate(table)
    assert not locate(table, x="to_lon", y="to_lat").spherical
    with pytest.raises(UmbelError, match="both --lat and --lon"):
        locate(table, lat="to_lat")
    with pytest.raises(UmbelError, match="Name two columns"):
        locate(table, lat="to_lat", lon="to_lat")


def test_rows_without_a_location_are_named(table_of):
    places = locate(table_of({"name": ["Ayr", "Ely", "Rye"], "lat": [55.5, None, 51], "lon": [-4.6, 0.3, 0.7]}))
    assert places.rows.tolist() == [0, 2]
    assert places.notes == ["No location for 1 row: Ely."]


def test_swapped_columns_are_repaired_and_reported(table_of):
    places = locate(table_of({"lat": [-122.0, -80.0], "lon": [37.0, 26.0]}))
    assert places.points.tolist() == [[-122, 37], [-80, 26]]
    assert "swapped" in places.notes[0]


@pytest.mark.parametrize(
    ("lat", "lon", "message"),
    [
        ([40] * 9 + [95], [10] * 10, "row 10, 'lat' is 95"),
        ([5e6, 6e6], [4e5, 5e5], "--x and --y"),
        ([1, 2, -999], [1, 2, -999], "--missing"),
        (["north", "south"], [1, 2], "decimal numbers"),
        ([None, None], [1, 2], "blank in every row"),
        ([1, None], [None, 2], "No row has both"),
        ([37] * 6 + [-122] * 4, [-122] * 6 + [37] * 4, "swapped there"),
    ],
)
def test_bad_coordinates(table_of, lat, lon, message):
    with pytest.raises(UmbelError, match=message):
        locate(table_of({"lat": lat, "lon": lon}))


def test_a_geocoders_zeros_are_pointed_out(table_of):
    assert "0, 0" in locate(table_of({"lat": [0, *range(40, 52)], "lon": [0, *range(-80, -68)]})).notes[0]
    assert not locate(table_of({"lat": list(range(12)), "lon": list(range(12))})).notes


@pytest.mark.parametrize(("given", "kept"), [([179, -179], [179, 181]), ([359, 1], [-1, 1]), ([200, 210], [200, 210])])
def test_longitudes_keep_an_area_in_one_piece(table_of, given, kept):
    assert locate(table_of({"lon": given, "lat": [0, 1]})).points[:, 0].tolist() == kept
    places = locate(table_of({"n": [1, 2]}, [box(x - 1, 0, x + 1, 1) for x in given], "EPSG:4326", True))
    assert places.points[:, 0].tolist() == kept
    assert shapely.contains_xy(places.shapes, *places.points.T).all()


@pytest.mark.parametrize(
    ("west", "geographic", "spherical", "said"),
    [
        (5, None, True, "no CRS"),
        (5e5, None, False, "no CRS"),
        (5, False, False, "projected"),
        (5e5, True, False, "do not fit"),
    ],
)
def test_the_surface_follows_the_crs(table_of, west, geographic, spherical, said):
    places = locate(table_of({"n": [1]}, [box(west, 0, west + 1, 1)], None, geographic))
    assert places.spherical is spherical
    assert said in places.how


def test_a_swapped_map_is_turned(table_of):
    places = locate(table_of({"n": [1]}, [box(30, -120, 32, -118)], "EPSG:4326", True))
    assert places.points.tolist() == [[-119, 31]]
    assert "swapped" in places.notes[0]


def test_points_lines_and_mixed_maps(table_of):
    places = locate(
        table_of({"n": [1, 2, 3]}, [shapely.Point(1, 2), None, shapely.LineString([(0, 0), (1, 1), (2, 0)])])
    )
    assert (places.points.tolist(), places.shapes) == ([[1, 2], [1, 1]], None)
    places = locate(table_of({"n": [1, 2, 3]}, [box(0, 0, 1, 1), shapely.Point(1, 2), box(1, 0, 2, 1)]))
    assert places.rows.tolist() == [0, 2]
    assert "mixes" in places.notes[0]


def test_named_columns_give_the_points_and_the_shapes_stay(table_of):
    columns = {"lon": [350.25, 351.25], "lat": [0.25, 0.25], "far": [80, 81]}
    table = table_of(columns, [box(-10, 0, -9, 1), box(-9, 0, -8, 1)], "EPSG:4326", True)
    assert locate(table).columns == ()
    places = locate(table, lat="lat", lon="lon")
    assert np.array_equal(places.points, [[-9.75, 0.25], [-8.75, 0.25]])
    assert len(places.shapes) == 2
    with pytest.raises(UmbelError, match="off the map"):
        locate(table, lat="far", lon="lon")
