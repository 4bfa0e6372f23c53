# distutils: sources = csrc/chains/basis.c
"""One step of Arnoldi's method, by modified Gram-Schmidt, and the sums that it is made of."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt

from rhs_fast._core.runtime.vectors cimport doubles, last_axis

cnp.import_array()


cdef extern from "chains/basis.h" nogil:
    double rhs_dot(const double*, const double*, ptrdiff_t)
    void rhs_add(double*, double, const double*, ptrdiff_t)


cdef double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    return rhs_dot(a, b, size)


cdef void add(double* y, double a, const double* x, Py_ssize_t size) noexcept nogil:
    rhs_add(y, a, x, size)


def orthonormalise(cnp.ndarray basis not None, Py_ssize_t m):
    """Make row m of a C-ordered basis orthonormal to those before it.

    Returns its m + 1 coordinates as it was. The last is 0 if nothing was left of it.
    """
    cdef cnp.npy_intp count = m + 1
    cdef cnp.ndarray coordinates = cnp.PyArray_ZEROS(1, &count, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t n = last_axis(basis), i, _
    cdef double* h = doubles(coordinates)
    cdef double* rows = doubles(basis)
    cdef double* w = rows + m * n
    cdef double part, removed, rest = 0
    with nogil:
        for _ in range(2):
            removed = 0
            for i in range(m - 1, -1, -1):  # the latest row is usually the largest part
                part = dot(rows + i * n, w, n)
                add(w, -part, rows + i * n, n)
                h[i] += part
                removed += part * part
            rest = dot(w, w, n)
            if rest > 1e-3 * removed:  # otherwise so much has cancelled that once is not enough
                break
        if rest > 0:
            h[m] = sqrt(rest)
            part = 1 / h[m]
            for i in range(n):
                w[i] *= part
    return coordinates


def add_multiple(cnp.ndarray y not None, double a, cnp.ndarray x not None):
    """y += a x, in one pass. Returns y, or a copy if it is not a plain vector of doubles."""
    y, x = np.ascontiguousarray(y, np.float64), np.ascontiguousarray(x, np.float64)
    add(doubles(y), a, doubles(x), last_axis(y))
    return y


def inner(cnp.ndarray x not None, cnp.ndarray y not None):
    """x·y, for C-ordered vectors of doubles."""
    return dot(doubles(x), doubles(y), last_axis(x))
