"""Fitted preparation as data: what a model stores, and how it is replayed."""
