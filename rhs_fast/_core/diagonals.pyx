# distutils: sources = csrc/diagonals.c
"""Stepping a chain whose matrix has few diagonals, with no Python between the generations."""

import numpy as np

cimport cython
cimport numpy as cnp

from rhs_fast._core.step cimport aligned, workspace
from rhs_fast._core.vectors cimport doubles

cnp.import_array()


cdef extern from "diagonals.h" nogil:
    int RHS_DIAGONAL_BLOCK

    ctypedef struct rhs_diagonals:
        const double* entries
        const double* columns
        ptrdiff_t size, count, offset

    void rhs_step_diagonals(const rhs_diagonals*, double*, double*, double*, ptrdiff_t)


cdef cnp.ndarray aligned_zeros(Py_ssize_t rows, Py_ssize_t length):
    cdef cnp.ndarray space = workspace(rows * length)
    array = space[aligned(space) - doubles(space):][:rows * length].reshape(rows, length)
    array[...] = 0
    return array


@cython.final
cdef class Diagonals:
    """Q[rows[k], ends[k]] = values[k]. `columns` has three weights for each state."""

    cdef rhs_diagonals q
    cdef cnp.ndarray entries, weights
    cdef Py_ssize_t states, margin

    def __init__(self, rows, ends, values, columns):
        gaps = rows - ends
        self.states = len(columns)
        self.q.offset = gaps.min(initial=0)
        self.q.count = gaps.max(initial=0) - self.q.offset + 1
        self.q.size = (self.states // RHS_DIAGONAL_BLOCK + 1) * RHS_DIAGONAL_BLOCK
        self.margin = (self.q.count // 8 + 1) * 8  # the diagonals include the main one
        self.entries = aligned_zeros(self.q.count, self.q.size)
        self.entries[gaps - self.q.offset, ends] = values
        self.weights = aligned_zeros(3, self.q.size)
        self.weights[:, :self.states] = columns.T
        self.q.entries, self.q.columns = doubles(self.entries), doubles(self.weights)

    def advance(self, x, Py_ssize_t steps):
        """x Q^steps, and the weighted sums after each step."""
        cdef cnp.ndarray sums = np.empty((steps, 3))
        cdef cnp.ndarray vectors = aligned_zeros(2, self.q.size + 2 * self.margin)
        cdef double* first = doubles(vectors) + self.margin
        cdef double* out = doubles(sums)
        law = vectors[0, self.margin:self.margin + self.states]
        law[:] = x
        with nogil:
            rhs_step_diagonals(&self.q, first, first + self.q.size + 2 * self.margin, out, steps)
        return law, sums
