from libc.stdint cimport uint8_t


ctypedef int (*Function)(const uint8_t* digits, ptrdiff_t rows, ptrdiff_t length, double* values,
                         void* user_data) noexcept nogil


cdef class Callback:
    cdef Function function
    cdef void* user_data
    cdef object source
