"""Algorithms: a heuristic, and the rule by which its draws replace the population."""
