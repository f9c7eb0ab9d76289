"""The preparation steps. These are declarations; the work is in `umbel.prepare`."""
