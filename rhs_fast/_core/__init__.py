"""Compiled kernels. Memory is the caller's, and no kernel keeps global state."""
