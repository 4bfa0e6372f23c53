from libc.stdint cimport uint32_t

from rhs_fast._core.populations.sampling cimport Stream


cdef extern from "random/choice.h" nogil:
    ctypedef struct Choice "rhs_choice":
        uint32_t n

    int MOST_CHOICES "RHS_MOST_CHOICES"
    uint32_t choose "rhs_choose"(const Choice* choice, Stream* stream)
    ptrdiff_t choose_once "rhs_choose_once"(const double* chances, ptrdiff_t n, Stream* stream)


# Fixed laws. Draw from law i with choose(laws.choices + i, stream).
cdef class Laws:
    cdef Choice* choices
    cdef object arrays
