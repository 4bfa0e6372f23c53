# log P(counts) for r draws from g.
cdef double log_probability_of(
    const double* counts, const double* g, Py_ssize_t n, double r
) noexcept nogil
