"""The lattice of populations, the multinomial law, and sampling from it."""
