"""Counting the members of a population: by index, as packed strings, and by text."""

import numpy as np

from rhs_fast._util.interrupts import interruptibly

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_New
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.engines.engine cimport data

cnp.import_array()


cdef extern from "random/stream.h" nogil:
    uint64_t rhs_scramble(uint64_t)


def tally_rows(members, Py_ssize_t width):
    """How often each index below `width` occurs in each row. -1 is nobody."""
    cdef cnp.ndarray rows = plain(members, cnp.NPY_INT64)
    cdef Py_ssize_t r = cnp.PyArray_DIM(rows, 1), j, _
    cdef cnp.ndarray counts = cnp.PyArray_ZEROS(2, [len(rows), width], cnp.NPY_INT64, 0)
    cdef const int64_t* member = <int64_t*>data(rows)
    cdef int64_t* tally = <int64_t*>data(counts)
    for _ in range(len(rows)):
        for j in range(r):
            if 0 <= member[j] < width:
                tally[member[j]] += 1
        member, tally = member + r, tally + width
        PyErr_CheckSignals()
    return counts


def distinct_rows(strings):
    """Where each distinct row of words first occurs, and how often, the commonest first."""
    cdef cnp.ndarray rows = plain(strings, cnp.NPY_UINT64)
    cdef Py_ssize_t r = len(rows), words = cnp.PyArray_DIM(rows, 1), distinct = 0, i, w
    cdef uint64_t size = 1 << (2 * len(strings)).bit_length(), slot
    slots = cnp.PyArray_ZEROS(1, [size], cnp.NPY_UINT32, 0)
    lacks = cnp.PyArray_ZEROS(1, [r], cnp.NPY_INT64, 0)
    cdef uint32_t* first = <uint32_t*>data(slots)  # a hash table of rows, counted from 1
    cdef int64_t* lack = <int64_t*>data(lacks)  # minus the copies, so the commonest sort first
    cdef const uint64_t* start = <uint64_t*>data(rows)
    cdef const uint64_t* row
    for i in range(r):
        row, slot = start + i * words, 0
        for w in range(words):
            slot = rhs_scramble(slot + row[w])
        slot &= size - 1
        while first[slot] and memcmp(row, start + (first[slot] - 1) * words, 8 * words):
            slot = (slot + 1) & (size - 1)
        if not first[slot]:
            first[slot], distinct = i + 1, distinct + 1
        lack[first[slot] - 1] -= 1
        if i % 256 == 255:
            PyErr_CheckSignals()
    order = interruptibly(np.ndarray.argsort, lacks, kind="stable")[:distinct]
    return order, -lacks.take(order)


def by_text(space, batches, list counts):
    """{text: count}, from batches of rows of the digits of strings in that space."""
    cdef tuple alphabets = space.alphabets
    cdef str separator = space._separator, text
    cdef Py_ssize_t length = len(alphabets), i, k
    cdef set distinct = set() if separator else set(alphabets)
    cdef bint is_ascii = not separator and "".join(distinct).isascii()
    cdef bint is_numeral = all(["0123456789".startswith(alphabet) for alphabet in distinct])
    addresses = cnp.PyArray_EMPTY(1, [length], cnp.NPY_INTP, 0)
    cdef const char** symbols = <const char**>data(addresses)
    for k in range(length if is_ascii else 0):
        symbols[k] = <char*>PyUnicode_DATA(alphabets[k])
    cdef const uint8_t* digits
    cdef char* out
    cdef dict tally = {}
    remaining = iter(counts)
    for batch in batches:
        batch = plain(batch, cnp.NPY_UINT8)
        for i in range(len(batch)):
            digits = <uint8_t*>data(batch) + i * length
            if is_ascii:
                text = PyUnicode_New(length, 127)
                out = <char*>PyUnicode_DATA(text)
                for k in range(length):
                    out[k] = c"0" + digits[k] if is_numeral else symbols[k][digits[k]]
            else:
                text = separator.join([alphabets[k][digits[k]] for k in range(length)])
            tally[text] = next(remaining)
        PyErr_CheckSignals()
    return tally
