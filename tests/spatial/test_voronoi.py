import itertools

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree, SphericalVoronoi

from umbel.core.errors import UmbelError
from umbel.methods.spatial.delaunay import triangulate
from umbel.methods.spatial.voronoi import voronoi_cells, voronoi_graph


def pairs(graph):
    assert graph.format == "csr"
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    assert set(graph.data) <= {1}
    assert connected_components(graph)[0] == 1
    return {(int(a), int(b)) for a, b in zip(*graph.nonzero(), strict=True) if a < b}


def vectors(points):
    lon, lat = np.radians(points).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def globe(rng, size):
    return np.column_stack([rng.uniform(-180, 180, size), np.degrees(np.arcsin(rng.uniform(-1, 1, size)))])


def grid(xs, ys):
    return np.array(list(itertools.product(xs, ys)), float)


def grid_pairs(width, height, wrapped=False):
    cell = np.arange(width * height).reshape(width, height)
    sides = [(cell[:, :-1], cell[:, 1:]), (cell[:-1], cell[1:])] + [(cell[0], cell[-1])] * wrapped
    return {pair for a, b in sides for pair in zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)}


def half_plane(point, other):
    towards = 100 * (other - point) / np.linalg.norm(other - point)
    middle, along = (point + other) / 2, towards[::-1] * [1, -1]
    return shapely.Polygon([middle + along, middle - along, middle - along - towards, middle + along - towards])


def slow_cells(points, frame):
    return [
        shapely.intersection_all([frame, *(half_plane(point, other) for other in np.delete(points, row, 0))])
        for row, point in enumerate(points)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_plane_equals_cells_cut_from_half_planes(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(3, 30), 2)) * [1, rng.choice([1, 0.1])]
    cells = slow_cells(points, shapely.box(*points.min(axis=0), *points.max(axis=0)))
    touching = {(a, b) for a, b in itertools.combinations(range(len(points)), 2) if cells[a].dwithin(cells[b], 1e-9)}
    assert pairs(voronoi_graph(points, False)) == touching
    drawn = voronoi_cells(points, False)
    expected = slow_cells(points, shapely.box(*shapely.total_bounds(drawn)))
    assert shapely.hausdorff_distance(drawn, expected).max() < 1e-9


def test_the_triangles_equal_qhulls():
    points = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    guarded = np.vstack([points, [[-4, -4], [4, -4], [4, 4], [-4, 4]]])
    assert set(map(frozenset, triangulate(points)[0].tolist())) == set(map(frozenset, Delaunay(guarded).simplices))


