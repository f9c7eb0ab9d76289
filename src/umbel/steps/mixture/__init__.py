"""Clustering by a mixture: the work of the `cluster` step with no method named."""
