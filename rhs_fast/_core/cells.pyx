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
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, strcspn, strlen

cnp.import_array()


cdef extern from "Python.h":
    PyObject *PyBytes_FromStringAndSize(const char *, Py_ssize_t) except NULL
    int _PyBytes_Resize(PyObject **, Py_ssize_t) except -1
    char *PyBytes_AS_STRING(PyObject *)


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
            if column.size > before or not is_space(at[0]):
                extend(column, 1)[0] = at[0]
            at += 1 + (at[0] == c'"')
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


cdef double parse_number(const char *cell) except? -1:
    """The nearest double, or NaN for a cell that is no number."""
    cdef const char *at = cell + (cell[0] == c'-')
    cdef char *end
    cdef uint64_t numerator = 0, denominator = 1
    cdef int digits = 0
    cdef bint fraction = False
    cdef double value
    # Up to 15 digits, both integers are exact doubles, so their quotient is correctly rounded.
    while digits < 15:
        if c'0' <= at[0] <= c'9':
            numerator = 10 * numerator + (at[0] - c'0')
            denominator *= 10 if fraction else 1
            digits += 1
        elif at[0] == c'.' and not fraction:
            fraction = True
        else:
            break
        at += 1
    if digits and at[0] == 0:
        value = <double>numerator / <double>denominator
        return -value if cell[0] == c'-' else value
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
