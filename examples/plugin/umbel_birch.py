"""A clustering method for Umbel: `umbel cluster FILE --method birch`."""

from typing import Any

from umbel.steps.cluster.methods import Method


def fit_birch(points: Any, options: Any, seed: int) -> Any:
    from sklearn.cluster import Birch

    return Birch(n_clusters=options.k or 3).fit_predict(points)


birch = Method("Cluster by a tree of summaries, as BIRCH does.", fit_birch, proper_name="BIRCH")
