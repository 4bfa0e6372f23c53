"""Delimited text to columns, and columns to numbers.

A column is one bytes object in which every cell ends with NUL. No object is made per cell, and a
column of equally long cells is already a matrix of characters.
"""

import numpy as np

cimport numpy as cnp
from cpython.conversion cimport PyOS_string_to_double
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport Py_XDECREF, PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, ldexp
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset, strcmp, strcspn, strlen

cnp.import_array()


cdef extern from "Python.h":
    PyObject *PyBytes_FromStringAndSize(const char *, Py_ssize_t) except NULL
    int _PyBytes_Resize(PyObject **, Py_ssize_t) except -1
    char *PyBytes_AS_STRING(PyObject *)


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"
    int leading_zeros "__builtin_clzll"(unsigned long long)


cdef enum:
    LARGEST_POWER = 27  # of five that is below 2^63
    SLOTS = 2048  # of a hash table, which the top 11 bits of a hash choose

cdef uint64_t[LARGEST_POWER + 1] FIVES
cdef double[LARGEST_POWER + 1] TENS
FIVES = [5**power for power in map(int, range(LARGEST_POWER + 1))]  # Python integers are exact
TENS = [10**power for power in map(int, range(LARGEST_POWER + 1))]


cdef struct Buffer:  # a bytes object that grows in place, so that a column is never copied
    PyObject *owner
    char *data
    Py_ssize_t size
    Py_ssize_t capacity


cdef int reserve(Buffer *buffer, Py_ssize_t capacity) except -1:
    if buffer.owner == NULL:
        buffer.owner = PyBytes_FromStringAndSize(NULL, capacity)
    else:
        _PyBytes_Resize(&buffer.owner, capacity)
    buffer.data, buffer.capacity = PyBytes_AS_STRING(buffer.owner), capacity
    return 0


cdef inline char *extend(Buffer *buffer, Py_ssize_t more) except NULL:
    """Where to write `more` bytes at the end."""
    if buffer.size + more > buffer.capacity:
        reserve(buffer, 2 * (buffer.size + more))
    buffer.size += more
    return buffer.data + buffer.size - more


cdef object finished(Buffer *buffer):
    reserve(buffer, buffer.size)
    return <object>buffer.owner


cdef inline bint is_space(char c) noexcept:
    return c == c' ' or c == c'\t'


cdef inline Py_ssize_t copy_characters(
    const char *at, char separator, Buffer *columns, Py_ssize_t most
) except -1:
    """Append a run of cells of one character, as loci are, and return their number."""
    cdef Py_ssize_t j
    cdef char[2] cell = [0, 0]
    for j in range(most):
        cell[0] = at[2 * j]
        if cell[0] <= c'"' or cell[0] == separator or at[2 * j + 1] != separator:
            return j
        memcpy(extend(columns + j, 2), cell, 2)
    return most


cdef inline const char *copy_cell(
    const char *at, const char *stops, Buffer *column, int64_t *line
) except NULL:
    """Append one cell, without its quotes and outer spaces, and return what follows it."""
    cdef const char *start
    cdef char separator = stops[0]
    cdef Py_ssize_t before = column.size
    cdef int64_t opened = line[0]
    while is_space(at[0]) and (at[0] != separator or separator == c' '):
        at += 1
    if at[0] == c'"':
        at += 1
        while at[0] != c'"' or at[1] == c'"':
            if at[0] == 0:
                raise ValueError(f"the quote opened on line {opened} is never closed")
            line[0] += at[0] == c'\n'
            start = at = at + (at[0] == c'"')
            at += 1
            if column.size > before or not is_space(start[0]):
                at += strcspn(at, '"\n')
                memcpy(extend(column, at - start), start, at - start)
        at += 1
    start = at
    at += strcspn(at, stops)
    if at > start:
        memcpy(extend(column, at - start), start, at - start)
    while column.size > before and is_space(column.data[column.size - 1]):
        column.size -= 1
    extend(column, 1)[0] = 0
    return at


def split_columns(str text, Py_ssize_t skip, char separator, Py_ssize_t width):
    """The `width` columns of the text after `skip` lines, and each row's line number.

    Empty rows and lines that begin with "# " are passed over, and short rows get empty cells.
    """
    cdef Py_ssize_t size, j, cells, filled, padding = 0
    cdef const char *at = PyUnicode_AsUTF8AndSize(text, &size)
    cdef char[4] stops = [separator, c'\n', c'\r', 0]
    cdef int64_t line = 1, first
    cdef Buffer *columns = <Buffer *>PyMem_Calloc(width + 2, sizeof(Buffer))
    if columns == NULL:
        raise MemoryError()
    cdef Buffer *surplus = columns + width
    cdef Buffer *lines = columns + width + 1
    cdef Buffer *column
    try:
        while at[0]:
            first, cells, filled = line, 0, 0
            if line <= skip or (at[0] == c'#' and at[1] == c' '):
                at += strcspn(at, stops + 1)
            else:
                while True:
                    if cells < width:
                        j = copy_characters(at, separator, columns + cells, width - cells)
                        at, cells = at + 2 * j, cells + j
                        filled = cells if j else filled
                    column = columns + min(cells, width)
                    cells += 1
                    size = column.size
                    at = copy_cell(at, stops, column, &line)
                    if column.size > size + 1:
                        filled = cells
                    if at[0] != separator:
                        break
                    at += 1
            if filled > width:
                raise ValueError(
                    f"line {first} has {filled} cells, but the table has {width} columns: name "
                    f"every column, and quote any cell that holds {chr(separator)!r}"
                )
            if filled:
                padding += max(0, width - cells)
                if padding > 8 * len(text):
                    raise ValueError(f"most rows are far shorter than the {width} columns")
                for j in range(cells, width):
                    extend(columns + j, 1)[0] = 0
                memcpy(extend(lines, sizeof(first)), &first, sizeof(first))
            else:
                for j in range(min(cells, width)):
                    columns[j].size -= 1
            surplus.size = 0
            at += (at[0] != 0) + (at[0] == c'\r' and at[1] == c'\n')
            line += 1
            if line % 1024 == 0:
                PyErr_CheckSignals()
        return [finished(columns + j) for j in range(width)], np.frombuffer(finished(lines), "i8")
    finally:
        for j in range(width + 2):
            Py_XDECREF(columns[j].owner)
        PyMem_Free(columns)


