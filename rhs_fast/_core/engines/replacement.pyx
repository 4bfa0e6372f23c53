"""Compiled replacement rules: the contracts, whose defaults are the paper's rule (§2.3).

On counts the next generation is one multinomial sample from G(p) (Thm 1). On strings it is r
offspring, bred where they will stay. replacement.pxd describes each method.
"""

from rhs_fast._core.engines.breeding cimport BRED
from rhs_fast._core.populations.sampling cimport multinomial_apart, multinomial_scratch
from rhs_fast._core.runtime.parallel cimport stopped


cdef class CountsRule:
    """Generational replacement on counts."""

    cdef Py_ssize_t scratch_size(self, Py_ssize_t n) noexcept nogil:
        return multinomial_scratch(n)

    cdef void generation(self, Stream* streams, const double* laws, Py_ssize_t rows, Py_ssize_t n,
                         int64_t r, int64_t* counts, double* scratch) noexcept nogil:
        multinomial_apart(streams, laws, n, rows, n, r, counts, scratch)


cdef class StringsRule:
    """Generational replacement on packed strings."""

    cdef int64_t offspring(self, int64_t r) noexcept nogil:
        return r

    cdef Py_ssize_t memory_size(self, int64_t r, Py_ssize_t words) noexcept nogil:
        return 0

    cdef void begin(self, Turnover* turnover) noexcept nogil:
        pass

    cdef Population batch(self, Turnover* turnover, int64_t left) noexcept nogil:
        return turnover.survivors

    cdef void accept(self, Turnover* turnover, Population batch) noexcept nogil:
        pass

    cdef int generation(self, Turnover* turnover, Breeder breeder, uint64_t* scratch,
                        Team* team) noexcept nogil:
        cdef int64_t left = self.offspring(turnover.survivors.r)
        cdef Population batch
        cdef int status
        self.begin(turnover)
        while left:
            batch = self.batch(turnover, left)
            status = breeder.generation(turnover.parents, batch, turnover.stream, scratch, team)
            if status != BRED:
                return status
            self.accept(turnover, batch)
            left -= batch.r
            if left and stopped(team):
                break
        return BRED
