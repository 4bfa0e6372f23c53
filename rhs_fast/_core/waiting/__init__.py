"""Kernels of the weighted ensemble that estimates waiting times."""
