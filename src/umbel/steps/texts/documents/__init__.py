"""Feeds, lists of feeds, and text and HTML files."""
