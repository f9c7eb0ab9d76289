"""What ten times the rows cost each command, in time and in peak memory. Start-up is taken off both."""

import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.texts import made_up
from benchmarks.timing import best_of, peak_bytes, planted, verdict
from umbel.core.registry import registry

TINY, FEW, MANY, MOST = 300, 20_000, 200_000, 15
# Growth from less than this is lost in the noise of starting.
LEAST_SECONDS, LEAST_BYTES = 0.25, 25e6
OPTIONS = {
    "cluster": "--columns x0,x1,x2,x3",
    "assign": "",
    "aggregate": "--by shop",
    "baskets": "--basket order --item shop",
    "classify": "--target kind",
    "regress": "--target x0",
    "compare": "--labels kind,other",
    "derive": "--columns 'y=x0 + x1'",
    "discretise": "--target kind",
    "encode": "--columns kind",
    "explain": "--target kind",
    "factors": "--factors 1",
    "features": "--target kind",
    "filter": "--where 'x0 > 0'",
    "forecast": "--value x0",
    "generalise": "--column when",
    "join": "--on id",
    "log": "--columns lat",
    "pivot": "--by order --names kind",
    "regions": "--columns x0,x1,x2,x3",
    "sample": "--share 0.5",
    "select": "--drop x0",
    "texts": "--text text",
    "unpivot": "--columns x0,x1",
    "views": "--view a=x0,x1 --view b=x2,x3",
    "windows": "--columns x0 --width 3",
    "words": "--text text",
}


def table(rows):
    random, (values, labels) = np.random.default_rng(0), planted(rows, 4, 4, spread=4.0)
    return pd.DataFrame(values.round(4)).add_prefix("x").assign(
        id=np.arange(rows), kind=np.array(list("abcd"))[labels], other=random.choice(list("pqr"), rows),
        shop=np.char.add("shop ", (random.zipf(1.4, rows) % 100).astype(str)), order=np.arange(rows) // 5,
        lat=random.uniform(30, 50, rows), lon=random.uniform(0, 30, rows),
        when=pd.date_range("2000", periods=rows, freq="h"), text=made_up(rows, 4, 8, vocabulary=500)[0],
    )  # fmt: skip


def words(name, folder, rows):
    source, step = folder / f"{rows}.csv", registry().steps[name]
    inputs = {"assign": [folder / "cluster", source], "join": [source, source], "union": [source, source]}
    out = folder / (f"{name}.csv" if name in ("assign", "write") or step.gives.name == "table" else name)
    return [
        "-m",
        "umbel",
        name,
        *inputs.get(name, [source]),
        *shlex.split(OPTIONS.get(name, "")),
        "--out",
        out,
        "--quiet",
    ]


def growth(name, folder):
    jobs = [partial(peak_bytes, *words(name, folder, rows)) for rows in (TINY, FEW, MANY)]
    (start, bare), (few, small), (many, large) = best_of(2, jobs[0])[0], *best_of(1, *jobs[1:])
    time, memory = (many - start) / max(few - start, LEAST_SECONDS), (large - bare) / max(small - bare, LEAST_BYTES)
    met = max(time, memory) <= MOST
    print(
        f"{name:<12}{few:6.1f} s {many:6.1f} s {max(time, 0):5.1f} times   {small / 1e9:.2f} GB {large / 1e9:.2f} GB "
        f"{max(memory, 0):5.1f} times (at most {MOST})  {verdict(met)}",
        flush=True,
    )
    return met


if __name__ == "__main__":
    # `replay` is left out: it needs a model with a preparation.
    every = ["cluster", *(name for name, step in registry().steps.items() if step.is_command and name != "replay")]
    with tempfile.TemporaryDirectory() as scratch:
        for size in (TINY, FEW, MANY):
            table(size).to_csv(Path(scratch, f"{size}.csv"), index=False)
        results = [growth(name, Path(scratch)) for name in dict.fromkeys(sys.argv[1:] or every)]
    sys.exit(not all(results))
