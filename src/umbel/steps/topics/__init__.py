"""The work of the `texts` and `words` steps."""
