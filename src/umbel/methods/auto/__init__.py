"""From raw columns to clusters with no options: which columns, on what scale, how many clusters, and how sure."""
