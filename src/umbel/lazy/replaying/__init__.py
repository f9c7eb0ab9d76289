"""Takes new rows through a fitted plan."""
