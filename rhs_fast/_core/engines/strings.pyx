"""A run on strings: each generation is bred from the last, member by member."""

import numpy as np

from rhs_fast._core.populations.callback import FAILED

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.engines.breeding cimport (
    BRED,
    CALLBACK_FAILED,
    FITNESS_NOT_FINITE,
    NEGATIVE_FITNESS,
    Breeder,
    Layout,
    Packing,
    Population,
    Summary,
    count_ones,
    find,
    numeral,
    random_string,
    spell,
    summarise,
)
from rhs_fast._core.populations.choice cimport MOST_CHOICES, Laws, choose
from rhs_fast._core.engines.engine cimport Engine, between_polls, close_generation, data, size_at
from rhs_fast._core.populations.membership cimport Node, SetProgram, holds
from rhs_fast._core.runtime.parallel cimport Team, stop, stopped
from rhs_fast._core.populations.sampling cimport Stream
from rhs_fast._core.steps.step cimport padded

cnp.import_array()

LARGEST_POPULATION = MOST_CHOICES
NOT_FINITE = "the fitness of every string must be a finite number"

cdef enum:
    BATCH = 256


def word_rows(Py_ssize_t rows, Py_ssize_t words):
    """Zeros, in rows of at least that many words that each start a line of cache."""
    words = padded(words)
    space = np.zeros(rows * words + 8, np.uint64)
    cdef Py_ssize_t first = (-<size_t>data(space) & 63) // 8
    return space[first : first + rows * words].reshape(rows, words)


# Where a replicate's population is while it runs, alone in its line of cache.
ctypedef struct Place:
    uint64_t* row
    int64_t r
    uint64_t padding[6]


cdef class Classifier:
    """Counts members in `width` classes: by their ones, by their place in an ascending list of
    fitness, by a table over the indices, or failing those by the index itself.
    """

    cdef Packing packing
    cdef Py_ssize_t width
    cdef bint by_ones
    cdef object fitness, table
    cdef const double* labels
    cdef const int64_t* classes

    def __init__(self, Packing packing not None, width, ones=False, fitness=None, table=None):
        self.packing, self.width, self.by_ones = packing, width, ones
        self.fitness = None if fitness is None else plain(fitness, cnp.NPY_DOUBLE)
        self.table = None if table is None else plain(table, cnp.NPY_INT64)
        self.labels, self.classes = <double*>data(self.fitness), <int64_t*>data(self.table)

    def counts(self, state, Py_ssize_t room, sizes):
        """For each row of a state with room for that many members, and `sizes` of them."""
        cdef cnp.ndarray rows = plain(state, cnp.NPY_UINT64), each = plain(sizes, cnp.NPY_INT64)
        cdef cnp.ndarray counts = np.zeros((len(rows), self.width), np.int64)
        cdef Py_ssize_t i, words = self.packing.layout.words
        cdef uint64_t* row
        cdef int64_t r
        for i in range(len(rows)):
            row = <uint64_t*>cnp.PyArray_GETPTR1(rows, i)
            r = (<int64_t*>data(each))[i * cnp.PyArray_NDIM(each)]
            self.tally(Population(row, <double*>row + room * words, r),
                       <int64_t*>cnp.PyArray_GETPTR1(counts, i))
            PyErr_CheckSignals()
        return counts

    cdef void tally(self, Population now, int64_t* counts) noexcept nogil:
        cdef int64_t classes[BATCH]
        cdef const Layout* layout = &self.packing.layout
        cdef Py_ssize_t words = layout.words, first = 0, rows, j
        cdef const uint64_t* strings
        while first < now.r:
            rows, strings = min(<Py_ssize_t>BATCH, now.r - first), now.strings + first * words
            if self.by_ones:
                count_ones(layout, strings, rows, classes)
            elif self.labels != NULL:
                search(self.labels, self.width, now.fitness + first, rows, classes)
            else:
                for j in range(rows):
                    classes[j] = numeral(layout, strings + j * words)
                    if self.classes != NULL:
                        classes[j] = self.classes[classes[j]]
            for j in range(rows):
                counts[classes[j]] += 1
            first += rows


