"""The page of every clustering: its picture, levels, profiles and rows, which answer to each other."""
