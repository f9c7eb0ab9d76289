"""Helpers for Arrow arrays."""
