# The one place that knows BLAS's column order and integer width. Matrices here are row-major, and
# every size and stride is below 2^31, which callers ensure by refusing larger work.

from scipy.linalg cimport cython_blas


cdef inline void gemm(bint a_transposed, bint b_transposed, int rows, int columns, int inner,
                      double alpha, const double* a, int a_stride, const double* b, int b_stride,
                      double beta, double* c, int c_stride) noexcept nogil:
    """C (rows × columns) = alpha A B + beta C."""
    cython_blas.dgemm("T" if b_transposed else "N", "T" if a_transposed else "N", &columns, &rows,
                      &inner, &alpha, <double*>b, &b_stride, <double*>a, &a_stride, &beta, c,
                      &c_stride)


cdef inline void gemv(bint transposed, int rows, int columns, double alpha, const double* a,
                      int stride, const double* x, double beta, double* y) noexcept nogil:
    """y = alpha A x + beta y for A of rows × columns, or the same with Aᵀ."""
    cdef int one = 1
    cython_blas.dgemv("N" if transposed else "T", &columns, &rows, &alpha, <double*>a, &stride,
                      <double*>x, &one, &beta, y, &one)


cdef inline void axpy(int n, double alpha, const double* x, double* y) noexcept nogil:
    """y += alpha x."""
    cdef int one = 1
    cython_blas.daxpy(&n, &alpha, <double*>x, &one, y, &one)


cdef inline double dot(int n, const double* x, const double* y) noexcept nogil:
    cdef int one = 1
    return cython_blas.ddot(&n, <double*>x, &one, <double*>y, &one)
