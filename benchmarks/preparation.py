"""A join, aggregate, impute and scale workflow on 20 million Parquet rows, beside the same in pandas."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import best_of, peak_bytes, verdict

ORDERS, CUSTOMERS, PRODUCTS, MOST_BYTES = 20_000_000, 1_000_000, 5000, 2e9

WORKFLOW = """format = 1
[nodes.priced]
step = "join"
options = { source = "orders.parquet", other = "products.parquet", on = "product_id" }
[nodes.summed]
step = "join"
inputs = { other = "priced" }
options = { source = "customers.parquet", on = "customer_id", aggregate = { amount = "sum,mean", price = "max" } }
[nodes.filled]
step = "impute"
inputs = { source = "%s" }
options = { method = "median", columns = %s }
[nodes.scaled]
step = "scale"
inputs = { source = "filled" }
options = { columns = %s }
[nodes.out]
step = "write"
inputs = { source = "scaled" }
options = { out = "ours.parquet" }
"""
PEER = """
import os, sys
import pandas as pd

os.chdir(sys.argv[1])
rows = pd.read_parquet("orders.parquet").merge(pd.read_parquet("products.parquet"), how="left")
if sys.argv[2] == "summed":
    groups = rows.groupby("customer_id")
    sums = groups.agg(count=("amount", "size"), amount_mean=("amount", "mean"), price_max=("price", "max"))
    sums["amount_sum"] = groups.amount.sum(min_count=1)
    rows = pd.read_parquet("customers.parquet").join(sums, "customer_id")
    rows.loc[rows["count"].isna(), ["count", "amount_sum"]] = 0
for name in sys.argv[3:]:
    filled = rows[name].fillna(rows[name].median())
    rows[name] = (filled - filled.mean()) / filled.std(ddof=0)
rows.to_parquet("theirs.parquet")
"""


def make_tables(folder: Path) -> None:
    random = np.random.default_rng(0)

    def with_blanks(values: np.ndarray) -> np.ndarray:
        return np.where(random.random(len(values)) < 0.05, np.nan, values.round(2))

    tables = {
        "orders": {
            "customer_id": random.integers(CUSTOMERS, size=ORDERS),
            "product_id": random.integers(PRODUCTS, size=ORDERS),
            "amount": with_blanks(random.lognormal(3, 1, ORDERS)),
            "quantity": random.integers(1, 20, ORDERS),
            "channel": pd.Categorical.from_codes(random.integers(3, size=ORDERS), ["web", "shop", "phone"]),
        },
        "products": {"product_id": np.arange(PRODUCTS), "price": with_blanks(random.lognormal(2, 1, PRODUCTS))},
        "customers": {"customer_id": np.arange(CUSTOMERS), "age": with_blanks(random.uniform(18, 90, CUSTOMERS))},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(folder / f"{name}.parquet")


def compare(folder: Path, node: str, columns: list[str]) -> bool:
    (flow := folder / "flow.toml").write_text(WORKFLOW % (node, columns, columns))
    (seconds, peak), (their_seconds, their_peak) = best_of(
        1,
        lambda: peak_bytes("-m", "umbel", "run", flow, "--only", "out", "--no-cache", "--quiet"),
        lambda: peak_bytes("-c", PEER, folder, node, *columns),
    )
    ours, theirs = (pd.read_parquet(folder / f"{name}.parquet", columns=columns) for name in ("ours", "theirs"))
    met = peak < MOST_BYTES and np.allclose(ours, theirs, rtol=0, atol=1e-9)
    print(
        f"{len(ours):>10,} rows out  Umbel {seconds:.1f} s, {peak / 1e9:.2f} GB (under {MOST_BYTES / 1e9:g})  "
        f"pandas {their_seconds:.1f} s, {their_peak / 1e9:.2f} GB  "
        f"ratios {seconds / their_seconds:.2f} and {peak / their_peak:.2f}  {verdict(met)}"
    )
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_tables(Path(scratch))
        jobs = {"summed": ["age", "amount_sum", "amount_mean", "price_max"], "priced": ["amount", "price"]}
        results = [compare(Path(scratch), node, columns) for node, columns in jobs.items()]
    sys.exit(not all(results))
