"""The work of `discretise` and `features`, which keep what matters for a class."""
