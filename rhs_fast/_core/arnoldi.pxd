# Sums over vectors on the calling thread. BLAS would wake its own threads for each, which costs
# more than they save, and much more on a busy machine.


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double parts[8]
    cdef Py_ssize_t i, k
    for k in range(8):
        parts[k] = 0
    for i in range(size // 8):
        for k in range(8):
            parts[k] += a[8 * i + k] * b[8 * i + k]
    for i in range(size - size % 8, size):
        parts[0] += a[i] * b[i]
    for k in range(1, 8):
        parts[0] += parts[k]
    return parts[0]


cdef inline void add(double* y, double a, const double* x, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        y[i] += a * x[i]
