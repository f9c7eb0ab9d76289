"""Classifiers whose fitted form is plain data."""
