"""The exact Markov chain of a finite population, and its solvers (§4.1, §4.2)."""
