"""Eigenvalues of Q, and its stationary and quasi-stationary laws."""
