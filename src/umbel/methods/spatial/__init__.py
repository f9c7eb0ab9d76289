"""Which places are neighbours: on the plane and on the sphere, for points and for polygons."""
