"""The exact law of an evolution strategy's next parents.

The λ offspring are independent draws from m, the mean of the parents' rows of the mutation matrix.
Say that a of them survive, c_i being element i, beside the best μ - a parents. That has the chance

    λ! / (λ - a)! · Π m_i^c_i / c_i! · P(the other λ - a offspring do not survive).

If a parent is the last survivor, the others are all worse than it, since offspring win ties. If s
offspring of one level are the last, the others are below that level or lose a tie at it.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport exp, log1p, pow
from libc.stdint cimport int32_t, int64_t, uint64_t

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, stopped

cnp.import_array()


cdef enum:
    FEW = 16  # offspring, for which products are quicker than logarithms


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t word)


# A sparse vector under construction. Bit i of marks[0] says that place i was touched, even by a
# zero, and each further row of marks has a bit for each word of the row before.
ctypedef struct Tally:
    double* values
    uint64_t* marks[6]
    int top
    int32_t* places  # these hold the vector once it is finished
    double* entries
    Py_ssize_t count


cdef inline void add(Tally* tally, size_t place, double value) noexcept nogil:
    cdef uint64_t before
    cdef int depth
    tally.values[place] += value
    for depth in range(tally.top + 1):
        before = tally.marks[depth][place >> 6]
        tally.marks[depth][place >> 6] = before | 1ULL << (place & 63)
        place >>= 6
        if before:
            break


cdef void drain(Tally* tally, int depth, size_t index) noexcept nogil:
    """Append the entries under one word of marks, in order, and clear them."""
    cdef uint64_t word = tally.marks[depth][index]
    cdef Py_ssize_t count = tally.count
    cdef size_t place
    tally.marks[depth][index] = 0
    while word:
        place, word = 64 * index + lowest_bit(word), word & (word - 1)
        if depth:
            drain(tally, depth - 1, place)
        else:
            tally.places[count], tally.entries[count] = place, tally.values[place]
            tally.values[place], count = 0, count + 1
    if not depth:
        tally.count = count


cdef Py_ssize_t finish(Tally* tally, int32_t* places, double* entries) noexcept nogil:
    """Write the vector in compressed form, and return its length. The tally is left empty."""
    tally.places, tally.entries, tally.count = places, entries, 0
    drain(tally, tally.top, 0)
    return tally.count


cdef inline double power(double x, double rest, int64_t exponent) noexcept nogil:
    """x^exponent, where x + rest = 1. The smaller of the two is the better known."""
    cdef double result = 1
    if exponent <= FEW:
        while exponent:
            result, x, exponent = result * x if exponent & 1 else result, x * x, exponent >> 1
        return result
    if rest < 1e-17 / exponent:
        return 1
    return exp(exponent * log1p(-rest)) if rest < 0.5 else pow(x, exponent)


cdef double lose_or_tie(int64_t draws, int64_t s, double above, double at,
                        double below) noexcept nogil:
    """Σ_(j ≥ s) C(draws, j) / C(draws, s) · at^(j - s) · below^(draws - j)."""
    cdef double term, total = 0, head = 0, scale = 1
    cdef int64_t j, _
    if draws == s or at == 0:
        return power(below, above + at, draws - s)
    if s == 1 and draws <= FEW:  # the mean over j < draws of (at + below)^j below^(draws - 1 - j)
        for _ in range(draws):
            total, scale = total * (at + below) + scale, scale * below
        return total / draws
    if draws * at < s * (at + below):  # the terms fall from the first
        term = power(below, above + at, draws - s)
        for j in range(s, draws + 1):
            total += term
            term *= (draws - j) * at / ((j + 1) * below)
            if term <= 1e-17 * total:
                break
        return total
    # s is at most the mean, so the terms below it are under half of the whole, which is 1.
    cdef double hit = at / (at + below), miss = below / (at + below)
    for j in range(s):
        head += scale * power(miss, hit, draws - j)
        scale *= (draws - j) * hit / (j + 1)
    return (1 - head) / scale * power(at + below, above, draws - s)


@cython.final
cdef class Survival:
    """Elements are numbered from the fittest down, and `levels` rises by 1 where fitness falls.

    Args:
        mutation: sorted compressed rows, from each kind of parent to the elements' names.
        own: the name of each kind of parent.
        names, places: a multiset's type is Σ_i places[i, its i-th least name].
    """

    cdef list held
    cdef Py_ssize_t parents, elements
    cdef int64_t offspring
    cdef bint plus
    cdef bint dense  # whether every element is a mutant of every parent
    cdef const int64_t* starts
    cdef const int32_t* columns
    cdef const double* chances
    cdef const int64_t* ranks
    cdef const int64_t* own
    cdef const int64_t* levels
    cdef const int64_t* names
    cdef const int64_t* places
    cdef Tally brood, row
    cdef Team team

    # Of the current parents: their elements, best first, and the law of an offspring by level.
    cdef int64_t* family
    cdef Py_ssize_t kinds
    cdef int32_t* child
    cdef double* chance
    cdef double* above
    cdef double* at
    cdef double* below
    # Of the current outcome: the survivors, offspring first.
    cdef int64_t* survivors
    cdef int64_t* sorted_names
    cdef Py_ssize_t newcomers, worst_allowed, worst_kept
    cdef double all_worse
    cdef bint worse_exists

    def __init__(self, mutation, own, levels, names, places, Py_ssize_t types, int64_t offspring,
                 bint plus):
        self.held, self.offspring, self.plus = [], offspring, plus
        self.parents, self.elements = len(places), len(levels)
        self.starts = <int64_t*>self.keep(mutation.indptr, np.int64)
        self.columns = <int32_t*>self.keep(mutation.indices, np.int32)
        self.chances = <double*>self.keep(mutation.data, float)
        self.dense = mutation.nnz == mutation.shape[0] * self.elements
        ranks = np.argsort(names)
        self.ranks = <int64_t*>self.keep(ranks, np.int64)
        self.own = <int64_t*>self.keep(ranks[own], np.int64)
        self.levels = <int64_t*>self.keep(levels, np.int64)
        self.names = <int64_t*>self.keep(names, np.int64)
        self.places = <int64_t*>self.keep(places, np.int64)
        self.brood, self.row = self.tally(self.elements), self.tally(types)
        self.family = <int64_t*>self.keep(np.zeros(3 * self.parents), np.int64)
        self.survivors = self.family + self.parents
        self.sorted_names = self.survivors + self.parents
        self.above = <double*>self.keep(np.zeros(4 * self.elements), float)
        self.at, self.below = self.above + self.elements, self.above + 2 * self.elements
        self.chance = self.above + 3 * self.elements
        self.child = <int32_t*>self.keep(np.arange(self.elements), np.int32)

    cdef void* keep(self, object values, object dtype) except NULL:
        cdef cnp.ndarray array = plain(values, np.dtype(dtype).num)
        self.held.append(array)
        return cnp.PyArray_DATA(array)

    cdef Tally tally(self, Py_ssize_t n):
        cdef Tally tally
        tally.values, tally.top = <double*>self.keep(np.zeros(n), float), -1
        while tally.top < 0 or n > 1:
            tally.top, n = tally.top + 1, (n + 63) // 64
            tally.marks[tally.top] = <uint64_t*>self.keep(np.zeros(n, np.uint64), np.uint64)
        return tally

    def rows(self, members, Py_ssize_t room):
        """(data, indices, indptr) for each row of kinds of parents, with at most `room` entries."""
        cdef cnp.ndarray data = np.empty(room), indices = np.empty(room, np.int32)
        cdef cnp.ndarray indptr = np.zeros(len(members) + 1, np.int64)
        cdef const int64_t* member = <int64_t*>self.keep(members, np.int64)
        cdef double* chances = <double*>cnp.PyArray_DATA(data)
        cdef int32_t* columns = <int32_t*>cnp.PyArray_DATA(indices)
        cdef int64_t* starts = <int64_t*>cnp.PyArray_DATA(indptr)
        cdef Py_ssize_t count = len(members), i, size = 0
        self.team = open_team(1)
        with nogil:
            for i in range(count):
                self.breed(member + i * self.parents)
                self.select()
                size += finish(&self.row, columns + size, chances + size)
                starts[i + 1] = size
                if stopped(&self.team):
                    break
        close_team()
        data.resize(size, refcheck=False)  # SciPy would copy a view of so much more
        indices.resize(size, refcheck=False)
        return data, indices, indptr

    cdef void breed(self, const int64_t* members) noexcept nogil:
        """The law of one offspring, and its mass above, at and below the level of each element."""
        cdef Py_ssize_t i, k
        cdef double total = 0, level = 0, share = 1.0 / self.parents
        cdef Tally brood = self.brood
        cdef const double* law
        for i in range(self.parents):
            insert(self.family, i, self.own[members[i]])
            if self.dense:
                law = self.chances + self.starts[members[i]]
                for k in range(self.elements):
                    self.chance[k] = (self.chance[k] if i else 0) + law[self.names[k]] * share
            else:
                for k in range(self.starts[members[i]], self.starts[members[i] + 1]):
                    add(&brood, self.ranks[self.columns[k]], self.chances[k] * share)
        self.kinds = self.elements if self.dense else finish(&self.brood, self.child, self.chance)
        for k in range(self.kinds):
            if k and self.level(k) != self.level(k - 1):
                total, level = total + level, 0
            level += self.chance[k]
            self.above[k], self.at[k] = total, level  # so far: the level's last has all of it
        total = 0
        for k in range(self.kinds - 1, -1, -1):
            if k + 1 < self.kinds and self.level(k) != self.level(k + 1):
                total, level = total + level, self.at[k]
            self.at[k], self.below[k] = level, total

    cdef inline int64_t level(self, Py_ssize_t k) noexcept nogil:
        return self.levels[self.child[k]]

    cdef void select(self) noexcept nogil:
        cdef Py_ssize_t a, kept, worse = 0, fewest = 0 if self.plus else self.parents
        for a in range(min(self.parents, self.offspring), fewest - 1, -1):
            self.newcomers, kept = a, self.parents - a
            self.worst_allowed = self.elements
            if self.plus and a:  # the offspring must be as good as the best parent to go
                self.worst_allowed = self.levels[self.family[kept]]
            self.worst_kept = -1
            if kept:
                self.worst_kept = self.levels[self.family[kept - 1]]
                while worse < self.kinds and self.level(worse) <= self.worst_kept:
                    worse += 1
                self.worse_exists = worse < self.kinds or a == self.offspring
                self.all_worse = 1 if a == self.offspring or worse == self.kinds else power(
                    self.at[worse] + self.below[worse], self.above[worse], self.offspring - a)
            self.choose_parents(a, 0, 1)

    cdef void choose_offspring(self, Py_ssize_t chosen, Py_ssize_t last, Py_ssize_t copies,
                               Py_ssize_t ties, double weight) noexcept nogil:
        """Extend a list that ends in `copies` of kind `last`, and in `ties` of its level."""
        cdef Py_ssize_t k, repeat, tied
        cdef double ways = weight * (self.offspring - chosen)
        for k in range(last, self.kinds):
            if self.level(k) > self.worst_allowed:
                break
            repeat, tied = 1 + copies * (k == last), 1 + ties * (self.level(k) == self.level(last))
            self.survivors[chosen] = self.child[k]
            weight = (ways if repeat == 1 else ways / repeat) * self.chance[k]
            if chosen + 1 < self.newcomers:
                self.choose_offspring(chosen + 1, k, repeat, tied, weight)
            elif self.level(k) > self.worst_kept:
                if weight:
                    weight *= lose_or_tie(self.offspring - chosen - 1 + tied, tied, self.above[k],
                                          self.at[k], self.below[k])
                self.count(weight)
            elif self.worse_exists:
                self.count(weight * self.all_worse)

    cdef inline void count(self, double weight) noexcept nogil:
        """Add to the chance of this set of survivors."""
        cdef Py_ssize_t i, type = 0
        for i in range(self.parents):
            insert(self.sorted_names, i, self.names[self.survivors[i]])
        for i in range(self.parents):
            type += self.places[i * self.elements + self.sorted_names[i]]
        add(&self.row, type, weight)

    cdef void choose_parents(self, Py_ssize_t chosen, Py_ssize_t first,
                             double weight) noexcept nogil:
        """Take copies of parent `first`, drawing at random among those that tie with it.

        Once the parents' places are filled, go on to the offspring's.
        """
        cdef Py_ssize_t wanted = self.parents - chosen, same = 1, tied, taken, i
        cdef double share = 1
        if not wanted:
            if self.newcomers:
                self.choose_offspring(0, 0, 0, 0, weight)
            elif self.worse_exists:
                self.count(weight * self.all_worse)
            return
        while first + same < self.parents and self.family[first + same] == self.family[first]:
            same += 1
        tied = same
        while first + tied < self.parents and (
            self.levels[self.family[first + tied]] == self.levels[self.family[first]]
        ):
            tied += 1
        wanted = min(wanted, tied)
        for taken in range(max(0, wanted - (tied - same)), min(same, wanted) + 1):
            for i in range(taken):
                self.survivors[chosen + i] = self.family[first]
            if tied > same:
                share = (choose(same, taken) * choose(tied - same, wanted - taken)
                         / choose(tied, wanted))
            self.choose_parents(chosen + taken, first + same, weight * share)


cdef inline void insert(int64_t* ordered, Py_ssize_t count, int64_t value) noexcept nogil:
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


cdef inline double choose(Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    cdef double ways = 1
    cdef Py_ssize_t i
    for i in range(min(k, n - k)):
        ways = ways * (n - i) / (i + 1)
    return ways
