"""Partitions of the search space (§5.1)."""
