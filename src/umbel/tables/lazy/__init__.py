"""Tables as queries: the SQL that they are written in, and the engine that runs it."""
