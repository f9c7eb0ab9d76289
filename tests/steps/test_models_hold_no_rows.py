import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.texts import made_up
from umbel.methods.microaggregation import microaggregate

STORED = Path(__file__).parent / "stored"
LINKAGES = ["ward", "single", "average", "complete"]
FLAT = ["kmeans", "kmeans-tree", "kmedoids", "dbscan", "optics", "hdbscan", "spectral", "denclue", "ocluster"]
FLAT += ["genie", "leiden"]
FINDS_K = ("dbscan", "optics", "hdbscan", "denclue")


@pytest.fixture
def people():
    """Two groups, a row that is there eight times, a far pair and a lone row."""
    random = np.random.default_rng(0)
    groups = random.normal(size=(160, 3)) + np.repeat([[0, 0, 0], [9, 9, 0]], 80, axis=0)
    far = random.normal(size=(3, 3)) + np.array([[-20, 20, 5], [-20, 20, 5], [40, -30, 30]])
    return pd.DataFrame(np.vstack([groups, np.repeat(groups[:1], 7, axis=0), far]) + 100, columns=list("abc"))


def points_in(folder):
    """Every point in the file, in the columns' own units; and for a noise component, the corners of its box."""
    model = json.loads((folder / "model.json").read_text())
    if model["method"] == "mixture":
        points = [one["mean"] for one in model["components"]]
        if noise := model["noise"]:
            points += [noise["mean"] + side * np.sqrt(noise["covariance"]) / 0.8 for side in (-1, 1)]
    else:
        points = [*np.transpose(model["examples"]), *(model.get("scoring") or {}).get("means", [])]
        points = np.divide(points, model["weights"])
    scales = pd.DataFrame([one["scale"] for one in model["measurements"]])
    values = np.array(points) * scales.spread.to_numpy() + scales.centre.to_numpy()
    return pd.DataFrame(values, columns=[one["name"] for one in model["measurements"]])


def numbers_in(folder):
    return np.array(re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?", (folder / "model.json").read_text()), float)


def assert_holds_no_row(folder, frame):
    points = points_in(folder)
    assert len(points) <= len(frame) / 5
    assert np.abs(points.to_numpy()[:, None] - frame[points.columns].to_numpy()).min() > 1e-8
    assert np.abs(numbers_in(folder)[:, None] - frame.to_numpy().ravel()).min() > 1e-8


@pytest.mark.parametrize("method", [None, "gaussian", *LINKAGES, *FLAT])
def test_no_cell_of_any_row_is_in_the_file(people, method, tmp_path):
    options = ({"method": method} if method else {}) | ({} if method in (None, *FINDS_K) else {"k": 4})
    options |= {"min_size": 20} if method == "hdbscan" else {}  # Or it cuts a group into pieces that are not apart.
    result = umbel.cluster(people, out=tmp_path, **options)
    assert_holds_no_row(tmp_path, people)
    assert (umbel.assign(tmp_path, people).labels == result.labels).mean() >= 0.99
    rules = json.loads((tmp_path / "model.json").read_text())["rules"]
    assert [rule.startswith("withheld") for rule in rules] == [one["size"] < 5 for one in result.summary["clusters"]]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "kmeans", "scale": "range"},
        {"method": "ward", "scale": "range", "blanks": "max"},
        {"method": "average", "metric": "gower"},
        {"method": "kmedoids", "metric": "gower"},
        {"method": "ward", "scale": "log"},
        {},
    ],
)
def test_a_columns_extremes_are_not_in_the_file(options, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(np.repeat([[0], [6]], 60, axis=0), 1, (120, 2)))
    umbel.cluster(frame, k=2, out=tmp_path, **options)
    assert np.abs(numbers_in(tmp_path)[:, None] - frame.to_numpy().ravel()).min() > 1e-8


@pytest.mark.parametrize("seed", range(40))
def test_groups_are_disjoint_and_leave_no_few_rows_over(seed):
    random = np.random.default_rng(seed)
    size = random.integers(5, 120)
    points = random.normal(size=(size, 2)).round(random.choice([0, 9]))
    labels = np.unique(random.geometric(random.uniform(0.05, 0.9), size), return_inverse=True)[1]
    labels[random.random(size) < random.choice([0, 0.03, 0.3])] = -1
    groups = microaggregate(points, labels)
    left_over, *sizes = np.bincount(groups.of_row + 1)
    assert min(sizes, default=5) >= 5
    assert left_over == 0 or left_over >= 5
    assert np.allclose(np.dot(sizes, groups.means(points)), points[groups.of_row >= 0].sum(axis=0))


def test_copies_of_a_row_do_not_make_a_summary(people, tmp_path):
    frame = pd.concat([people] * 6, ignore_index=True)
    result = umbel.cluster(frame, method="ward", k=4, out=tmp_path)
    assert cdist(points_in(tmp_path), people).min() > 1e-3
    assert (umbel.assign(tmp_path, frame).labels == result.labels).all()


@pytest.mark.parametrize("options", [{"method": "kmeans"}, {"method": "gaussian", "family": "full"}])
def test_a_lone_row_is_not_the_total_less_the_large_clusters(people, options, tmp_path):
    frame = people.iloc[[*range(160), -1]]
    umbel.cluster(frame, k=3, out=tmp_path, **options)
    points = points_in(tmp_path).to_numpy()
    if len(points) == 3:
        large = points[np.argsort(cdist(points, frame[-1:])[:, 0])[1:]]
        assert np.abs(frame.sum() - 80 * large.sum(axis=0) - frame.iloc[-1]).max() > 0.1
    assert cdist(points, frame[-1:]).min() > 20


