"""Turns results into plain data and Arrow arrays, and back, for the cache of a workflow."""
