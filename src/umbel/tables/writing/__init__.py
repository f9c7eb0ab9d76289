"""Makes rows ready for a format's writer."""
