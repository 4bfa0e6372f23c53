"""Reweighting a sample of populations toward stationarity, one view at a time.

This is iterative aggregation and disaggregation. The flows among a view's bins make a small Markov
chain, and each weight is multiplied by the square root of its bin's stationary probability over the
bin's mass. Views overlap, and without that damping the iteration can diverge.
"""

import numpy as np

from libc.math cimport log, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memmove

from rhs_fast._core.waiting.binned cimport BinnedLaws, Row, View

cdef double LARGEST_STEP = 1e6  # factor on a weight, from one view
cdef double LARGEST_CHANGE = 1e30  # from them all


cdef void solve(double* flows, Py_ssize_t size, const double* totals, double unseen,
                double* ratio) noexcept nogil:
    """The factors on the rows that balance the flows in and out of each bin, up to scale.

    It is the elimination of Grassmann, Taksar and Heyman, which never subtracts. A bin with no way
    out is taken to lose a flow too small to be seen: `unseen`, or its mass if that is less.
    """
    cdef Py_ssize_t k, a, b, first
    cdef double share, out, arriving
    cdef double* row
    for k in range(size - 1, 0, -1):
        row, out, first = flows + k * size, 0, 0
        while first < k and row[first] == 0:
            first += 1
        for b in range(first, k):
            out += row[b]
        if out == 0:
            out = min(unseen, totals[2 * k] + totals[2 * k + 1])
        row[k] = out = max(out, 1e-200)
        for b in range(first, k):
            row[b] /= out
        for a in range(k):
            share = flows[a * size + k]
            if share > 0:
                for b in range(first, k):
                    flows[a * size + b] += share * row[b]
    ratio[0] = 1
    for k in range(1, size):
        arriving = 0
        for a in range(k):
            arriving += ratio[a] * flows[a * size + k]
        ratio[k] = arriving / flows[k * size + k]
        if ratio[k] > 1e50:
            share = 1 / ratio[k]
            for a in range(k + 1):
                ratio[a] *= share


cdef class Balancer:
    """The populations of a table, with their `mass` and whether they are `inside` the target.

    The flows are the table's laws, unless `moves` gives a sample: (sources, destinations, weights).
    Where each bin is one count, `steps` may replace the laws outside the target: the chances, by
    view and population, of moving up by one and down by one.
    Flows below `unseen` may be missing.
    """

    cdef BinnedLaws table
    cdef const double[::1] mass, moved
    cdef const uint8_t[::1] inside
    cdef const int64_t[::1] sources, destinations
    cdef const double[:, ::1] up, down
    cdef bint sampled, stepwise
    cdef double unseen
    cdef double[::1] factors, flows, ratio
    cdef double[:, ::1] totals  # each bin's mass outside and inside the target
    cdef Py_ssize_t[:, ::1] places  # each bin's row in `flows`; the empty bins share the last
    cdef Py_ssize_t[::1] sizes

    def __init__(self, BinnedLaws table not None, mass, inside, double unseen, moves=None,
                 steps=None):
        cdef Py_ssize_t v, i
        self.table, self.mass, self.inside = table, mass, inside.view(np.uint8)
        self.sampled, self.unseen = moves is not None, unseen
        if self.sampled:
            self.sources, self.destinations, self.moved = moves
        self.stepwise = steps is not None
        if self.stepwise:
            self.up, self.down = steps
        self.places = occupied = np.zeros((table.view_count, table.present_bins), np.intp)
        with nogil:
            for v in range(table.view_count):
                for i in range(table.size):
                    if self.mass[i] > 0:
                        self.places[v, table.views[v].rows[i].now] = 1
        self.sizes = sizes = occupied.sum(axis=1)
        self.places = np.where(occupied, occupied.cumsum(axis=1) - 1, sizes[:, None])
        most = sizes.max() + 1
        self.factors, self.flows = np.ones(table.size), np.empty(most**2)
        self.ratio, self.totals = np.empty(most), np.empty((most, 2))

    @property
    def factor(self):
        """What each population's weight has been multiplied by."""
        return np.asarray(self.factors)

    def sweep(self):
        """Balance each view, the first last. Returns the log odds against the target by each."""
        cdef double[::1] log_odds = np.empty(self.table.view_count)
        cdef Py_ssize_t v
        with nogil:
            for v in range(self.table.view_count - 1, -1, -1):
                self.aggregate(v)
                solve(&self.flows[0], self.sizes[v], &self.totals[0, 0], self.unseen,
                      &self.ratio[0])
                log_odds[v] = self.reweight(v)
        return np.asarray(log_odds)

    cdef void aggregate(self, Py_ssize_t v) noexcept nogil:
        """Sum the masses and the flows by bins.

        Flows into empty bins go to the heaviest. Left out, they would make a well of their source.
        """
        cdef const View* view = self.table.views + v
        cdef const Py_ssize_t* places = &self.places[v, 0]
        cdef Py_ssize_t i, a, b, size = self.sizes[v], heaviest = 0, top = self.places.shape[1] - 1
        cdef const Row* row
        cdef const double* chances
        cdef double* flows
        cdef double weight
        for i in range((size + 1) * (size + 1)):
            self.flows[i] = 0
        for a in range(size):
            self.totals[a, 0] = self.totals[a, 1] = 0
        for i in range(self.table.size):
            if self.mass[i] == 0:
                continue
            row, weight = view.rows + i, self.mass[i] * self.factors[i]
            a, chances = places[row.now], view.probabilities + row.at
            self.totals[a, self.inside[i]] += weight
            flows = &self.flows[a * (size + 1)]
            if self.stepwise and not self.inside[i]:
                flows[places[min(row.now + 1, top)]] += weight * self.up[v, i]
                flows[places[max(row.now - 1, 0)]] += weight * self.down[v, i]
            elif not self.sampled:
                for b in range(row.length):
                    flows[places[row.first + b]] += weight * chances[b]
        flows = &self.flows[0]
        if self.sampled:
            for i in range(self.sources.shape[0]):
                a = places[view.rows[self.sources[i]].now]
                b = places[view.rows[self.destinations[i]].now]
                flows[a * (size + 1) + b] += self.moved[i] * self.factors[self.sources[i]]
        for a in range(size):
            if self.totals[a, 0] > self.totals[heaviest, 0]:
                heaviest = a
        for a in range(size):  # and close up the rows
            flows[a * (size + 1) + heaviest] += flows[a * (size + 1) + size]
            memmove(flows + a * size, flows + a * (size + 1), size * sizeof(double))

    cdef double reweight(self, Py_ssize_t v) noexcept nogil:
        cdef Py_ssize_t i, a, size = self.sizes[v]
        cdef double outside = 0, inside = 0, before = 0, factor
        for a in range(size):
            outside += self.ratio[a] * self.totals[a, 0]
            inside += self.ratio[a] * self.totals[a, 1]
            before += self.totals[a, 0] + self.totals[a, 1]
        for a in range(size):
            factor = sqrt(self.ratio[a] / (outside + inside) * before)
            self.ratio[a] = min(max(factor, 1 / LARGEST_STEP), LARGEST_STEP)
        self.ratio[size] = 1
        for i in range(self.table.size):
            factor = self.factors[i] * self.ratio[self.places[v, self.table.views[v].rows[i].now]]
            self.factors[i] = min(max(factor, 1 / LARGEST_CHANGE), LARGEST_CHANGE)
        return log(outside) - log(inside)
