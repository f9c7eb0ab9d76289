"""Renders a summary as terminal text or HTML. Computes nothing."""
