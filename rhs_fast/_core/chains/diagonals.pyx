# distutils: sources = csrc/chains/diagonals.c
"""Stepping a chain whose matrix has few diagonals, with no Python between the generations."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, stopped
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


ctypedef struct Mean:
    double weight, a, b, c


cdef inline void add_row(Mean* mean, double weight, const double* row) noexcept nogil:
    mean.weight, mean.a = mean.weight + weight, mean.a + weight * row[0]
    mean.b, mean.c = mean.b + weight * row[1], mean.c + weight * row[2]


def binomial_means(cnp.ndarray record, cnp.ndarray trials, double rate, double floor):
    """For each number of trials, the mean of row k of `record`, where k is binomial at `rate`.

    There are three columns, and the last row stands for all later ones. Weights are found outwards
    from the mode's, until they are `floor` times that.
    """
    cdef Py_ssize_t count = len(trials), i
    cdef cnp.ndarray means = np.empty((count, 3))
    cdef const double* rows = doubles(record)
    cdef const double* times = doubles(trials)
    cdef double* out = doubles(means)
    cdef double odds = rate / (1 - rate), t, weight
    cdef int64_t last = len(record) - 1, mode, k
    cdef Mean mean
    cdef Team team = open_team(1)
    with nogil:
        for i in range(count):
            t = min(times[i], (2 * last + 6000) / rate)  # by then no earlier row has any weight
            mode, mean = <int64_t>((t + 1) * rate), Mean(0, 0, 0, 0)
            k, weight = mode, 1
            while weight > floor:
                add_row(&mean, weight, rows + 3 * min(k, last))
                weight *= (t - k) * odds / (k + 1)
                k += 1
            k, weight = mode, 1
            while k and weight > floor:
                k -= 1
                weight *= (k + 1) / ((t - k) * odds)
                add_row(&mean, weight, rows + 3 * min(k, last))
            out[3 * i], out[3 * i + 1] = mean.a / mean.weight, mean.b / mean.weight
            out[3 * i + 2] = mean.c / mean.weight
            if i % 64 == 0 and stopped(&team):
                break
    close_team()
    return means
