"""Evolution strategies and annealing on packed strings: mutants compete for the parents' places."""

import numpy as np

cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from rhs_fast._core.breeding cimport BRED, CALLBACK_FAILED, Breeder, Population
from rhs_fast._core.parallel cimport Team, stopped
from rhs_fast._core.sampling cimport Stream, below, bernoulli
from rhs_fast._core.step cimport padded
from rhs_fast._core.vectors cimport doubles

cnp.import_array()

cdef Py_ssize_t BROOD = 256  # offspring in memory at a time


cdef class Contest(Breeder):
    """The (μ+λ) or (μ,λ) strategy, where μ is the size of the population.

    `forms` are a Breeder's arguments. `function` gives the fitness of rows of digits, where that
    has no compiled form. If it raises, the run fails and `error` holds the exception.
    """

    cdef int64_t offspring
    cdef bint plus
    cdef object function
    cdef readonly object error
    cdef Py_ssize_t brood

    def __init__(self, tuple forms, function, int64_t offspring=1, bint plus=True):
        super().__init__(*forms)
        self.offspring, self.plus, self.brood = offspring, plus, min(offspring, BROOD)
        self.function, self.evaluates = None if self.evaluates else function, True

    cdef Py_ssize_t scratch_size(self, Py_ssize_t r, int workers) noexcept nogil:
        return self.brood_size() + padded(r) + Breeder.scratch_size(self, r, workers)

    cdef inline Py_ssize_t brood_size(self) noexcept nogil:
        return padded(self.brood * (self.ga.packing.words + 1))

    cdef int evaluate(self, Population population, uint64_t* scratch, Team* team) noexcept nogil:
        if self.function is None:
            return Breeder.evaluate(self, population, scratch, NULL)
        with gil:
            return self.call(population)

    cdef int call(self, Population population) noexcept:
        cdef cnp.ndarray strings, values
        try:
            strings = np.empty((population.r, self.ga.packing.words), np.uint64)
            memcpy(cnp.PyArray_DATA(strings), population.strings, cnp.PyArray_NBYTES(strings))
            values = self.function(self.packing.unpack(strings))
            memcpy(population.fitness, doubles(values), population.r * sizeof(double))
        except BaseException as error:
            self.error = error
            return CALLBACK_FAILED
        return BRED

    cdef int breed(self, Population parents, Population* brood, Py_ssize_t count, Stream* stream,
                   uint64_t* scratch) noexcept nogil:
        """Mutants of random parents, with their fitness, at the start of the scratch."""
        brood[0] = Population(scratch, <double*>scratch + count * self.ga.packing.words, count)
        scratch += self.brood_size() + padded(parents.r)
        cdef int status = Breeder.generation(self, parents, brood[0], stream, scratch, NULL)
        if status != BRED or self.function is None:
            return status
        return self.evaluate(brood[0], scratch, NULL)

    cdef inline void copy(self, Population source, Py_ssize_t i, Population target,
                          Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t words = self.ga.packing.words
        memcpy(target.strings + j * words, source.strings + i * words, words * sizeof(uint64_t))
        target.fitness[j] = source.fitness[i]

    cdef int generation(self, Population parents, Population children, Stream* stream,
                        uint64_t* scratch, Team* team) noexcept nogil:
        """Each offspring in turn replaces the weakest survivor so far, if it beats that one.

        Offspring are drawn alike, so their order serves to break the ties between them.
        """
        cdef uint64_t* is_parent = scratch + self.brood_size()
        cdef Py_ssize_t filled = parents.r if self.plus else 0, weakest = -1, i
        cdef int64_t left = self.offspring
        cdef Population brood
        cdef int status
        for i in range(parents.r):
            is_parent[i] = self.plus
            if self.plus:
                self.copy(parents, i, children, i)
        while left and not (left < self.offspring and stopped(team)):
            status = self.breed(parents, &brood, min(left, self.brood), stream, scratch)
            if status != BRED:
                return status
            left -= brood.r
            for i in range(brood.r):
                if filled < children.r:
                    self.copy(brood, i, children, filled)
                    filled += 1
                    continue
                if weakest < 0:
                    weakest = find_weakest(children, is_parent, stream)
                if brood.fitness[i] > children.fitness[weakest] or (
                    brood.fitness[i] == children.fitness[weakest] and is_parent[weakest]
                ):
                    self.copy(brood, i, children, weakest)
                    is_parent[weakest], weakest = False, -1
        return BRED


cdef inline Py_ssize_t find_weakest(Population members, const uint64_t* is_parent,
                                    Stream* stream) noexcept nogil:
    """One of the least fit: a parent at random, if any of them is a parent."""
    cdef Py_ssize_t weakest = 0, tied = is_parent[0], i
    for i in range(1, members.r):
        if members.fitness[i] < members.fitness[weakest]:
            weakest, tied = i, is_parent[i]
        elif members.fitness[i] == members.fitness[weakest] and is_parent[i]:
            tied += 1
            if below(stream, tied) == 0:
                weakest = i
    return weakest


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

    cdef int generation_at(self, int64_t t, Population parents, Population children,
                           Stream* stream, uint64_t* scratch, Team* team) noexcept nogil:
        cdef double temperature = self.temperatures[0 if self.constant else t - self.begin]
        cdef Population proposal
        cdef int status = self.breed(parents, &proposal, 1, stream, scratch)
        if status != BRED:
            return status
        cdef double rise = proposal.fitness[0] - parents.fitness[0]
        if rise <= 0 or temperature and bernoulli(stream, exp(-rise / temperature)):
            parents = proposal
        self.copy(parents, 0, children, 0)
        return BRED
