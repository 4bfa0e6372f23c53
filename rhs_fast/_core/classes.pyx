"""The quotient map Ξ and its transpose (§5.1), on the last axis of real arrays."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite
from libc.stdint cimport int64_t

from rhs_fast._core.vectors cimport doubles, last_axis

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


cdef cnp.ndarray as_doubles(object x):
    return cnp.PyArray_FROM_OTF(x, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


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
    cdef cnp.ndarray x = as_doubles(vectors), totals = rows_like(x, len(starts))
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
    cdef cnp.ndarray y = as_doubles(totals), values = rows_like(y, len(classes))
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
