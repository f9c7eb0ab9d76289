"""Mixture models: one EM loop, its kernel, and the search for the best model."""
