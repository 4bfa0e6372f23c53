"""Survivor selection on packed strings: (μ+λ), (μ,λ) and Metropolis's rule.

Each offspring in turn replaces the weakest survivor so far, if it beats that one. Offspring are
drawn alike, so their order serves to break the ties between them. Parents lose ties with offspring,
and draw lots among themselves.
"""

import numpy as np

from libc.math cimport INFINITY, exp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from rhs_fast._core.engines.breeding cimport Population
from rhs_fast._core.engines.replacement cimport StringsRule, Turnover
from rhs_fast._core.populations.sampling cimport bernoulli, random_bits
from rhs_fast._core.steps.step cimport padded

cdef int64_t BATCH = 256  # offspring of one population in memory at a time
cdef uint64_t OFFSPRING_LOT = 1ULL << 63  # above any parent's


# The survivors so far form a min-heap of these, in which an empty place is at -inf.
ctypedef struct Survivor:
    double fitness
    uint64_t lot
    Py_ssize_t member


cdef inline bint is_weaker(const Survivor* a, const Survivor* b) noexcept nogil:
    return a.fitness < b.fitness or (a.fitness == b.fitness and a.lot < b.lot)


cdef inline void sift_down(
    Survivor* heap, Py_ssize_t size, Py_ssize_t at, Survivor survivor
) noexcept nogil:
    cdef Py_ssize_t below = 2 * at + 1
    while below < size:
        below += below + 1 < size and is_weaker(heap + below + 1, heap + below)
        if not is_weaker(heap + below, &survivor):
            break
        heap[at], at, below = heap[below], below, 2 * below + 1
    heap[at] = survivor


cdef inline void keep(
    Turnover* turnover, Population source, Py_ssize_t i, Py_ssize_t place
) noexcept nogil:
    """Copy member i to that place among the survivors."""
    cdef Py_ssize_t words = turnover.words
    memcpy(turnover.survivors.strings + place * words, source.strings + i * words, 8 * words)
    turnover.survivors.fitness[place] = source.fitness[i]


cdef class TruncationRule(StringsRule):
    """The best survive, of that many offspring and, with `plus`, the parents.

    The population's size is constant. The rule's memory holds the heap, then a batch of offspring.
    """

    cdef int64_t count
    cdef bint plus

    def __init__(self, int64_t offspring, bint plus):
        self.count, self.plus = offspring, plus

    cdef int64_t offspring(self, int64_t r) noexcept nogil:
        return self.count

    cdef Py_ssize_t memory_size(self, int64_t r, Py_ssize_t words) noexcept nogil:
        return padded(3 * r) + padded(min(self.count, BATCH) * (words + 1))

    cdef void begin(self, Turnover* turnover) noexcept nogil:
        cdef Py_ssize_t r = turnover.survivors.r, i
        cdef Survivor survivor = Survivor(-INFINITY, 0, 0)
        for i in range(r - 1, -1, -1):
            if self.plus:
                keep(turnover, turnover.parents, i, i)
                survivor.fitness = turnover.parents.fitness[i]
                survivor.lot = random_bits(turnover.stream) >> 1 if r > 1 else 0
            survivor.member = i
            sift_down(<Survivor*>turnover.memory, r, i, survivor)

    cdef Population batch(self, Turnover* turnover, int64_t left) noexcept nogil:
        cdef uint64_t* strings = turnover.memory + padded(3 * turnover.survivors.r)
        cdef int64_t size = min(left, BATCH)
        return Population(strings, <double*>strings + size * turnover.words, size)

    cdef void accept(self, Turnover* turnover, Population batch) noexcept nogil:
        cdef Survivor* heap = <Survivor*>turnover.memory
        cdef Survivor survivor
        cdef Py_ssize_t i
        for i in range(batch.r):
            survivor = Survivor(batch.fitness[i], OFFSPRING_LOT, heap.member)
            if is_weaker(heap, &survivor):
                keep(turnover, batch, i, survivor.member)
                sift_down(heap, turnover.survivors.r, 0, survivor)


cdef class MetropolisRule(TruncationRule):
    """Annealing (§3.1): one mutant, accepted with chance exp(-rise / T). Less is better."""

    cdef const double[::1] temperatures
    cdef int64_t first
    cdef bint constant

    def __init__(self):
        super().__init__(1, True)

    def follow(self, temperatures, int64_t begin):
        """Use one temperature for ever, or a list of them for the generations from `begin` on."""
        self.constant, self.first = np.ndim(temperatures) == 0, begin
        self.temperatures = np.array(temperatures, np.float64, ndmin=1)

    cdef void accept(self, Turnover* turnover, Population batch) noexcept nogil:
        cdef double temperature = self.temperatures[0 if self.constant else turnover.t - self.first]
        cdef double rise = batch.fitness[0] - turnover.survivors.fitness[0]
        if rise <= 0 or temperature and bernoulli(turnover.stream, exp(-rise / temperature)):
            keep(turnover, batch, 0, 0)
