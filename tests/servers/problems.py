"""Random rows as a table, with what a backend needs to pass over them."""

import numpy as np
import pandas as pd

from umbel.columns.encoding import Input
from umbel.methods.auto.model import Space
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.in_place.sql_columns import SqlColumns


def frame_of(data, weights=None):
    frame = pd.DataFrame(data.values).add_prefix("x")
    for place, codes in enumerate(data.codes.T):
        frame[f"c{place}"] = [None if code < 0 else f"it's {code}" for code in codes]
    return frame if weights is None else frame.assign(w=weights)


def source_in(backend, table, data, offset=0.0):
    inputs = [Input(name=f"x{place}", type="number") for place in range(data.values.shape[1])]
    inputs += [
        Input(name=f"c{place}", type="category", levels=tuple(f"it's {code}" for code in range(count)))
        for place, count in enumerate(data.levels)
    ]
    cells = SqlColumns.of(table.query, inputs, '"w"' if "w" in table.columns else None)
    stats = cells.stats(table.columns)
    scales = tuple(Scale(centre=offset, spread=1.0) for _ in cells.values)
    return backend(cells, stats).source(Space(scales), cells.patterns(stats.blank))


def assert_alike(found, expected):
    for name, value in vars(expected).items():
        if isinstance(value, float | np.ndarray) and name not in ("degrees", "axes"):
            slack = 1e-8 * np.abs(value).max(initial=1)
            np.testing.assert_allclose(getattr(found, name), value, rtol=0, atol=slack, err_msg=name)


def embeddings(count):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=count)
    vectors = (random.normal(size=(3, 32))[truth] + random.normal(size=(count, 32))) * random.lognormal(size=(count, 1))
    return pd.DataFrame({"desk": np.array(["news", "sport", "arts"])[truth], "vector": vectors.tolist()}), truth
