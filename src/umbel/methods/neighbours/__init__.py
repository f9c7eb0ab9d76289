"""Nearest neighbours and minimum spanning trees, for every method that needs them."""
