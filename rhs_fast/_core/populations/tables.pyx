# distutils: sources = csrc/breeding/tables.c
"""Passes over a table of fitness: its bounds, its optima and its local peaks."""

import numpy as np

from rhs_fast._util.checks import finite_array, require_copy
from rhs_fast._util.memory import require_memory

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uint8_t

from rhs_fast._core.runtime.arrays cimport plain

cnp.import_array()

cdef extern from "breeding/tables.h" nogil:
    ctypedef struct Range "rhs_range":
        double least, most

    Range extremes "rhs_extremes"(const double *x, ptrdiff_t n, double *copy)
    ptrdiff_t find "rhs_find"(const double *x, ptrdiff_t, ptrdiff_t, double value, int64_t *found)
    void clear_beaten "rhs_clear_beaten"(const double *, uint8_t *, ptrdiff_t, ptrdiff_t, ptrdiff_t)

cdef enum:
    BLOCK = 2048  # entries, which stay in the nearest cache
    PART = 1 << 20  # entries between looks for Ctrl-C


cdef inline cnp.ndarray read_only(cnp.ndarray array):
    cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array


def bounded_copy(values, str name):
    """`finite_array` with its least and greatest entry, in one pass over an array of doubles."""
    given = values
    if type(values) is list:
        try:
            given = np.asarray(values)
        except ValueError:
            pass
    if type(given) is not cnp.ndarray or given.dtype.kind not in "biuf" or not given.size:
        given = finite_array(values, name)
    elif cnp.PyArray_SIZE(given) > PART:
        require_copy(given, name, 8)
    cdef cnp.ndarray source = plain(given, cnp.NPY_DOUBLE), table = source
    cdef Py_ssize_t start = 0, n = cnp.PyArray_SIZE(source)
    cdef Range part, whole = Range(INFINITY, -INFINITY)
    cdef double *copy
    if source is values or not cnp.PyArray_CHKFLAGS(source, cnp.NPY_ARRAY_OWNDATA):
        table = cnp.PyArray_EMPTY(source.ndim, source.shape, cnp.NPY_DOUBLE, 0)
    while start < n:
        copy = NULL if table is source else <double *>table.data + start
        with nogil:
            part = extremes(<double *>source.data + start, min(n - start, <Py_ssize_t>PART), copy)
        if isnan(part.most):
            finite_array(values, name)  # raises, and names the entry
        whole = Range(min(whole.least, part.least), max(whole.most, part.most))
        start += PART
        PyErr_CheckSignals()
    return read_only(table), (whole.least, whole.most)


cdef require_list(Py_ssize_t count, str what):
    if count > PART:
        require_memory(8 * count, f"a list of {count:,} {what}", "use a quotient")


cdef Py_ssize_t find_in_blocks(
    const double *values, Py_ssize_t n, const double *tops, double best, int64_t *found
) noexcept nogil:
    cdef Py_ssize_t block, stop, count = 0
    for block in range((n + BLOCK - 1) // BLOCK):
        if tops[block] == best:
            stop = min(n, (block + 1) * BLOCK)
            count += find(values, block * BLOCK, stop, best, found + count if found else NULL)
    return count


def optima(values):
    """The indices of a finite table's greatest entries. Only blocks that hold one are reread."""
    cdef cnp.ndarray table = plain(values, cnp.NPY_DOUBLE)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(table), blocks = (n + BLOCK - 1) // BLOCK, block, count
    cdef cnp.ndarray tops = cnp.PyArray_EMPTY(1, [blocks], cnp.NPY_DOUBLE, 0), found
    cdef const double *x = <double *>table.data
    cdef double *top = <double *>tops.data
    cdef double best = -INFINITY
    with nogil:
        for block in range(blocks):
            count = min(n - block * BLOCK, <Py_ssize_t>BLOCK)
            top[block] = extremes(x + block * BLOCK, count, NULL).most
            best = max(best, top[block])
        count = find_in_blocks(x, n, top, best, NULL)
    require_list(count, "optima")
    found = cnp.PyArray_EMPTY(1, [count], cnp.NPY_INT64, 0)
    with nogil:
        find_in_blocks(x, n, top, best, <int64_t *>found.data)
    return read_only(found)


cdef Py_ssize_t mark_unbeaten(
    const double *x, uint8_t *peak, int64_t start, Py_ssize_t count, int bits
) noexcept nogil:
    """Mark the entries of a block that no flip of one of the last bits improves, and count them.

    Each bit thins a list of candidates, without a branch on fitness. On most landscapes few are
    left by the time that their neighbours are far in memory.
    """
    cdef int64_t[BLOCK] candidates
    cdef int64_t i
    cdef Py_ssize_t j, kept
    cdef int bit
    for j in range(count):
        candidates[j] = start + j
    for bit in range(bits):
        kept = 0
        for j in range(count):
            i = candidates[kept] = candidates[j]
            kept += x[i] >= x[i ^ (<int64_t>1 << bit)]
        count = kept
    for j in range(count):
        peak[candidates[j]] = 1
    return count


def peaks(values, tuple cardinality):
    """The indices of the strings that are at least as fit as all their neighbours."""
    cdef cnp.ndarray table = plain(values, cnp.NPY_DOUBLE)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(table), start, size, stride
    cdef cnp.ndarray mask = cnp.PyArray_ZEROS(1, [n], cnp.NPY_BOOL, 0)
    cdef const double *x = <double *>table.data
    cdef uint8_t *peak = <uint8_t *>mask.data
    cdef int bits = 0
    sizes = [size for size in reversed(cardinality) if size > 1]
    while bits < len(sizes) and sizes[bits] == 2:
        bits += 1
    if n > BLOCK and mark_unbeaten(x, peak, 0, BLOCK, bits) > BLOCK // 4:
        bits = min(bits, 3)  # a plateau, on which candidates do not thin out
    for start in range(0, n, <Py_ssize_t>BLOCK):
        with nogil:
            mark_unbeaten(x, peak, start, min(n - start, <Py_ssize_t>BLOCK), bits)
        PyErr_CheckSignals()
    stride = <Py_ssize_t>1 << bits
    for size in sizes[bits:]:
        with nogil:
            clear_beaten(x, peak, n, size, stride)
        stride *= size
        PyErr_CheckSignals()
    require_list(np.count_nonzero(mask), "peaks")
    return read_only(mask.nonzero()[0])
