cimport numpy as cnp
from libc.stdint cimport int64_t


cdef cnp.ndarray as_rows(object p, Py_ssize_t n, str name, double* tolerance)
cdef Py_ssize_t first_bad_row(
    const double* p, Py_ssize_t rows, Py_ssize_t n, double tolerance, double* totals
) noexcept nogil
cdef int refuse_row(cnp.ndarray p, Py_ssize_t row, str name) except -1
cdef cnp.ndarray output_for(cnp.ndarray p, object out)
cdef double total_of(const double* x, Py_ssize_t n) noexcept nogil
cdef double normalise(const double* x, double* out, Py_ssize_t n) noexcept nogil
cdef bint normalise_rows(double* x, Py_ssize_t rows, Py_ssize_t n) noexcept nogil
cdef cnp.ndarray checked_rows(object p, Py_ssize_t n, str name)
cdef void copy_normalised(cnp.ndarray rows, double* out) noexcept


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline int64_t* integers(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t last_axis(cnp.ndarray array) noexcept:
    return cnp.PyArray_DIM(array, cnp.PyArray_NDIM(array) - 1)
