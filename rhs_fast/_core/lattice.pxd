from libc.stdint cimport int64_t


# Populations of r members over n types, for a lattice with fewer than 2^63 of them.
ctypedef struct Grid:
    Py_ssize_t n
    int64_t r, size
    const int64_t* table  # NULL, or row j < n - 2 holds `later(n - j, s)` for s = 0, ..., r


cdef class Enumeration:
    cdef Grid grid
    cdef object table
    cdef Enumeration dual


# A grid without a table, which needs no memory. False if it has 2^63 states or more.
cdef bint make_grid(Grid* grid, Py_ssize_t n, int64_t r) noexcept nogil

# -1 unless the counts are non-negative and sum to r.
cdef int64_t rank(const Grid* grid, const int64_t* counts) noexcept nogil

cdef void unrank(const Grid* grid, int64_t index, int64_t* counts) noexcept nogil


cdef inline Py_ssize_t last_present(const int64_t* counts, Py_ssize_t n) noexcept nogil:
    """The last type with a member."""
    n -= 1
    while counts[n] == 0:
        n -= 1
    return n


cdef inline Py_ssize_t next_state(int64_t* counts, Py_ssize_t n, Py_ssize_t last) noexcept nogil:
    """Step to the next state in O(1). `last` is `last_present`, and its new value is returned.

    It is 0 at the final state, from which there is no step.
    """
    cdef int64_t rest = counts[last] - 1
    counts[last] = 0
    counts[last - 1] += 1
    counts[n - 1] = rest
    return n - 1 if rest else last - 1
