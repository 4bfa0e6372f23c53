"""Exact leaps over the generations in which a uniform population has no mutant offspring.

Under every replacement rule such a generation changes nothing. So their number is geometric, and
the one that ends them is drawn given that it has a mutant: the first mutant's place is a truncated
geometric variate, and whatever comes after it is drawn as usual.
"""

import numpy as np

from libc.math cimport expm1, log1p
from libc.string cimport memcpy

from rhs_fast._core.engines.breeding cimport BRED, Layout, Population
from rhs_fast._core.populations.sampling cimport below, multinomial, random_bits, uniform


cdef extern from "breeding/breeding.h" nogil:
    unsigned rhs_digit(const Layout*, const uint64_t*, ptrdiff_t)
    void rhs_toggle(const Layout*, uint64_t*, ptrdiff_t, unsigned)


cdef inline double fine_uniform(Stream* stream) noexcept nogil:
    """Uniform on (0, 1), with full relative precision near 0, where rare events are decided."""
    cdef double scale = 1, u = uniform(stream)
    while u < 1 / 1024.0:
        scale, u = scale / 1024, uniform(stream)
    return scale * u


cdef inline double exponential(Stream* stream) noexcept nogil:
    """Whole halvings by coins, and the rest by inversion, so that neither tail is cut."""
    cdef double halvings = 0
    while random_bits(stream) >> 63:
        halvings += 1
    return 0.6931471805599453 * halvings - log1p(-0.5 * fine_uniform(stream))


cdef inline double exponential_below(Stream* stream, double bound) noexcept nogil:
    return -log1p(fine_uniform(stream) * expm1(-bound))


cdef int64_t next_mutant(Stream* stream, int64_t t, double hazard) noexcept nogil:
    cdef double never = 2.0**62, wait = exponential(stream)
    return t + <int64_t>(wait / hazard if wait < hazard * never else never)


cdef double hazard_of(const double* law, Py_ssize_t n, Py_ssize_t own) noexcept nogil:
    cdef double others = 0
    cdef Py_ssize_t j
    for j in range(n):
        others += 0 if j == own else law[j]
    return log1p(others / law[own])


cdef void draw_with_mutant(Stream* stream, const double* law, Py_ssize_t n, Py_ssize_t own,
                           int64_t draws, int64_t* counts, double* scratch) noexcept nogil:
    cdef double hazard = hazard_of(law, n, own)
    cdef double* others = scratch
    cdef int64_t before = <int64_t>(exponential_below(stream, draws * hazard) / hazard)
    cdef Py_ssize_t mutant = 0, j
    before, scratch = min(before, draws - 1), scratch + (n + 7) // 8 * 8
    for j in range(n):
        others[j] = 0 if j == own else law[j] / hazard  # a sum near 1, however rare they are
    multinomial(stream, others, n, 1, counts, scratch)
    while not counts[mutant]:
        mutant += 1
    multinomial(stream, law, n, draws - 1 - before, counts, scratch)
    counts[own] += before
    counts[mutant] += 1


cdef class Mutants:
    """From each locus's chance of changing, which is below 1, to any other symbol alike.

    The loci of all offspring lie end to end, each as long as its hazard. Those on which a point of
    a Poisson process falls mutate.
    """

    def __init__(self, rates):
        self.edges = np.append(0, np.cumsum(-np.log1p(-rates)))
        self.hazard = self.edges[len(rates)]

    cdef int generation(self, StringsRule rule, Turnover* turnover, Breeder breeder,
                        uint64_t* scratch) noexcept nogil:
        cdef const Layout* layout = &breeder.ga.packing
        cdef Stream* stream = turnover.stream
        cdef int64_t left = rule.offspring(turnover.survivors.r)
        cdef double point = exponential_below(stream, left * self.hazard)
        cdef double child = min(<double><int64_t>(point / self.hazard), left - 1)
        cdef Py_ssize_t words = layout.words, i, locus, size
        cdef unsigned digit, symbols
        cdef uint64_t* string
        cdef Population batch
        cdef int status = BRED
        point = exponential_below(stream, self.hazard)  # within that child
        rule.begin(turnover)
        while left and status == BRED:
            batch = rule.batch(turnover, left)
            for i in range(batch.r):
                string, child = batch.strings + i * words, child - 1
                memcpy(string, turnover.parents.strings, 8 * words)
                if child >= 0:
                    continue
                while point < self.hazard:
                    locus, size = 0, layout.length
                    while size > 1:
                        locus += size // 2 if self.edges[locus + size // 2] <= point else 0
                        size -= size // 2
                    digit, symbols = rhs_digit(layout, string, locus), layout.sizes[locus]
                    rhs_toggle(layout, string, locus,
                               digit ^ (digit + 1 + below(stream, symbols - 1)) % symbols)
                    point = self.edges[locus + 1] + exponential(stream)
                point -= self.hazard
            left -= batch.r
            status = breeder.evaluate(batch, scratch, NULL)
            if status == BRED:
                status = rule.accept(turnover, batch, left == 0)
        return status
