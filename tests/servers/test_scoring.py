"""The SELECT of `assign --sql` is run by each engine's own client, and must label as Umbel does."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import umbel
from tests.servers.problems import embeddings
from umbel import UmbelError
from umbel.cli.main import run

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
ISLANDS = pd.DataFrame({"island": ["Biscoe", "Dream", "Torgersen"], "depth": [40.0, 12.0, 15.0]})
NAME = 'new "birds"; --'


def _prepared(birds):
    table = umbel.derive(umbel.join(birds, umbel.read(ISLANDS)), columns={"it's": "ln(body_mass_g) + depth / 1000"})
    return umbel.scale(umbel.impute(umbel.encode(table, columns="sex"), columns="bill_depth_mm"), columns=SIZES)


MODELS = {
    "default": lambda birds: umbel.cluster(birds, ignore="species"),
    "mixed": lambda birds: umbel.cluster(birds, k=3, columns=[*SIZES, "sex", "island"], family="full"),
    "diagonal": lambda birds: umbel.cluster(birds, k=4, columns=SIZES, family="diag", method="gaussian"),
    "categories": lambda birds: umbel.cluster(birds, k=2, columns=["species", "sex", "island"]),
    "prepared": lambda birds: umbel.cluster(_prepared(birds), k=3, columns=[*SIZES[:3], "it's"]),
    "partial rows": lambda birds: umbel.cluster(
        umbel.impute(birds, method="partial", columns="sex"), k=3, columns=[*SIZES, "sex"]
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, penguins_path):
    return MODELS[request.param](pd.read_csv(penguins_path))


@pytest.fixture
def new(penguins):
    """With blanks anywhere, a value never seen, another letter case, and a wild row."""
    holes = np.random.default_rng(0).random(penguins.shape) < 0.15
    rows = penguins.mask(holes).assign(key=range(len(penguins)))
    rows.loc[:20, "sex"] = rows.sex[:21].str.upper()
    rows.loc[21, ["sex", "body_mass_g"]] = "unknown", 1e7
    return rows


@pytest.fixture(params=["duckdb", "postgresql", "spark"])
def scored(request):
    def score(model, rows):
        select = umbel.assign(model, sql=request.param, table=NAME)
        if request.param == "duckdb":
            with duckdb.connect() as connection:
                connection.register(NAME, rows)
                connection.register("table_2", ISLANDS)
                return connection.sql(select).df()
        if request.param == "spark":
            session = request.getfixturevalue("spark")
            session.createDataFrame(pa.table(rows)).createOrReplaceTempView(f"`{NAME}`")
            session.createDataFrame(ISLANDS).createOrReplaceTempView("table_2")
            return session.sql(select).toPandas()
        server = request.getfixturevalue("postgres")
        server.put(NAME, rows)
        server.put("table_2", ISLANDS)
        with server.connect("reader") as connection:
            cursor = connection.execute(select)
            return pd.DataFrame(cursor.fetchall(), columns=[one.name for one in cursor.description])

    return lambda model, rows: score(model, rows).sort_values("key", ignore_index=True)


def assert_labelled(found, expected):
    assert found.cluster.fillna(0).tolist() == expected.labels.tolist()
    np.testing.assert_allclose(found.probability.astype(float), expected.probability, atol=1e-4)


def test_the_select_labels_as_umbel_does(model, new, scored):
    found = scored(model, new)
    assert found.columns.tolist() == [*new.columns, "cluster", "cluster_name", "probability", "note"]
    assert_labelled(found, model.assign(new))


def test_names_stay_text(penguin_clusters, new, scored):
    named = penguin_clusters.named({1: "it's '); -- \\ ${env:HOME} %s umbel_s1_0", 2: 'Łódź "2"'})
    assert (
        scored(named, new).cluster_name.fillna("").tolist()
        == named.assign(new).to_pandas().cluster_name.fillna("").tolist()
    )


def test_a_wide_table_on_its_main_axes(scored):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(3, 45))[random.choice(3, 150)] + random.normal(size=(150, 45)))
    rows = rows.add_prefix("x")
    model = umbel.cluster(rows, k=3)
    assert model.model.clusters.space.axes
    new = rows.mask(random.random(rows.shape) < 0.05).assign(key=range(150))
    assert_labelled(scored(model, new), model.assign(new))


def test_the_command_prints_only_the_select(penguin_clusters, penguins, tmp_path, capsys, monkeypatch):
    penguin_clusters.save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert run(["assign", "model", "--sql", "duckdb"]) == 0
    assert_labelled(duckdb.sql(capsys.readouterr().out).df(), penguin_clusters)
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


def test_a_hierarchy_has_no_select(penguins):
    with pytest.raises(UmbelError, match="Only a mixture"):
        umbel.assign(umbel.cluster(penguins, method="ward"), sql="duckdb")


def test_a_column_of_lists(scored):
    rows = embeddings(200)[0].assign(key=range(200))
    model = umbel.cluster(rows)
    rows.loc[3, "vector"] = None
    assert_labelled(scored(model, rows), model.assign(rows))