def separated(shape, random):
    if shape == "rings":
        return make_circles(600, noise=0.04, factor=0.45, random_state=random.integers(99))
    if shape == "crescents":
        return make_moons(400, noise=0.05, random_state=random.integers(99))
    labels = np.repeat([0, 1, 2], [900, 40, 6])
    return random.normal(size=(946, 2)) * np.array([[3], [0.3], [0.1]])[labels] + 16 * np.eye(3)[labels, 1:], labels


@pytest.mark.parametrize("shape", ["rings", "crescents", "unequal"])
@pytest.mark.parametrize("method", ["single", "dbscan", "hdbscan", "spectral"])
def test_separated_clusters_keep_their_labels(shape, method):
    points, truth = separated(shape, np.random.default_rng(5))
    result = umbel.cluster(points, method=method, **({} if method in FINDS_K else {"k": truth.max() + 1}))
    assert (result.assign(points).labels == result.labels).mean() >= 0.99
    assert adjusted_rand_score(truth, result.labels) > 0.9 or method == "spectral"


@pytest.mark.parametrize("options", [{}, {"method": "ward"}, {"method": "kmeans"}, {"method": "ocluster"}])
def test_rare_values_of_a_category_are_not_named(people, options, tmp_path):
    frame = people[:160].assign(town=["Secretville"] * 2 + ["North"] * 78 + ["South"] * 80)
    frame["name"] = [f"Secret {row // 2}" for row in range(160)]
    result = umbel.cluster(frame, columns="a,b,town,name", k=2, out=tmp_path, **options)
    assert "Secret" not in (tmp_path / "model.json").read_text()
    assert (umbel.assign(tmp_path, frame).labels == result.labels).mean() >= 0.99
    assert options or "Secret" not in str(umbel.assign(tmp_path, sql="duckdb"))


@pytest.mark.parametrize("options", [{}, {"method": "ward"}, {"method": "kmeans"}])
def test_the_model_of_under_five_rows_is_empty(people, options, tmp_path):
    umbel.cluster(people[:4], k=2, out=tmp_path, **options)
    assert not len(numbers_in(tmp_path))
    with pytest.raises(umbel.UmbelError, match="at least 5 rows"):
        umbel.assign(tmp_path, people)


def test_a_table_that_stays_in_place_has_no_tiny_component(people, tmp_path):
    table = umbel.scale(people.assign(town=["Secretville"] * 2 + ["North", "South"] * 84))
    umbel.cluster(table, method="gaussian", k=4, columns="a,b,c,town", compute="sql", out=tmp_path)
    model = json.loads((tmp_path / "model.json").read_text())
    assert min(one["weight"] for one in model["components"]) * len(people) > 4.5
    assert "Secret" not in json.dumps(model)


def test_regions_keep_no_measurements(people, tmp_path):
    frame = people.assign(x=np.arange(170) % 13, y=np.arange(170) // 13)
    result = umbel.regions(frame, k=5, out=tmp_path)
    assert_holds_no_row(tmp_path, people)
    assert (umbel.assign(tmp_path, frame).labels == result.labels).all()


@pytest.mark.parametrize("method", ["pipeline", "multilayer"])
def test_views_keep_no_subjects(people, method, tmp_path):
    result = umbel.views([people[["a"]], people[["b", "c"]]], method=method, out=tmp_path)
    model = json.loads((tmp_path / "model.json").read_text())
    assert len(model["example_clusters"]) <= len(people) / 5
    for view in model["views"]:
        scales = pd.DataFrame([one["scale"] for one in view["measurements"]])
        points = (np.transpose(view["examples"]) @ view["directions"] + view["centre"]) * [*scales.spread]
        if len(scales) > 1:
            assert (
                cdist(points + scales.centre.to_numpy(), people[[one["name"] for one in view["measurements"]]]).min()
                > 2e-3
            )
    assert method == "multilayer" or (umbel.assign(tmp_path, people).labels == result.labels).mean() >= 0.99


@pytest.mark.parametrize("options", [{"k": 4}, {"similarity": 0.02}, {"recipe": "counts", "min_share": 0, "k": 4}])
def test_texts_keep_no_rare_word_and_no_small_cluster(options, tmp_path):
    texts = made_up(60, 3, 80, own_share=0.7, vocabulary=500)[0]
    texts = [*texts, "Zebedee owes Quillfeather money", "Quillfeather owes Zebedee nothing"]
    result = umbel.texts(texts, out=tmp_path, **options)
    assert not re.search("zebede|quillfeath", (tmp_path / "model.json").read_text(), re.IGNORECASE)
    assert (umbel.assign(tmp_path, texts).labels == result.labels)[:60].mean() >= 0.99


@pytest.mark.parametrize("path", sorted(STORED.glob("*.format-2.json")), ids=lambda path: path.stem)
def test_models_of_format_2_still_open(path, penguins):
    assert "".join(map(str, umbel.assign(path, penguins))) == path.with_suffix(".labels.txt").read_text().strip()
