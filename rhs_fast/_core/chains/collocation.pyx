"""Rows of Q on a collocation grid: expectations of Lagrange polynomials under a multinomial law.

A multinomial draw is a binomial draw for each type in turn, from the members that are left. So a
weight is a product with one factor for each level of the grid: the binomial expectation of a basis
polynomial on one line of nodes. chains/collocation/grid.py describes the arrays.
"""

from libc.math cimport exp, fabs, floor, fmin, log1p, sqrt
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef enum:
    MOST_POINTS = 16  # of a stencil
    LEVELS = 3


cdef struct Sum:  # an expectation that is being formed on one line
    double* weights  # indexed by node
    Py_ssize_t first, last  # the line's nodes
    Py_ssize_t centre  # the node at or below the mean
    Py_ssize_t at  # the node at or below the latest count
    Py_ssize_t low, high  # the weights that are in use
    double total


cdef inline double log_binomial(double x, double size, double mean, double rest) noexcept nogil:
    """Up to a constant, in Loader's form, for real x far from 0 and from `size`."""
    cdef double d = x - mean if mean < rest else rest - (size - x), y = size - x
    cdef double a = 1 / x, b = 1 / y
    return (
        -(x + 0.5) * log1p(d / mean) - (y + 0.5) * log1p(-d / rest)
        - (a + b) / 12 + (a * a * a + b * b * b) / 360
    )


