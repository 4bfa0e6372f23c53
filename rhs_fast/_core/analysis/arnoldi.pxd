cdef double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil
cdef void add(double* y, double a, const double* x, Py_ssize_t size) noexcept nogil
