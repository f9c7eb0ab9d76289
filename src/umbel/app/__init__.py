"""The canvas: builds, runs and explores workflows in a browser."""