cdef class CollocationRows:
    """The weights of a grid's nodes, without those of probability below exp(-depth).

    `rules[k]` holds the nodes and the weights of a Gauss rule for the integers below 2^k.
    """

    cdef const double[::1] x, u, low, high
    cdef const int64_t[::1] starts, child, stencil, points
    cdef const double[:, :, ::1] rules
    cdef double[:, ::1] scales, scratch
    cdef double depth, least
    cdef int levels

    # The row that is being written.
    cdef double shares[LEVELS]
    cdef double rests[LEVELS]
    cdef const int64_t* columns
    cdef double* exits
    cdef double* values
    cdef int32_t* indices
    cdef Py_ssize_t filled, own

    def __init__(self, grid, double depth, const double[:, :, ::1] rules):
        self.x, self.u, self.low, self.high = grid.x, grid.u, grid.low, grid.high
        self.starts, self.child = grid.starts, grid.child
        self.stencil, self.points = grid.stencil, grid.points
        self.levels, self.depth, self.least = len(grid.order) - 1, depth, exp(-depth)
        self.rules = rules
        if self.levels > LEVELS or grid.points.max() > MOST_POINTS:
            raise ValueError("the grid has too many types, or too long a stencil")
        self.scratch = np.zeros((self.levels, len(grid.x)))
        self.scales = np.empty((len(grid.x), grid.points.max()))
        cdef Py_ssize_t node, first, i, j
        cdef double product
        for node in range(self.x.shape[0]):
            first = self.stencil[node]
            for i in range(self.points[node]):
                product = 1
                for j in range(self.points[node]):
                    if j != i:
                        product *= self.u[first + i] - self.u[first + j]
                self.scales[node, i] = 1 / product

    def fill(
        self,
        const double[:, ::1] laws,
        const int64_t[::1] own,
        const int64_t[::1] columns,
        double[:, ::1] exits,
        double[::1] values,
        int32_t[::1] indices,
        int64_t[::1] ends,
        double r,
    ):
        """Write compressed rows for as many of `laws` as surely fit, and return how many.

        A population whose entry c of `columns` is negative adds to `exits[row, ~c]` instead. The
        column `own[row]` is left out.
        """
        cdef Py_ssize_t row = 0, level
        cdef double left
        self.columns, self.values, self.indices = &columns[0], &values[0], &indices[0]
        self.filled = 0
        with nogil:
            while row < laws.shape[0] and self.filled + columns.shape[0] <= values.shape[0]:
                left = laws[row, self.levels]
                for level in range(self.levels - 1, -1, -1):
                    self.rests[level] = left
                    left += laws[row, level]
                    self.shares[level] = laws[row, level] / left if left else 0
                    self.rests[level] = self.rests[level] / left if left else 1
                self.exits, self.own = &exits[row, 0], own[row]
                self.descend(0, 0, r, 1)
                ends[row] = self.filled
                row += 1
        return row

    cdef void descend(self, int level, Py_ssize_t line, double size, double weight) noexcept nogil:
        cdef Sum s
        cdef Py_ssize_t node, column
        cdef double w
        s.weights = &self.scratch[level, 0]
        s.first, s.last = self.starts[line], self.starts[line + 1] - 1
        self.expect(&s, size, self.shares[level], self.rests[level], self.least / fabs(weight))
        weight /= s.total
        for node in range(s.low, s.high + 1):
            w = weight * s.weights[node]
            s.weights[node] = 0
            if fabs(w) < self.least:
                continue
            if level + 1 < self.levels:
                self.descend(level + 1, self.child[node], size - self.x[node], w)
                continue
            column = self.columns[self.child[node]]
            if column < 0:
                self.exits[~column] += w
            elif column != self.own:
                self.values[self.filled], self.indices[self.filled] = w, <int32_t>column
                self.filled += 1

    cdef void expect(self, Sum* s, double size, double p, double q, double least) noexcept nogil:
        """Sum the basis over Binomial(size, p), as far as terms `least` times the largest."""
        cdef double mean = size * p, rest = size * q, variance = mean * q, sigma = sqrt(variance)
        cdef double reach = sigma * sqrt(2 * self.depth) + self.depth / 3
        cdef Py_ssize_t node = s.first, above = s.last, middle
        while node < above:
            middle = (node + above + 1) // 2
            if self.x[middle] <= mean:
                node = middle
            else:
                above = middle - 1
        s.centre = s.at = s.low = s.high = node
        s.total = 0
        if variance < 2 * self.depth:
            self.sum_integers(s, size, p, q, least)
        elif self.low[node] < mean - reach and mean + reach < self.high[node]:
            self.sum_strides(s, size, mean, rest, sigma / 1.4, least)
        elif sigma < 3 * sqrt(self.depth):
            self.sum_integers(s, size, p, q, least)
        else:
            self.sum_panels(s, size, mean, rest, sigma, reach)

    cdef void sum_integers(
        self, Sum* s, double size, double p, double q, double least
    ) noexcept nogil:
        cdef double mode = fmin(floor((size + 1) * p), size), k = mode, term = 1
        self.add(s, k, 1)
        while k < size:
            term *= (size - k) * p / ((k + 1) * q)
            k += 1
            if term < least:
                break
            self.add(s, k, term)
        k, term, s.at = mode, 1, s.centre
        while k > 0:
            term *= k * q / ((size - k + 1) * p)
            k -= 1
            if term < least:
                break
            self.add(s, k, term)

    cdef void sum_strides(
        self, Sum* s, double size, double mean, double rest, double stride, double least
    ) noexcept nogil:
        """The trapezoidal rule, whose error falls as exp(-2π²σ² / stride²)."""
        cdef double x, term, lowest = self.low[s.centre], highest = self.high[s.centre]
        cdef int side
        stride = floor(16 * stride) / 16  # so that the points are evenly spaced in doubles
        for side in range(2):
            x, s.at = floor(mean) + side * stride, s.centre
            while lowest < x < highest:
                term = exp(log_binomial(x, size, mean, rest))
                if term < fmin(least, 1e-3):
                    break
                self.add(s, x, term)
                x += stride if side else -stride

    cdef void sum_panels(
        self, Sum* s, double size, double mean, double rest, double sigma, double reach
    ) noexcept nogil:
        """Across a threshold: Gauss rules on panels that shrink towards it."""
        cdef double x = floor(mean - reach), room, point, length
        cdef Py_ssize_t k, i
        while x < mean + reach:
            self.locate(s, x)
            room = fmin(sigma, fmin(x - self.low[s.at], (self.high[s.at] - x) / 2))
            k, length = 0, 1
            while 2 * length <= room:
                k, length = k + 1, 2 * length
            for i in range(self.rules.shape[2]):
                if self.rules[k, 1, i]:
                    point = x + self.rules[k, 0, i]
                    self.add(
                        s, point, self.rules[k, 1, i] * exp(log_binomial(point, size, mean, rest))
                    )
            x += length

    cdef inline void locate(self, Sum* s, double x) noexcept nogil:
        while s.at < s.last and self.x[s.at + 1] <= x:
            s.at += 1
        while s.at > s.first and self.x[s.at] > x:
            s.at -= 1

    cdef inline void add(self, Sum* s, double x, double mass) noexcept nogil:
        """Add the basis at x. Near the mean one stencil serves, so that the sum is smooth."""
        cdef double before[MOST_POINTS]
        cdef double gaps[MOST_POINTS]
        cdef double d, a, b, shift, product = 1
        cdef Py_ssize_t node, first, count, i
        self.locate(s, x)
        node = s.at
        s.total += mass
        if self.x[node] == x:
            s.weights[node] += mass
            s.low, s.high = min(s.low, node), max(s.high, node)
            return
        if -1 <= node - s.centre <= 1 and self.low[node] == self.low[s.centre]:
            node = s.centre
        first, count = self.stencil[node], self.points[node]
        # u(x) - u(node), which keeps its digits where x is close to the node.
        d = x - self.x[node]
        a, b = self.x[node] - self.low[node] + 1, self.high[node] - x + 1
        shift = log1p(d * (a + b + d) / (a * b)) + 2 * d / (self.high[node] - self.low[node] + 1)
        for i in range(count):
            gaps[i] = (self.u[node] - self.u[first + i]) + shift
            before[i] = product
            product *= gaps[i]
        for i in range(count - 1, -1, -1):
            s.weights[first + i] += mass * before[i] * self.scales[node, i]
            mass *= gaps[i]
        s.low, s.high = min(s.low, first), max(s.high, first + count - 1)
