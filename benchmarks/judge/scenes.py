"""Generated clusters of any shape, in two or three columns: curves, patches and blobs, side by side or nested."""

import numpy as np
from scipy.spatial import KDTree

from benchmarks.generated import rotation


def _curve(random, rows):
    """About one unit across."""
    t, kind = random.random(rows), random.integers(6)
    if kind < 2:  # a ring or an arc
        angles = t * (2 * np.pi if kind == 0 else random.uniform(2, 5))
        line = np.column_stack([np.cos(angles), np.sin(angles) * random.uniform(0.6, 1)])
    elif kind == 2:
        line = np.column_stack([2 * t - 1, 0 * t])
    elif kind == 3:
        line = np.column_stack([2 * t - 1, random.uniform(0.15, 0.5) * np.sin(t * random.uniform(4, 12))])
    elif kind == 4:
        line = np.column_stack([2 * t - 1, random.uniform(0.6, 1.5) * (2 * t - 1) ** 2 - 0.5])
    else:
        corners = np.cumsum(random.normal(0, 0.7, (random.integers(3, 6), 2)), axis=0)
        along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
        line = np.column_stack([np.interp(t * along[-1], along, cells) for cells in (corners - corners.mean(axis=0)).T])
    return line + _fuzz(random, (rows, 2)) * random.uniform(0.01, 0.09)


def _fuzz(random, shape):
    return random.standard_normal(shape) if random.random() < 0.6 else random.uniform(-1.7, 1.7, shape)


def _patch(random, rows):
    kind, square = random.integers(5), random.uniform(-1, 1, (rows, 2))
    if kind == 0:
        square = np.where(square.sum(axis=1, keepdims=True) > 0, -square, square)
    elif kind in (1, 2):
        angles = 2 * np.pi * random.random(rows)
        square = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(random.random((rows, 1)))
    elif kind == 3:
        square = random.normal(0, 0.4, (rows, 2))
    return square * [1, random.uniform(0.3, 1) if random.random() < 0.5 else 1] * random.uniform(0.3, 0.8)


def _scattered(random, sizes):
    """Each part is put down where it comes near the others without touching."""
    parts, curves, room = [], random.choice([0, 0.4, 0.9]), random.uniform(0.06, 0.35) * random.choice([1, 1, 1, 0.3])
    for size in sizes:
        part = (_curve if random.random() < curves else _patch)(random, size) @ rotation(random, 2)
        part *= random.uniform(0.6, 1.5)
        tree = parts and KDTree(np.vstack(parts))
        for attempt in range(200 if parts else 0):
            offset = random.normal(0, 0.3 + attempt * 0.04, 2)
            if np.quantile(tree.query(part[:150] + offset)[0], 0.01) > room:
                part = part + offset
                break
        parts.append(part)
    return parts


def _nested(random, sizes):
    """Rings, shells or frames around each other, often with a blob or several at the centre."""
    columns, width, norm = random.choice([2, 2, 2, 3]), random.uniform(0.02, 0.16), random.choice([2, 2, 2, np.inf])
    blobs, parts, is_open = min(random.choice([0, 1, 1, 2, 3]), len(sizes) - 1), [], random.random() < 0.25
    for place, size in enumerate(sizes):
        if place < blobs:
            centre = np.eye(columns)[0] * (place - (blobs - 1) / 2) * 1.3 / blobs
            parts.append(centre + _fuzz(random, (size, columns)) * random.uniform(0.1, 0.25) / blobs)
            continue
        directions = random.standard_normal((size, columns))
        directions[:, 1] = np.abs(directions[:, 1]) if is_open else directions[:, 1]
        directions /= np.linalg.norm(directions, norm, axis=1, keepdims=True)
        parts.append(directions * (place - blobs + 1.2 + width * _fuzz(random, (size, 1))))
    return parts


def _interlocked(random, sizes):
    """Spirals, moons, stripes, or rings in a chain."""
    kind, parts, k = random.integers(4), [], len(sizes)
    noise, turns, wave, evenness = (
        random.uniform(0.01, 0.11),
        random.uniform(0.6, 2),
        random.random(),
        random.uniform(0.5, 1),
    )
    for place, size in enumerate(sizes):
        t = random.random(size)
        if kind == 0:
            angles = (t**evenness * turns + 0.25) * 2 * np.pi
            part = np.column_stack([np.cos(angles + 2 * np.pi * place / k), np.sin(angles + 2 * np.pi * place / k)])
            part *= angles[:, None] * k / (2 * np.pi)
        elif kind == 1:
            sign = (-1) ** place
            part = np.column_stack(
                [np.cos(np.pi * t) + place * (1 + 0.15 * (k > 2)), sign * (np.sin(np.pi * t) - 0.25)]
            )
        elif kind == 2:
            part = np.column_stack([t * 4 * turns, place + (wave > 0.5) * wave * np.sin(t * 9 * wave)])
        else:
            part = np.zeros((size, 3))
            part[:, 0], part[:, 1 + place % 2] = (
                np.cos(2 * np.pi * t) + place * (1 + 0.35 * (k > 2)),
                np.sin(2 * np.pi * t),
            )
        parts.append(part + _fuzz(random, part.shape) * noise)
    return parts


def _touching(random, sizes):
    """Thin clusters that cross, discs that meet at a neck, or dense cores in a sparse cloud."""
    kind, parts, k = random.integers(4), [], len(sizes)
    width, overlap, start = random.uniform(0.02, 0.09), random.uniform(0.95, 1.12), np.zeros(2)
    for place, size in enumerate(sizes):
        if kind == 0:
            angle = np.pi * (place + random.uniform(-0.15, 0.15)) / k
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            parts.append(_fuzz(random, (size, 2)) * [1, width] @ turn + random.normal(0, 0.15, 2))
        elif kind == 1:
            spread, centre = (random.uniform(0.05, 0.16), random.normal(0, 0.7, 2)) if place else (1, 0)
            parts.append(centre + _fuzz(random, (size, 2)) * spread)
        else:
            radius, angles, heading = (
                (size / sizes.mean()) ** 0.5,
                2 * np.pi * random.random(size),
                random.uniform(-1, 1),
            )
            step = np.array([np.cos(heading), np.sin(heading)]) * radius * overlap * (1 if kind == 2 else 1.25)
            disc = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(random.random((size, 1))) * radius
            if kind == 3:  # A few of its rows make a bridge.
                few = max(size // 40, 2)
                disc[:few] = np.outer(random.uniform(0.75, 1, few) * random.choice([-1, 1], few), step)
            parts.append(start + step + disc)
            start = start + 2 * step
    return parts


def scene(random, rows):
    layout = random.choice([_scattered, _scattered, _scattered, _nested, _interlocked, _touching])
    k = min(
        int(random.choice([2, 2, 3, 3, 4, 5, 6, 8, 10] if layout is _scattered else [2, 2, 2, 3, 3, 4, 5])), rows // 50
    )
    sizes = 25 + random.multinomial(rows - 25 * k, random.dirichlet([random.choice([1.5, 5, 50])] * k))
    parts = layout(random, sizes)
    values, labels = np.vstack(parts), np.arange(k).repeat(sizes)
    if random.random() < 0.3:
        low, high = values.min(axis=0), values.max(axis=0)
        strays = random.uniform(
            1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, (int(rows * random.uniform(0.01, 0.2)), len(low))
        )
        values, labels = np.vstack([values, strays]), np.append(labels, np.full(len(strays), -1))
    return (values @ rotation(random, values.shape[1]) if random.random() < 0.5 else values), labels
