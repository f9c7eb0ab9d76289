"""Every place that can pass over the rows gives EM the same numbers."""

from dataclasses import replace

import numpy as np
import pytest

from tests.mixture.reference import expectations, random_problem
from tests.servers.problems import assert_alike, frame_of, source_in
from umbel.core.families import FAMILIES
from umbel.lazy import embedded
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.rows import PackedRows
from umbel.steps.mixture.in_place import backends
from umbel.steps.mixture.in_place.backends import SparkBackend, SqlBackend, StreamingBackend
from umbel.steps.mixture.in_place.pruning import is_worth_pruning

PLACES = {
    "streamed": ("duckdb", StreamingBackend),
    "duckdb": ("duckdb", SqlBackend),
    "postgresql": ("postgresql", SqlBackend),
    "from postgresql": ("postgresql", StreamingBackend),
    "executors": ("spark", SparkBackend),
    "spark sql": ("spark", SqlBackend),
}
PROBLEMS = {
    "plain": {},
    "blanks and categories": {"blanks": 0.2, "levels": (2, 3)},
    "diagonal": {"diagonal": True, "blanks": 0.2, "levels": (3,)},
    "t": {"degrees": 4.0, "blanks": 0.2},
    "diagonal t": {"degrees": 4.0, "blanks": 0.2, "diagonal": True},
    "far apart": {"spread": 60.0},
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(embedded, "_ROWS_IN_A_BATCH", 64)
    monkeypatch.setattr(backends, "_CELLS_KEPT", 0)


def _with_evidence(data):
    return data.take(np.flatnonzero(~np.isnan(data.values).all(axis=1) | (data.codes >= 0).any(axis=1)))


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("place", PLACES)
def test_one_pass_equals_the_textbook(placed, place, problem):
    data, mixture = random_problem(300, 3, 3, **PROBLEMS[problem])
    data, (engine, backend) = _with_evidence(data), PLACES[place]
    weights = None if problem == "plain" else np.random.default_rng(0).integers(0, 4, len(data)) / 2
    source = source_in(backend, placed(engine, frame_of(data, weights)), data)
    assert_alike(source.statistics(mixture), expectations(data, mixture, weights)[0])


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize(
    ("columns", "k", "options"),
    [
        (30, 10, {}),
        (5, 50, {"blanks": 0.1, "degrees": 5.0, "levels": (2,)}),
        (60, 20, {"diagonal": True, "blanks": 0.1}),
    ],
)
def test_more_sums_than_a_query_has_columns(placed, engine, columns, k, options):
    data, mixture = random_problem(200, columns, k, **options)
    source = source_in(SqlBackend, placed(engine, frame_of(data)), data)
    assert source.query_for(mixture)[1]
    assert_alike(source.statistics(mixture), expectations(data, mixture)[0])


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize(
    "options", [{"spread": 0.1}, {"spread": 3.0}, {"spread": 60.0, "degrees": 4.0}, {"blanks": 0.01, "levels": (2, 3)}]
)
def test_passing_over_far_components_changes_no_sum(placed, engine, options):
    data, mixture = random_problem(200, 12, 4, **options)
    assert is_worth_pruning(mixture)
    source = source_in(SqlBackend, placed(engine, frame_of(data)), data)
    assert_alike(source.statistics(mixture), expectations(data, mixture)[0])


def _fitted(source, data, start, family="VVV"):
    constraints = Constraints(Family(family), np.full(data.values.shape[1], 1e-6), data.levels)
    return run_em(source, start, constraints, Stopping(4, 0.0))


@pytest.mark.parametrize("offset", [0.0, 1e9])
@pytest.mark.parametrize("place", PLACES)
def test_fits_from_one_start_agree(placed, place, offset):
    data, start = random_problem(400, 3, 3, blanks=0.1, levels=(3,))
    stored, (engine, backend) = replace(data, values=data.values + offset), PLACES[place]
    expected = _fitted(PackedRows(replace(data, values=stored.values - offset)), data, start)
    found = _fitted(source_in(backend, placed(engine, frame_of(stored)), data, offset), data, start)
    assert_alike(found.mixture, expected.mixture)
    assert found.history == pytest.approx(expected.history, abs=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_on_postgresql(placed, family):
    data, start = random_problem(200, 3, 2, blanks=0.1, levels=(2,), diagonal=Family(family).diagonal)
    found = _fitted(source_in(SqlBackend, placed("postgresql", frame_of(data)), data), data, start, family)
    assert_alike(found.mixture, _fitted(PackedRows(data), data, start, family).mixture)


def test_postgresql_plans_to_work_in_parallel(placed):
    data, mixture = random_problem(200_000, 4, 4)
    table = placed("postgresql", frame_of(data))
    text, _ = source_in(SqlBackend, table, data).query_for(mixture)
    plan = "\n".join(line for (line,) in table.query.server.ask(f"EXPLAIN (VERBOSE) {text}"))
    assert "Partial Aggregate" in plan
    assert "Parallel Seq Scan" in plan
    assert plan.count("exp(") == mixture.size  # Without the fences, each sum would have its own copies.
