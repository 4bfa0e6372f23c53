"""The built-in fitness functions, on a C-ordered (m, length) array of bytes that are 0 or 1."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()


cdef inline cnp.ndarray one_per_row(cnp.ndarray bits):
    return cnp.PyArray_ZEROS(1, bits.shape, cnp.NPY_DOUBLE, 0)


cdef inline Py_ssize_t ones(const uint8_t *bits, Py_ssize_t length) noexcept nogil:
    """Multiplying a word by 0x0101...01 sums its bytes into the highest."""
    cdef Py_ssize_t i = 0, total = 0
    cdef uint64_t word
    while i + 8 <= length:
        memcpy(&word, bits + i, 8)
        total += word * 0x0101010101010101ULL >> 56
        i += 8
    for i in range(i, length):
        total += bits[i]
    return total


def unitation(cnp.ndarray bits, cnp.ndarray by_ones):
    cdef cnp.ndarray values = one_per_row(bits)
    cdef const double *table = doubles(by_ones)
    cdef double *out = doubles(values)
    cdef Py_ssize_t i, length = bits.shape[1]
    with nogil:
        for i in range(bits.shape[0]):
            out[i] = table[ones(<uint8_t *>bits.data + i * length, length)]
    return values


def leading_ones(cnp.ndarray bits):
    cdef cnp.ndarray values = one_per_row(bits)
    cdef double *out = doubles(values)
    cdef Py_ssize_t i, length = bits.shape[1]
    cdef const char *zero
    with nogil:
        for i in range(bits.shape[0]):
            zero = <char *>memchr(bits.data + i * length, 0, length)
            out[i] = zero - (bits.data + i * length) if zero else length
    return values


def royal_road(cnp.ndarray bits, cnp.ndarray weights):
    """Weights are added from left to right, as in every form of this function."""
    cdef cnp.ndarray values = one_per_row(bits)
    cdef const double *weight = doubles(weights)
    cdef const uint8_t *at = <uint8_t *>bits.data
    cdef double *out = doubles(values)
    cdef Py_ssize_t i, block, blocks = weights.shape[0], size = bits.shape[1] // blocks
    cdef double[2] share = [0, 1]  # a look-up, where a branch would be mispredicted
    cdef double total
    with nogil:
        for i in range(bits.shape[0]):
            total = 0
            for block in range(blocks):
                total += weight[block] * share[ones(at, size) == size]
                at += size
            out[i] = total
    return values


def nk(cnp.ndarray bits, cnp.ndarray tables, cnp.ndarray neighbors):
    cdef cnp.ndarray values = one_per_row(bits)
    cdef const double *table = doubles(tables)
    cdef const int64_t *loci = <int64_t *>neighbors.data
    cdef const uint8_t *row
    cdef double *out = doubles(values)
    cdef Py_ssize_t i, term, j, length = bits.shape[1], reads = neighbors.shape[1]
    cdef int64_t entry
    cdef double total
    for i in range(bits.shape[0]):
        row, total = <uint8_t *>bits.data + i * length, 0
        for term in range(length):
            entry = term
            for j in range(reads):
                entry = 2 * entry + row[loci[term * reads + j]]
            total += table[entry]
        out[i] = total / length
        PyErr_CheckSignals()
    return values
