"""Runs of a finite population, on counts or on strings."""
