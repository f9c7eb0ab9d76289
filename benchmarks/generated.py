"""Seeded families of tables with known clusters. Each draws its own rows, columns and k."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Labelled = tuple[pd.DataFrame, np.ndarray]


def _frame(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"x{place}" for place in range(values.shape[1])])


def centres(random: np.random.Generator, k: int, columns: int, gap: float) -> np.ndarray:
    """Random centres, the nearest two of them `gap` apart."""
    tries = random.standard_normal((5, k, columns))
    gaps = [np.linalg.norm(one[:, None] - one, axis=2)[np.triu_indices(k, 1)].min() for one in tries]
    return tries[np.argmax(gaps)] * gap / max(gaps)


def rotation(random: np.random.Generator, columns: int) -> np.ndarray:
    return np.linalg.qr(random.standard_normal((columns, columns)))[0]


def _blobs(
    random: np.random.Generator, columns: int | None = None, gap: float | None = None, evenness: float = 20.0
) -> tuple[np.ndarray, np.ndarray]:
    rows, k = int(random.integers(300, 1500)), int(random.integers(2, 7))
    columns = columns or int(random.integers(2, 9))
    labels = random.choice(k, rows, p=0.04 + (1 - 0.04 * k) * random.dirichlet([evenness] * k))
    spreads = random.uniform(0.75, 1.25, (k, columns))
    middles = centres(random, k, columns, gap or random.uniform(4, 6.5))
    return middles[labels] + random.standard_normal((rows, columns)) * spreads[labels], labels


def round_blobs(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random)
    return _frame(values * 10 ** random.uniform(-2, 3, values.shape[1])), labels


def touching(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random, gap=random.uniform(2.8, 3.6))
    return _frame(values), labels


def unequal_sizes(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random, evenness=0.5)
    return _frame(values), labels


def thin_and_rotated(random: np.random.Generator) -> Labelled:
    columns = int(random.integers(2, 6))
    values, labels = _blobs(random, columns)
    for label, centre in enumerate(centres(random, labels.max() + 1, columns, 4.0)):
        spreads = np.append(2.5, random.uniform(0.15, 0.5, columns - 1))
        noise = random.standard_normal(((labels == label).sum(), columns))
        values[labels == label] = centre + noise * spreads @ rotation(random, columns)
    return _frame(values), labels


def correlated(random: np.random.Generator) -> Labelled:
    """One size factor drives every column, and the clusters differ only in proportions."""
    values, labels = _blobs(random, columns=int(random.integers(3, 9)), gap=6.0)
    values -= values.mean(axis=1, keepdims=True) - random.normal(0, random.uniform(8, 25), (len(values), 1))
    return _frame(values), labels


def skewed(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random)
    return _frame(np.round(np.exp(values * random.uniform(0.2, 0.6) + 7), 2)), labels


def lopsided(random: np.random.Generator) -> Labelled:
    """Each cluster is skewed in itself, which no change of scale undoes."""
    values, labels = _blobs(random)
    noise = random.gamma(2.0, 2**-0.5, values.shape)
    return _frame(centres(random, labels.max() + 1, values.shape[1], 6.0)[labels] + noise), labels


def heavy_tails(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random)
    noise = random.standard_normal(values.shape) / np.sqrt(random.chisquare(3, (len(values), 1)) / 3)
    return _frame(centres(random, labels.max() + 1, values.shape[1], 7.0)[labels] + noise), labels


def outliers(random: np.random.Generator) -> Labelled:
    """The outliers have the label -1 and are not scored."""
    values, labels = _blobs(random)
    stray = random.random(len(values)) < random.uniform(0.01, 0.06)
    values[stray] = random.uniform(-3, 3, values[stray].shape) * np.abs(values).max()
    return _frame(values), np.where(stray, -1, labels)


def noise_columns(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random, columns=int(random.integers(2, 5)))
    kinds = [random.standard_normal, random.random, lambda size: random.lognormal(size=size)]
    noise = [kinds[place % 3](len(values)) for place in range(random.integers(4, 40))]
    return _frame(np.column_stack([values, *noise])), labels


def correlated_noise(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random, columns=int(random.integers(2, 5)))
    noise = random.standard_normal((len(values), 2)) @ random.standard_normal((2, 8))
    return _frame(np.hstack([values, noise + 0.5 * random.standard_normal(noise.shape)])), labels


def blanks(random: np.random.Generator) -> Labelled:
    values, labels = _blobs(random, columns=int(random.integers(4, 9)))
    return _frame(np.where(random.random(values.shape) < random.uniform(0.05, 0.25), np.nan, values)), labels


def _categories(random: np.random.Generator, labels: np.ndarray, count: int, loyalty: float) -> dict[str, np.ndarray]:
    columns = {}
    for place in range(count):
        levels = int(random.integers(2, 6))
        favourite = random.permutation(np.arange(labels.max() + 5) % levels)[labels]
        codes = np.where(random.random(len(labels)) < loyalty, favourite, random.integers(levels, size=len(labels)))
        columns[f"c{place}"] = np.array(["red", "green", "blue", "black", "white"])[codes]
    return columns


def mixed_types(random: np.random.Generator) -> Labelled:
    """Measurements and categories share the clusters; a row number, a year and two unrelated categories do not."""
    values, labels = _blobs(random, columns=3, gap=random.uniform(1.5, 6))
    frame = _frame(values).assign(**_categories(random, labels, 5, 0.75))
    rows = len(frame)
    extras = {"a": np.arange(rows), "b": random.integers(2015, 2021, rows), "c": random.integers(2, size=rows)}
    return frame.assign(**extras, d=random.choice(["north", "south", "east"], rows)), labels


def only_categories(random: np.random.Generator) -> Labelled:
    _, labels = _blobs(random)
    return pd.DataFrame(_categories(random, labels, int(random.integers(6, 14)), random.uniform(0.6, 0.8))), labels


def scores(random: np.random.Generator) -> Labelled:
    _, labels = _blobs(random)
    top = random.choice([5, 7, 10])
    middles = random.uniform(1.2, top - 0.2, (labels.max() + 1, random.integers(5, 13)))
    return _frame(np.clip(np.round(random.normal(middles[labels], top / 7)), 1, top).astype(int)), labels


def wide(random: np.random.Generator) -> Labelled:
    k, columns = random.integers(2, 5), random.integers(150, 1000)
    labels = np.arange(random.integers(40, 120)) % k
    middles = random.normal(0, 1.2, (k, columns)) * (random.random(columns) < random.uniform(0.08, 0.4))
    return _frame(middles[labels] + random.standard_normal((len(labels), columns))), labels


def few_rows(random: np.random.Generator) -> Labelled:
    k, columns = int(random.integers(2, 4)), int(random.integers(2, 7))
    labels = np.arange(random.integers(20, 70)) % k
    return _frame(centres(random, k, columns, 6.5)[labels] + random.standard_normal((len(labels), columns))), labels


def many_clusters(random: np.random.Generator) -> Labelled:
    k, columns = int(random.integers(8, 21)), int(random.integers(2, 25))
    labels = random.integers(k, size=random.integers(1000, 3000))
    return _frame(centres(random, k, columns, 6.0)[labels] + random.standard_normal((len(labels), columns))), labels


def _noise(draw: Callable[[np.random.Generator, tuple[int, int]], np.ndarray]) -> Callable[..., Labelled]:
    def family(random: np.random.Generator) -> Labelled:
        rows, columns = int(np.exp(random.uniform(np.log(100), np.log(3000)))), int(random.integers(1, 9))
        return _frame(draw(random, (rows, columns))), np.zeros(rows, int)

    return family


def _related(random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    values = random.standard_normal(shape) @ random.standard_normal((shape[1], shape[1]))
    return values / values.std(axis=0)


CLUSTERED = {
    family.__name__.replace("_", " "): family
    for family in (
        *(round_blobs, touching, unequal_sizes, thin_and_rotated, correlated, skewed, lopsided, heavy_tails, outliers),
        *(noise_columns, correlated_noise, blanks, mixed_types, only_categories, scores, wide, few_rows, many_clusters),
    )
}

UNCLUSTERED = {
    "uniform noise": _noise(lambda random, shape: random.random(shape)),
    "Gaussian noise": _noise(lambda random, shape: random.standard_normal(shape)),
    "log-normal noise": _noise(lambda random, shape: random.lognormal(size=shape)),
    "correlated Gaussian noise": _noise(_related),
    "correlated log-normal noise": _noise(lambda random, shape: np.exp(_related(random, shape))),
    "rotated uniform noise": _noise(lambda random, shape: random.random(shape) @ rotation(random, shape[1])),
    "heavy-tailed noise": _noise(
        lambda random, shape: _related(random, shape) / np.sqrt(random.chisquare(3, (shape[0], 1)))
    ),
    "scores with one factor": _noise(
        lambda random, shape: np.clip(np.round(random.normal(random.normal(6, 1.5, (shape[0], 1)), 1.5, shape)), 1, 10)
    ),
}
