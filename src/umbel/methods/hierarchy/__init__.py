"""Hierarchies, free or confined to a graph: building, cutting, scoring and refining them."""
