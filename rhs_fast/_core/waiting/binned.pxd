from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t


# The law of one population's next count in one view: `length` probabilities, of the bins from
# `first` on. That count is `offset` plus a binomial variate.
ctypedef struct Row:
    uint32_t at  # where the probabilities begin
    int32_t offset
    int16_t first, length
    int16_t now  # the bin of the population's present count

ctypedef struct View:
    Row* rows
    double* probabilities
    Py_ssize_t used, room


cdef class BinnedLaws:
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t n, view_count, bins, present_bins, room
    cdef const uint8_t[:, ::1] members
    cdef const int64_t[::1] edges
    cdef const int16_t[::1] bin_of, present_bin_of
    cdef View* views
    cdef double* laws
    cdef int64_t* draws

    cdef bint reserve(self, Py_ssize_t size) noexcept nogil
    cdef void tabulate(self, View* view, Row* row, int64_t draws, double yes, double no,
                       double cutoff, double* mass) noexcept nogil


cdef inline void both_sides(const double* law, const uint8_t* members, Py_ssize_t n,
                            double* yes, double* no) noexcept nogil:
    """The chances of a draw inside and outside a view, neither as 1 minus the other."""
    cdef double inside = 0, outside = 0
    cdef Py_ssize_t j
    for j in range(n):
        inside += law[j] * members[j]
        outside += law[j] * (1 - members[j])
    yes[0], no[0] = inside, outside
