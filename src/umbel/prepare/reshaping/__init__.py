"""Steps that choose, combine and reshape rows and columns."""
