"""Populations: the lattice, the multinomial law, sampling, sets and starts."""
