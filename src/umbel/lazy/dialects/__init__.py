"""All that is particular to a dialect of SQL. Queries are written for DuckDB, and translated to the others."""
