"""Heuristics on the classes of long strings, by formula."""
