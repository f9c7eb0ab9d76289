"""Samples and partitions."""
