"""The steps that prepare tables. Each folder declares its steps, beside their work."""
