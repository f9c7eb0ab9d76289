import numpy as np
import pytest
from shapely import box

from benchmarks.real import DATA
from umbel.core.errors import UmbelError
from umbel.steps.regions.reading.locations import locate
from umbel.steps.regions.reading.neighbours import find_neighbours


def pairs(found):
    return {(int(a), int(b)) for a, b in zip(*found.graph.nonzero(), strict=True) if a < b}


@pytest.fixture
def archipelago(table_of):
    shapes = [box(x, y, x + 1, y + 1) for x in range(4) for y in range(4)]
    shapes += [box(6, 1, 7, 2), box(-4, 2, -3, 3), box(-3, 2, -2, 3)]
    return table_of({"code": list(range(100, 119)), "name": [f"cell {n}" for n in range(19)]}, shapes)


@pytest.fixture
def listed(tmp_path, table_of):
    def listed(text, id=None, **more):
        table = table_of({"code": ["030", "010", "020", "040"], "name": ["Cy", "Al", "Bo", "Di Di"]} | more)
        (path := tmp_path / "neighbours").write_text(text)
        return find_neighbours(table, locate(table) if "x" in more else None, str(path), id and table.column(id))

    return listed


def test_islands_are_linked_and_named(archipelago):
    found = find_neighbours(archipelago, locate(archipelago))
    assert (found.links.tolist(), found.pieces, found.how) == ([[16, 13], [18, 2]], 1, "shared borders (queen)")
    assert {(13, 16), (2, 18)} <= pairs(found)
    assert "cell 16 to cell 13; cell 18 to cell 2" in found.notes[0]
    assert "116 to 113" in find_neighbours(archipelago, locate(archipelago), id=archipelago.column("code")).notes[0]


def test_islands_apart(archipelago):
    found = find_neighbours(archipelago, locate(archipelago), "ROOK", islands="apart")
    assert (found.links.shape, found.pieces, len(pairs(found))) == ((0, 2), 3, 25)


@pytest.mark.parametrize("kind", ["voronoi", "knn", "knn:1"])
def test_polygons_may_go_by_their_points(archipelago, kind):
    assert find_neighbours(archipelago, locate(archipelago), kind).pieces == 1


@pytest.mark.parametrize(
    ("kind", "tolerance", "message"),
    [
        ("queen", None, "needs polygons"),
        ("knn:0", None, "knn:6"),
        ("knn:few", None, "knn:6"),
        ("voronoi:3", None, "no number"),
        ("vornoi", None, "Did you mean 'voronoi'"),
        ("absent.gal", None, "no file"),
        (None, 1, "--tolerance applies"),
    ],
)
def test_bad_kinds(table_of, kind, tolerance, message):
    table = table_of({"x": [1, 2], "y": [1, 2]})
    with pytest.raises(UmbelError, match=message):
        find_neighbours(table, locate(table), kind, tolerance=tolerance)


@pytest.mark.parametrize(
    "text",
    [
        "0 4 map CODE\n10 1\n20\n20 2\n10 30\n40 0\n\n30 1\n20\n",
        "4\n40 0\n30 1\n20\n20 2\n30 10\n10 1\n20",
        "0 4 map code\n10 20 1.5\n30 20 0.5\n",
        "from,to\n10,20\n20,30\n",
        '"from";"to";"weight"\r\n"al";"BO";1\r\n"Bo";"Cy";1\r\n"Di Di";;\r\n',
        "# borders\n10  20\n20  30\n20  20\n",
        "Al\tBo\nBo\tCy",
        "Borders of 2020\n\nfrom,to\n10,20\n20,30\n",
        ",from,to\n0,10,20\n1,20,30\n",
        "4\n1 1\n3\n2 1\n3\n3 2\n1 2\n4 0\n",
    ],
)
def test_a_file_is_joined_by_id(listed, text):
    found = listed(text)
    assert (pairs(found), found.pieces) == ({(0, 2), (1, 2)}, 2)


def test_the_header_outranks_an_id_that_only_names_rows(listed):
    assert pairs(listed("0 2 map code\n10 1\n20\n20 1\n10\n", id="name")) == {(1, 2)}


def test_a_file_covers_only_the_rows_with_a_location(listed):
    found = listed("10,20\n20,30\n", x=[None, 0, 1, 5], y=[0, 0, 0, 0])
    assert (pairs(found), found.links.tolist()) == ({(0, 1), (1, 2)}, [[2, 1]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("10,20\n20,99\n30,40\n", {}, r"'99' \(line 2\)"),
        ("Zed,Al\nAl,Bo\nBo,Cy\n", {"id": "name"}, "'Zed'"),
        ("p,q\nq,r\n", {}, "No column"),
        ("10,20\n20,30\n", {"other": [10, 20, 30, 40]}, "Choose one with --id"),
        ("10,20\n", {"other": [10, 20, 20, 40], "id": "other"}, "row 2 and row 3"),
        ("2\n10 2\n20\n20 1\n10\n", {}, "Line 2"),
        ("3\n10 1\n20\n20 1\n10\n", {}, "announces 3 places"),
        (",10,20,30\n10,0,1,0\n20,1,0,1\n30,0,1,0\n", {}, "two ids a line"),
        ("10,20,30,40\n20,10\n", {}, "two ids a line"),
        ("\n", {}, "nothing in it"),
    ],
)
def test_bad_files(listed, text, options, message):
    with pytest.raises(UmbelError, match=message):
        listed(text, **options)


def test_rook_borders_equal_the_published_list(real):
    table = real("nc_sids/sids2.shp")
    places = locate(table)
    published = find_neighbours(table, places, str(DATA / "nc_sids/sids2.gal"))
    assert pairs(find_neighbours(table, places, "rook")) == pairs(published)
    assert pairs(find_neighbours(table, places, "queen")) > pairs(published)


def test_real_islands(real):
    table = real("natural_earth/naturalearth_lowres.shp")
    notes = find_neighbours(table, locate(table)).notes[0]
    for link in ("Madagascar to Mozambique", "Sri Lanka to India", "United Kingdom to France"):
        assert link in notes


def test_real_repeated_points(real):
    table = real("california_housing/housing.csv.gz")
    places = locate(table)
    found = find_neighbours(table, places)
    first, second = found.graph.nonzero()
    assert (found.pieces, len(found.links)) == (1, 0)
    assert np.linalg.norm(places.points[first] - places.points[second], axis=1).max() < 5
