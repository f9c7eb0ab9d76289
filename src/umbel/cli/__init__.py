"""The command line, generated from the step declarations."""
