"""Longitude and latitude, in degrees, as points of the unit sphere."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError

EARTH_RADIUS_KM = 6371.0088


def checked_points(points: Floats, spherical: bool) -> Floats:
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 2:
        raise UmbelError("Points must be an array with a row for each place and two columns.")
    if not np.isfinite(points).all():
        raise UmbelError("A coordinate is blank or infinite.")
    if spherical and (np.abs(points[:, 1]) > 90 + 1e-6).any():
        raise UmbelError("A latitude is beyond 90 degrees. Points on the sphere are longitude, then latitude.")
    return points


def unit_vectors(points: Floats) -> Floats:
    lon, lat = np.radians(points).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def degrees_of(vectors: Floats) -> Floats:
    x, y, z = vectors.T
    return np.asarray(np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])))


def normalised(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def embedded(points: Floats, spherical: bool) -> Floats:
    """Coordinates in which straight-line distances have the same order as true ones."""
    return unit_vectors(points) if spherical else points


def kilometres(chords: Floats) -> Floats:
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1)))


def frame_at(centre: Floats) -> Floats:
    """Rows that point east, north and up at a place."""
    lon = np.arctan2(centre[1], centre[0])
    east = np.array([-np.sin(lon), np.cos(lon), 0.0])
    return np.array([east, np.cross(centre, east), centre])


def longitude_span(longitudes: Floats) -> tuple[float, float]:
    """The west end, from 0 to 360, and the width of the shortest stretch that holds every longitude."""
    ordered = np.sort(longitudes % 360)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    widest = int(gaps.argmax())
    return float(ordered[widest]), max(float(360 - gaps[widest]), 0.0)
