"""The eigenvalues of G's differential at a fixed point."""
