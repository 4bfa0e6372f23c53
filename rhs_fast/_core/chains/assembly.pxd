from libc.stdint cimport int64_t


# Doubles of scratch that fill_row needs, when given that many coefficients.
cdef Py_ssize_t row_scratch(Py_ssize_t n, int64_t r, Py_ssize_t coefficients) noexcept nogil

# One row of Q (Thm 1): the probability of each of the lattice's `size` states, for r >= 1 draws
# from the normalised g. The states' multinomial coefficients make it quicker, and may be NULL.
# Nothing is checked or allocated.
cdef void fill_row(const double* g, Py_ssize_t n, int64_t r, const double* coefficients,
                   Py_ssize_t size, double* out, double* scratch) noexcept nogil
