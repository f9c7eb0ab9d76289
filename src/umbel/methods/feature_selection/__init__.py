"""Scores columns, and searches for the best subset of them."""
