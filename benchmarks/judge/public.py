"""Public tables with known classes, by collection. docs/performance.md says where they come from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from benchmarks import real
from benchmarks.real import DATA

# A table, and one or more labellings of its rows in which -1 is not scored.
Task = tuple[pd.DataFrame, list[np.ndarray]]


def score(labels: np.ndarray, truths: list[np.ndarray]) -> float:
    return max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in truths)


def shapes(battery: str = "*") -> Iterator[tuple[str, Task]]:
    for path in sorted(DATA.glob(f"shapes/{battery}/*.data.gz")):
        name = path.name.removesuffix(".data.gz")
        truths = [np.loadtxt(labels, int) - 1 for labels in sorted(path.parent.glob(f"{name}.labels*.gz"))]
        yield name, (pd.DataFrame(np.loadtxt(path, ndmin=2)).add_prefix("x"), truths)


def labelled() -> Iterator[tuple[str, Task]]:
    for path in sorted(DATA.glob("labelled/*.csv.gz")):
        frame = pd.read_csv(path)
        yield path.name.partition(".")[0], (frame.drop(columns="label"), [pd.factorize(frame.label)[0]])


def wide() -> Iterator[tuple[str, Task]]:
    frame = datasets.load_digits(as_frame=True).frame
    yield "digits", (frame.drop(columns="target"), [frame.target.to_numpy()])
    for view in ("fou", "pix", "zer") if DATA.is_dir() else ():
        frame = pd.read_csv(DATA / f"mfeat/mfeat-{view}.csv.gz", header=None, skiprows=1).add_prefix("x")
        yield view, (frame.iloc[:, :-1], [frame.iloc[:, -1].to_numpy()])


def classics() -> Iterator[tuple[str, Task]]:
    for name, (frame, truth) in real.tables().items():
        yield name, (frame.rename(columns=str), [np.asarray(truth)])


def others() -> Iterator[tuple[str, Task]]:
    def task(frame: pd.DataFrame, label: object, *leaks: str) -> Task:
        frame = frame[frame[label].notna()]
        return frame.drop(columns=[label, *leaks]).rename(columns=str), [pd.factorize(frame[label])[0]]

    if not DATA.is_dir():
        return
    for view in ("fac", "mor"):
        frame = pd.read_csv(DATA / f"mfeat/mfeat-{view}.csv.gz", header=None, skiprows=1).add_prefix("x")
        yield view, task(frame, frame.columns[-1])
    for view, label in (("lipid", "diet"), ("gene", "genotype")):
        frame = pd.read_csv(DATA / f"nutrimouse/{view}.csv")
        yield view, task(frame.join(pd.read_csv(DATA / f"nutrimouse/{label}.csv")), label)
    yield "pima", task(pd.read_csv(DATA / "pima/pima-indians-diabetes.csv", header=None), 8)
    countries = pd.read_csv(DATA / "all_countries/AllCountries.csv")
    yield "countries", task(countries, "HDIGroup", "Country", "Code", "HDI", "Developed")
    yield "housing", task(pd.read_csv(DATA / "california_housing/housing.csv.gz"), "ocean_proximity")
