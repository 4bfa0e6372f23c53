from libc.stdint cimport int64_t, uint64_t

from rhs_fast._core.engines.breeding cimport Breeder, Population
from rhs_fast._core.populations.sampling cimport Stream
from rhs_fast._core.runtime.parallel cimport Team


# A replacement rule on counts. This class is the paper's; a subclass overrides what differs.
# A rule does not change while it runs, so threads share it.
cdef class CountsRule:
    # In doubles, for n types.
    cdef Py_ssize_t scratch_size(self, Py_ssize_t n) noexcept nogil
    # Replace each row of `counts` with its next generation, of r members. Row i of `laws` is G of
    # row i, which draws from stream i alone.
    cdef void generation(self, Stream* streams, const double* laws, Py_ssize_t rows, Py_ssize_t n,
                         int64_t r, int64_t* counts, double* scratch) noexcept nogil


# One population on strings, on its way from generation t to t + 1.
ctypedef struct Turnover:
    Population parents
    Population survivors  # spare room; a rule that works in place points this at the parents
    Py_ssize_t words  # in a string
    int64_t t
    Stream* stream
    uint64_t* memory  # the rule's own, until the generation is complete


# The same on strings. A generation is `begin`, and then for each batch of offspring: `batch`,
# breeding, evaluation and `accept`. In that form one call of a fitness in Python serves many
# replicates, so a subclass needs no code for it.
cdef class StringsRule:
    # How many offspring are bred for a next generation of r members.
    cdef int64_t offspring(self, int64_t r) noexcept nogil
    # In words, for populations of at most r members.
    cdef Py_ssize_t memory_size(self, int64_t r, Py_ssize_t words) noexcept nogil
    cdef void begin(self, Turnover* turnover) noexcept nogil
    # Where to breed the next offspring: at least one, and at most the number `left`. How many
    # may not depend on chance, since replicates go in step.
    cdef Population batch(self, Turnover* turnover, int64_t left) noexcept nogil
    # Let these offspring, now evaluated, compete for places among the survivors.
    cdef void accept(self, Turnover* turnover, Population batch) noexcept nogil

    # All of those in turn, if the fitness is compiled. `scratch` and the status are the breeder's.
    cdef int generation(self, Turnover* turnover, Breeder breeder, uint64_t* scratch,
                        Team* team) noexcept nogil
