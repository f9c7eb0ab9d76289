"""Delaunay triangulation by insertion and edge flips (Lawson, 1977), in random rounds of growing size.

Qhull takes twice the memory on a regular grid, more than quadratic time on a circle, and drops points that are close
together when others are far away. Here coordinates are integers, so that the side of a line on which a point lies is
exact, and an edge is flipped only when rounding cannot be the reason. Both keep the mesh valid for any input.
"""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined
from umbel.methods.neighbours.kdtree import kd_tree

# Four extra sites enclose the rest, close every cell, and give collinear sites a triangulation. They are further from
# the sites' bounding rectangle than it is across, so they change nothing inside it.
_GUARDS = 4.0 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_UNIT = 2.0**52
_SURE_AREA = 2.0**61  # well above the rounding error of a product of two differences, and within 64 bits
_ROUNDING = 1e-14


def triangulate(sites: Floats) -> tuple[Ints, Ints, Floats]:
    """For sites within -1 and 1: each triangle's sites, the triangle opposite each (or -1), and its circle's centre.

    Numbers past the last site are guards. A site that rounds to the same place as another is left out.
    """
    size = len(sites)
    points = np.rint(np.vstack([sites, _GUARDS]) * _UNIT).astype(np.int64)
    order = kd_tree(sites).rows
    rounds = np.random.default_rng(0).geometric(0.75, size).astype(np.int8)
    order = order[np.argsort(-rounds, kind="stable")].astype(np.int32)
    triangles, across = np.empty((2, 2 * size + 2, 3), np.int32)
    triangles[:2] = size + np.array([[0, 1, 2], [0, 2, 3]])
    across[:2] = [[-1, 1, -1], [-1, -1, 0]]
    centres = np.empty((len(triangles), 2))
    count = _build(points, order, triangles, across, np.empty(size + 8, np.int32), centres)
    return triangles[:count], across[:count], centres[:count]


@inlined
def _area(points: Ints, a: int, b: int, c: int) -> float:
    """Twice the signed area, with the right sign. A small one is exact in integers, whose overflows cancel."""
    bx, by = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
    cx, cy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
    rough = float(bx) * float(cy) - float(by) * float(cx)
    if abs(rough) > _SURE_AREA:
        return rough
    return float(np.int64(np.uint64(bx) * np.uint64(cy) - np.uint64(by) * np.uint64(cx)))


@inlined
def _surely_in_circle(points: Ints, a: int, b: int, c: int, d: int) -> bool:
    ax, ay = float(points[a, 0] - points[d, 0]), float(points[a, 1] - points[d, 1])
    bx, by = float(points[b, 0] - points[d, 0]), float(points[b, 1] - points[d, 1])
    cx, cy = float(points[c, 0] - points[d, 0]), float(points[c, 1] - points[d, 1])
    aa, bb, cc = ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy
    value = aa * (bx * cy - cx * by) + bb * (cx * ay - ax * cy) + cc * (ax * by - bx * ay)
    terms = aa * (abs(bx * cy) + abs(cx * by)) + bb * (abs(cx * ay) + abs(ax * cy)) + cc * (abs(ax * by) + abs(bx * ay))
    return value > _ROUNDING * terms


@inlined
def _set(rows: Ints, row: int, a: int, b: int, c: int) -> None:
    rows[row, 0], rows[row, 1], rows[row, 2] = a, b, c


@inlined
def _repoint(across: Ints, triangle: int, old: int, new: int) -> None:
    if triangle >= 0:
        for side in range(3):
            if across[triangle, side] == old:
                across[triangle, side] = new


@compiled
def _build(points: Ints, order: Ints, triangles: Ints, across: Ints, stack: Ints, centres: Floats) -> int:
    count, t, state = 2, 0, 1
    for index in range(len(order)):
        p = int(order[index])
        # Walk to the triangle that holds the site. Trying the sides from a random one rules out going in circles.
        arrived = False
        while not arrived:
            state = state * 48271 % 2147483647
            arrived = True
            for turn in range(3):
                side = (state + turn) % 3
                if _area(points, triangles[t, (side + 1) % 3], triangles[t, (side + 2) % 3], p) < 0:
                    t, arrived = across[t, side], False
                    break
        repeated = False
        for side in range(3):
            repeated |= points[triangles[t, side], 0] == points[p, 0] and points[triangles[t, side], 1] == points[p, 1]
        if repeated:
            continue

        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        _set(triangles, t, p, b, c)
        _set(triangles, count, p, c, a)
        _set(triangles, count + 1, p, a, b)
        _repoint(across, across[t, 1], t, count)
        _repoint(across, across[t, 2], t, count + 1)
        _set(across, count, across[t, 1], count + 1, t)
        _set(across, count + 1, across[t, 2], t, count)
        _set(across, t, across[t, 0], count, count + 1)
        stack[0], stack[1], stack[2] = t, count, count + 1
        count, waiting = count + 2, 3

        # Every triangle on the stack starts at the new site. One with no area means that the site lies on its edge.
        while waiting:
            waiting -= 1
            t = stack[waiting]
            u = across[t, 0]
            if u < 0:
                continue
            side = 0 if across[u, 0] == t else 1 if across[u, 1] == t else 2
            a, b, d = triangles[t, 1], triangles[t, 2], triangles[u, side]
            if _surely_in_circle(points, p, a, b, d) or _area(points, p, a, b) == 0:
                beyond_a, beyond_b = across[u, (side + 1) % 3], across[u, (side + 2) % 3]
                _repoint(across, beyond_a, u, t)
                _repoint(across, across[t, 1], t, u)
                _set(triangles, t, p, a, d)
                _set(triangles, u, p, d, b)
                _set(across, u, beyond_b, across[t, 1], t)
                _set(across, t, beyond_a, u, across[t, 2])
                stack[waiting], stack[waiting + 1] = t, u
                waiting += 2

    for t in range(count):
        # From the corner between the two shorter sides, which loses the fewest digits.
        widest, longest = 0, 0.0
        for side in range(3):
            b, c = triangles[t, (side + 1) % 3], triangles[t, (side + 2) % 3]
            length = float(points[b, 0] - points[c, 0]) ** 2 + float(points[b, 1] - points[c, 1]) ** 2
            if length > longest:
                widest, longest = side, length
        a, b, c = triangles[t, widest], triangles[t, (widest + 1) % 3], triangles[t, (widest + 2) % 3]
        bx, by = float(points[b, 0] - points[a, 0]), float(points[b, 1] - points[a, 1])
        cx, cy = float(points[c, 0] - points[a, 0]), float(points[c, 1] - points[a, 1])
        bb, cc, area = bx * bx + by * by, cx * cx + cy * cy, 2 * _area(points, a, b, c)
        centres[t, 0] = (points[a, 0] + (cy * bb - by * cc) / area) / _UNIT
        centres[t, 1] = (points[a, 1] + (bx * cc - cx * bb) / area) / _UNIT
    return count
