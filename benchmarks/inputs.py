"""The files on which whole jobs are timed. Each is generated from a seed, when a job first asks for it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.texts import made_up
from benchmarks.timing import planted


def numbers(rows, columns, decimals=3):
    values = planted(rows, columns, 5, spread=3.0)[0]
    return pd.DataFrame(values if decimals is None else values.round(decimals)).add_prefix("x")


def mixed(rows):
    """Amounts, one of them with blanks, beside categories, an id, a date and a place."""
    random, (values, labels) = np.random.default_rng(1), planted(rows, 6, 4, spread=2.0, seed=1)
    frame = pd.DataFrame(values.round(3)).add_prefix("x")
    return frame.assign(
        income=np.where(random.random(rows) < 0.05, np.nan, random.lognormal(10, 0.5, rows).round(2)),
        id=np.arange(rows), kind=np.array(list("abcd"))[labels], other=random.choice(list("pqr"), rows),
        shop=np.char.add("shop ", (random.zipf(1.4, rows) % 100).astype(str)),
        lat=random.uniform(30, 50, rows).round(5), lon=random.uniform(0, 30, rows).round(5),
        day=pd.Timestamp("2020") + pd.to_timedelta(random.integers(1500, size=rows), "D"),
    )  # fmt: skip


def with_texts(rows):
    return numbers(rows, 4).assign(title=made_up(rows, 6, 5)[0], text=made_up(rows, 6, 40)[0])


def baskets(count, items=2000, size=12):
    """A line for each basket. An item's popularity falls with its rank, as it does in shops."""
    random, popularity = np.random.default_rng(2), 1 / np.arange(1, items + 1) ** 0.8
    drawn = random.choice(items, (count, size), p=popularity / popularity.sum())
    return "".join(",".join(f"item{item}" for item in dict.fromkeys(basket)) + "\n" for basket in drawn.tolist())


def monthly(count, months=96, seed=3):
    """Sales with a wandering level and slope. Most have a season, and both it and the noise grow with the level."""
    random, shape = np.random.default_rng(seed), (count, months)

    def own(low, high):
        return random.uniform(low, high, (count, 1))

    slope = own(-0.004, 0.01) + (random.normal(size=shape) * own(0, 0.001)).cumsum(axis=1)
    level = own(3, 9) + (slope + random.normal(size=shape) * own(0, 0.04)).cumsum(axis=1)
    angle = 2 * np.pi * np.arange(months) / 12
    season = np.maximum(own(-0.15, 0.35), 0) * (np.sin(angle + own(0, 7)) + own(0, 0.6) * np.sin(3 * angle + own(0, 7)))
    sales = np.exp(level + season + random.normal(size=shape) * own(0.01, 0.12)).round(2)
    names, dates = [f"product {index}" for index in range(count)], pd.date_range("2015", periods=months, freq="MS")
    return pd.DataFrame({"product": np.repeat(names, months), "month": np.tile(dates, count), "sales": sales.ravel()})


INPUTS = {
    "million": lambda: numbers(1_000_000, 8),
    "million-long": lambda: numbers(1_000_000, 8, None),
    "small": lambda: mixed(1000),
    "medium": lambda: mixed(20_000),
    "large": lambda: mixed(500_000),
    "wide": lambda: numbers(3000, 500),
    "few-texts": lambda: with_texts(1000),
    "many-texts": lambda: with_texts(100_000),
    "few-baskets": lambda: baskets(5000, 200, 5),
    "many-baskets": lambda: baskets(200_000),
    "one-series": lambda: monthly(1),
    "series": lambda: monthly(1000),
}


def input_file(name, folder):
    if not (path := folder / f"{name}.csv").exists():
        if name == "penguins":
            shutil.copy(Path(__file__).parents[1] / "examples" / "penguins.csv", path)
        elif isinstance(content := INPUTS[name](), str):
            path.write_text(content)
        else:
            content.to_csv(path, index=False)
    return path
