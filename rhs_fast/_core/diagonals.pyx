# distutils: sources = csrc/diagonals.c
"""Stepping a chain whose matrix has few diagonals, with no Python between the generations."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from rhs_fast._core.parallel cimport Team, close_team, open_team, stopped
from rhs_fast._core.step cimport aligned, workspace
from rhs_fast._core.vectors cimport doubles

cnp.import_array()


cdef extern from "diagonals.h" nogil:
    int RHS_DIAGONAL_BLOCK

    ctypedef struct rhs_diagonals:
        const double* entries
        const double* columns
        ptrdiff_t size, count, offset
        double floor

    void rhs_step_diagonals(const rhs_diagonals*, double*, double*, double*, ptrdiff_t)


cdef cnp.ndarray aligned_zeros(Py_ssize_t rows, Py_ssize_t length):
    cdef cnp.ndarray space = workspace(rows * length)
    array = space[aligned(space) - doubles(space):][:rows * length].reshape(rows, length)
    array[...] = 0
    return array


@cython.final
cdef class Diagonals:
    """Q[rows[k], ends[k]] = values[k]. `columns` has three weights for each state.

    A state's mass is dropped once it falls to `floor`.
    """

    cdef rhs_diagonals q
    cdef cnp.ndarray entries, weights
    cdef Py_ssize_t states, margin

    def __init__(self, rows, ends, values, columns, double floor=0):
        gaps = rows - ends
        self.states, self.q.floor = len(columns), floor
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
