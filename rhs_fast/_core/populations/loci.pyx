"""Loops over the loci of a table's rows: which symbols occur, and the rows' numerals."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t

cnp.import_array()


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
