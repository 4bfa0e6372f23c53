"""Passes over a sparse chain's matrix as it is stored, in doubles. Nothing is checked."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from rhs_fast._core.runtime.extended cimport RHS_ZERO, ExtendedFloat, add, tidy, widen


@cython.final
cdef class Rows:
    """Q in compressed rows. `exact` may hold the same entries as extended floats."""

    cdef Py_ssize_t size
    cdef const int64_t[::1] first
    cdef const int32_t[::1] ends
    cdef const double[::1] chances, mantissas, exponents
    cdef bint is_extended

    def __init__(self, matrix, exact=None):
        self.size, self.is_extended = matrix.shape[0], exact is not None
        self.first = np.ascontiguousarray(matrix.indptr, np.int64)
        self.ends = np.ascontiguousarray(matrix.indices, np.int32)
        self.chances = np.ascontiguousarray(matrix.data, np.float64)
        if self.is_extended:
            self.mantissas, self.exponents = exact.mantissa, exact.exponent

    def within(self, rows, columns, double least):
        """The row, column and place of each entry of Q[rows][:, columns] from `least` up."""
        numbers = np.full((2, self.size), -1, np.int32)
        numbers[0, rows], numbers[1, columns] = np.arange(len(rows)), np.arange(len(columns))
        cdef Py_ssize_t room = np.diff(self.first)[rows].sum() + 1, count = 0, j, k
        found = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int64)
        cdef const int32_t[::1] row = numbers[0], column = numbers[1]
        cdef int32_t[::1] above = found[0], across = found[1]
        cdef int64_t[::1] places = found[2]
        with nogil:
            for j in range(self.size):
                for k in range(self.first[j], self.first[j + 1] if row[j] >= 0 else 0):
                    if self.chances[k] >= least:
                        above[count], across[count], places[count] = row[j], column[self.ends[k]], k
                        count += across[count] >= 0
        return tuple([part[:count] for part in found])

    def topological_order(self):
        """The states so that every move leads to a later one (Kahn), or None if moves can cycle."""
        order = np.empty(self.size + 1, np.int32)
        cdef int32_t[::1] queue = order, entering = np.zeros(self.size, np.int32)
        cdef Py_ssize_t head = 0, tail = 0, j, k
        with nogil:
            for j in range(self.size):
                for k in range(self.first[j], self.first[j + 1]):
                    entering[self.ends[k]] += self.ends[k] != j
            for j in range(self.size):
                queue[tail] = j
                tail += entering[j] == 0
            while head < tail:
                j, head = queue[head], head + 1
                for k in range(self.first[j], self.first[j + 1]):
                    entering[self.ends[k]] -= 1  # its own falls to -1
                    if entering[self.ends[k]] == 0:
                        queue[tail], tail = self.ends[k], tail + 1
        return order[:tail] if tail == self.size else None

    cdef inline ExtendedFloat chance(self, Py_ssize_t k) noexcept nogil:
        if self.is_extended:
            return ExtendedFloat(self.mantissas[k], self.exponents[k])
        return tidy(self.chances[k], 0) if self.chances[k] > 1e-300 else widen(self.chances[k])

    cdef ExtendedFloat leaving(self, Py_ssize_t j) noexcept nogil:
        """The sum of a state's moves, or the least double if they all underflowed."""
        cdef double stored = 0
        cdef ExtendedFloat total = ExtendedFloat(0, RHS_ZERO)
        cdef Py_ssize_t k
        for k in range(self.first[j], self.first[j + 1]):
            if self.ends[k] != j and self.chances[k] > 1e-300:
                stored += self.chances[k]
        if stored > 1e-270:
            return tidy(stored, 0)
        for k in range(self.first[j], self.first[j + 1]):
            if self.ends[k] != j:
                total = add(total, self.chance(k))
        return tidy(total.m, total.e) if total.m else ExtendedFloat(0.5, -1073)

    def substitute(self, const int32_t[::1] order, vector, bint on_left):
        """Replace an extended b by x = b + x Q, or x = b + Q x, on states in topological order.

        b is zero elsewhere. What x holds there afterwards is rubbish.
        """
        cdef double[::1] m = vector.mantissa, e = vector.exponent
        cdef Py_ssize_t count = len(order), step, j, k, end
        cdef ExtendedFloat x, term, leaving
        with nogil:
            for step in range(count):
                j = order[step if on_left else count - 1 - step]
                x, leaving = ExtendedFloat(m[j], e[j]), self.leaving(j)
                for k in range(self.first[j], 0 if on_left else self.first[j + 1]):
                    end = self.ends[k]
                    if end != j and (self.chances[k] or self.is_extended):
                        term = self.chance(k)
                        x = add(x, ExtendedFloat(term.m * m[end], term.e + e[end]))
                x = tidy(x.m / leaving.m, x.e - leaving.e)
                for k in range(self.first[j], self.first[j + 1] if on_left and x.m else 0):
                    if self.chances[k] or self.is_extended:
                        term, end = self.chance(k), self.ends[k]
                        term = ExtendedFloat(term.m * x.m, term.e + x.e)
                        term = add(ExtendedFloat(m[end], e[end]), term)
                        m[end], e[end] = term.m, term.e
                m[j], e[j] = x.m, x.e