cdef class StringsEngine(Engine):
    """Runs replicates whose populations are the rows of `ledger.state`.

    A row has room for the largest population's strings, then their fitness, then for each list in
    `sought` the number of members in it.

    Args:
        start: a law over indices, "random", or None if the state holds the first strings.
        sought: ascending lists of packed strings, or numbers, which stand for all strings so fit.
        target: a set over those numbers of members.
        classifier: what writes the ledger's counts, or None if the caller does.
        refuse: raises the error for an array of fitness that selection cannot use.
    """

    cdef readonly Breeder breeder
    cdef Laws law
    cdef Classifier classifier
    cdef bint random_start
    cdef object tables, refuse
    cdef const Layout* layout
    cdef uint64_t* state
    cdef uint64_t* space
    cdef Py_ssize_t row_size, space_per_worker, culprit
    cdef Py_ssize_t lists
    cdef const int64_t* list_sizes  # -1 for a level of fitness
    cdef const uint64_t* listed
    cdef const double* levels
    cdef const Node* target
    cdef Place* places

    def __init__(self, plan, ledger, Breeder breeder, double cost, start, list sought,
                 SetProgram target, Classifier classifier, refuse):
        super().__init__(plan, ledger, 1, cost)
        self.breeder, self.layout, self.refuse = breeder, &breeder.ga.packing, refuse
        self.classifier = classifier
        self.law = start if isinstance(start, Laws) else None
        self.random_start = start == "random"
        self.alone = self.replicates == 1 or cost > 1e7
        self.state, self.row_size = <uint64_t*>data(ledger.state), ledger.state.shape[1]
        self.space_per_worker = 16 + self.row_size + breeder.scratch_size(
            self.r, self.workers if self.alone else 1
        )
        sharers = 1 if self.alone else min(self.workers, self.replicates)
        space = word_rows(sharers, self.space_per_worker)
        self.space_per_worker = space.shape[1]
        places = np.empty(self.replicates * sizeof(Place), np.uint8)
        self.space, self.places = <uint64_t*>data(space), <Place*>data(places)
        self.tables = [space, places, target]
        self.target, self.lists = NULL if target is None else target.nodes, len(sought)
        if sought:
            sizes = np.array([len(s) if np.ndim(s) else -1 for s in sought], np.int64)
            levels = np.array([0 if np.ndim(s) else s for s in sought], np.float64)
            listed = np.concatenate([space[0, :0], *[s.ravel() for s in sought if np.ndim(s)]])
            self.tables += [sizes, levels, listed]
            self.list_sizes, self.levels = <int64_t*>data(sizes), <double*>data(levels)
            self.listed = <uint64_t*>data(listed)

    cdef inline Population population(self, uint64_t* row, int64_t r) noexcept nogil:
        return Population(row, <double*>row + self.r * self.layout.words, r)

    cdef void run(self, Py_ssize_t i, Py_ssize_t count, int worker) noexcept nogil:
        cdef uint64_t* home = self.state + i * self.row_size
        cdef uint64_t* spare = self.space + worker * self.space_per_worker
        cdef uint64_t* scratch = spare + self.row_size
        cdef Place* place = self.places + i
        cdef Team* team = self.team if self.alone else NULL
        cdef Stream stream = self.streams[i]
        cdef int64_t t, until_poll = between_polls(self.cost)
        cdef int status
        if self.hit[i] >= 0:
            return
        for t in range(self.begin, self.end):
            if t == 0:
                place.row, place.r = home, size_at(self, 0)
                self.draw_start(self.population(home, place.r), &stream)
                status = self.breeder.evaluate(self.population(home, place.r), scratch, team)
            else:
                status = self.breeder.generation_at(
                    t - 1,
                    self.population(place.row, place.r),
                    self.population(spare, size_at(self, t)),
                    &stream,
                    scratch,
                    team,
                )
                if status == BRED:
                    place.row, spare, place.r = spare, place.row, size_at(self, t)
            if status != BRED:
                self.failure, self.culprit = status, i
                stop(self.team)
            until_poll -= 1
            if self.team.stop or until_poll == 0 and stopped(self.team):
                break
            if until_poll == 0:
                until_poll = between_polls(self.cost)
            if self.breeder.evaluates and self.close(i, t):
                break
        if place.row != home:
            memcpy(home, place.row, self.row_size * sizeof(uint64_t))
        place.row, self.streams[i] = home, stream

    def advance_with(self, evaluate, bint wide, Py_ssize_t most, int64_t begin, int64_t end):
        """`advance`, with the fitness from a function of rows of digits: int64 if `wide`.

        It gets whole populations, as many as make at `most` that many digits.
        """
        cdef Py_ssize_t i, r, first, together
        cdef int64_t t
        cdef list running
        for t in range(begin, end):
            running, r = [i for i in range(self.replicates) if self.hit[i] < 0], size_at(self, t)
            if not running:
                return
            self.advance(t, t + 1)
            together = max(1, most // (r * self.layout.length))
            for first in range(0, len(running), together):
                self.ask(evaluate, wide, running[first : first + together], r)
            self.settle(t)

    cdef int ask(self, evaluate, bint wide, list replicates, Py_ssize_t r) except -1:
        """Write the fitness of these populations of r members, from one call."""
        cdef Py_ssize_t i, k, rows = r * len(replicates)
        digits = cnp.PyArray_EMPTY(
            2, [rows, self.layout.length], cnp.NPY_INT64 if wide else cnp.NPY_UINT8, 0
        )
        for k, i in enumerate(replicates):
            self.breeder.packing.write_digits(self.places[i].row, r, digits, k * r)
        cdef cnp.ndarray values = plain(evaluate(digits), cnp.NPY_DOUBLE)
        if cnp.PyArray_SIZE(values) != rows:
            raise ValueError(f"{rows} strings need as many values of fitness, not {values.size}")
        for k, i in enumerate(replicates):
            memcpy(self.population(self.places[i].row, r).fitness, <double*>data(values) + k * r,
                   r * sizeof(double))
        return 0

    def settle(self, int64_t t):
        """Test and record generation t, once the caller has written its fitness."""
        cdef Py_ssize_t i, j
        cdef Population now
        for i in range(self.replicates):
            if self.hit[i] < 0:
                now = self.population(self.places[i].row, self.places[i].r)
                for j in range(now.r):
                    if not isfinite(now.fitness[j]):
                        raise ValueError(NOT_FINITE)
                self.close(i, t)

    cdef void draw_start(self, Population first, Stream* stream) noexcept nogil:
        cdef Py_ssize_t j, words = self.layout.words
        for j in range(first.r):
            if self.random_start:
                random_string(self.layout, stream, first.strings + j * words)
            elif self.law is not None:
                spell(self.layout, choose(self.law.choices, stream), first.strings + j * words)
            if j % BATCH == BATCH - 1 and self.alone and stopped(self.team):
                return

    cdef bint close(self, Py_ssize_t i, int64_t t) noexcept nogil:
        """Count the members sought, and return whether the replicate stops."""
        cdef Population now = self.population(self.places[i].row, self.places[i].r)
        cdef int64_t* found = <int64_t*>now.strings + self.row_size - self.lists
        cdef const uint64_t* listed = self.listed
        cdef Py_ssize_t words = self.layout.words, k, j, size, members
        for k in range(self.lists):
            size, members = self.list_sizes[k], 0
            if size >= 0:
                for j in range(now.r):
                    members += find(listed, size, now.strings + j * words, words) >= 0
                listed += size * words
            elif summarise(now.fitness, now.r).greatest >= self.levels[k]:
                for j in range(now.r):
                    members += now.fitness[j] >= self.levels[k]
            found[k] = members
        cdef bint inside = self.target != NULL and holds(self.target, found, now.r)
        close_generation(self, i, t, inside)
        return inside

    cdef void record(self, Py_ssize_t replicate, Py_ssize_t number, int64_t r) noexcept nogil:
        cdef Population now = self.population(self.places[replicate].row, r)
        cdef Py_ssize_t j
        cdef Summary summary
        if self.mean != NULL:
            summary = summarise(now.fitness, r)
            self.mean[number], self.best[number] = summary.total / r, summary.greatest
            if not isfinite(summary.total):
                self.mean[number] = 0
                for j in range(r):
                    self.mean[number] += now.fitness[j] / r
        if self.members != NULL:
            for j in range(self.width):
                self.members[number * self.width + j] = (
                    numeral(self.layout, now.strings + j * self.layout.words) if j < r else -1
                )
        if self.counts != NULL and self.classifier is not None:
            memset(self.counts + number * self.width, 0, self.width * sizeof(int64_t))
            self.classifier.tally(now, self.counts + number * self.width)

    cdef int explain(self) except -1:
        cdef Py_ssize_t first = self.r * self.layout.words
        if self.failure == NEGATIVE_FITNESS:
            row = self.arrays[1].state[self.culprit]
            self.refuse(row[first : first + self.places[self.culprit].r].view(np.float64))
        if self.failure == CALLBACK_FAILED:
            raise ValueError(FAILED)
        if self.failure == FITNESS_NOT_FINITE:
            raise ValueError(NOT_FINITE)
        return 0


cdef void search(const double* ascending, Py_ssize_t size, const double* values, Py_ssize_t count,
                 int64_t* places) noexcept nogil:
    """The last entry not above each value. All halve together, so no search waits or branches."""
    cdef Py_ssize_t j, half
    memset(places, 0, count * sizeof(int64_t))
    while size > 1:
        half = size // 2
        for j in range(count):
            places[j] += half & -<Py_ssize_t>(ascending[places[j] + half] <= values[j])
        size -= half
