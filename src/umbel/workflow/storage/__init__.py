"""Packs results for the cache."""
