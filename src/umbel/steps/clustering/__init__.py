"""What the `cluster` and `assign` steps do, and the results that they return."""
