"""Passes over a sparse chain whose entries and vectors are extended floats. Nothing is checked."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles
from rhs_fast._core.runtime.extended cimport RHS_ZERO, ExtendedFloat, add, power_of_two, tidy

cnp.import_array()

ctypedef struct Vector:
    double* m
    double* e


cdef Vector view(object x) except *:
    cdef Vector vector
    vector.m, vector.e = doubles(<cnp.ndarray?>x.mantissa), doubles(<cnp.ndarray?>x.exponent)
    return vector


cdef inline ExtendedFloat get(Vector x, Py_ssize_t i) noexcept nogil:
    return ExtendedFloat(x.m[i], x.e[i])


cdef inline void put(Vector x, Py_ssize_t i, ExtendedFloat value) noexcept nogil:
    x.m[i], x.e[i] = value.m, value.e


cdef class Edges:
    """State j's edges are offsets[j] <= k < offsets[j + 1], with the other end at ends[k]."""

    cdef readonly object offsets, ends, weights
    cdef readonly Py_ssize_t size
    cdef const int64_t* first
    cdef const int32_t* other
    cdef Vector w

    def __init__(self, offsets, ends, weights):
        self.offsets = plain(offsets, cnp.NPY_INT64)
        self.ends, self.weights = plain(ends, cnp.NPY_INT32), weights
        cdef const int64_t[::1] first = self.offsets
        cdef const int32_t[::1] other = self.ends
        self.first, self.other = &first[0], &other[0] if len(other) else NULL
        self.size, self.w = len(offsets) - 1, view(weights)

    def scatter(self, x, y):
        """y[end] += x[state] · weight over all edges. An x of None stands for ones."""
        cdef Vector to = view(y), factors = to
        cdef bint scaled = x is not None
        cdef ExtendedFloat factor = ExtendedFloat(1, 0), term
        cdef Py_ssize_t j, k
        if scaled:
            factors = view(x)
        with nogil:
            for j in range(self.size):
                if scaled:
                    factor = get(factors, j)
                for k in range(self.first[j], self.first[j + 1] if factor.m else 0):
                    term = ExtendedFloat(factor.m * self.w.m[k], factor.e + self.w.e[k])
                    put(to, self.other[k], add(get(to, self.other[k]), term))
            for j in range(self.size):
                put(to, j, tidy(to.m[j], to.e[j]))

    # Where the edges are those that enter each state

    def sweep(self, source, leaving, solution, bint backward, const uint8_t[::1] held,
              const int64_t[::1] walls):
        """Gauss-Seidel: each x_j not `held` becomes its arrivals over its chance of leaving.

        With `walls`, arrivals come only from states that have the same label there.
        """
        cdef Vector b = view(source), out = view(leaving), x = view(solution), w = self.w
        cdef Py_ssize_t step, j, k
        cdef double top, total, e
        cdef const uint8_t* skip = NULL if held is None else &held[0]
        cdef const int64_t* label = NULL if walls is None else &walls[0]
        with nogil:
            for step in range(self.size):
                j = self.size - 1 - step if backward else step
                if skip and skip[j]:
                    continue
                if label:
                    put(x, j, self.walled(x, j, label, get(out, j)))
                    continue
                top = b.e[j]
                for k in range(self.first[j], self.first[j + 1]):
                    e = w.e[k] + x.e[self.other[k]]
                    top = e if e > top else top
                total = b.m[j] * power_of_two(b.e[j] - top)
                for k in range(self.first[j], self.first[j + 1]):
                    e = w.e[k] + x.e[self.other[k]]
                    total += w.m[k] * x.m[self.other[k]] * power_of_two(e - top)
                put(x, j, tidy(total / out.m[j], top - out.e[j]))

    cdef ExtendedFloat walled(self, Vector x, Py_ssize_t j, const int64_t* label,
                              ExtendedFloat leaving) noexcept nogil:
        cdef ExtendedFloat total = ExtendedFloat(0, RHS_ZERO)
        cdef Py_ssize_t i, k
        for k in range(self.first[j], self.first[j + 1]):
            i = self.other[k]
            if label[i] == label[j]:
                total = add(total, ExtendedFloat(self.w.m[k] * x.m[i], self.w.e[k] + x.e[i]))
        return tidy(total.m / leaving.m, total.e - leaving.e)

    def likeliest(self, exits):
        """The state that each most likely leads to, or -1 for its exit. A hash breaks near ties."""
        result = np.full(self.size, -1)
        cdef double[::1] best = exits.exponent + 2 * exits.mantissa
        cdef int64_t[::1] choice = result
        cdef double score
        cdef uint64_t mixed
        cdef Py_ssize_t j, k
        with nogil:
            for j in range(self.size):
                for k in range(self.first[j], self.first[j + 1]):
                    mixed = <uint64_t>k * 0x9E3779B97F4A7C15ULL
                    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93ULL
                    score = self.w.e[k] + 2 * self.w.m[k] + (mixed >> 54) / 4096.0
                    if score > best[self.other[k]]:
                        best[self.other[k]], choice[self.other[k]] = score, j
        return result

    def lump(self, shapes, const int64_t[::1] labels, const int64_t[::1] members, Edges into):
        """The edges between groups whose states have those shares. `members` is sorted by label.

        They are written into arrays with room for them; with no arrays, they are only counted.
        """
        cdef Vector share = view(shapes), w = self.w, sums = w
        cdef int64_t[::1] place = np.full(labels[members[self.size - 1]] + 1, -1)
        cdef int64_t* first = NULL
        cdef int32_t* other = NULL
        cdef Py_ssize_t step, i, j, k, group = -1, start = 0, count = 0, origin
        cdef ExtendedFloat term
        if into is not None:
            first, other, sums = <int64_t*>into.first, <int32_t*>into.other, into.w
        with nogil:
            for step in range(self.size):
                j = members[step]
                if labels[j] != group:
                    group, start = labels[j], count
                for k in range(self.first[j], self.first[j + 1]):
                    i = self.other[k]
                    origin = labels[i]
                    if origin == group:
                        continue
                    if place[origin] < start:
                        place[origin], count = count, count + 1
                        if first:
                            other[count - 1] = origin
                            put(sums, count - 1, ExtendedFloat(0, RHS_ZERO))
                    if first:
                        term = ExtendedFloat(share.m[i] * w.m[k], share.e[i] + w.e[k])
                        put(sums, place[origin], add(get(sums, place[origin]), term))
                if first:
                    first[group + 1] = count
            for k in range(count if first else 0):
                put(sums, k, tidy(sums.m[k], sums.e[k]))
        return count

    # Where the edges are those that leave each state, sorted by their ends

    def balance(self, Py_ssize_t root, solution):
        """Fill zeros with x_i Q_ij = x_j Q_ji over all that the root leads to. False if impossible.

        A spanning tree fixes x. Each other edge must agree to the rounding of the entries on its
        cycle, where an entry exp(-a) is known to about a times a double's precision.
        """
        cdef int32_t[::1] queue = np.empty(self.size, np.int32)
        cdef double[::1] slack = np.zeros(self.size)
        cdef Vector x = view(solution), w = self.w
        cdef Py_ssize_t head = 0, tail = 1, i, j, k, back
        cdef double rounding, ratio
        cdef bint holds = True
        cdef ExtendedFloat value
        queue[0] = root
        put(x, root, ExtendedFloat(0.5, 1))
        with nogil:
            while head < tail and holds:
                i, head = queue[head], head + 1
                for k in range(self.first[i], self.first[i + 1]):
                    j = self.other[k]
                    back = self.find(j, i)
                    if back < 0:
                        holds = False
                        break
                    value = tidy(x.m[i] * w.m[k] / w.m[back], x.e[i] + w.e[k] - w.e[back])
                    rounding = slack[i] + 2e-16 * (4 + fabs(w.e[k]) + fabs(w.e[back]))
                    if x.m[j] == 0:
                        put(x, j, value)
                        slack[j], queue[tail], tail = rounding, j, tail + 1
                    else:
                        ratio = value.m / x.m[j] * power_of_two(-fabs(value.e - x.e[j]))
                        ratio *= 4 if value.e == x.e[j] + 1 else 1
                        holds &= fabs(ratio - 1) <= rounding + slack[j]
        return holds

    cdef inline Py_ssize_t find(self, Py_ssize_t state, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t low = self.first[state], count = self.first[state + 1] - low
        while count > 1:
            low += count // 2 if self.other[low + count // 2] <= end else 0
            count -= count // 2
        return low if self.other[low] == end else -1
