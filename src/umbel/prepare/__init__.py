"""From a table's columns to the arrays that a method fits, as a recipe that can be saved."""
