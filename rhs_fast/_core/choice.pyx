"""A fixed law, laid out so that one draw costs the same however many items it has."""

import numpy as np

from rhs_fast._util.checks import count_text, whole
from rhs_fast._util.memory import require_memory

cimport numpy as cnp

from rhs_fast._core.vectors cimport doubles

cnp.import_array()


cdef extern from "choice.h" nogil:
    int RHS_MOST_CHOICES
    Py_ssize_t rhs_choice_size(Py_ssize_t n)
    Choice rhs_make_choice(const double* weights, uint32_t n, double largest, void* space)


cdef class Law:
    """Built from finite, non-negative weights that are not all zero."""

    def __init__(self, weights):
        cdef Py_ssize_t n = whole(len(weights), "the number of outcomes", 1, RHS_MOST_CHOICES)
        require_memory(8 * rhs_choice_size(n), f"a law over {count_text(n)} outcomes", "use fewer")
        self.weights = np.ascontiguousarray(weights, np.float64)
        self.space = np.empty(rhs_choice_size(n))
        self.choice = rhs_make_choice(
            doubles(self.weights), n, self.weights.max(), doubles(self.space)
        )
