"""Generated tables like those that people bring, for fitting the judge. Those without clusters have one label.

A table starts as latent values with known groups. It is then dressed: skewed, rounded, counted, piled on zero, blanked,
and joined by columns that are irrelevant or only restate others.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.generated import centres, rotation
from benchmarks.judge.scenes import scene


def _between(random, low, high):
    return int(np.exp(random.uniform(np.log(low), np.log(high + 1))))


def _labels(random, rows, k):
    shares = random.dirichlet([random.choice([0.5, 2, 6, 40])] * k)
    least = min(max(5, rows // random.choice([60, 200])), rows // k)
    return np.arange(k).repeat(least + random.multinomial(rows - least * k, shares))


def _noise(random, shape):
    kind = random.choice(["normal", "heavy", "lopsided", "flat"], p=[0.6, 0.17, 0.15, 0.08])
    if kind == "heavy":
        degrees = random.uniform(2.5, 8)
        return random.standard_normal(shape) / np.sqrt(random.chisquare(degrees, (shape[0], 1)) / degrees)
    if kind == "lopsided":
        power = random.uniform(1.2, 5)
        return (random.gamma(power, size=shape) - power) / power**0.5
    return random.standard_normal(shape) if kind == "normal" else random.uniform(-1.7, 1.7, shape)


def _usual_k(random, rows):
    return int(min(random.choice([2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 10]), max(rows // 14, 2)))


def blobs(random, rows):
    k, columns = _usual_k(random, rows), _between(random, 1 if random.random() < 0.15 else 2, 24)
    labels, gap = _labels(random, rows, k), random.uniform(2.2, 7.5)
    middles, noise = centres(random, k, columns, gap), _noise(random, (rows, columns))
    if k > 2 and random.random() < 0.2:  # Some clusters lie much further off than the rest.
        middles += centres(random, 2, columns, gap * random.uniform(1, 3))[random.integers(2, size=k)]
    shape = random.choice(["round", "axes", "own", "thin", "sized"])
    for label in range(k if shape != "round" else 0):
        spreads = np.exp(random.normal(0, 0.3, columns)) if shape != "sized" else np.exp(random.normal(0, 0.45))
        if shape == "thin":
            spreads = np.append(random.uniform(1.5, 3.5), random.uniform(0.15, 0.6, columns - 1))
        noise[labels == label] *= spreads
        if shape in ("own", "thin"):
            noise[labels == label] @= rotation(random, columns)
    values = middles[labels] + noise
    if columns > 2 and random.random() < 0.35:  # Factors, such as size, that move many columns at once.
        loadings = random.normal(random.choice([0, 1]), 0.5, (random.integers(1, 3), columns))
        values += random.standard_normal((rows, len(loadings))) @ loadings * np.exp(random.uniform(-0.5, 2.8))
    return values, labels


def many_blobs(random, rows):
    rows, columns = max(rows, _between(random, 600, 4000)), int(random.choice([2, 2, 2, 3, 5, 10, 20]))
    k, gap = min(_between(random, 9, 130), rows // 25), random.uniform(3, 8)
    middles, side = np.zeros((1, columns)), gap * k ** (1 / columns) * random.uniform(0.55, 0.9)
    while len(middles) < k:
        trial, side = random.uniform(-side, side, columns), side * 1.0005
        if np.linalg.norm(middles - trial, axis=1).min() > gap:
            middles = np.vstack([middles, trial])
    labels = random.choice(k, rows, p=random.dirichlet([random.choice([4, 100])] * k))
    spreads = np.exp(random.normal(0, random.choice([0.01, 0.2]), (k, columns)))
    return middles[labels] + random.standard_normal((rows, columns)) * spreads[labels], labels


def sheets(random, rows):
    """Like images or signals: each class is a bent sheet in many columns, often in a few styles."""
    rows, k = max(rows, 200), int(random.choice([2, 3, 4, 5, 6, 8, 10, 10, 12, 15]))
    columns, inner, own = _between(random, 12, 150), _between(random, 6, 24), random.integers(2, 7)
    labels, latent = random.integers(k, size=rows), np.empty((rows, inner))
    middles = random.normal(0, random.uniform(0.35, 1.1), (k, inner))
    for label in range(k):
        size, styles = (labels == label).sum(), random.normal(0, 0.45, (random.choice([1, 1, 2, 3]), inner))
        t = random.standard_normal((size, own)) * 0.8 ** np.arange(own)
        bent = np.hstack([t, np.sin(t @ random.standard_normal((own, own)))]) @ random.normal(0, 0.4, (2 * own, inner))
        latent[labels == label] = middles[label] + styles[random.integers(len(styles), size=size)] + bent
    values = latent @ (random.standard_normal((inner, columns)) * np.arange(1, inner + 1)[:, None] ** -0.3)
    values = values / values.std() + random.normal(0, random.uniform(0.1, 0.8), values.shape)
    return np.clip(values, 0, 2) if random.random() < 0.3 else values, labels


def topics(random, rows):
    """Like sentence vectors: a few broad topics, each with many small stories, in much noise."""
    rows, k, columns = max(rows, 150), int(random.choice([2, 3, 4, 5, 6, 8, 12, 20])), _between(random, 48, 200)
    stories, spreads = k * random.integers(3, 30), np.arange(1, columns + 1) ** -random.uniform(0.15, 0.5)
    story = random.choice(stories, rows, p=random.dirichlet([1.5] * stories))
    values = random.normal(0, random.uniform(0.17, 0.45), (k, columns))[story % k] + random.standard_normal(
        (rows, columns)
    )
    values = (values + random.normal(0, random.uniform(0.15, 0.5), (stories, columns))[story]) * spreads
    return values @ rotation(random, columns), story % k


def few_rows_many_columns(random, rows):
    rows, columns = _between(random, 25, 150), _between(random, 40, 280)
    labels = _labels(random, rows, k := int(random.integers(2, 5)))
    middles = random.normal(0, random.uniform(0.6, 1.5), (k, columns)) * (
        random.random(columns) < random.uniform(0.1, 0.5)
    )
    return middles[labels] + random.standard_normal((rows, columns)), labels


def no_clusters(random, rows):
    columns, kind = _between(random, 1, 12 if random.random() < 0.85 else 100), random.integers(8)
    shape = rows, columns
    values = random.random(shape) * 3.4 if kind < 2 else random.standard_normal(shape)
    if kind == 1:
        values = values @ rotation(random, columns)
    elif kind in (3, 4):
        values = values @ random.standard_normal((columns, columns))
    elif kind > 4:
        loadings = random.normal(random.choice([0, 1]), random.choice([0.05, 0.6]), (random.integers(1, 6), columns))
        values += random.standard_normal((rows, len(loadings))) @ loadings
    if kind == 2 and random.random() < 0.4:
        values = random.poisson(random.uniform(0.5, 6), shape) if random.random() < 0.4 else np.exp(values)
    elif kind > 1 and random.random() < 0.2:
        values /= np.sqrt(random.chisquare(random.uniform(2.5, 8), (rows, 1)))
    return values, np.zeros(rows, int)


def _as_category(random, scores, levels):
    cuts = np.quantile(scores, np.sort(random.uniform(0.1, 0.9, levels - 1)))
    return np.array(list("abcdefghijkl"))[random.permutation(levels)][np.searchsorted(cuts, scores)]


def _class_category(random, labels, loyalty):
    levels, k = int(random.choice([2, 2, 2, 3, 3, 4, 5, 8])), labels.max() + 1
    shares = (1 - loyalty) * random.dirichlet([4] * levels) + loyalty * np.eye(levels)[random.integers(levels, size=k)]
    codes = (random.random((len(labels), 1)) > shares.cumsum(axis=1)[labels, :-1]).sum(axis=1)
    return np.array(list("abcdefgh"))[codes]


def _dressed_column(random, z, style):
    if style == "skewed":
        return np.exp(z * random.uniform(0.4, 1.3))
    if style == "count":
        return random.poisson(np.exp(np.clip(z, -4, 4) * random.uniform(0.6, 1.1) + random.uniform(-0.3, 3)))
    if style == "rounded":
        return np.round(z * random.uniform(2, 8))
    if style == "zeros":
        return np.exp(z * random.uniform(0.3, 1)) * (random.random(len(z)) > random.uniform(0.08, 0.5))
    if style == "floor":
        return np.maximum(z - np.quantile(z, random.uniform(0.08, 0.5)), 0) ** random.uniform(1, 2)
    if style == "cap":
        return np.minimum(z, np.quantile(z, random.uniform(0.72, 0.97)))
    return _as_category(random, z, random.integers(2, 5)) if style == "category" else z


def _dressed(random, values, labels):
    rows, width = values.shape
    z = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    manner = random.choice(
        ["plain", "skewed", "scores", "counts", "business", "categories", "piled"],
        p=[0.36, 0.15, 0.11, 0.05, 0.21, 0.04, 0.08],
    )
    if manner == "scores" and width > 2:
        top = random.choice([4, 5, 5, 6, 7, 10])
        columns = list(
            np.clip(np.round(z * top / random.uniform(3, 5) + top * random.uniform(0.45, 0.7, width)), 1, top).T
        )
    elif manner == "business":
        styles = ["plain", "skewed", "count", "rounded", "zeros", "floor", "cap", "category"]
        columns = [
            _dressed_column(random, cells, random.choice(styles, p=[0.25, 0.25, 0.1, 0.16, 0.05, 0.07, 0.04, 0.08]))
            for cells in z.T
        ]
    else:
        style = {"skewed": "skewed", "counts": "count", "categories": "category" if width > 4 else ""}.get(manner)
        style = random.choice(["zeros", "floor", "cap", "cap"]) if manner == "piled" else style
        columns = [_dressed_column(random, cells, style) for cells in z.T]
    if width > 3 and rows > 300 and random.random() < 0.07:  # Rows of one store or week share most of their cells.
        leaders, shared = random.permutation(rows)[: _between(random, 20, 250)], random.random(width) < 0.8
        apart = cdist(z, z[leaders]) + 1e3 * (labels[:, None] != labels[leaders])
        columns = [
            cells[leaders[apart.argmin(axis=1)]] if own else cells for cells, own in zip(columns, shared, strict=True)
        ]
    if random.random() < 0.2:
        draws = [random.standard_normal, random.random, lambda size: random.lognormal(size=size)]
        columns += [random.choice(draws)(rows) for _ in range(_between(random, 1, 30))]
    if random.random() < 0.1:
        related = random.standard_normal((rows, 2)) @ random.standard_normal((2, random.integers(2, 9)))
        columns += list((related + random.normal(0, 0.5, related.shape)).T)
    if random.random() < (0.7 if manner in ("business", "scores") else 0.12):  # Such as sex, region or a flag.
        for _ in range(random.integers(1, 6)):
            driver = z[:, random.integers(width)] * random.choice([0, 0.3, 0.8]) + random.standard_normal(rows)
            columns.append(_as_category(random, driver, random.choice([2, 2, 2, 3, 4, 6])))
            if random.random() < 0.25:
                columns.append(_as_category(random, driver + random.normal(0, 0.6, rows), random.integers(2, 5)))
    if labels.max() and random.random() < (0.35 if manner == "business" else 0.15):
        loyalty = random.uniform(0.3, 0.85)
        columns += [_class_category(random, labels, loyalty) for _ in range(random.integers(1, 8))]
    if random.random() < 0.08:
        columns.append(np.round(z[:, 0] * 5 + random.normal(0, random.choice([0.01, 0.7]), rows), 1))
    frame = pd.DataFrame({f"x{place}": cells for place, cells in enumerate(columns)})
    numbers = frame.select_dtypes("float").columns
    if random.random() < 0.12 and len(numbers):
        is_stray = random.random(rows) < random.uniform(0.005, 0.06)
        spans = frame[numbers].abs().max().to_numpy() * random.uniform(1, 3)
        frame.loc[is_stray, numbers] = random.uniform(-1, 1, (is_stray.sum(), len(numbers))) * spans
        labels = np.where(is_stray & (labels.max() > 0), -1, labels)
    if random.random() < 0.12 and width > 2:
        frame = frame.mask(random.random(frame.shape) < random.uniform(0.02, 0.25))
    repeats = random.integers(rows, size=rows // 5 if random.random() < 0.05 else 0)
    return pd.concat([frame, frame.iloc[repeats]], ignore_index=True), np.append(labels, labels[repeats])


def _latent_classes(random, rows):
    labels, loyalty = _labels(random, rows, min(_usual_k(random, rows), 7)), random.uniform(0.4, 0.85)
    labels *= random.random() > 0.15
    return pd.DataFrame(
        {f"c{n}": _class_category(random, labels, loyalty) for n in range(_between(random, 4, 40))}
    ), labels


def table(seed):
    """Its kind, its frame and its labels. The method sees at most 4,000 rows of any table, so none is longer."""
    random = np.random.default_rng([2027, seed])
    kinds = [blobs, scene, no_clusters, sheets, many_blobs, topics, few_rows_many_columns, _latent_classes]
    kind = random.choice(kinds, p=[0.35, 0.26, 0.22, 0.05, 0.04, 0.025, 0.015, 0.04])
    rows = (
        _between(random, 12, 150)
        if random.random() < 0.2
        else _between(random, 150, 1500 if random.random() < 0.7 else 4000)
    )
    values, labels = kind(random, max(rows, _between(random, 150, 1500)) if kind is scene else rows)
    if kind is _latent_classes:
        return "classes", values, labels
    if kind is blobs or (kind is no_clusters and random.random() < 0.75) or (kind is scene and random.random() < 0.06):
        return kind.__name__, *_dressed(random, values, labels)
    return kind.__name__, pd.DataFrame(values).add_prefix("x"), labels


def records(seed):
    """Like patients or applicants: a few broad classes that overlap, each a little different in many columns.

    The columns are of every kind, and have structure of their own that the classes do not explain.
    """
    random = np.random.default_rng([2029, seed])
    rows, width = _between(random, 30, 1200), _between(random, 4, 30)
    k = int(min(random.choice([2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6]), rows // 12))
    labels = random.choice(k, rows, p=0.08 + (1 - 0.08 * k) * random.dirichlet([4] * k))
    loadings = (
        random.choice([-1, 1], width) * random.gamma(2, 0.5, width) * (random.random(width) < random.uniform(0.5, 1))
    )
    loadings[:3] += 0.5 * np.sign(loadings[:3] + 1e-9)
    steps = np.outer(np.cumsum(random.uniform(0.6, 1.4, k)), loadings / np.linalg.norm(loadings))
    middles = steps + random.normal(0, random.choice([0.1, 0.3, 0.7]) / width**0.5, (k, width))
    within = np.outer(random.standard_normal(rows), loadings / np.linalg.norm(loadings)) * random.uniform(0, 1.2)
    factors = random.normal(0, random.uniform(0.2, 0.9), (random.integers(1, 5), width))
    within += random.standard_normal((rows, len(factors))) @ (factors * (random.random(factors.shape) < 0.5))
    within += _noise(random, (rows, width))
    for _ in range(random.choice([0, 0, 1, 2, 3])):  # A few columns have a split of their own.
        own = random.permutation(width)[: random.integers(1, 3)]
        within[:, own] += np.outer(random.random(rows) < random.uniform(0.05, 0.5), random.normal(0, 3, len(own)))
    spreads = np.exp(np.arange(k) / (k - 1) * random.choice([0, 0.4, 0.8]) * random.choice([-1, 1]))
    values = middles[labels] * random.uniform(2.6, 5.5) + within * (spreads / spreads.mean())[labels, None]
    z = (values - values.mean(axis=0)) / values.std(axis=0)
    styles = ["plain", "skewed", "count", "rounded", "floor", "cap", "category"]
    shares = random.dirichlet(np.array([2, 2, 0.5, 1, 0.6, 0.15, random.choice([0.05, 1, 5])]))
    columns = [_dressed_column(random, cells, random.choice(styles, p=shares)) for cells in z.T]
    return pd.DataFrame({f"x{place}": cells for place, cells in enumerate(columns)}), labels


def effects(seed):
    """The class is one cause among several, and each column is some way down a random chain of their effects."""
    random = np.random.default_rng([2032, seed])
    rows, width, nodes = _between(random, 30, 1500), _between(random, 3, 36), _between(random, 4, 24)
    labels = _labels(random, rows, k := _usual_k(random, rows))
    causes = _noise(random, (rows, random.integers(2, 7)))
    causes *= np.exp(random.normal(0, random.choice([0.05, 0.3]), (k, causes.shape[1])))[labels]
    layer = causes + centres(random, k, causes.shape[1], random.uniform(1.8, 4.5))[labels]
    bends, readings = [np.tanh, lambda z: np.logaddexp(0, 2 * z), lambda z: np.exp(z.clip(-4, 4) / 2), np.positive], []
    for _ in range(random.integers(1, 4)):
        links = random.standard_normal((layer.shape[1], nodes)) * (random.random((layer.shape[1], nodes)) < 0.6)
        layer = layer @ links + random.normal(0, 0.01, (rows, nodes))
        layer = (layer - layer.mean(axis=0)) / layer.std(axis=0) + random.normal(0, 0.5, nodes)
        layer += random.standard_normal(layer.shape) * random.uniform(0.05, 0.6) * random.lognormal(0, 0.5, nodes)
        readings += list((layer := np.column_stack([random.choice(bends)(cells) for cells in layer.T])).T)
    shares = random.dirichlet([6, 1, 0.5, random.choice([0.05, 0.5, 4])])
    styles = random.choice(["plain", "rounded", "floor", "category"], width, p=shares)
    chosen = (readings[place] for place in random.permutation(len(readings)))
    columns = [
        _dressed_column(random, (z - z.mean()) / z.std(), style) for z, style in zip(chosen, styles, strict=False)
    ]
    return pd.DataFrame({f"x{place}": cells for place, cells in enumerate(columns)}), labels


def shapes(seed):
    """More scenes, which vary more than any other kind."""
    random = np.random.default_rng([2033, seed])
    values, labels = scene(random, _between(random, 150, 2000))
    return pd.DataFrame(values).add_prefix("x"), labels


def lures(seed):
    """One group in a few columns, bent in the ways that most often pass for clusters."""
    random = np.random.default_rng([2030, seed])
    rows, width = _between(random, 40, 2500), int(random.choice([1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8]))
    kind = random.choice(
        ["flat", "cap", "floor", "zeros", "skewed", "ratio", "heavy"], p=[0.17, 0.2, 0.12, 0.08, 0.22, 0.11, 0.1]
    )
    mixing = random.standard_normal((width, width)) if random.random() < 0.5 else np.eye(width) + random.uniform(0, 1)
    z = random.standard_normal((rows, width)) @ mixing
    z /= z.std(axis=0)
    if kind == "flat":
        values = random.random((rows, width)) @ (rotation(random, width) if random.random() < 0.4 else np.eye(width))
    elif kind == "ratio":
        steps = random.integers(1, random.integers(5, 12), (rows, 1))
        values = np.hstack([np.exp(z / 2) / steps ** random.choice([0, 1]), steps])
    elif kind == "heavy":
        degrees = random.uniform(2, 5)
        values = z / np.sqrt(random.chisquare(degrees, (rows, 1))) if seed % 2 else random.standard_t(degrees, z.shape)
    else:
        values = np.column_stack([_dressed_column(random, cells, kind) for cells in z.T])
    values = values if random.random() < 0.6 else np.round(values / values.std(axis=0) * random.uniform(10, 150)) / 10
    return pd.DataFrame(values).add_prefix("x"), np.zeros(rows, int)


def variant(seed, frame, truths):
    """Some of a public table's classes, rows and columns."""
    random, truth = np.random.default_rng([2028, seed]), truths[0]
    classes = random.permutation(truth.max() + 1)
    if len(classes) > 2 and random.random() < 0.65:
        classes = classes[: random.integers(2, min(len(classes), 12) + 1)]
    rows = random.permutation(np.flatnonzero(np.isin(truth, [-1, *classes])))
    rows = rows[: max(min(int(len(rows) * random.uniform(0.4, 1)), _between(random, 300, 2500)), 60)]
    width = frame.shape[1]
    columns = random.permutation(width)[: max(int(width * random.uniform(0.35, 1.3)), 3)]
    frame = frame.iloc[rows, columns]
    if width <= 3 and random.random() < 0.5:
        frame = pd.DataFrame(frame.to_numpy() @ rotation(random, width)).add_prefix("x")
    return frame, [labels[rows] for labels in truths if len(set(labels[rows]) - {-1}) > 1] or [truth[rows]]
