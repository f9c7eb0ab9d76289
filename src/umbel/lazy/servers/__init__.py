"""Engines that hold tables of their own: PostgreSQL and Spark."""
