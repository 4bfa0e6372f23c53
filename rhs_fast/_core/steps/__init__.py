"""Compiled heuristics: G, and products with its differential."""
