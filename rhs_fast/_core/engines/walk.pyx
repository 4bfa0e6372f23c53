"""A run of one member (r = 1): a walk over the types, whose step never sees a vector over them."""

cimport numpy as cnp

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.populations.choice cimport Laws, choose, choose_once
from rhs_fast._core.engines.engine cimport (
    Engine,
    Score,
    between_polls,
    close_generation,
    data,
    note_fitness,
)
from rhs_fast._core.runtime.parallel cimport stopped
from rhs_fast._core.steps.step cimport aligned, padded, workspace

cnp.import_array()


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    LANES = 8  # replicates that take turns, so that one's step need not wait for memory


cdef class Walk:
    cdef int64_t move(self, int64_t state, int64_t t, Stream* stream,
                      double* scratch) noexcept nogil:
        return state


cdef class MatrixWalk(Walk):
    """Row j of a CSR matrix is the law of the type after j, for t below `end`."""

    cdef object arrays
    cdef const int64_t* starts
    cdef const int64_t* columns
    cdef const double* chances

    def __init__(self, matrix, int64_t end=0):
        starts = plain(matrix.indptr, cnp.NPY_INT64)
        columns = plain(matrix.indices, cnp.NPY_INT64)
        chances = plain(matrix.data, cnp.NPY_DOUBLE)
        self.arrays, self.end = (starts, columns, chances), end
        self.starts, self.columns = <int64_t*>data(starts), <int64_t*>data(columns)
        self.chances = <double*>data(chances)

    cdef int64_t move(self, int64_t state, int64_t t, Stream* stream,
                      double* scratch) noexcept nogil:
        cdef int64_t first = self.starts[state], size = self.starts[state + 1] - first
        prefetch(self.columns + first)
        prefetch(self.columns + first + size - 1)
        return self.columns[first + choose_once(self.chances + first, size, stream)]


cdef class WalkEngine(Engine):
    """`buffers.state` holds each replicate's type, the start's unless that is drawn from `start`.

    `inside` marks the types at which a replicate stops. Give each step through `follow`.
    """

    cdef readonly Walk walk
    cdef Laws start
    cdef object tables
    cdef cnp.ndarray space
    cdef double* scratch
    cdef Py_ssize_t scratch_per_worker
    cdef int64_t* state
    cdef const unsigned char* inside
    cdef const double* fitness
    cdef const double* fittest

    def __init__(self, plan, buffers, Laws start, inside, fitness, fittest):
        block = max(1, min(<int>LANES, len(buffers.hit) // (2 * plan.workers)))
        super().__init__(plan, buffers, block, 30)
        self.start, self.tables = start, (inside, fitness, fittest)
        self.state, self.inside = <int64_t*>data(buffers.state), <unsigned char*>data(inside)
        self.fitness, self.fittest = <double*>data(fitness), <double*>data(fittest)

    def follow(self, Walk walk not None):
        """Take the next generations by this walk."""
        self.walk, self.scratch_per_worker = walk, padded(walk.scratch_size) + 16
        self.space = workspace(self.scratch_per_worker * self.workers)
        self.scratch = aligned(self.space)

    cdef void run(self, Py_ssize_t first, Py_ssize_t count, int worker) noexcept nogil:
        cdef Stream[LANES] streams
        cdef int64_t[LANES] states
        cdef double* scratch = self.scratch + worker * self.scratch_per_worker
        cdef int64_t t, until_poll = between_polls(self.cost)
        cdef int64_t due = self.stride - 1 - (self.begin + self.offset) % self.stride
        cdef Py_ssize_t k, running = 0
        cdef bint inside
        for k in range(count):
            streams[k], states[k] = self.streams[first + k], self.state[first + k]
            running += self.hit[first + k] < 0
        for t in range(self.begin, self.end):
            for k in range(count):
                if self.hit[first + k] >= 0:
                    continue
                if t > 0:
                    states[k] = self.walk.move(states[k], t - 1, streams + k, scratch)
                elif self.start is not None:
                    states[k] = choose(self.start.choices, streams + k)
                if self.best_so_far != NULL:
                    note_fitness(self, first + k, self.fittest[states[k]])
                inside = self.inside != NULL and self.inside[states[k]]
                if inside or due == 0:  # otherwise nothing is written that threads would share
                    self.state[first + k], running = states[k], running - inside
                    close_generation(self, first + k, t, inside)
            due, until_poll = (due if due else self.stride) - 1, until_poll - 1
            if not running or until_poll == 0 and stopped(self.team):
                break
            if until_poll == 0:
                until_poll = between_polls(self.cost)
        for k in range(count):
            self.streams[first + k], self.state[first + k] = streams[k], states[k]

    cdef Score score(self, Py_ssize_t replicate, int64_t r) noexcept nogil:
        if self.fitness == NULL:
            return Engine.score(self, replicate, r)
        return Score(self.fitness[self.state[replicate]], self.fittest[self.state[replicate]])

    cdef void record(self, Py_ssize_t replicate, Py_ssize_t number, int64_t r) noexcept nogil:
        cdef int64_t state = self.state[replicate]
        if self.mean != NULL and self.fitness != NULL:
            self.mean[number], self.best[number] = self.fitness[state], self.fittest[state]
        if self.members != NULL:
            self.members[number] = state
