import pandas as pd

from umbel.lazy.plans.plan import Plan
from umbel.lazy.table import LazyTable


def rows(table):
    """The rows, which the plan must also give once it has been through a file."""
    found = table.to_pandas()
    stored = LazyTable(Plan.model_validate_json(table.plan.model_dump_json()), table.sources)
    pd.testing.assert_frame_equal(stored.to_pandas(), found)
    return found


def same(table, expected):
    pd.testing.assert_frame_equal(plain(rows(table)), plain(expected), check_names=False, rtol=1e-9, atol=1e-9)


def plain(frame):
    numbers = dict.fromkeys(frame.select_dtypes(["number", "bool"]), float)
    frame = frame.reset_index(drop=True).astype(numbers)
    texts = {
        name: [None if pd.isna(cell) else str(cell) for cell in frame[name]] for name in frame if name not in numbers
    }
    return frame.assign(**texts).set_axis(list(map(str, frame)), axis=1)
