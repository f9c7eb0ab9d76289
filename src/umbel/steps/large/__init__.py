"""Clusters and labels rows that stay where they are: on a server, on Spark, or in a file too large for memory."""
