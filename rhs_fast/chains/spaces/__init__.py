"""The states of a chain: every population of the lattice, or nodes that stand for them."""
