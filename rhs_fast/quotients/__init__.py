"""Compatibility and coarser heuristics (§5)."""
