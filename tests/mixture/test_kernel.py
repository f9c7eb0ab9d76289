"""The kernel against the obvious formulas."""

import math
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.mixture.reference import expectations, random_problem
from umbel import UmbelError
from umbel.core.threads import using_threads
from umbel.methods.data import Data
from umbel.methods.mixture.kernel import BLOCK
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows, score_in_batches

either_shape = pytest.mark.parametrize("diagonal", [False, True], ids=["full", "diagonal"])


def assert_matches_reference(data, mixture, weights=None):
    statistics, scores = expectations(data, mixture, weights)
    rows = PackedRows(data, weights)
    for name, found in asdict(rows.statistics(mixture)).items():
        assert_allclose(found, getattr(statistics, name), rtol=1e-8, atol=1e-8, err_msg=name)
    for found, expected in zip(rows.scores(mixture), scores, strict=True):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-9)


@either_shape
@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [(300, 1, 3), (300, 2, 1), (300, 2, 5), (300, 3, 40), (300, 4, 2), (300, 5, 3), (300, 9, 3), (300, 70, 2)],
)
def test_any_number_of_columns_and_components(rows, columns, k, diagonal):
    assert_matches_reference(*random_problem(rows, columns, k, diagonal=diagonal))


@either_shape
@pytest.mark.parametrize("blanks", [0.0, 0.3])
@pytest.mark.parametrize("rows", [1, 7, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK + 21])
def test_rows_need_not_fill_their_blocks(rows, blanks, diagonal):
    assert_matches_reference(*random_problem(rows, 3, 2, diagonal=diagonal, blanks=blanks))


@either_shape
@pytest.mark.parametrize(
    ("rows", "columns", "blanks"), [(600, 1, 0.2), (600, 2, 0.2), (600, 5, 0.02), (270, 6, 0.8), (30, 70, 0.1)]
)
def test_blanks_are_integrated_out(rows, columns, blanks, diagonal):
    assert_matches_reference(*random_problem(rows, columns, 3, diagonal=diagonal, blanks=blanks))


@either_shape
@pytest.mark.parametrize("degrees", [math.inf, 4.0])
@pytest.mark.parametrize("blanks", [0.0, 0.2])
@pytest.mark.parametrize(("columns", "levels"), [(2, ()), (3, (2, 5)), (0, (3, 1, 4))])
def test_weights_categories_and_students_t(columns, levels, blanks, degrees, diagonal):
    data, mixture = random_problem(530, columns, 3, diagonal=diagonal, blanks=blanks, levels=levels, degrees=degrees)
    weights = np.random.default_rng(0).choice([0, 0.01, 1, 7.5], len(data))
    assert_matches_reference(data, mixture, weights)


def test_distant_components_that_each_touch_few_rows():
    assert_matches_reference(*random_problem(700, 20, 8, spread=10.0))


def test_rows_summed_in_several_chunks():
    assert_matches_reference(*random_problem(20_000, 4, 6, blanks=0.05))


@either_shape
def test_the_background_is_one_more_component(diagonal):
    data, mixture = random_problem(300, 3, 2, diagonal=diagonal, blanks=0.1, levels=(2,))
    noise = Mixture(np.array([0.1]), np.full((1, 3), 5.0), np.full((1, 3), 50.0), np.full((1, 2), 0.5))
    whole = replace(mixture, background=noise).with_background()
    assert_allclose(whole.weights, [*0.9 * mixture.weights, 0.1])
    assert_array_equal(whole.full_covariances()[-1], 50 * np.eye(3))
    assert_matches_reference(data, whole)


@either_shape
@pytest.mark.parametrize("blanks", [0.0, 0.1])
def test_statistics_do_not_depend_on_the_thread_count(blanks, diagonal):
    data, mixture = random_problem(40_000, 6, 5, diagonal=diagonal, blanks=blanks, levels=(3,))
    found = []
    for threads in (1, 2, 3):
        with using_threads(threads):
            rows = PackedRows(data)
            found.append([*asdict(rows.statistics(mixture)).values(), *rows.scores(mixture)])
    for first, *others in zip(*found, strict=True):
        for other in others:
            assert_array_equal(first, other)


@either_shape
def test_a_wild_row_does_not_disturb_its_neighbours(diagonal):
    data, mixture = random_problem(1, 3, 2, diagonal=diagonal)
    together = Data.of_values(np.vstack([data.values, np.full((2, 3), 1e200)]))
    [(_, alone)], [(_, scores)] = score_in_batches(data, mixture), score_in_batches(together, mixture)
    assert_array_equal(scores.posteriors[0], alone.posteriors[0])
    assert_allclose(scores.posteriors.sum(axis=1), 1)


def test_a_covariance_that_is_not_positive_definite_is_refused():
    data, mixture = random_problem(10, 3, 2)
    with pytest.raises(UmbelError, match="not positive definite"):
        PackedRows(data).statistics(replace(mixture, covariances=-mixture.covariances))
