"""One folder a feature. Its `__init__.py` declares the step, and imports no numerical library."""
