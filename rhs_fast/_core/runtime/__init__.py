"""Threads, array checks, BLAS and extended-range numbers."""
