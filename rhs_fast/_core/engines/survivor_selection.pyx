"""Evolution strategies and annealing on packed strings: mutants compete for the parents' places.

Each offspring in turn replaces the weakest survivor so far, if it beats that one. Offspring are
drawn alike, so their order serves to break the ties between them. Parents lose ties with offspring,
and draw lots among themselves.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, exp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.engines.breeding cimport BRED, Breeder, Population
from rhs_fast._core.engines.engine cimport Engine, data
from rhs_fast._core.runtime.parallel cimport Team, stopped
from rhs_fast._core.populations.sampling cimport Stream, bernoulli, random_bits
from rhs_fast._core.steps.step cimport aligned, padded, workspace
from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()

cdef Py_ssize_t BROOD = 256  # offspring of one population in memory at a time
cdef uint64_t NEWCOMER = 1ULL << 63  # above any parent's lot


# A survivor so far. They form a heap with the weakest first, in which an empty place is at -inf.
ctypedef struct Seat:
    double fitness
    uint64_t lot
    Py_ssize_t member


cdef inline bint is_weaker(const Seat* a, const Seat* b) noexcept nogil:
    return a.fitness < b.fitness or (a.fitness == b.fitness and a.lot < b.lot)


cdef inline void sift(Seat* heap, Py_ssize_t size, Py_ssize_t at, Seat seat) noexcept nogil:
    """Put a seat at or below that place."""
    cdef Py_ssize_t below = 2 * at + 1
    while below < size:
        below += below + 1 < size and is_weaker(heap + below + 1, heap + below)
        if not is_weaker(heap + below, &seat):
            break
        heap[at], at, below = heap[below], below, 2 * below + 1
    heap[at] = seat


cdef class Contest(Breeder):
    """The (μ+λ) or (μ,λ) strategy, where μ is the size of the population.

    `forms` are a Breeder's arguments.
    """

    cdef int64_t offspring
    cdef bint plus
    cdef readonly Py_ssize_t brood

    def __init__(self, tuple forms, int64_t offspring=1, bint plus=True):
        super().__init__(*forms)
        self.offspring, self.plus, self.brood = offspring, plus, min(offspring, BROOD)

    cdef Py_ssize_t scratch_size(self, Py_ssize_t r, int workers) noexcept nogil:
        return self.brood_size() + padded(3 * r) + Breeder.scratch_size(self, r, workers)

    cdef inline Py_ssize_t brood_size(self) noexcept nogil:
        return padded(self.brood * (self.ga.packing.words + 1))

    cdef inline Population population(self, uint64_t* row, Py_ssize_t r) noexcept nogil:
        return Population(row, <double*>row + r * self.ga.packing.words, r)

    cdef inline void copy(self, Population source, Py_ssize_t i, Population target,
                          Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t words = self.ga.packing.words
        memcpy(target.strings + j * words, source.strings + i * words, words * sizeof(uint64_t))
        target.fitness[j] = source.fitness[i]

    cdef void seat(self, Population parents, Population survivors, Seat* heap,
                   Stream* stream) noexcept nogil:
        """Begin a generation."""
        cdef Py_ssize_t i
        cdef Seat seat = Seat(-INFINITY, 0, 0)
        for i in range(parents.r - 1, -1, -1):
            if self.plus:
                self.copy(parents, i, survivors, i)
                seat.fitness = parents.fitness[i]
                seat.lot = random_bits(stream) >> 1 if parents.r > 1 else 0
            seat.member = i
            sift(heap, parents.r, i, seat)

    cdef void admit(self, int64_t t, Population brood, Population survivors, Seat* heap,
                    Stream* stream) noexcept nogil:
        cdef Py_ssize_t i
        cdef Seat seat
        for i in range(brood.r):
            seat = Seat(brood.fitness[i], NEWCOMER, heap.member)
            if is_weaker(heap, &seat):
                self.copy(brood, i, survivors, seat.member)
                sift(heap, survivors.r, 0, seat)

    cdef int generation_at(self, int64_t t, Population parents, Population children,
                           Stream* stream, uint64_t* scratch, Team* team) noexcept nogil:
        cdef Seat* heap = <Seat*>(scratch + self.brood_size())
        cdef uint64_t* rest = <uint64_t*>heap + padded(3 * parents.r)
        cdef int64_t left = self.offspring
        cdef Population brood
        cdef int status
        self.seat(parents, children, heap, stream)
        while left and not (left < self.offspring and stopped(team)):
            brood = self.population(scratch, min(left, self.brood))
            status = Breeder.generation(self, parents, brood, stream, rest, NULL)
            if status != BRED:
                return status
            self.admit(t, brood, children, heap, stream)
            left -= brood.r
        return BRED

    def together(self, Engine engine, cnp.ndarray state, cnp.ndarray replicates, int64_t t,
                 evaluate, bint wide):
        """Form generation t + 1 of some replicates in place, when the fitness is not compiled.

        `evaluate` gives the fitness of the digits of a brood from each, all in one call. They are
        int64 if `wide`.
        """
        cdef Py_ssize_t count = len(replicates), r = engine.r, words = self.ga.packing.words, i
        cdef Py_ssize_t row = r * (words + 1), size
        cdef cnp.ndarray space = workspace(Breeder.scratch_size(self, r, 1)), strings, fitness
        cdef cnp.ndarray survivors = np.empty((count, row + 3 * r), np.uint64)
        cdef const int64_t* which = <int64_t*>data(replicates)
        cdef uint64_t* home
        cdef uint64_t* new
        cdef int64_t left = self.offspring
        while left:
            size = min(left, self.brood)
            strings = np.empty((count, size * words), np.uint64)
            for i in range(count):
                home = <uint64_t*>cnp.PyArray_GETPTR1(state, which[i])
                new = <uint64_t*>cnp.PyArray_GETPTR1(survivors, i)
                if left == self.offspring:
                    self.seat(self.population(home, r), self.population(new, r),
                              <Seat*>(new + row), engine.streams + which[i])
                new = <uint64_t*>cnp.PyArray_GETPTR1(strings, i)
                Breeder.generation(self, self.population(home, r), Population(new, NULL, size),
                                   engine.streams + which[i], <uint64_t*>aligned(space), NULL)
            digits = np.empty((count * size, self.packing.layout.length), "i8" if wide else "u1")
            self.packing.write_digits(<uint64_t*>data(strings), count * size, digits, 0)
            fitness = plain(evaluate(digits), cnp.NPY_DOUBLE)
            for i in range(count):
                new = <uint64_t*>cnp.PyArray_GETPTR1(survivors, i)
                self.admit(t, Population(<uint64_t*>cnp.PyArray_GETPTR1(strings, i),
                                         doubles(fitness) + i * size, size),
                           self.population(new, r), <Seat*>(new + row), engine.streams + which[i])
            left -= size
        for i in range(count):
            memcpy(cnp.PyArray_GETPTR1(state, which[i]), cnp.PyArray_GETPTR1(survivors, i), 8 * row)


cdef class Cooling(Contest):
    """Annealing (§3.1): one mutant, which is accepted by Metropolis's rule. Less is better."""

    cdef cnp.ndarray schedule
    cdef const double* temperatures
    cdef int64_t begin
    cdef bint constant

    def follow(self, temperatures, int64_t begin):
        """Use one temperature for ever, or a list of them for the generations from `begin` on."""
        self.constant, self.begin = np.ndim(temperatures) == 0, begin
        self.schedule = np.array(temperatures, np.float64, ndmin=1)
        self.temperatures = doubles(self.schedule)

    cdef void admit(self, int64_t t, Population brood, Population survivors, Seat* heap,
                    Stream* stream) noexcept nogil:
        cdef double temperature = self.temperatures[0 if self.constant else t - self.begin]
        cdef double rise = brood.fitness[0] - survivors.fitness[0]
        if rise <= 0 or temperature and bernoulli(stream, exp(-rise / temperature)):
            self.copy(brood, 0, survivors, 0)
