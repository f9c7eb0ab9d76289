"""Eight public tables with known classes. docs/performance.md says where the four that scikit-learn lacks come from."""

import os
from pathlib import Path

import pandas as pd
from sklearn import datasets

from benchmarks.generated import Labelled

DATA = Path(os.environ.get("UMBEL_DATA", Path(__file__).parents[2] / "shared" / "data"))


def _split(frame: pd.DataFrame, label: object, *others: str) -> Labelled:
    return frame.drop(columns=[label, *others]), pd.factorize(frame[label])[0]


def tables() -> dict[str, Labelled]:
    found = {
        name: _split(getattr(datasets, f"load_{name.replace(' ', '_')}")(as_frame=True).frame, "target")
        for name in ("iris", "wine", "breast cancer", "digits")
    }
    found["penguins"] = _split(pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv"), "species")
    if DATA.is_dir():
        found["credit"] = _split(pd.read_csv(DATA / "credit_japanese/crx.data", header=None, na_values="?"), 15)
        found["wholesale"] = _split(pd.read_csv(DATA / "wholesale/wholesale_customers.csv"), "Channel", "Region")
        found["mfeat kar"] = _split(pd.read_csv(DATA / "mfeat/mfeat-kar.csv.gz", header=None, skiprows=1), 64)
    return found
