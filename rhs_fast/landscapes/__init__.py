"""Fitness: tables, files and built-in functions; partitions of the search space."""
