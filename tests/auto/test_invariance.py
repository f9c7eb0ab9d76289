"""Units, order and thread count change nothing."""

import numpy as np
import pytest

import umbel
from benchmarks import generated

FAMILIES = ["touching", "skewed", "blanks", "mixed types", "scores", "wide", "only categories"]


@pytest.fixture(params=FAMILIES, scope="module")
def case(request):
    frame, _ = generated.CLUSTERED[request.param](np.random.default_rng(3))
    return frame, umbel.cluster(frame).labels


@pytest.mark.slow
def test_row_order_column_order_and_names(case):
    frame, labels = case
    random = np.random.default_rng(0)
    rows, columns = random.permutation(len(frame)), random.permutation(frame.shape[1])
    shuffled = frame.iloc[rows, columns].set_axis([f"v{place}" for place in range(len(columns))], axis=1)
    np.testing.assert_array_equal(umbel.cluster(shuffled).labels, labels[rows])


def test_units(case):
    frame, labels = case
    random = np.random.default_rng(0)
    measurements = [name for name in frame if name.startswith("x")]
    changed = {name: (frame[name] + random.uniform(-50, 50)) * 10 ** random.uniform(-4, 4) for name in measurements}
    np.testing.assert_array_equal(umbel.cluster({**frame, **changed}).labels, labels)


def test_the_sample_of_a_large_table_goes_by_content():
    random = np.random.default_rng(0)
    values = random.standard_normal((9000, 2)) + 3.2 * random.integers(3, size=(9000, 1)) * [1, 0.3]
    rows = random.permutation(9000)
    one, other = umbel.cluster(values), umbel.cluster(values[rows, ::-1] * [1e-4, 1e4])
    np.testing.assert_array_equal(other.labels, one.labels[rows])
    np.testing.assert_allclose(other.probability, one.probability[rows], atol=1e-6)


def test_any_thread_count_gives_the_same_summary():
    random = np.random.default_rng(0)
    values = random.standard_normal((25_000, 8)) + 2 * random.standard_normal((4, 8))[np.arange(25_000) % 4]
    assert umbel.cluster(values, threads=1).summary == umbel.cluster(values, threads=3).summary


def test_weights_act_as_repeated_rows(blobs):
    frame = blobs[0].assign(w=np.random.default_rng(0).integers(0, 4, 600))
    weighted = umbel.cluster(frame, weight="w")
    repeated = umbel.cluster(frame.loc[frame.index.repeat(frame.w)], ignore="w")
    np.testing.assert_array_equal(np.repeat(weighted.labels, frame.w), repeated.labels)
    assert weighted.summary["model"]["bic"] == pytest.approx(repeated.summary["model"]["bic"])


def test_copies_of_a_table_are_no_further_evidence():
    assert umbel.cluster(np.tile(np.random.default_rng(0).standard_normal((80, 3)), (40, 1))).k == 1
