import json

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.stats import zscore
from sklearn.metrics import adjusted_rand_score, silhouette_score

import umbel


def write_map(path, cells, **columns):
    """Unit squares at the given corners, far from where longitudes end."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(x, y, x + 1, y + 1)) if x is not None else None,
            "properties": {name: np.asarray(values, object).tolist()[row] for name, values in columns.items()},
        }
        for row, (x, y) in enumerate(cells)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.fixture
def islands(tmp_path):
    """A 4 by 4 grid, low on the left and high on the right, with a one-cell and a two-cell island."""
    cells = [(x, y) for x in range(4) for y in range(4)] + [(-3, 1), (7, 1), (7, 2)]
    values = np.repeat([0, 10, 0, 10], [8, 8, 1, 2]) + np.random.default_rng(0).normal(0, 0.1, 19)
    return write_map(tmp_path / "map.geojson", cells, name=[f"cell {row}" for row in range(19)], value=values)


@pytest.fixture
def stripes():
    """Points in three stripes. The outer two are alike, so only the map can part them."""
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 3, 400), random.random(400)
    stripe = x.astype(int)
    frame = pd.DataFrame({"x": x, "y": y, "a": random.normal(8 * (stripe % 2)), "b": random.normal(-8 * (stripe % 2))})
    return frame.assign(people=random.integers(50, 150, 400)), stripe


def test_islands_apart_are_regions_of_their_own(islands):
    labels = umbel.regions(islands, islands="apart", k=4).labels
    assert labels.tolist() == [1] * 8 + [2] * 8 + [4, 3, 3]
    with pytest.raises(umbel.UmbelError, match=r"3 (separate )?pieces"):
        umbel.regions(islands, islands="apart", k=2)


def test_islands_are_linked_to_the_nearest_land_and_reported(islands):
    result = umbel.regions(islands)
    assert result.labels.tolist() == [2] * 8 + [1] * 8 + [2, 1, 1]
    assert len(result.summary["tree"]["links"]) == 2
    assert "cell 16" in " ".join(result.notes)


def test_a_map_gives_geojson_and_a_model_that_places_new_points(islands, tmp_path):
    result = umbel.regions(islands, out=tmp_path / "out")
    features = json.loads((tmp_path / "out" / "clusters.geojson").read_text())["features"]
    assert [one["properties"]["cluster"] for one in features] == result.labels.tolist()
    assert list(pd.read_csv(tmp_path / "out" / "clusters.csv")) == ["name", "value", "cluster", "cluster_name", "note"]
    np.testing.assert_array_equal(umbel.assign(tmp_path / "out", islands), result.labels)
    new = umbel.assign(tmp_path / "out", {"lon": [1.99, 2.01, 20], "lat": [0.1, 3.9, 1]})
    assert (list(new), list(new.note)) == ([2, 1, 1], ["", "", "outside the map"])
    assert "the area that holds them" in " ".join(new.notes)
    with pytest.raises(umbel.UmbelError, match="replace the input"):
        umbel.regions(
            pd.read_csv(tmp_path / "out" / "clusters.csv"),
            map=tmp_path / "out" / "clusters.geojson",
            out=tmp_path / "out",
        )


def test_a_row_with_no_location_is_assigned_by_its_id_or_else_its_columns(islands):
    result = umbel.regions(islands, id="name")
    new = result.assign({"name": ["cell 0", "new", "newer"], "value": [10.0, 10.0, None]})
    assert (list(new), list(new.note)) == ([2, 1, 0], ["", "assigned by its columns", "no evidence"])


def test_blank_attributes_are_filled_and_a_missing_geometry_is_left_out(tmp_path):
    cells = [(x, 0) for x in range(6)] + [(None, None)]
    path = write_map(
        tmp_path / "map.geojson", cells, a=[0.5, 1.5, None, 9.5, 10.5, 11.5, 3.5], b=[1.5, 2.5, 2, 7, 8, 9, 0]
    )
    low, high = (umbel.regions(path, k=2, columns="a", blanks=fill) for fill in ("min", "max"))
    assert (low.labels.tolist(), high.labels.tolist()) == ([1, 1, 1, 2, 2, 2, 0], [2, 2, 1, 1, 1, 1, 0])
    assert (low.summary["tree"]["filled"], low.note[2], low.note[6]) == ({"a": 1}, "blanks filled", "no location")
    assert umbel.regions(path, blanks="drop").summary["columns"] == {"a": "described", "b": "used"}


def test_the_map_parts_alike_stripes_and_coordinates_form_nothing(stripes):
    frame, stripe = stripes
    result = umbel.regions(frame, ignore="people", k=3)
    summary = result.summary
    assert adjusted_rand_score(stripe, result.labels) == 1
    assert [name for name, role in summary["columns"].items() if role == "used"] == ["a", "b"]
    assert summary["tree"]["silhouette"] == pytest.approx(silhouette_score(zscore(frame[["a", "b"]]), result.labels))
    assert summary["tree"]["unconstrained"]["pieces"] > 3


def test_places_at_one_spot_keep_their_own_regions_when_assigned(stripes, tmp_path):
    frame = stripes[0].round({"x": 0, "y": 0}).assign(name=[f"place {row}" for row in range(400)])
    result = umbel.regions(frame, ignore="people", id="name", k=6, out=tmp_path)
    assert (frame.assign(region=result.labels).groupby(["x", "y"]).region.nunique() > 1).any()
    np.testing.assert_array_equal(umbel.assign(tmp_path, frame), result.labels)
    # With no id the columns choose among the regions of the spot.
    unnamed = umbel.assign(tmp_path, frame.drop(columns="name")).labels
    assert set(zip(frame.x, frame.y, unnamed, strict=True)) <= set(zip(frame.x, frame.y, result.labels, strict=True))
    np.testing.assert_array_equal(frame.a.groupby(unnamed).transform("mean") > 4, frame.a > 4)


@pytest.mark.parametrize("options", [{"k": 7}, {"k": 7, "refine": True}, {}])
def test_floors_are_met(stripes, options):
    frame = stripes[0]
    labels = umbel.regions(frame, min_size=35, floor={"people": 4000}, **options).labels
    assert labels.max() == options.get("k", labels.max())
    assert np.bincount(labels)[1:].min() >= 35
    assert frame.people.groupby(labels).sum().min() >= 4000


def test_refining_explains_more_and_says_so_truly(stripes):
    frame = stripes[0][["x", "y", "people"]]
    plain, refined = (umbel.regions(frame, k=6, refine=refine) for refine in (False, True))
    within = frame.people - frame.people.groupby(refined.labels).transform("mean")
    assert refined.summary["tree"]["explained"] == pytest.approx(1 - within.var() / frame.people.var())
    assert refined.summary["tree"]["explained"] > plain.summary["tree"]["explained"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 401}, "401 clusters from 400 rows"),
        ({"k": 5, "min_size": 100}, "400"),
        ({"k": 3, "height": 2}, "only one of"),
        ({"floor": "people"}, "COLUMN=NUMBER"),
        ({"floor": "a=3"}, "negative"),
        ({"column_weights": "peple=2"}, "Did you mean 'people'"),
        ({"metric": "manhattan"}, "(?i)euclidean"),
        ({"on": "a"}, "needs --map"),
    ],
)
def test_bad_options(stripes, options, message):
    with pytest.raises(umbel.UmbelError, match=message):
        umbel.regions(stripes[0], **options)


def test_a_neighbour_file_needs_no_coordinates(tmp_path):
    (path := tmp_path / "edges.csv").write_text("from,to\ne,d\nb,a\nd,c\nc,b\n")
    table = {"key": list("abcde"), "value": [0.0, 10.0, 0.1, 10.2, 0.3]}
    for k in range(1, 6):
        labels = umbel.regions(table, neighbours=path, id="key", k=k, out=tmp_path / "out").labels
        assert np.count_nonzero(np.diff(labels)) == k - 1 == labels.max() - 1


def test_long_form_gives_the_regions_of_the_wide_table(stripes):
    frame = stripes[0].drop(columns="people").assign(site=[f"s{row}" for row in range(400)])
    long = frame.melt(["site", "x", "y"], var_name="what").assign(season="summer")
    long = pd.concat([long, long.assign(season="winter", value=np.random.default_rng(0).normal(size=800))])
    result = umbel.regions(long, long="site,season,what,value", categories="summer", k=3)
    np.testing.assert_array_equal(result.labels, umbel.regions(frame, k=3).labels)
    np.testing.assert_array_equal(result.assign(long), result.labels)


@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "euclidean"), ("average", "cosine"), ("complete", "manhattan"), ("single", "euclidean")],
)
def test_cluster_with_a_linkage_is_scipys_tree_at_its_best_silhouette(penguins, method, metric, tmp_path):
    frame = penguins.iloc[:, 2:6].dropna() + np.random.default_rng(0).normal(0, 0.01, (342, 4))
    values = zscore(frame) * [2, 1, 1, 1]
    cuts = hierarchy.cut_tree(hierarchy.linkage(values, method, metric.replace("manhattan", "cityblock")), range(2, 30))
    best = max(cuts.T, key=lambda labels: silhouette_score(values, labels, metric=metric))
    result = umbel.cluster(frame, method=method, metric=metric, column_weights="bill_length_mm=2", out=tmp_path)
    assert adjusted_rand_score(best, result.labels) == 1
    np.testing.assert_array_equal(umbel.assign(tmp_path, frame), result.labels)


def test_cuts_by_height_and_by_gap(blobs):
    frame, truth = blobs
    heights = hierarchy.ward(zscore(frame))[:, 2]
    assert umbel.cluster(frame, method="ward", height=(heights[-5] + heights[-4]) / 2).k == 5
    np.testing.assert_array_equal(umbel.cluster(frame, method="ward", cut="gap").labels, truth)


@pytest.mark.parametrize(
    "options", [{"method": "average", "metric": "gower"}, {"method": "ward", "columns": "sex,body_mass_g"}]
)
def test_categories_take_part_and_a_wild_row_is_noted(penguins, options, tmp_path):
    result = umbel.cluster(penguins.dropna(), k=4, out=tmp_path, **options)
    assert result.summary["columns"]["sex"] == "used"
    np.testing.assert_array_equal(umbel.assign(tmp_path, penguins.dropna()), result.labels)
    assert result.assign(penguins[:1].assign(body_mass_g=99_999)).note[0] == "unlike any cluster"


def test_an_option_of_another_method_is_refused(blobs):
    with pytest.raises(umbel.UmbelError, match="--metric does not apply"):
        umbel.cluster(blobs[0], metric="cosine")
    with pytest.raises(umbel.UmbelError, match="--family does not apply"):
        umbel.cluster(blobs[0], method="ward", family="full")


@pytest.mark.parametrize(
    ("source", "options", "rows"),
    [
        ("guerry/Guerry.shp", {}, 85),
        ("nc_sids/sids2.shp", {"neighbours": "nc_sids/sids2.gal"}, 100),
        ("all_countries/AllCountries.csv", {"map": "natural_earth/ne_110m_admin_0_countries.geojson"}, 217),
    ],
)
def test_real_maps(public_data, source, options, rows):
    result = umbel.regions(public_data / source, k=5, **{name: public_data / path for name, path in options.items()})
    assert (result.k, len(result.labels)) == (5, rows)
    assert result.summary["tree"]["explained"] < result.summary["tree"]["unconstrained"]["explained"]


@pytest.mark.parametrize("levels", [(1, 2, 50), (1900, 1905, 2020)])
def test_numbers_are_amounts_however_few_their_values(levels):
    table = {"x": np.arange(60.0), "y": np.zeros(60), "v": np.repeat(levels, [27, 27, 6])}
    for result in (umbel.regions(table, k=2), umbel.cluster(table, method="ward", ignore="x", k=2)):
        assert result.labels.tolist() == [1] * 54 + [2] * 6


def test_ranks_are_used_but_not_row_numbers_codes_or_spare_coordinates(stripes):
    frame = stripes[0].drop(columns="people")
    extras = {"wealth": frame.a.rank().astype(int), "row": np.arange(400), "STFIPS": stripes[1] * 7, "POINT_X": frame.x}
    roles = umbel.regions(frame.assign(**extras, POINT_Y=frame.y)).summary["columns"]
    assert [name for name, role in roles.items() if role == "used"] == ["a", "b", "wealth"]
    assert umbel.regions({"x": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5], "y": [0] * 6, "value": [1, 2, 3, 4, 5, 6]}, k=2).k == 2


@pytest.mark.parametrize("by_rank", [False, True])
def test_a_gal_file_of_plain_numbers_is_read_the_way_that_fits_the_map(tmp_path, by_rank):
    ranks = np.random.default_rng(0).permutation(40) + 1
    ids = ranks if by_rank else np.arange(1, 41)
    near = [[str(ids[other]) for other in (row - 1, row + 1) if 0 <= other < 40] for row in range(40)]
    lines = [f"{ids[row]} {len(near[row])}\n{' '.join(near[row])}\n" for row in range(40)]
    (path := tmp_path / "line.gal").write_text("40\n" + "".join(lines))
    table = {"x": np.arange(40.0), "y": np.zeros(40), "place": ranks, "v": np.random.default_rng(1).random(40)}
    assert np.count_nonzero(np.diff(umbel.regions(table, neighbours=path, columns="v", k=5).labels)) == 4


def test_a_sparse_matrix_gives_the_neighbours():
    chain = sparse.eye_array(5, k=1)
    labels = umbel.regions({"v": [0.0, 10.0, 0.1, 10.2, 0.3]}, neighbours=chain, k=3).labels
    assert np.count_nonzero(np.diff(labels)) == 2


def test_a_model_remembers_the_joins_key_and_takes_degrees_headed_x_and_y(islands):
    table = pd.DataFrame({"name": [f"cell {row}" for row in range(16)], "level": np.repeat([0.5, 9.5], 8)})
    result = umbel.regions(table, map=islands, on="name", k=2)
    assert result.assign({"name": ["cell 0"], "level": [9.5]})[0] == result.labels[0]
    assert list(result.assign({"X": [0.5, 3.5], "Y": [0.5, 0.5]})) == [result.labels[0], result.labels[15]]


def test_one_outlier_split_off_is_called_weak(stripes):
    frame = stripes[0][["x", "y", "people"]]
    frame.loc[0, "people"] = 100_000
    summary = umbel.regions(frame, cut="silhouette").summary
    assert ([one["size"] for one in summary["clusters"]], summary["weak"]) == ([399, 1], True)


def test_range_scaling_is_scipys_tree_on_columns_from_0_to_1(penguins):
    frame = penguins.iloc[:, 2:6].dropna() + np.random.default_rng(0).normal(0, 0.01, (342, 4))
    wanted = hierarchy.fcluster(hierarchy.ward((frame - frame.min()) / (frame.max() - frame.min())), 7, "maxclust")
    assert adjusted_rand_score(wanted, umbel.cluster(frame, method="ward", scale="range", k=7).labels) == 1


def test_a_log_scale_keeps_giants_from_being_a_cluster():
    truth = np.arange(400) % 2
    values = np.random.default_rng(0).lognormal(8 * truth[:, None], 1, (400, 2))
    assert adjusted_rand_score(truth, umbel.cluster(values, method="ward", scale="log", k=2).labels) > 0.95
    assert adjusted_rand_score(truth, umbel.cluster(values, method="ward", k=2).labels) < 0.5


def test_a_folder_of_xml_files_is_clustered_and_assigned(tmp_path):
    (folder := tmp_path / "sites").mkdir()
    elements = "".join(f'<element id="s{row}" lat="45.5" lon="{10.5 + row}"/>' for row in range(6))
    links = "".join(
        f'<link element="s{row}" category="fish" attribute="export" value="{value}"/>'
        for row, value in enumerate([1.5, 1.2, 1.4, 1.1, 9.3, 9.6])
    )
    (folder / "data.xml").write_text(f"<data>{elements}{links}</data>")
    assert umbel.regions(folder, out=tmp_path / "out").labels.tolist() == [1, 1, 1, 1, 2, 2]
    assert list(umbel.assign(tmp_path / "out", folder)) == [1, 1, 1, 1, 2, 2]
