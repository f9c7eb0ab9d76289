"""The default method of `cluster`, and the textbook mixture."""
