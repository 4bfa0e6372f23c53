# distutils: sources = csrc/genetic/acceptance.c
"""Propose a neighbour, and accept a rise Δ of the objective with probability exp(-Δ/T) (§3.1).

The chance of staying is the sum of the chances of each rejection, never 1 minus the moves.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from rhs_fast._core.steps.forms cimport RatioStep
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, parallel, stopped
from rhs_fast._core.populations.sampling cimport (
    Stream,
    below,
    bernoulli,
    multinomial,
    multinomial_scratch,
    random_bits,
)
from rhs_fast._core.steps.step cimport aligned, padded, workspace
from rhs_fast._core.engines.walk cimport Walk

cnp.import_array()


cdef extern from "genetic/acceptance.h" nogil:
    void acceptance "rhs_acceptance"(double*, double*, ptrdiff_t, double)
    void flip_step "rhs_flip_step"(const double*, const double*, double*, ptrdiff_t, ptrdiff_t,
                                   ptrdiff_t, double)

cdef Py_ssize_t BATCH = 512  # proposals whose exponentials are taken together
cdef Py_ssize_t TASK = 4096  # states


# The proposals of some consecutive states.
ctypedef struct Batch:
    Py_ssize_t first, last
    int32_t* targets
    double* accept
    double* reject


@cython.final
cdef class Metropolis:
    """An objective, and proposals in sorted compressed rows, or if None, a flip of one bit."""

    cdef readonly object proposals
    cdef readonly Py_ssize_t n, edges
    cdef Py_ssize_t bits, longest, room
    cdef bint even  # whether each state's proposals are equally likely
    cdef const double[::1] objective, chances
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] targets

    def __init__(self, objective, proposals):
        self.proposals, self.n = proposals, len(objective)
        self.objective = np.ascontiguousarray(objective, np.float64)
        if proposals is None:
            self.bits = self.longest = len(objective).bit_length() - 1
            self.edges, self.even = self.n * self.bits, True
        else:
            self.starts = np.ascontiguousarray(proposals.indptr, np.int64)
            self.targets = np.ascontiguousarray(proposals.indices, np.int32)
            self.chances = np.ascontiguousarray(proposals.data, np.float64)
            self.edges, self.longest = proposals.nnz, np.diff(proposals.indptr).max()
            self.even = self.is_even()
        self.room = padded(BATCH + self.longest)

    def __reduce__(self):
        return Metropolis, (np.asarray(self.objective), self.proposals)

    cdef bint is_even(self) noexcept:
        cdef Py_ssize_t j, k
        for j in range(self.n):
            for k in range(self.starts[j] + 1, self.starts[j + 1]):
                if self.chances[k] != self.chances[k - 1]:
                    return False
        return True

    cdef inline Py_ssize_t degree(self, Py_ssize_t j) noexcept nogil:
        return self.bits if self.bits else self.starts[j + 1] - self.starts[j]

    cdef inline void list_targets(self, int32_t j, int32_t* targets) noexcept nogil:
        """In ascending order: clearing the highest bit gives the least, setting it the greatest."""
        cdef Py_ssize_t low = 0, high = self.bits - 1, bit, one
        if not self.bits:
            memcpy(targets, &self.targets[0] + self.starts[j], self.degree(j) * sizeof(int32_t))
        for bit in range(self.bits - 1, -1, -1):
            one = j >> bit & 1
            targets[low] = targets[high] = j ^ (1 << bit)
            low += one
            high -= 1 - one

    cdef Batch batch(self, Py_ssize_t first, const double* x, double temperature,
                     double* scratch) noexcept nogil:
        """The chances of moving and of being turned back, for states from `first` on.

        If x is given, the batch has only states that are present in it.
        """
        while x != NULL and first < self.n and x[first] == 0:
            first += 1
        cdef Batch b = Batch(first, first, <int32_t*>(scratch + 2 * self.room), scratch,
                             scratch + self.room)
        cdef Py_ssize_t count = 0, k
        cdef double here, chance
        while b.last < self.n and count < BATCH and (x == NULL or x[b.last] != 0):
            self.list_targets(b.last, b.targets + count)
            here = self.objective[b.last]
            for k in range(count, count + self.degree(b.last)):
                b.reject[k] = self.objective[b.targets[k]] - here
            count += self.degree(b.last)
            b.last += 1
        if temperature:
            acceptance(b.reject, b.accept, count, temperature)
        else:
            for k in range(count):
                b.reject[k] = 1 if b.reject[k] > 0 else 0
                b.accept[k] = 1 - b.reject[k]
        if self.bits:
            chance = 1.0 / self.bits
            for k in range(count):
                b.accept[k], b.reject[k] = b.accept[k] * chance, b.reject[k] * chance
        else:
            for k in range(count):
                chance = self.chances[self.starts[first] + k]
                b.accept[k], b.reject[k] = b.accept[k] * chance, b.reject[k] * chance
        return b

    def rows(self, double temperature):
        """(data, indices, indptr): every possible move, however rare, and no other."""
        data, indices = np.empty(self.edges + self.n), np.empty(self.edges + self.n, np.int32)
        indptr, space = np.zeros(self.n + 1, np.int64), workspace(3 * self.room)
        cdef double[::1] chances = data
        cdef int32_t[::1] columns = indices
        cdef int64_t[::1] starts = indptr
        cdef double* scratch = aligned(space)
        cdef Py_ssize_t j, k, at
        cdef Team team = open_team(1)
        cdef Batch b
        b.last = 0
        with nogil:
            while b.last < self.n and not stopped(&team):
                b, k = self.batch(b.last, NULL, temperature, scratch), 0
                for j in range(b.first, b.last):
                    at = starts[j]
                    starts[j + 1] = at + self.write_row(j, &b, k, temperature == 0, &chances[at],
                                                        &columns[at])
                    k += self.degree(j)
        close_team()
        chances = columns = None
        data.resize(starts[self.n], refcheck=False)
        indices.resize(starts[self.n], refcheck=False)
        return data, indices, indptr

    cdef Py_ssize_t write_row(self, Py_ssize_t j, const Batch* b, Py_ssize_t first, bint frozen,
                              double* chances, int32_t* columns) noexcept nogil:
        cdef Py_ssize_t last = first + self.degree(j), k, size = 0, lower = 0, target
        cdef double stay = 0, here = self.objective[j]
        cdef bint may_stay = False
        for k in range(first, last):
            stay += b.reject[k] + (b.accept[k] if b.targets[k] == j else 0)
            lower += b.targets[k] < j
        may_stay = stay > 0
        for k in range(first, first if may_stay else last):
            may_stay |= b.targets[k] == j or self.objective[b.targets[k]] > here
        for k in range(first, last + 1):
            if k == first + lower:
                chances[size], columns[size] = stay, j
                size += may_stay
            if k < last:
                target = b.targets[k]
                chances[size], columns[size] = b.accept[k], target
                size += (target != j) & (not frozen or self.objective[target] <= here)
        return size


cdef bint is_sparse(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, present = 0
    for i in range(n):
        present += x[i] != 0
        if 8 * present >= n:
            return False
    return True


ctypedef struct FlipJob:
    const double* objective
    const double* x
    double* out
    Py_ssize_t n, bits
    double temperature


cdef void flip_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef FlipJob* job = <FlipJob*>context
    cdef Py_ssize_t first = task * TASK, last = min(job.n, first + TASK), i
    flip_step(job.objective, job.x, job.out, first, last, job.n, job.temperature)
    for i in range(first, last):
        job.out[i] /= job.bits


@cython.final
cdef class MetropolisStep(RatioStep):
    """One step of a distribution at one temperature, with no matrix stored."""

    cdef Metropolis moves
    cdef double temperature

    def __init__(self, Metropolis moves not None, double temperature):
        super().__init__(moves.n)
        self.moves, self.temperature, self.cost = moves, temperature, 40 + 3 * moves.edges

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return padded(self.n) + 3 * self.moves.room

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        cdef Py_ssize_t j, k, first
        cdef double stay, mass
        cdef Batch b
        cdef FlipJob job = FlipJob(&self.moves.objective[0], x, out, self.n, self.moves.bits,
                                   self.temperature)
        if job.bits >= 3 and job.temperature and not is_sparse(x, self.n):
            parallel(team, flip_task, &job, (self.n + TASK - 1) // TASK)
            return
        b.last = 0
        memset(out, 0, self.n * sizeof(double))
        while b.last < self.n:
            b, first = self.moves.batch(b.last, x, self.temperature, scratch), 0
            for j in range(b.first, b.last):
                stay, mass = 0, x[j]
                for k in range(first, first + self.moves.degree(j)):
                    out[b.targets[k]] += mass * b.accept[k]
                    stay += b.reject[k]
                out[j] += mass * stay
                first += self.moves.degree(j)
            if b.first >> 14 != b.last >> 14 and stopped(team):
                return

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        cdef Py_ssize_t j, k, first
        cdef double total
        cdef Batch b
        if not transposed:
            self.numerator(v, out, scratch, NULL)
            return
        b.last = 0
        while b.last < self.n:
            b, first = self.moves.batch(b.last, NULL, self.temperature, scratch), 0
            for j in range(b.first, b.last):
                total = 0
                for k in range(first, first + self.moves.degree(j)):
                    total += b.accept[k] * v[b.targets[k]] + b.reject[k] * v[j]
                out[j] = total
                first += self.moves.degree(j)


cdef enum:
    CELLS = 1024

# At the ends of the cells of (0, 1). The first is infinite, so at temperature 0 it compares false.
cdef double[CELLS + 1] minus_log
cdef int k
for k in range(CELLS + 1):
    minus_log[k] = log(<double>CELLS / k) if k else INFINITY


@cython.final
cdef class MetropolisWalk(Walk):
    """The procedure itself, at one temperature for ever or at those of generations `begin` on."""

    cdef Metropolis moves
    cdef const double[::1] temperatures
    cdef int64_t begin

    def __init__(self, Metropolis moves not None, temperatures, begin=None):
        self.moves, self.temperatures = moves, np.array(temperatures, np.float64, ndmin=1)
        if begin is not None:
            self.begin, self.end = begin, begin + len(self.temperatures)
        if not moves.even:
            self.scratch_size = moves.longest + multinomial_scratch(moves.longest)

    cdef inline int64_t propose(self, int64_t state, Stream* stream,
                                double* scratch) noexcept nogil:
        cdef int64_t degree = self.moves.degree(state), k = 0
        cdef int64_t* drawn = <int64_t*>scratch
        if self.moves.bits:
            return state ^ (1 << below(stream, degree))
        if self.moves.even:
            k = below(stream, degree)
        else:
            multinomial(stream, &self.moves.chances[self.moves.starts[state]], degree, 1, drawn,
                        scratch + degree)
            while not drawn[k]:
                k += 1
        return self.moves.targets[self.moves.starts[state] + k]

    cdef int64_t move(self, int64_t state, int64_t t, Stream* stream,
                      double* scratch) noexcept nogil:
        """A uniform number's first digits nearly always decide, with no exponential to wait for."""
        cdef double temperature = self.temperatures[t - self.begin if self.end else 0]
        cdef int64_t cell = random_bits(stream) % CELLS
        cdef int64_t target = self.propose(state, stream, scratch)
        cdef double rise = self.moves.objective[target] - self.moves.objective[state]
        cdef int64_t accepted = rise <= temperature * minus_log[cell + 1]
        if accepted < (rise <= temperature * minus_log[cell]):
            accepted = bernoulli(stream, min(max(CELLS * exp(-rise / temperature) - cell, 0), 1))
        return state ^ ((state ^ target) & -accepted)