@pytest.mark.parametrize("size", [12, 30, 100, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_the_globe_equals_scipy(size, seed):
    points = np.vstack([globe(np.random.default_rng(seed), size), [[0, 90], [0, -20], [120, -20], [-120, -20]]])
    meeting = {}
    for site, region in enumerate(SphericalVoronoi(vectors(points)).regions):
        for corner in region:
            meeting.setdefault(corner, []).append(site)
    expected = {pair for sites in meeting.values() for pair in itertools.combinations(sites, 2)}
    assert pairs(voronoi_graph(points, True)) == expected
    assert pairs(voronoi_graph(np.column_stack([points[:, 0] % 360, points[:, 1]]), True)) == expected


@pytest.mark.parametrize("centre", [(0, 0), (180, 0), (-73, 60)])
def test_a_tiny_area_of_the_sphere_is_a_plane(centre):
    flat = np.random.default_rng(1).uniform(-1, 1, (200, 2))
    points = flat * 1e-4 / [np.cos(np.radians(centre[1])), 1] + centre
    points[:, 0] = (points[:, 0] + 180) % 360 - 180
    assert pairs(voronoi_graph(points, True)) == pairs(voronoi_graph(flat, False))


def test_the_rims_of_a_country_do_not_meet_behind_the_globe():
    points = np.random.default_rng(0).uniform([-124, 32], [-114, 42], (3000, 2))
    assert max(np.linalg.norm(points[a] - points[b]) for a, b in pairs(voronoi_graph(points, True))) < 1.5


@pytest.mark.parametrize(("step", "origin"), [(1, 0), (0.1, 5e6), (1e-200, 0), (1e200, 0)])
def test_a_grid_has_no_diagonals(step, origin):
    assert pairs(voronoi_graph(grid(range(30), range(17)) * step + origin, False)) == grid_pairs(30, 17)


def test_grids_on_the_sphere():
    assert pairs(voronoi_graph(grid(range(170, 190), range(40, 50)), True)) == grid_pairs(20, 10)
    assert pairs(voronoi_graph(grid(range(0, 360, 5), range(-85, 90, 5)), True)) == grid_pairs(72, 35, wrapped=True)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("direction", [(1, 0), (0, 1), (0.3, 0.7)])
@pytest.mark.parametrize("size", [1, 2, 3, 40])
def test_a_line_is_a_chain(size, direction, spherical):
    assert pairs(voronoi_graph(np.outer(range(size), direction), spherical)) == grid_pairs(size, 1)


def test_a_circle_is_a_ring():
    angles = np.arange(5000) * 2 * np.pi / 5000
    assert pairs(voronoi_graph(np.column_stack([np.cos(angles), np.sin(angles)]), False)) == grid_pairs(5000, 1, True)
    for latitude in (0, 70):
        assert pairs(voronoi_graph(grid(range(0, 360, 10), [latitude]), True)) == grid_pairs(36, 1, True)


@pytest.mark.parametrize("spherical", [False, True])
def test_a_far_point_does_not_blur_a_dense_town(spherical):
    town = np.random.default_rng(0).uniform(-1e-5, 1e-5, (500, 2)) + np.array([-74, 40])
    inner = set(np.flatnonzero(np.abs(town - [-74, 40]).max(axis=1) < 7e-6).tolist())
    alone, with_far = (
        {pair for pair in pairs(voronoi_graph(points, spherical)) if inner.issuperset(pair)}
        for points in (town, np.vstack([town, [[0, 0], [-100, 60]]]))
    )
    assert alone == with_far


def test_the_antimeridian_divides_nothing():
    points = np.array([[179.5, 0], [-179.5, 0], [170, 1], [-170, -1]])
    assert pairs(voronoi_graph(points, True)) == {(0, 1), (0, 2), (1, 3)}
    assert (0, 1) not in pairs(voronoi_graph(points, False))


def test_coincident_rows_are_adjacent_and_share_their_neighbours():
    points = np.array([[0, 0], [1, 0], [0, 0], [2, 0], [0, 0]])
    assert pairs(voronoi_graph(points, False)) == {(0, 2), (0, 4), (2, 4), (0, 1), (1, 2), (1, 4), (1, 3)}
    same = np.array([[180, 5], [-180, 5], [10, 90], [-70, 90], [359.9, 0], [-0.1, 0], [40, -60]])
    assert {(0, 1), (2, 3), (4, 5)} <= pairs(voronoi_graph(same, True))


@pytest.mark.parametrize("sites", [1, 5])
def test_crowds_grow_linearly(sites):
    rng = np.random.default_rng(0)
    points = rng.random((sites, 2))[rng.integers(sites, size=10_000)]
    assert len(pairs(voronoi_graph(points, False))) < 10 * len(points)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_near_ties_stay_connected(seed, spherical):
    rng = np.random.default_rng(seed)
    points = rng.integers(-2, 3, (300, 2)) * [70, 40] + rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-17, -5)
    pairs(voronoi_graph(points, spherical))


LAYOUTS = {
    "globe": globe(np.random.default_rng(0), 300),
    "few": globe(np.random.default_rng(1), 5),
    "0 to 360": globe(np.random.default_rng(2), 50) + np.array([180, 0]),
    "grid": grid(range(-165, 180, 30), range(-75, 90, 30)),
    "grid with poles": grid(range(-180, 180, 45), range(-90, 91, 45)),
    "equator": grid(range(-180, 180, 60), [0]),
    "meridian": grid([0, 180], [-60, 0, 60]),
    "antipodes": np.array([[-90.0, 0], [90, 0]]),
    "poles": np.array([[0.0, -90], [10, 90]]),
    "arctic": np.random.default_rng(3).uniform([-180, 70], [180, 90], (60, 2)),
    "country": np.random.default_rng(4).uniform([-125, 25], [-67, 49], (60, 2)),
    "straddling": np.array([[179.5, 0], [-179.5, 0], [177, 3], [-176, -2]]),
    "one": np.array([[5.0, 5], [5, 5]]),
    "two": np.array([[5.0, 5], [6, 5], [5, 5]]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_spherical_cell_holds_the_places_nearest_to_its_point(name):
    points = LAYOUTS[name]
    cells = voronoi_cells(points, True)
    assert shapely.is_valid(cells).all()
    assert shapely.dwithin(cells, shapely.points(points), 1e-6).all()
    whole = shapely.union_all(cells)
    assert whole.area == pytest.approx(shapely.area(list(set(cells))).sum(), rel=1e-4)
    probes = np.random.default_rng(0).uniform(whole.bounds[:2], whole.bounds[2:], (2000, 2))
    probes = probes[np.abs(probes[:, 0]) > 177] if name == "straddling" else probes
    nearest = KDTree(vectors(points)).query(vectors(probes))[1]
    assert shapely.dwithin(cells[nearest], shapely.points(probes), 0.02).all()


def test_bad_points_are_refused():
    with pytest.raises(UmbelError, match="blank or infinite"):
        voronoi_graph(np.array([[0, np.nan], [1, 1]]), False)
    with pytest.raises(UmbelError, match="beyond 90"):
        voronoi_graph(np.array([[0, 100], [1, 1]]), True)
