"""Calling a Python function on each member, as a list where that must give the same values.

Plain Python runs several times faster on a list of int than on an array. But `x == 1` and `2 * x`
mean something else for a list, and NumPy would have to convert it. So f gets a list that refuses
all of those, on every call, and the caller goes back to arrays when f raises.
"""

import numpy as np

from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from libc.stdint cimport int64_t

NEEDS_ARRAY = "this member is a list, but the function uses it as an array"


cdef class Member(list):
    """A list with only the operations that it shares with an array."""

    def __getitem__(self, key):
        cdef Py_ssize_t i
        if type(key) is int:
            i = key
            if 0 <= i < PyList_GET_SIZE(self):
                return <object>PyList_GET_ITEM(self, i)
        part = list.__getitem__(self, key)
        return Member(part) if type(part) is list else part

    def __richcmp__(self, other, int operation):
        raise TypeError(NEEDS_ARRAY)

    def __add__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __radd__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __iadd__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __mul__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __rmul__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __imul__(self, other):
        raise TypeError(NEEDS_ARRAY)

    def __setitem__(self, key, value):  # a slice of an array would write through to the whole
        raise TypeError(NEEDS_ARRAY)

    def __repr__(self):
        raise TypeError(NEEDS_ARRAY)

    def __array__(self, dtype=None, copy=None):
        raise TypeError(NEEDS_ARRAY)

    def copy(self):
        return Member(self)


def values_of_members(f, const int64_t[:, ::1] digits):
    """f at each row, with a 1-tuple unwrapped. It raises unless each value is an int or a float."""
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(digits.shape[0])
    rows = np.asarray(digits)
    for i in range(digits.shape[0]):
        value = f(Member(rows[i].tolist()))
        if type(value) is tuple:
            (value,) = value
        if not isinstance(value, (int, float, np.integer)):
            raise TypeError(NEEDS_ARRAY)
        values[i] = value
    return np.asarray(values)
