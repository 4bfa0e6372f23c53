from libc.stdint cimport uint64_t

from rhs_fast._core.engines.breeding cimport Population
from rhs_fast._core.populations.sampling cimport Stream


# Leave in `held`, which has space for `room`, the best `room` of its own members and of `batch`, or
# all if they are fewer. The batch wins ties, and other ties are random. Returns how many it holds.
cdef Py_ssize_t admit(Population held, Py_ssize_t room, Population batch, Py_ssize_t words,
                      Stream* stream, uint64_t* scratch) noexcept nogil


cdef inline Py_ssize_t admit_scratch(Py_ssize_t members) noexcept nogil:
    """In words, where `held` and `batch` have that many together."""
    return 2 * members + 8
