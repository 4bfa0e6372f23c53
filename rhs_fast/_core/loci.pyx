"""Loops over the loci of many strings: which symbols occur, their numerals, and local peaks."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint64_t

cnp.import_array()

cdef enum:
    BLOCK = 2048  # candidate peaks held at once


def codes_seen(cnp.ndarray codes):
    """seen[locus, code] for an (m, length) array of bytes."""
    cdef Py_ssize_t i, locus, rows = cnp.PyArray_DIM(codes, 0), length = cnp.PyArray_DIM(codes, 1)
    cdef Py_ssize_t step = cnp.PyArray_STRIDE(codes, 1)
    cdef cnp.ndarray seen = np.zeros((length, 256), bool)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(seen)
    cdef const uint8_t *row
    with nogil:
        for i in range(rows):
            row = <uint8_t *>cnp.PyArray_GETPTR1(codes, i)
            for locus in range(length):
                out[256 * locus + row[locus * step]] = 1
    return seen


def numerals(cnp.ndarray codes, cnp.ndarray worth):
    """The sum over loci of worth[locus, code] for each row, modulo 2^64."""
    cdef Py_ssize_t i, locus, rows = cnp.PyArray_DIM(codes, 0), length = cnp.PyArray_DIM(codes, 1)
    cdef Py_ssize_t step = cnp.PyArray_STRIDE(codes, 1)
    cdef cnp.ndarray sums = np.empty(rows, np.int64)
    cdef uint64_t *out = <uint64_t *>cnp.PyArray_DATA(sums)
    cdef const uint64_t *table = <uint64_t *>cnp.PyArray_DATA(worth)
    cdef const uint8_t *row
    cdef uint64_t total
    with nogil:
        for i in range(rows):
            row = <uint8_t *>cnp.PyArray_GETPTR1(codes, i)
            total = 0
            for locus in range(length):
                total += table[256 * locus + row[locus * step]]
            out[i] = total
    return sums


cdef Py_ssize_t keep_unbeaten(
    const double *values, int64_t *candidates, Py_ssize_t count, int64_t stride, int64_t size
) noexcept nogil:
    """Keep the candidates that no change at one locus improves, without a branch on fitness."""
    cdef Py_ssize_t j, kept = 0
    cdef int64_t i, digit, first = -size
    cdef double best = 0
    cdef bint is_bit = size == 2 and stride & (stride - 1) == 0
    for j in range(count):
        i = candidates[j]
        if is_bit:
            best = values[i ^ stride]
        elif stride > 1 or i >= first + size:  # else it has the same neighbours as the last
            first = i - i // stride % size * stride
            best = values[first]
            for digit in range(1, size):
                best = max(best, values[first + digit * stride])
        candidates[kept] = i
        kept += values[i] >= best
    return kept


def peak_mask(cnp.ndarray table, cardinality):
    """Whether each string of a contiguous table is at least as fit as all its neighbours.

    Loci are tried from the right, where neighbours are near in memory. On most landscapes few
    candidates are left by the time that they are far.
    """
    cdef int64_t[64] sizes
    cdef int64_t[BLOCK] candidates
    cdef int64_t start = 0, stride, n = cnp.PyArray_SIZE(table)
    cdef Py_ssize_t j, count, length = 0
    cdef cnp.ndarray mask = np.zeros(n, bool)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(mask)
    cdef const double *values = <double *>cnp.PyArray_DATA(table)
    for size in reversed(cardinality):
        if size > 1:
            sizes[length] = size
            length += 1
    while start < n:
        with nogil:
            count, stride = min(<int64_t>BLOCK, n - start), 1
            for j in range(count):
                candidates[j] = start + j
            for j in range(length):
                count = keep_unbeaten(values, candidates, count, stride, sizes[j])
                stride *= sizes[j]
            for j in range(count):
                out[candidates[j]] = 1
        start += BLOCK
        PyErr_CheckSignals()
    return mask
