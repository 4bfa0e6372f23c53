"""Stochastic beam search's G (§3.2): the law of one draw from the best children of a sample."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from rhs_fast._core.populations.choice cimport Laws, choose
from rhs_fast._core.engines.engine cimport (
    Engine,
    Score,
    close_generation,
    data,
    note_fitness,
    size_at,
)
from rhs_fast._core.populations.membership cimport Node, SetProgram, holds
from rhs_fast._core.runtime.parallel cimport Team, stopped
from rhs_fast._core.populations.sampling cimport Stream, multinomial, multinomial_scratch
from rhs_fast._core.steps.step cimport NOT_SMOOTH, OK, Status, Step, padded


@cython.final
cdef class BeamStep(Step):
    """`children` is in compressed rows, with each child named by its place in `order`, best first.

    The first `width` children of the nodes present get their weights, or equal ones if all are 0.
    """

    cdef const int64_t[::1] starts, children, order
    cdef const double[::1] weights
    cdef Py_ssize_t width

    def __init__(self, starts, children, order, weights, Py_ssize_t width):
        self.starts = np.ascontiguousarray(starts, np.int64)
        self.children = np.ascontiguousarray(children, np.int64)
        self.order = np.ascontiguousarray(order, np.int64)
        self.weights = np.ascontiguousarray(weights, np.float64)
        self.width, self.n = width, len(order)
        self.cost = 20 + 2 * self.n + len(children)

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return self.n + self.n // 8 + 1

    cdef Py_ssize_t beam(self, const double* p, int64_t* nodes) noexcept nogil:
        """List the beam of the nodes present in p, or of all nodes if p is NULL."""
        cdef unsigned char* reached = <unsigned char*>(nodes + self.n)
        cdef Py_ssize_t j, k, size = 0
        memset(reached, 0, self.n)
        for j in range(self.n):
            if p == NULL or p[j] > 0:
                for k in range(self.starts[j], self.starts[j + 1]):
                    reached[self.children[k]] = True
        for k in range(self.n):
            if reached[k]:
                nodes[size] = self.order[k]
                size += 1
                if size == self.width:
                    break
        return size

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        cdef int64_t* nodes = <int64_t*>scratch
        cdef Py_ssize_t size = self.beam(p, nodes), k
        cdef double total = 0
        for k in range(size):
            total += self.weights[nodes[k]]
        memset(out, 0, self.n * sizeof(double))
        for k in range(size):
            out[nodes[k]] = self.weights[nodes[k]] / total if total else 1.0 / size
        return OK

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        """G is constant near p if no absent node would change the beam, and jumps otherwise."""
        cdef int64_t* nodes = <int64_t*>scratch
        cdef Py_ssize_t size = self.beam(NULL, nodes)
        cdef int64_t last = nodes[size - 1]
        if self.beam(p, nodes) != size or nodes[size - 1] != last:
            return NOT_SMOOTH
        return self.apply(p, out, scratch, NULL)

    cdef void jvp(self, const double* state, const double* v, double* out,
                  double* scratch, Team* team) noexcept nogil:
        memset(out, 0, self.n * sizeof(double))

    cdef void vjp(self, const double* state, const double* u, double* out,
                  double* scratch, Team* team) noexcept nogil:
        memset(out, 0, self.n * sizeof(double))


cdef int ascending(const void* a, const void* b) noexcept nogil:
    return (<int64_t*>a)[0] - (<int64_t*>b)[0]


@cython.final
cdef class BeamEngine(Engine):
    """Runs whose cost does not grow with the tree. `buffers.state` lists each replicate's members.

    They are the start's, unless that is drawn from `start`. -1 is nobody.
    """

    cdef BeamStep step
    cdef Laws start
    cdef object tables
    cdef Py_ssize_t room
    cdef int64_t* state
    cdef int64_t* scratch  # each worker's begins with n marks, which are 0 between uses
    cdef const double* scores
    cdef const Node* target

    def __init__(self, plan, buffers, BeamStep step not None, Laws start, SetProgram target,
                 scores):
        super().__init__(plan, buffers, 1, 300 + 100 * plan.largest * step.cost / step.n)
        self.step, self.start = step, start
        self.room = padded(4 * step.n + multinomial_scratch(step.n))
        scratch = np.zeros((min(self.workers, self.replicates), self.room), np.int64)
        self.tables = scratch, target, scores
        self.target = NULL if target is None else target.nodes
        self.state, self.scratch = <int64_t*>data(buffers.state), <int64_t*>data(scratch)
        self.scores = <double*>data(scores)

    cdef void run(self, Py_ssize_t first, Py_ssize_t count, int worker) noexcept nogil:
        cdef int64_t* members = self.state + first * self.r
        cdef int64_t* marks = self.scratch + worker * self.room
        cdef Stream* stream = self.streams + first
        cdef int64_t t, r, i
        cdef bint inside = False
        for t in range(self.begin, self.end):
            if self.hit[first] >= 0 or stopped(self.team):
                return
            r = size_at(self, t)
            if t > 0:
                self.expand(members, size_at(self, t - 1), r, stream, marks)
            elif self.start is not None:
                for i in range(r):
                    members[i] = choose(self.start.choices, stream)
            if self.target != NULL:
                for i in range(r):
                    marks[members[i]] += 1
                inside = holds(self.target, marks, r)
                for i in range(r):
                    marks[members[i]] = 0
            if self.best_so_far != NULL:
                note_fitness(self, first, self.score(first, r).best)
            close_generation(self, first, t, inside)

    cdef void expand(self, int64_t* members, int64_t before, int64_t r, Stream* stream,
                     int64_t* marks) noexcept nogil:
        """Replace `before` members with r draws from their beam. Equal draws lie side by side."""
        cdef Py_ssize_t n = self.step.n, size = 0, i, k, _
        cdef int64_t* beam = marks + n
        cdef double total = 0
        for i in range(before):
            if i == 0 or members[i] != members[i - 1]:
                for k in range(self.step.starts[members[i]], self.step.starts[members[i] + 1]):
                    if not marks[self.step.children[k]]:
                        beam[size] = self.step.children[k]
                        marks[beam[size]], size = 1, size + 1
        if 64 * size < n:
            qsort(beam, size, sizeof(int64_t), ascending)
        else:  # the marks are in order already
            i = 0
            for k in range(n):
                beam[i], i = k, i + marks[k]
        for k in range(size):
            marks[beam[k]] = 0
        size = min(size, self.step.width)
        cdef int64_t* copies = beam + size
        cdef double* law = <double*>copies + size
        for k in range(size):
            beam[k] = self.step.order[beam[k]]
            total += self.step.weights[beam[k]]
        for k in range(size):
            law[k] = self.step.weights[beam[k]] / total if total else 1
        multinomial(stream, law, size, r, copies, law + size)
        for i in range(r, before):
            members[i] = -1
        for k in range(size):
            for _ in range(copies[k]):
                members[0], members = beam[k], members + 1

    cdef Score score(self, Py_ssize_t replicate, int64_t r) noexcept nogil:
        cdef const int64_t* members = self.state + replicate * self.r
        cdef double mean = 0, best = self.scores[members[0]]
        cdef Py_ssize_t i, first = 0
        for i in range(r):
            if i + 1 == r or members[i + 1] != members[i]:
                mean += self.scores[members[i]] * (<double>(i + 1 - first) / r)
                best, first = max(best, self.scores[members[i]]), i + 1
        return Score(min(mean, best), best)

    cdef void record(self, Py_ssize_t replicate, Py_ssize_t number, int64_t r) noexcept nogil:
        cdef Score score
        if self.mean != NULL:
            score = self.score(replicate, r)
            self.mean[number], self.best[number] = score.mean, score.best
        if self.members != NULL:
            memcpy(self.members + number * self.r, self.state + replicate * self.r,
                   self.r * sizeof(int64_t))
