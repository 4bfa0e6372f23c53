"""Discrete distributions, laid out so that one draw takes constant time (see random/choice.h)."""

import numpy as np

from rhs_fast._util.checks import whole
from rhs_fast._util.text import count_text
from rhs_fast._util.memory import require_memory

cimport numpy as cnp

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()


cdef extern from "random/choice.h" nogil:
    Py_ssize_t rhs_choice_size(Py_ssize_t n)
    Choice rhs_make_choice(const double* weights, uint32_t n, double largest, void* space)


cdef class Laws:
    """One law, or one from each run of `sizes` weights: finite, non-negative, not all zero."""

    def __init__(self, weights, sizes=None):
        cdef Py_ssize_t total = whole(len(weights), "the number of outcomes", 1, MOST_CHOICES)
        cdef list lengths = [total] if sizes is None else np.asarray(sizes).tolist()
        cdef Py_ssize_t room = rhs_choice_size(total) + len(lengths) * rhs_choice_size(0), i, j, n
        require_memory(8 * room, f"a law over {count_text(total)} outcomes", "use fewer")
        self.arrays = (
            plain(weights, cnp.NPY_DOUBLE),
            np.empty(room),
            np.empty(len(lengths) * sizeof(Choice), np.uint8),
        )
        cdef double* law = doubles(self.arrays[0])
        cdef double* space = doubles(self.arrays[1])
        cdef double largest
        self.choices = <Choice*>cnp.PyArray_DATA(self.arrays[2])
        for i, n in enumerate(lengths):
            largest = 0
            for j in range(n):
                largest = max(largest, law[j])
            self.choices[i] = rhs_make_choice(law, n, largest, space)
            law, space = law + n, space + rhs_choice_size(n)
