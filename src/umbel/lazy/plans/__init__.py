"""Fitted preparation as data: what a model stores."""
