from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.steps.step cimport Step


cdef class RatioStep(Step):
    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil
    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil
