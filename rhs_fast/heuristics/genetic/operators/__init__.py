"""Selection, mutation and crossover. Each operator holds all of its own forms."""
