"""Generated tables whose columns are many readings of one thing: an image, a path or a spectrum.

A class is a pattern, and its rows are that pattern moved and bent. So they lie on a curved sheet, which graphs of
neighbours follow better than Gaussians do.
"""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline


def _paths(random, labels):
    """Row, step, axis. A class has a few styles of one stroke, and may share part of it with an earlier class."""
    k, knots, rows = labels.max() + 1, random.integers(4, 8), len(labels)
    strokes = random.uniform(-1, 1, (k, knots, 2))
    for label in range(1, k):
        is_shared = random.random(knots) < random.choice([0, 0.4, 0.7])
        strokes[label, is_shared] = strokes[random.integers(label), is_shared]
    styles = strokes[:, None] + random.normal(0, random.uniform(0.03, 0.2), (k, 3, knots, 2))
    points = styles[labels, random.choice(3, rows, p=random.dirichlet([4, 1, 0.5]))]
    points += random.normal(0, random.uniform(0.06, 0.2), points.shape) * random.lognormal(0, 0.3, (rows, 1, 1))
    points = points @ (np.eye(2) + random.normal(0, random.uniform(0.05, 0.18), (rows, 2, 2)))
    points += random.normal(0, random.uniform(0.01, 0.12), (rows, 1, 2))
    return CubicSpline(np.arange(knots), points, axis=1)(np.linspace(0, knots - 1, 30))


def _images(random, labels, side):
    paths, grid = _paths(random, labels), np.linspace(-1.3, 1.3, side)
    widths = random.uniform(0.13, 0.24) * random.lognormal(0, 0.15, (len(labels), 1, 1))
    across, down = (np.exp(-0.5 * np.square((paths[:, :, axis, None] - grid) / widths)) for axis in range(2))
    return np.tanh(down.transpose(0, 2, 1) @ across * random.uniform(0.3, 1))


def _pixels(random, labels):
    return np.round(
        _images(random, labels, random.integers(5, 14)).reshape(len(labels), -1) * random.choice([6, 16, 255])
    )


def _frequencies(random, labels):
    most = random.integers(4, 8)
    return np.abs(np.fft.fft2(_images(random, labels, 16)))[:, : 2 * most, :most].reshape(len(labels), -1)


def _filters(random, labels):
    pixels = _images(random, labels, 10).reshape(len(labels), -1)
    responses = (pixels - pixels.mean(axis=0)) @ random.standard_normal((100, random.integers(14, 90)))
    return responses if random.random() < 0.5 else np.abs(responses + responses.std(axis=0))


def _tracks(random, labels):
    return _paths(random, labels)[:, :: random.integers(1, 4)].reshape(len(labels), -1)


def _spectra(random, labels):
    k, rows, peaks = labels.max() + 1, len(labels), random.integers(4, 14)
    places = random.random(peaks) + random.normal(0, random.choice([0.002, 0.02]), (k, peaks))
    heights = random.lognormal(0, 0.6, peaks) * random.lognormal(0, random.uniform(0.25, 0.8), (k, peaks))
    places = places[labels] + random.normal(0, random.uniform(0.003, 0.03), (rows, 1))
    heights = heights[labels] * random.lognormal(0, 0.15, (rows, peaks)) * random.lognormal(0, 0.2, (rows, 1))
    steps = (np.linspace(0, 1, random.integers(20, 120)) - places[:, :, None]) / random.uniform(0.02, 0.06)
    values = (heights[:, :, None] * np.exp(-0.5 * steps**2)).sum(axis=1)
    return values + random.normal(0, random.uniform(0.02, 0.2), values.shape)


def signals(seed):
    random = np.random.default_rng([2031, seed])
    k = int(random.choice([2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20]))
    rows = min(k * int(np.exp(random.uniform(np.log(25), np.log(260)))), 2500)
    labels = np.append(np.arange(k), random.choice(k, rows - k, p=random.dirichlet([random.choice([5, 100])] * k)))
    readings = random.choice([_pixels, _frequencies, _filters, _tracks, _spectra], p=[0.3, 0.2, 0.2, 0.12, 0.18])
    return pd.DataFrame(readings(random, labels)).add_prefix("x"), labels
