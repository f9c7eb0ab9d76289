"""The functions that `umbel db install` leaves on the server."""

import numpy as np
import psycopg
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from tests.mixture.reference import random_problem
from tests.servers.problems import frame_of
from umbel.cli.main import run

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.fixture(scope="module")
def server(postgres):
    assert run(["db", "install", postgres.url()]) == 0
    assert run(["db", "install", postgres.url()]) == 0
    return postgres


@pytest.mark.parametrize("offset", [0.0, 1e9])
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_fit_from_one_start_equals_the_kernel(server, kind, offset):
    data, start = random_problem(400, 3, 3, spread=2.0)
    frame = (frame_of(data) + offset).assign(w=np.random.default_rng(0).integers(0, 4, 400))
    server.put("points", frame)
    identity, means = np.eye(3), start.means + offset
    precisions = {"full": [identity] * 3, "tied": identity, "diag": np.ones((3, 3)), "spherical": np.ones(3)}[kind]
    begun = {"weights_init": start.weights, "means_init": means, "precisions_init": precisions, "reg_covar": 0}
    expected = umbel.GaussianMixture(3, covariance_type=kind, max_iter=5, tol=0, **begun)
    expected.fit(frame.drop(columns="w"), sample_weight=frame.w)
    found = server.run(
        """SELECT weight, means, covariance FROM umbel_em('points', ARRAY['x0', 'x1', 'x2'], 3, %s, 5, 0,
            weight_column => 'w', weights_init => %s, means_init => %s, covariances_init => %s)""",
        [kind, start.weights.tolist(), means.tolist(), [identity.tolist()] * 3],
        role="reader",
    )
    weights, centres, covariances = map(np.array, zip(*found, strict=True))
    order, spreads = np.argsort(-expected.weights_), expected.covariances_
    full = {"full": lambda: spreads, "tied": lambda: np.array([spreads] * 3)}.get(
        kind, lambda: spreads.reshape(3, -1, 1) * identity
    )()
    np.testing.assert_allclose(weights, expected.weights_[order], rtol=0, atol=1e-8)
    np.testing.assert_allclose(centres, expected.means_[order], rtol=0, atol=1e-8 + 2 * np.spacing(offset))
    np.testing.assert_allclose(covariances, full[order], rtol=0, atol=1e-8)


def test_a_psql_user_finds_the_penguins(server, penguins):
    birds = penguins.dropna(subset=SIZES).rename(columns={"body_mass_g": 'it\'s "g" %s'})
    server.put("My Birds", birds.assign(ring=birds.index))
    with server.connect() as connection:
        names = ", ".join(psycopg.sql.quote(name) for name in [*SIZES[:3], 'it\'s "g" %s'])
        connection.execute(f"CREATE TABLE model AS SELECT * FROM umbel_em('My Birds', ARRAY[{names}], 3)")
        found = connection.execute("SELECT cluster FROM umbel_assign('My Birds', 'ring', 'model') ORDER BY key::int")
        assert adjusted_rand_score(birds.species, np.ravel(found.fetchall())) > 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("'flock', ARRAY['body_mass_g'], 2", "blank"),
        ("'flock', ARRAY['sex'], 2", "only numbers"),
        ("'flock', ARRAY['none'], 2", "no column"),
        ("'flock; DROP TABLE flock', ARRAY['year'], 2", "no table"),
        ("'flock', ARRAY['year'], 5", "only 3 distinct"),
        ("'flock', ARRAY['year'], 0", "k from 1"),
    ],
)
def test_refusals(server, penguins, arguments, cause):
    server.put("flock", penguins)
    with pytest.raises(psycopg.Error, match=cause):
        server.run(f"SELECT * FROM umbel_em({arguments})")


def test_another_schema(server, capsys):
    server.run('CREATE SCHEMA "My Tools"')
    assert run(["db", "install", server.url(), "--schema", "My Tools"]) == 0
    server.run("CREATE TABLE pairs AS SELECT n % 2 * 9 + random() AS x FROM generate_series(1, 100) n")
    assert server.run("""SELECT round(weight * 100) FROM "My Tools".umbel_em('pairs', ARRAY['x'], 2)""") == [(50,)] * 2
    assert run(["db", "install", server.url("reader")]) == 2
    assert "permission denied" in capsys.readouterr().err
