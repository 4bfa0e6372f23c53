"""One generation of a weighted ensemble, by stratified sampling.

A stratum is a parent's label, a view, whether the parent has a member in that view, and a bin of
the next count. With W = Σ w_i P_i(stratum), it gets D W draws, where D = m / max(W, floor). Strata
overlap, so a draw weighs 1 / Σ D over those that hold it: the balance heuristic of multiple
importance sampling, which is unbiased for any D.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from rhs_fast._core.populations.sampling cimport (
    Key,
    Stream,
    fill_key,
    multinomial,
    multinomial_scratch,
    open_stream,
    uniform,
)
from rhs_fast._core.waiting.binned cimport BinnedLaws, Row, both_sides

# Shares of the draws that go in proportion to weight: in all, within each label, and within the
# target. They keep every well and the target occupied when m is small.
cdef double PLAIN_SHARE = 0.05, LABEL_SHARE = 0.12, TARGET_SHARE = 0.03


cdef int64_t binomial_between(Stream* stream, int64_t draws, double yes, double no,
                              int64_t low, int64_t high) noexcept nogil:
    """A binomial variate, given that it is from low to high, by inversion."""
    if low == high:
        return low
    if yes > no:  # so that the terms cannot overflow
        return draws - binomial_between(stream, draws, no, yes, draws - high, draws - low)
    cdef double odds = yes / no, term = 1, left = 1
    cdef int64_t k
    for k in range(low, high):
        term *= odds * (draws - k) / (k + 1)
        left += term
    left *= uniform(stream)
    term = 1
    for k in range(low, high):
        left -= term
        if left <= 0:
            return k
        term *= odds * (draws - k) / (k + 1)
    return high


cdef class Stratifier:
    """Draws offspring for the populations of a table, from a stream of its own.

    The target is a count of `needed` or more in view 0.
    """

    cdef BinnedLaws table
    cdef Stream stream
    # For the parents of one label. Row 2v is view v for those with no member in it, and row 2v + 1
    # for the others. Only the bins from `low` up to `high` are in use.
    cdef double[:, ::1] density, gap
    cdef Py_ssize_t[::1] low, high
    cdef double[::1] side, scratch
    cdef int64_t[::1] outside
    cdef const int64_t[::1] parents
    cdef const double[::1] weights
    cdef int64_t[:, ::1] offspring
    cdef int64_t[::1] sources
    cdef double[::1] shares
    cdef Py_ssize_t made, target_bin

    def __init__(self, BinnedLaws table not None, int64_t needed, rng):
        cdef Key key
        fill_key(rng, &key)
        self.table, self.stream = table, open_stream(&key, 0)
        self.target_bin = table.bin_of[needed]
        self.density, self.gap = np.zeros((2, 2 * table.view_count, table.bins))
        self.low, self.high = np.zeros((2, 2 * table.view_count), np.intp)
        self.side, self.outside = np.empty(table.n), np.empty(table.n, np.int64)
        self.scratch = np.empty(multinomial_scratch(table.n) + 1)

    def draw(self, parents, weights, const int64_t[::1] bounds, double size, double floor,
             double most):
        """(offspring counts, their parents, their weights, m): about `size` draws, with m <= most.

        `parents` index the table, those of one label from bounds[g] up to bounds[g + 1]. Their
        `weights` sum to 1.
        """
        cdef Py_ssize_t g, s, b, room = 1
        cdef double strata = 0, labels = 0, flux = floor, m, weight, plain
        self.parents, self.weights, self.made = parents, weights, 0
        with nogil:
            for g in range(bounds.shape[0] - 1):
                labels += min(1, self.weigh_strata(bounds[g], bounds[g + 1]) / floor)
                for s in range(self.low.shape[0]):
                    for b in range(self.low[s], self.high[s]):
                        strata += min(1, self.density[s, b] / floor)
                        flux += self.density[s, b] * (s < 2 and b >= self.target_bin)
                        room += 1
        size = min(size, most * strata)
        m = (1 - PLAIN_SHARE - LABEL_SHARE - TARGET_SHARE) * size / strata
        room += <Py_ssize_t>(1.01 * size)  # a stratum exceeds its mean by less than one draw
        self.offspring = np.empty((room, self.table.n), np.int64)
        self.sources, self.shares = np.empty(room, np.int64), np.empty(room)
        with nogil:
            for g in range(bounds.shape[0] - 1):
                weight = max(floor, self.weigh_strata(bounds[g], bounds[g + 1]))
                plain = size * (PLAIN_SHARE + LABEL_SHARE / labels / weight) / self.table.view_count
                for s in range(self.low.shape[0]):
                    for b in range(self.low[s], self.high[s]):
                        self.density[s, b] = plain + m / max(self.density[s, b], floor)
                        if s < 2 and b >= self.target_bin:
                            self.density[s, b] += TARGET_SHARE * size / flux
                        self.gap[s, b] = uniform(&self.stream)
                self.sample(bounds[g], bounds[g + 1])
        results = [self.offspring, self.sources, self.shares]
        return (*[np.asarray(result)[: self.made] for result in results], m)

    cdef double weigh_strata(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Put each stratum's W into `density`. Returns the weight of these parents."""
        cdef Py_ssize_t i, v, s, b
        cdef const Row* row
        cdef const double* chances
        cdef double* sums
        cdef double weight
        for s in range(self.low.shape[0]):
            for b in range(self.low[s], self.high[s]):
                self.density[s, b] = 0
            self.low[s], self.high[s] = self.table.bins, 0
        for v in range(self.table.view_count):
            for i in range(begin, end):
                row, weight = self.table.views[v].rows + self.parents[i], self.weights[i]
                s = 2 * v + (row.now > 0)
                chances = self.table.views[v].probabilities + row.at
                sums = &self.density[s, row.first]
                for b in range(row.length):
                    sums[b] += weight * chances[b]
                self.low[s] = min(self.low[s], row.first)
                self.high[s] = max(self.high[s], row.first + row.length)
        weight = 0
        for i in range(begin, end):
            weight += self.weights[i]
        return weight

    cdef void sample(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Systematic sampling of parents in each stratum. `gap` is the way to its next draw."""
        cdef Py_ssize_t i, v, s, b
        cdef const Row* row
        cdef const double* chances
        cdef const double* density
        cdef double* gap
        cdef double weight
        for v in range(self.table.view_count):
            for i in range(begin, end):
                row, weight = self.table.views[v].rows + self.parents[i], self.weights[i]
                s = 2 * v + (row.now > 0)
                chances = self.table.views[v].probabilities + row.at
                density, gap = &self.density[s, row.first], &self.gap[s, row.first]
                for b in range(row.length):
                    gap[b] -= weight * chances[b] * density[b]
                    while gap[b] < 0:
                        gap[b] += 1
                        self.breed(self.parents[i], v, row.first + b)

    cdef void breed(self, Py_ssize_t parent, Py_ssize_t view, Py_ssize_t b) noexcept nogil:
        """Draw offspring of a parent, given the bin of their count in a view, and weigh them."""
        cdef Py_ssize_t j, v, n = self.table.n
        cdef const double* law = self.table.laws + parent * n
        cdef const uint8_t* members = &self.table.members[view, 0]
        cdef const Row* row = self.table.views[view].rows + parent
        cdef int64_t* counts = &self.offspring[self.made, 0]
        cdef int64_t k, draws = self.table.draws[parent]
        cdef double yes, no, density = 0
        both_sides(law, members, n, &yes, &no)
        k = binomial_between(&self.stream, draws, yes, no, max(0, self.table.edges[b] - row.offset),
                             min(draws, self.table.edges[b + 1] - 1 - row.offset))
        self.spread(law, members, 1, yes, k, counts)
        self.spread(law, members, 0, no, draws - k, &self.outside[0])
        for j in range(n):
            counts[j] += self.outside[j]
        for v in range(self.table.view_count):
            row, members = self.table.views[v].rows + parent, &self.table.members[v, 0]
            k = row.offset
            for j in range(n):
                k += counts[j] * members[j]
            b = self.table.bin_of[k]
            if row.first <= b < row.first + row.length:
                density += self.density[2 * v + (row.now > 0), b]
        self.sources[self.made], self.shares[self.made] = parent, 1 / density
        self.made += 1

    cdef void spread(self, const double* law, const uint8_t* members, uint8_t side, double total,
                     int64_t draws, int64_t* counts) noexcept nogil:
        """Multinomial counts of the draws on one side of a view."""
        cdef Py_ssize_t j, n = self.table.n, types = 0
        for j in range(n):
            types += members[j] == side
            counts[j] = draws * (members[j] == side)
        if draws and types > 1:
            for j in range(n):
                self.side[j] = law[j] * (members[j] == side) / total
            multinomial(&self.stream, &self.side[0], n, draws, counts, &self.scratch[0])
