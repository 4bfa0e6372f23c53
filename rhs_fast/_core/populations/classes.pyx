"""The quotient map Ξ and its transpose (§5.1), on the last axis, and classes of elements."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles, last_axis

cnp.import_array()


cdef double gathered(const double* x, const int64_t* members, Py_ssize_t count) noexcept nogil:
    """The sum of x over the members. Long lists are halved so that rounding stays small."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i, half = count // 2
    if count > 256:
        return gathered(x, members, half) + gathered(x, members + half, count - half)
    for i in range(count // 4):
        a, b = a + x[members[4 * i]], b + x[members[4 * i + 1]]
        c, d = c + x[members[4 * i + 2]], d + x[members[4 * i + 3]]
    for i in range(count - count % 4, count):
        a += x[members[i]]
    return (a + b) + (c + d)


cdef cnp.ndarray rows_like(cnp.ndarray x, Py_ssize_t width):
    """An empty array with another last axis."""
    cdef cnp.npy_intp[64] shape
    cdef int axis, axes = cnp.PyArray_NDIM(x)
    for axis in range(axes):
        shape[axis] = cnp.PyArray_DIM(x, axis) if axis < axes - 1 else width
    return cnp.PyArray_EMPTY(axes, shape, cnp.NPY_DOUBLE, 0)


cdef int require_finite(cnp.ndarray totals) except -1:
    cdef const double* values = doubles(totals)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(totals)):
        if not isfinite(values[i]):
            raise ValueError("the total of each class must be finite, but some are NaN or infinite")
    return 0


def few_distinct(labels):
    """The distinct values as first met, and each label's place among them. None if they are many.

    They are found in a table of 2^13 slots, by Fibonacci hashing of their bits.
    """
    cdef cnp.ndarray x = plain(labels, cnp.NPY_DOUBLE), places = np.empty(len(labels), np.int64)
    cdef cnp.ndarray distinct = np.empty(2048), table = np.full(8192, -1, np.int64)
    cdef int64_t* slots = <int64_t*>cnp.PyArray_DATA(table)
    cdef int64_t* place = <int64_t*>cnp.PyArray_DATA(places)
    cdef double* values = doubles(distinct)
    cdef double value
    cdef Py_ssize_t count = 0, i
    cdef uint64_t slot
    for i in range(len(x)):
        value = doubles(x)[i] or 0.0  # not -0
        memcpy(&slot, &value, 8)
        slot = (slot ^ slot >> 32) * 0x9E3779B97F4A7C15ULL >> 51
        while slots[slot] >= 0 and values[slots[slot]] != value:
            slot = (slot + 1) & 8191
        if slots[slot] < 0:
            if count == 2048:
                return None
            slots[slot], values[count], count = count, value, count + 1
        place[i] = slots[slot]
        if i & 0xFFFFF == 0:
            PyErr_CheckSignals()
    return distinct[:count], places


def by_class(cnp.ndarray classes not None, cnp.ndarray starts not None):
    """The elements class by class, by a counting sort."""
    cdef cnp.ndarray order = np.empty(len(classes), np.int64), places = starts.copy()
    cdef const int64_t* owner = <int64_t*>cnp.PyArray_DATA(classes)
    cdef int64_t* place = <int64_t*>cnp.PyArray_DATA(places)
    cdef int64_t* members = <int64_t*>cnp.PyArray_DATA(order)
    cdef Py_ssize_t i
    for i in range(len(classes)):
        members[place[owner[i]]] = i
        place[owner[i]] += 1
        if i & 0xFFFFF == 0:
            PyErr_CheckSignals()
    return order


def project(vectors, cnp.ndarray order not None, cnp.ndarray starts not None):
    """The total of each class, whose members are order[starts[c]], ... up to the next class's."""
    cdef cnp.ndarray x = plain(vectors, cnp.NPY_DOUBLE), totals = rows_like(x, len(starts))
    cdef Py_ssize_t n = last_axis(x), classes = len(starts), row, c, end
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(x) // n
    cdef const int64_t* members = <int64_t*>cnp.PyArray_DATA(order)
    cdef const int64_t* first = <int64_t*>cnp.PyArray_DATA(starts)
    cdef const double* source = doubles(x)
    cdef double* out = doubles(totals)
    with nogil:
        for row in range(rows):
            for c in range(classes):
                end = first[c + 1] if c + 1 < classes else n
                out[row * classes + c] = gathered(source + row * n, members + first[c],
                                                  end - first[c])
    require_finite(totals)
    return totals


def spread(totals, cnp.ndarray classes not None, cnp.ndarray sizes not None):
    """Each element gets its class's total over that class's size."""
    cdef cnp.ndarray y = plain(totals, cnp.NPY_DOUBLE), values = rows_like(y, len(classes))
    cdef Py_ssize_t width = last_axis(y), n = len(classes), row, i
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(y) // width
    cdef cnp.ndarray shares = rows_like(sizes, width)
    cdef const int64_t* owner = <int64_t*>cnp.PyArray_DATA(classes)
    cdef const int64_t* size = <int64_t*>cnp.PyArray_DATA(sizes)
    cdef const double* source = doubles(y)
    cdef double* share = doubles(shares)
    cdef double* out = doubles(values)
    require_finite(y)
    with nogil:
        for row in range(rows):
            for i in range(width):
                share[i] = source[row * width + i] / size[i]
            for i in range(n):
                out[row * n + i] = share[owner[i]]
    return values


def unitation(digits):
    """How many digits of each string are not 0."""
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(digits, cnp.NPY_UINT8, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray counts = cnp.PyArray_EMPTY(
        cnp.PyArray_NDIM(rows) - 1, cnp.PyArray_DIMS(rows), cnp.NPY_INT64, 0)
    cdef const uint8_t* digit = <uint8_t*>cnp.PyArray_DATA(rows)
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(counts)
    cdef Py_ssize_t length = last_axis(rows), row, k
    cdef unsigned int count
    for row in range(cnp.PyArray_SIZE(counts)):
        count = 0
        for k in range(row * length, (row + 1) * length):
            count += digit[k] != 0
        out[row] = count
    return counts[()]
