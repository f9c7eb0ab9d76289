"""What the `profile` step does, and the result that it returns."""
