# distutils: sources = csrc/chains/diagonals.c
"""Stepping a chain whose matrix has few diagonals, with no Python between the generations."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles, integers

from rhs_fast._core.chains.elimination import aligned_zeros

cnp.import_array()


cdef extern from "chains/diagonals.h" nogil:
    enum:
        BLOCK "RHS_DIAGONAL_BLOCK"

    ctypedef struct rhs_diagonals:
        const double* entries
        const int64_t* first
        const int64_t* last
        const int64_t* origins
        const double* columns
        ptrdiff_t size, count, offset
        double floor

    void rhs_step_diagonals(const rhs_diagonals*, double*, double*, double*, ptrdiff_t)


@cython.final
cdef class Diagonals:
    """Q[rows[k], ends[k]] = values[k]. `columns` has three weights for each state.

    A state's mass is dropped once it falls to `floor`.
    """

    cdef rhs_diagonals q
    cdef cnp.ndarray entries, blocks, weights
    cdef Py_ssize_t states, margin

    def __init__(self, rows, ends, values, columns, double floor=0):
        gaps = rows - ends
        self.states, self.q.floor = len(columns), floor
        self.q.offset = gaps.min(initial=0)
        self.q.count = gaps.max(initial=0) - self.q.offset + 1
        self.q.size = (self.states // BLOCK + 1) * BLOCK
        self.margin = (self.q.count // 8 + 1) * 8  # the diagonals include the main one
        self.store(plain(gaps - self.q.offset, cnp.NPY_INT64), plain(ends, cnp.NPY_INT64),
                   plain(values, cnp.NPY_DOUBLE))
        self.weights = aligned_zeros(3 * self.q.size).reshape(3, -1)
        self.weights[:, :self.states] = columns.T
        self.q.columns = doubles(self.weights)

    cdef store(self, cnp.ndarray diagonals, cnp.ndarray ends, cnp.ndarray values):
        cdef Py_ssize_t blocks = self.q.size // BLOCK, total = 0, b, k
        self.blocks = np.repeat(np.array([self.q.count, 0, 0], np.int64), blocks)
        cdef int64_t* first = integers(self.blocks)
        cdef int64_t* last = first + blocks
        cdef int64_t* origins = last + blocks
        cdef const int64_t* d = integers(diagonals)
        cdef const int64_t* j = integers(ends)
        for k in range(len(values)):
            b = j[k] // BLOCK
            first[b], last[b] = min(first[b], d[k]), max(last[b], d[k] + 1)
        for b in range(blocks):
            origins[b], total = total - first[b], total + max(last[b] - first[b], 0)
        self.entries = aligned_zeros(total * BLOCK)
        cdef double* entries = doubles(self.entries)
        for k in range(len(values)):
            entries[(origins[j[k] // BLOCK] + d[k]) * BLOCK + j[k] % BLOCK] = doubles(values)[k]
        self.q.entries, self.q.first, self.q.last, self.q.origins = entries, first, last, origins

    def advance(self, x, Py_ssize_t steps):
        """x Q^steps, and the weighted sums after each step."""
        cdef cnp.ndarray sums = np.empty((steps, 3))
        cdef cnp.ndarray vectors = aligned_zeros(2 * (self.q.size + 2 * self.margin))
        cdef double* first = doubles(vectors) + self.margin
        cdef double* out = doubles(sums)
        law = vectors[self.margin:self.margin + self.states]
        law[:] = x
        with nogil:
            rhs_step_diagonals(&self.q, first, first + self.q.size + 2 * self.margin, out, steps)
        return law, sums
