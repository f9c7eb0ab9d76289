"""The work of the `views` step."""
