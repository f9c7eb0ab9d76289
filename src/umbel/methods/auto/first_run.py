"""A first run compiles the default method's kernels on two cores. Numba allows one at a time in a process."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, Popen

import numpy as np

from umbel.core.threads import thread_count
from umbel.methods.auto.pool import agreement_between
from umbel.methods.auto.propose import Proposals
from umbel.methods.auto.represent import represent
from umbel.methods.compiling import awaits_caching
from umbel.methods.data import Data
from umbel.methods.explain.rules import RuleFinder
from umbel.methods.mixture import kernel
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows, inverse_factors
from umbel.methods.mixture.search import SearchOptions


@cache
def compile_on_two_cores() -> None:
    """Another process puts the graph kernels in the cache while this one compiles the rest.

    If it fails, nothing is lost.
    """
    is_python = Path(sys.executable or "").name.lower().startswith("python")  # An application may embed it.
    if not (is_python and thread_count() > 1 and awaits_caching(kernel.accumulate)):
        return
    command = [sys.executable, "-P", "-m", __name__]
    with suppress(OSError), Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL):
        rows = PackedRows(Data.of_values(np.eye(2)))
        rows.statistics(mixture := Mixture(np.ones(1), np.zeros((1, 2)), np.ones((1, 2)), np.empty((1, 0))))
        rows.scores(mixture)
        inverse_factors(np.eye(2)[None])
        agreement_between([np.arange(2)], [np.arange(2)])
        RuleFinder([np.arange(2.0)], np.ones(2), set()).rule_for(np.array([True, False]))


if __name__ == "__main__":
    skewed = Data.of_values(np.random.default_rng(0).lognormal(size=(100, 2)))
    Proposals(represent(skewed, None)[0], SearchOptions()).without_mixtures()
