from libc.stdint cimport int64_t

from rhs_fast._core.populations.sampling cimport Stream


# A compiled step of a population of one member. It never changes once built, so threads share it.
cdef class Walk:
    cdef readonly int64_t end  # it knows G(t, ·) for t below this; 0 means for every t
    cdef Py_ssize_t scratch_size  # doubles

    # A type drawn from G(t, e_state).
    cdef int64_t move(self, int64_t state, int64_t t, Stream* stream,
                      double* scratch) noexcept nogil
