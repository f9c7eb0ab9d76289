"""Preparation as scikit-learn transformers."""
