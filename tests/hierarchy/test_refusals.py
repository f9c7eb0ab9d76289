import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.hierarchy.reference import chain, grid
from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.methods import limits
from umbel.methods.hierarchy import waiting
from umbel.methods.hierarchy.linkage import linkage

ROWS = np.array([[0.0, 1.0], [2.0, 5.0], [4.0, 3.0]])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (ROWS, {"method": "wart"}, "Did you mean 'ward'"),
        (ROWS, {"method": "single", "metric": "cosin"}, "Did you mean 'cosine'"),
        (ROWS, {"metric": "manhattan"}, "needs the euclidean metric"),
        (ROWS, {"method": "median", "metric": "gower"}, "needs the euclidean metric"),
        ([[0, 1], [2, np.nan]], {}, "row 1, column 1. Fill the blanks"),
        ([[0, np.nan], [np.inf, 1]], {"method": "single", "metric": "gower"}, "Row 1, column 0 holds inf"),
        ([[0, 1], [2, -1e200]], {}, "too large"),
        (np.empty((0, 2)), {}, "at least one row"),
        (np.zeros((2, 2, 2)), {}, "its shape is"),
        ([["a", "b"]], {}, "table of numbers"),
        (sparse.csr_array(ROWS), {}, "sparse matrix"),
        (pd.DataFrame({"town": ["a", "b"], "age": [1, 2]}), {}, "not numbers: town"),
        (ROWS, {"graph": chain(4)}, "4 by 4, but there are 3 rows"),
        (ROWS, {"graph": "queen"}, "adjacency matrix"),
        (ROWS, {"weights": [1, 2, 3]}, "3 weights for 2 columns"),
        (ROWS, {"weights": [1, -1]}, "not negative"),
        (ROWS, {"weights": [0, 0]}, "above zero"),
        (ROWS, {"categorical": [True, False]}, "Use gower"),
        (ROWS, {"method": "single", "metric": "gower", "categorical": [0, 1]}, "True or False"),
        ([[1, 2], [0, 0]], {"method": "single", "metric": "cosine"}, "index 1 is all zeros"),
        ([[0.1] * 3, [0, 1, 2]], {"method": "single", "metric": "correlation"}, "index 0 has the same value"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(UmbelError, match=message):
        linkage(X, **options)


def test_a_matrix_that_will_not_fit_is_refused(monkeypatch):
    assert limits.usable_memory() > 0
    monkeypatch.setattr(limits, "usable_memory", lambda: 1e9)
    with pytest.raises(UmbelError, match=r"needs 4\.0 GB.*Use Ward"):
        linkage(np.arange(50_000.0), "average")


def test_a_job_of_hours_is_refused():
    size = 4_000_000
    with pytest.raises(UmbelError, match=r"hours.*use Ward"):
        linkage(np.zeros(size), "complete")
    with pytest.raises(UmbelError, match=r"hours.*Use Ward"):
        linkage(np.zeros(size), "average", graph=chain(size))


def test_an_interrupt_stops_the_kernel(monkeypatch):
    class Impatient(progress.Listener):
        def stage(self, text):
            raise KeyboardInterrupt

    monkeypatch.setattr(waiting, "_SECONDS_BETWEEN_LOOKS", 0.01)
    with progress.listening(Impatient()), pytest.raises(KeyboardInterrupt):
        linkage(np.random.default_rng(0).normal(size=(250_000, 4)), "average", graph=grid(500, 500))
    for thread in threading.enumerate():
        if thread.name == "umbel-hierarchy":
            thread.join(30)
            assert not thread.is_alive()
