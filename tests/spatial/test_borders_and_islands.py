import itertools

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from shapely import affinity, box

from umbel.core.errors import UmbelError
from umbel.methods.spatial.borders import border_graph
from umbel.methods.spatial.graphs import pieces_of
from umbel.methods.spatial.islands import island_links, with_links
from umbel.methods.spatial.nearest import nearest_graph, nearest_places


def pairs(graph):
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    return {(int(a), int(b)) for a, b in zip(*graph.nonzero(), strict=True) if a < b}


def centres(shapes):
    return shapely.get_coordinates(shapely.centroid(shapes))


def angles(one, other):
    (lon, lat), (other_lon, other_lat) = np.radians(one).T[:, :, None], np.radians(other).T[:, None, :]
    half = np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(half))


@pytest.mark.parametrize("kind", ["queen", "rook"])
@pytest.mark.parametrize(
    "shapes",
    [
        pytest.param([box(0, 0, 1, 1), box(1 + 1e-9, 0, 2, 1)], id="gap"),
        pytest.param([box(0, 0, 1, 3), box(1, 1, 2, 2)], id="T-junction"),
        pytest.param([box(0, 0, 1, 2), box(1 + 1e-9, 1, 2, 3)], id="staggered, with a gap"),
        pytest.param([affinity.rotate(one, 33, (0, 0)) for one in (box(0, 0, 1, 3), box(1, 1, 2, 2))], id="slanted"),
        pytest.param([box(0, 0, 1, 1), box(0.99, 0.2, 2, 0.8)], id="overlap"),
        pytest.param([box(0, 0, 3, 3) - box(1, 1, 2, 2), box(1, 1, 2, 2)], id="enclave"),
        pytest.param([box(0, 0, 1, 1), box(0, 0, 1, 1)], id="the same shape"),
        pytest.param([box(170, 0, 180, 9), box(-180, 2, -170, 5)], id="180 degrees"),
        pytest.param([box(350, 0, 360 - 1e-9, 9), box(0, 0, 10, 9)], id="360 degrees"),
    ],
)
def test_shapes_that_share_a_border(shapes, kind):
    assert pairs(border_graph(shapes, kind, True)) == {(0, 1)}


def test_a_flat_map_does_not_wrap():
    assert not pairs(border_graph([box(170, 0, 180, 9), box(-180, 2, -170, 5)], "queen", False))


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_a_corner_counts_only_for_the_queen(noise):
    rng, cells = np.random.default_rng(0), np.array(list(itertools.product(range(6), repeat=2)))
    corners = cells[:, None] + [[0, 0], [1, 0], [1, 1], [0, 1]] + rng.normal(size=(36, 4, 2)) * noise
    for kind, metric in (("queen", "chebyshev"), ("rook", "cityblock")):
        assert pairs(border_graph(shapely.polygons(corners), kind, False)) == pairs_where(
            cdist(cells, cells, metric) == 1
        )


def pairs_where(mask):
    return {(int(a), int(b)) for a, b in np.argwhere(mask | mask.T) if a < b}


def test_two_corners_are_not_a_border():
    notched = shapely.Polygon([(1, 0), (2, 0), (2, 1), (1, 1), (1.5, 0.5)])
    assert not pairs(border_graph([box(0, 0, 1, 1), notched], "rook", False))


@pytest.mark.parametrize("kind", ["queen", "rook"])
def test_the_tolerance_closes_a_wider_gap(kind):
    shapes = [box(0, 0, 1, 1), box(1.01, 0, 2, 1)]
    assert not pairs(border_graph(shapes, kind, False))
    assert not pairs(border_graph(shapes, kind, False, 0))
    assert pairs(border_graph(shapes, kind, False, 0.02)) == {(0, 1)}
    with pytest.raises(UmbelError, match="--tolerance"):
        border_graph(shapes, kind, False, -1)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("k", [1, 4, 500])
def test_the_nearest_equal_a_full_search(k, spherical):
    points = np.random.default_rng(k).uniform([-180, -90], [180, 90], (120, 2))
    distances = (angles if spherical else cdist)(points, points)
    assert pairs(nearest_graph(points, k, spherical)) == pairs_where(distances.argsort(axis=1).argsort(axis=1) <= k)


def test_the_nearest_among_repeated_points():
    rng = np.random.default_rng(0)
    points = rng.random((30, 2))[rng.integers(30, size=150)]
    graph, distances = nearest_graph(points, 5, False), cdist(points, points)
    for row in range(len(points)):
        assert np.array_equal(np.sort(distances[row, graph[row].indices])[:5], np.sort(distances[row])[1:6])


def test_nearest_places_measures_on_the_sphere():
    known, new = np.array([[170, 0], [-179.5, 0], [-179.5, 0]]), np.array([[179.5, 0]])
    rows, kilometres = nearest_places(known, new, True)
    assert (rows[0], kilometres[0]) == (1, pytest.approx(111.195, abs=1e-3))
    assert [found[0] for found in nearest_places(known, new, False)] == [0, 9.5]


def shortest_total(distances, graph):
    """One is added to every distance, because SciPy takes a zero for no link."""
    labels = pieces_of(graph)[1]
    return minimum_spanning_tree(np.where(labels[:, None] == labels, 0, distances) + 1).sum() - (len(labels) - 1)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("reach", [10, 90])
def test_links_between_points_are_the_shortest(spherical, reach):
    points = np.random.default_rng(0).uniform(-reach, reach, (200, 2)) * [2, 1]
    graph, distances = nearest_graph(points, 1, spherical), (angles if spherical else cdist)(points, points)
    links = island_links(graph, points, None, spherical)
    assert len(links) == pieces_of(graph)[0] - 1
    assert pieces_of(with_links(graph, links))[0] == 1
    assert distances[*links.T].sum() == pytest.approx(shortest_total(distances, graph))


@pytest.mark.parametrize("seed", range(8))
def test_links_between_shapes_are_the_shortest(seed):
    rng = np.random.default_rng(seed)
    shapes = shapely.polygons(rng.uniform(0, 30, (60, 1, 2)) + rng.normal(size=(60, 3, 2)))
    graph, distances = border_graph(shapes, "queen", False), shapely.distance(shapes[:, None], shapes)
    links = island_links(graph, centres(shapes), shapes, False)
    assert len(links) == pieces_of(graph)[0] - 1
    assert distances[*links.T].sum() == pytest.approx(shortest_total(distances, graph))


@pytest.mark.parametrize("spherical", [False, True])
def test_an_island_goes_to_the_shore_straight_across(spherical):
    shapes = [box(x, y, x + 1, y + 1) for x in range(4) for y in range(4)] + [box(6, 1, 7, 2), box(-3, 2, -2, 3)]
    links = island_links(border_graph(shapes, "queen", spherical), centres(shapes), shapes, spherical)
    assert links.tolist() == [[16, 13], [17, 2]]


def test_the_nearest_land_is_by_coast_and_across_180_degrees():
    shapes = [box(-179, 0, -178, 1), box(100, -20, 179, 20), box(-170, 0, -169, 1), box(-169, 0, -168, 1)]
    graph = border_graph(shapes, "queen", True)
    assert pairs(with_links(graph, island_links(graph, centres(shapes), shapes, True))) == {(0, 1), (0, 2), (2, 3)}