def joined(cells):
    """Some str as a column. Anything else raises TypeError."""
    cdef Buffer column = Buffer(NULL, NULL, 0, 0)
    cdef Py_ssize_t size
    cdef const char *text
    try:
        for cell in cells:
            text = PyUnicode_AsUTF8AndSize(cell, &size)
            if column.owner == NULL:
                reserve(&column, len(cells) * min(size + 1, 64))
            memcpy(extend(&column, size + 1), text, size + 1)
        return finished(&column)
    finally:
        Py_XDECREF(column.owner)


cdef inline double scaled(uint64_t digits, int power) noexcept:
    """The double nearest to digits × 10^power, from exact integers and one rounding."""
    cdef int shift
    cdef uint128 numerator, quotient
    if digits >> 53 == 0 and -22 <= power <= 0:  # both are exact doubles
        return <double>digits / TENS[-power]
    if power >= 0 or digits == 0:
        return ldexp(<double>(<uint128>digits * FIVES[abs(power)]), power)
    # The quotient has 64 bits or more, so its last can stand for the remainder.
    shift = 64 + leading_zeros(digits)
    numerator = <uint128>digits << shift
    quotient = numerator // FIVES[-power]
    return ldexp(<double>(quotient | (quotient * FIVES[-power] != numerator)), power - shift)


cdef inline const char *read_digits(const char *at, uint64_t *digits) noexcept:
    """Append digits to a number, and stop before it could overflow."""
    cdef uint64_t total = digits[0]
    while c'0' <= at[0] <= c'9' and total < 1000000000000000000ULL:
        total = 10 * total + (at[0] - c'0')
        at += 1
    digits[0] = total
    return at


cdef double parse_number(const char *cell) except? -1:
    """The nearest double, or NaN for a cell that is no number."""
    cdef const char *start = cell + (cell[0] == c'-')
    cdef uint64_t digits = 0, exponent = 0
    cdef const char *at = read_digits(start, &digits)
    cdef const char *mark = at
    cdef char *end
    cdef int64_t power = 0
    cdef double value
    if mark > start and mark[0] == c'.':
        at = read_digits(mark + 1, &digits)
        power = mark + 1 - at
    if at > start and at[0] in b"eE" and at[1] in b"+-" and at[2]:
        mark, at = at, read_digits(at + 2, &exponent)
        exponent = min(exponent, <uint64_t>1 << 62)
        power += -<int64_t>exponent if mark[1] == c'-' else <int64_t>exponent
    if at > start and at[0] == 0 and -LARGEST_POWER <= power <= LARGEST_POWER:
        value = scaled(digits, power)
        return -value if cell[0] == c'-' else value
    if start[0] > c'9' and start[0] not in b"iI":  # a word, for which an exception is too slow
        return NAN
    try:
        value = PyOS_string_to_double(cell, &end, NULL)
    except ValueError:
        return NAN
    return NAN if end[0] else value


def parse_numbers(bytes column, Py_ssize_t rows):
    """The first `rows` cells as numbers, with NaN for those that are none."""
    cdef cnp.ndarray numbers = np.empty(rows)
    cdef double *out = <double *>cnp.PyArray_DATA(numbers)
    cdef const char *at = column
    cdef Py_ssize_t i
    for i in range(rows):
        out[i] = parse_number(at)
        at += strlen(at) + 1
        if i % 65536 == 0:
            PyErr_CheckSignals()
    return numbers


def distinct_cells(bytes column, Py_ssize_t rows):
    """The different cells in order of appearance, and each row's place among them.

    None if there are more than 512.
    """
    cdef cnp.ndarray places = np.empty(rows, np.uint16)
    cdef const char *known[SLOTS]
    cdef uint16_t[SLOTS] place
    cdef const char *at = column
    cdef const char *cell
    cdef uint64_t slot
    cdef Py_ssize_t i
    cdef list cells = []
    memset(known, 0, sizeof(known))
    for i in range(rows):
        cell, slot = at, 0
        while at[0]:
            slot = (slot + at[0]) * 0x9E3779B97F4A7C15ULL
            at += 1
        at, slot = at + 1, slot >> 53
        while known[slot] and strcmp(known[slot], cell):
            slot = (slot + 1) % SLOTS
        if not known[slot]:
            if len(cells) == 512:
                return None
            known[slot], place[slot] = cell, len(cells)
            cells.append(cell.decode())
        (<uint16_t *>places.data)[i] = place[slot]
    return cells, places
