from libc.stdint cimport uint32_t

from rhs_fast._core.sampling cimport Stream


cdef extern from "choice.h" nogil:
    ctypedef struct Choice "rhs_choice":
        uint32_t n

    uint32_t choose "rhs_choose"(const Choice* choice, Stream* stream)


# A fixed law over at most 2^30 - 1 items, drawn from with choose(&law.choice, stream).
cdef class Law:
    cdef Choice choice
    cdef object weights, space
