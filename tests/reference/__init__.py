"""Slow, literal transcriptions of the paper, against which the kernels are tested."""
