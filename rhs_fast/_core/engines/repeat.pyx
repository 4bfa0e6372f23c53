# distutils: sources = csrc/random/tally.c
"""Calling a user's transition rule many times from one population, and tallying the results."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles, last_axis, output_for

cnp.import_array()


cdef extern from "random/tally.h" nogil:
    void rhs_moments(const double*, ptrdiff_t, ptrdiff_t, double*)
    bint rhs_invert_inclusion(const double*, ptrdiff_t, double, bint, double*)


cdef bint store(object result, Py_ssize_t n, uint64_t r, double* row) noexcept:
    """Copy a plain int64 vector of n counts that sum to r. False for anything else."""
    if not cnp.PyArray_CheckExact(result):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>result
    if not (
        cnp.PyArray_TYPE(array) == cnp.NPY_INT64
        and cnp.PyArray_NDIM(array) == 1
        and cnp.PyArray_DIM(array, 0) == n
        and cnp.PyArray_ISCARRAY_RO(array)
    ):
        return False
    cdef const uint64_t* counts = <const uint64_t*>cnp.PyArray_DATA(array)
    cdef uint64_t total = 0, bits = 0, word
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        total += counts[i]
        bits |= counts[i]
        # 2^52 + count, written in bits: unlike a cast, it vectorises on every instruction set.
        word = counts[i] | <uint64_t>0x433 << 52
        memcpy(&value, &word, sizeof(double))
        row[i] = value - 2.0**52
    return total == r and bits < 2 * r  # so none is negative, and the total has not wrapped


def repeat_step(step, cnp.ndarray parents, int64_t r, rng, read, cnp.ndarray out):
    """Fill each row of `out` with step(a copy of parents, rng). n·r must be below 2^63.

    `read` turns any other form of result into plain counts, or raises.
    """
    cdef cnp.npy_intp n = cnp.PyArray_DIM(parents, 0)
    cdef double* rows = doubles(out)
    cdef cnp.ndarray fresh
    cdef Py_ssize_t t
    for t in range(cnp.PyArray_DIM(out, 0)):
        fresh = cnp.PyArray_SimpleNew(1, &n, cnp.NPY_INT64)
        memcpy(cnp.PyArray_DATA(fresh), cnp.PyArray_DATA(parents), n * sizeof(int64_t))
        result = step(fresh, rng)
        if not store(result, n, r, rows + t * n):
            store(read(result), n, r, rows + t * n)
        PyErr_CheckSignals()


def moments(counts):
    """For each column, its total, its squared deviations and its entries that are not zero."""
    cdef cnp.ndarray rows = plain(counts, cnp.NPY_DOUBLE)
    cdef Py_ssize_t count = cnp.PyArray_DIM(rows, 0), n = last_axis(rows)
    cdef cnp.ndarray out = np.empty((3, n))
    rhs_moments(doubles(rows), count, n, doubles(out))
    return out


def inverse_inclusion(cnp.ndarray p not None, double r, bint absent):
    """1 - (1 - p)^(1/r) for C-ordered doubles, or None if one is no probability."""
    cdef cnp.ndarray out = output_for(p, None)
    if rhs_invert_inclusion(doubles(p), cnp.PyArray_SIZE(p), r, absent, doubles(out)):
        return out
