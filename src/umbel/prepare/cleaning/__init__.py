"""Steps that tag faulty cells, fill blanks and smooth noise."""
