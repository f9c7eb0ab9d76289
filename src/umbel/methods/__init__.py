"""Algorithms on arrays. Nothing here knows SQL, files or HTML."""
