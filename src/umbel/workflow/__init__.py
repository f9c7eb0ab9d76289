"""Graphs of steps: the file, its checks, the runner and its cache, and exports."""
