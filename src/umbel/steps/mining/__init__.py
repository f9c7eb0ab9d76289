"""Runs the mining steps: baskets, classify, forecast and outliers."""
