"""The default method on rows that stay in a database, on Spark or in a large file."""
