"""Clustering by a hierarchy, with or without a map."""
