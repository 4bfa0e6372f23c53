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


# -1 unless the counts are non-negative and sum to r.
cdef int64_t rank(const Grid* grid, const int64_t* counts) noexcept nogil

cdef void unrank(const Grid* grid, int64_t index, int64_t* counts) noexcept nogil
