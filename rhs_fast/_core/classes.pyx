"""The quotient map Ξ and its transpose (§5.1), on C-ordered rows of doubles."""

import numpy as np

cimport numpy as cnp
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


def project(cnp.ndarray x not None, cnp.ndarray order not None, cnp.ndarray starts not None):
    """The total of each class, whose members are order[starts[c]], ... up to the next class's."""
    cdef Py_ssize_t n = last_axis(x), classes = len(starts), row, c, end
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(x) // n
    cdef cnp.ndarray totals = np.empty((rows, classes))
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
    return totals


def spread(cnp.ndarray y not None, cnp.ndarray classes not None):
    """Each element gets the value of its class."""
    cdef Py_ssize_t width = last_axis(y), n = len(classes), row, i
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(y) // width
    cdef cnp.ndarray values = np.empty((rows, n))
    cdef const int64_t* owner = <int64_t*>cnp.PyArray_DATA(classes)
    cdef const double* source = doubles(y)
    cdef double* out = doubles(values)
    with nogil:
        for row in range(rows):
            for i in range(n):
                out[row * n + i] = source[row * width + owner[i]]
    return values
