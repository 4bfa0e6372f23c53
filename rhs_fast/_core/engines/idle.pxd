from libc.stdint cimport int64_t, uint64_t

from rhs_fast._core.engines.breeding cimport Breeder
from rhs_fast._core.engines.replacement cimport StringsRule, Turnover
from rhs_fast._core.populations.sampling cimport Stream


# A chance q of no mutant is given as its hazard, -log q.

# Whether a generation with this hazard is idle often enough to leap.
cdef inline bint is_quiet(double hazard) noexcept nogil:
    return hazard < 0.05

# The first generation from t on that has a mutant, or one beyond the end of any run.
cdef int64_t next_mutant(Stream* stream, int64_t t, double hazard) noexcept nogil

# The hazard of one draw from this law, where every member is of type `own`.
cdef double hazard_of(const double* law, Py_ssize_t n, Py_ssize_t own) noexcept nogil

# Counts of that many draws, given that some are not of type `own`. Scratch has n + 7 more doubles
# than a multinomial needs.
cdef void draw_with_mutant(Stream* stream, const double* law, Py_ssize_t n, Py_ssize_t own,
                           int64_t draws, int64_t* counts, double* scratch) noexcept nogil


# The offspring of a uniform population of strings, whose loci mutate independently.
cdef class Mutants:
    cdef readonly double hazard  # of one offspring
    cdef const double[::1] edges  # the hazard of the loci before each

    # As `rule.generation`, given that some offspring is a mutant.
    cdef int generation(self, StringsRule rule, Turnover* turnover, Breeder breeder,
                        uint64_t* scratch) noexcept nogil
