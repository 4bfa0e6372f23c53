"""Simulated annealing, beam search and evolution strategies."""
