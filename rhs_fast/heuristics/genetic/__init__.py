"""The simple genetic algorithm (§3.3) and the Wright-Fisher model."""
