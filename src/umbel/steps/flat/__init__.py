"""The work of the flat methods of `cluster`, and of `compare`."""
