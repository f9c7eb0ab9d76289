"""Cuts numbers into bins, and groups the values of categories."""
