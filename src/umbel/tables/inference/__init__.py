"""Infers each column's type from its text."""
