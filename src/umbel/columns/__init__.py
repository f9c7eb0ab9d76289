"""What each column holds, its role in an analysis, and columns as arrays."""
