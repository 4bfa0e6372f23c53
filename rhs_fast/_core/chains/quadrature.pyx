"""A quadrature rule for sums over 0..r whose nodes are whole numbers, and binomial laws at them.

Row i is the law of r draws from g[i], where g has two columns. The arguments are not checked.
"""

import numpy as np

from libc.math cimport INFINITY, M_LN2, M_SQRT1_2, erfc, exp, floor, lgamma, log
from libc.stdint cimport int64_t

from rhs_fast._core.populations.law cimport log_probability_of
from rhs_fast._core.runtime.extended cimport ExtendedFloat, tidy

cdef double REACH = 7.5  # standard deviations from a window's edge to where it is 1/2
cdef double UNNOTICED = -40  # the logarithm of a term that cannot change a sum of 1


cdef inline double rise(double distance, double width) noexcept nogil:
    """The normal distribution function, from 0 at no distance to 1 at 2 REACH widths."""
    if distance >= 2 * REACH * width:
        return 1
    return erfc((REACH - distance / width) * M_SQRT1_2) / 2 if distance > 0 else 0


def rule(const int64_t[::1] cuts, const int64_t[::1] strides, const double[::1] margins,
         double softness, Py_ssize_t room):
    """Nodes and weights for functions that are smooth from each cut to just before the next.

    Smooth windows that sum to 1 share the function among the strides, and each share is summed by
    the trapezoidal rule. The first stride is 1. Each divides the next, keeps its margin from 0 and
    r, and has windows whose standard deviation is `softness` strides.
    """
    nodes_array, weights_array = np.empty(room, np.int64), np.empty(room)
    cdef int64_t[::1] nodes = nodes_array
    cdef double[::1] weights = weights_array
    cdef Py_ssize_t count = 0, piece, k, level, levels = len(strides)
    cdef int64_t x, r = cuts[len(cuts) - 1] - 1
    cdef double[64] low, high
    cdef double weight, window, above, width, flat
    for piece in range(len(cuts) - 1):
        for k in range(levels):
            low[k] = max(<double>cuts[piece], margins[k])
            high[k] = min(cuts[piece + 1] - 1.0, r - margins[k])
        x = cuts[piece]
        while x < cuts[piece + 1]:
            level = 0
            while level + 1 < levels:  # the longest stride that has taken over entirely
                flat = 2 * REACH * softness * strides[level + 1]
                if x < low[level + 1] + flat or x + strides[level + 1] > high[level + 1] - flat:
                    break
                level += 1
            weight, window = 0, 1
            for k in range(level, levels):
                if window == 0 or x % strides[k]:
                    break
                above = 0
                if k + 1 < levels:
                    width = softness * strides[k + 1]
                    if high[k + 1] - low[k + 1] > 4 * REACH * width:
                        above = rise(x - low[k + 1], width) * rise(high[k + 1] - x, width)
                weight, window = weight + strides[k] * (window - above), above
            if weight > 0:
                if count == room:
                    return rule(cuts, strides, margins, softness, 2 * room)
                nodes[count], weights[count] = x, weight
                count += 1
            x += strides[level] - x % strides[level]
    return nodes_array[:count].copy(), weights_array[:count].copy()


cdef class Binomials:
    """Binomial probabilities at ascending counts, times their weights.

    A row takes one probability from Loader's form and the rest from the ratios of neighbours. The
    logarithm of a ratio is base + gap · (the row's log odds - those of the gap's middle), in which
    nothing large cancels.
    """

    cdef double r
    cdef Py_ssize_t size
    cdef const double[::1] counts, log_weights
    cdef double[::1] bases, middles, log_choices

    def __init__(self, counts, log_weights, double r):
        self.counts, self.log_weights = np.asarray(counts, np.float64), log_weights
        self.r, self.size = r, len(counts)
        self.bases, self.middles, self.log_choices = np.empty((3, self.size))
        cdef double[2] g
        cdef double x = self.counts[0], gap
        cdef Py_ssize_t j
        self.log_choices[0] = lgamma(r + 1) - lgamma(x + 1) - lgamma(r - x + 1)
        for j in range(self.size - 1):
            gap = self.counts[j + 1] - self.counts[j]
            x = self.counts[j] + gap / 2
            g[0], g[1] = x / r, (r - x) / r
            self.middles[j] = log(g[0] / g[1])
            self.bases[j] = self.direct(g, j + 1) - self.direct(g, j)
            self.log_choices[j + 1] = self.log_choices[j] + self.bases[j] - gap * self.middles[j]

    cdef inline double direct(self, const double* g, Py_ssize_t j) noexcept nogil:
        cdef double[2] counts = [self.counts[j], self.r - self.counts[j]]
        return log_probability_of(counts, g, 2, self.r)

    cdef inline double ratio(self, double odds, Py_ssize_t j) noexcept nogil:
        """The logarithm of the probability of count j + 1 over that of count j."""
        return self.bases[j] + (self.counts[j + 1] - self.counts[j]) * (odds - self.middles[j])

    cdef inline double follow(self, const double* g, double odds, double value,
                              Py_ssize_t before, Py_ssize_t j) noexcept nogil:
        """The logarithm of the probability of count j, from the value at another count."""
        if j == before + 1 and -INFINITY < odds < INFINITY:
            return value + self.ratio(odds, before)
        if j == before - 1 and -INFINITY < odds < INFINITY:
            return value - self.ratio(odds, j)
        return self.direct(g, j)

    cdef Py_ssize_t centre(self, const double* g, const int64_t[::1] columns, Py_ssize_t low,
                           Py_ssize_t high) noexcept nogil:
        """The first of those columns that is not below the mean."""
        cdef Py_ssize_t middle
        while low < high:
            middle = (low + high) // 2
            if self.counts[columns[middle]] < self.r * g[0]:
                low = middle + 1
            else:
                high = middle
        return low

    def fill(self, const double[:, ::1] g, const int64_t[::1] columns, const int64_t[::1] lo,
             const int64_t[::1] hi, double[:, :] mantissa, double[:, :] exponent=None):
        """Write the ascending columns lo[i] <= j < hi[i] into zeros, extended with an exponent."""
        cdef bint extended = exponent is not None
        cdef Py_ssize_t i, j, side, first, before
        cdef double odds, value = 0, entry, e
        cdef ExtendedFloat x
        with nogil:
            for i in range(g.shape[0]):
                odds, first = log_odds(&g[i, 0]), self.centre(&g[i, 0], columns, lo[i], hi[i])
                for side in range(-1, 2, 2):
                    j, before = first - (side < 0), -2
                    while lo[i] <= j < hi[i]:
                        value = self.follow(&g[i, 0], odds, value, before, columns[j])
                        if value == -INFINITY or (value < -730 and not extended):
                            break
                        before, entry = columns[j], value + self.log_weights[columns[j]]
                        if extended:
                            e = floor(entry / M_LN2)
                            x = tidy(exp(entry - e * M_LN2), e)
                            mantissa[i, j], exponent[i, j] = x.m, x.e
                        elif entry > -705:
                            mantissa[i, j] = exp(entry)
                        j += side

    def row_sums(self, const double[:, ::1] g, const int64_t[::1] columns, const double[::1] logs):
        """log Σ entry · exp(logs), over ascending columns. Each has one of the finite `logs`."""
        sums_array = np.full(g.shape[0], -np.inf)
        if not len(columns):
            return sums_array
        factors_array = np.asarray(logs) + np.asarray(self.log_weights)[np.asarray(columns)]
        cdef double[::1] sums = sums_array, factors = factors_array
        cdef double largest = factors_array.max(), odds, value = 0, term, scale, total
        cdef Py_ssize_t i, j, side, first, before, count = len(columns)
        with nogil:
            for i in range(g.shape[0]):
                odds, first = log_odds(&g[i, 0]), self.centre(&g[i, 0], columns, 0, count)
                scale, total = -INFINITY, 0
                for side in range(-1, 2, 2):
                    j, before = first - (side < 0), -2
                    while 0 <= j < count:
                        value = self.follow(&g[i, 0], odds, value, before, columns[j])
                        if not value + largest > scale + UNNOTICED:
                            break
                        before, term = columns[j], value + factors[j]
                        if term > scale:
                            scale, total = term, total * exp(scale - term) + 1
                        else:
                            total += exp(term - scale)
                        j += side
                if total:
                    sums[i] = scale + log(total)
        return sums_array

    def mixture(self, const double[:, ::1] g, const double[::1] odds, const double[::1] logs):
        """log Σ exp(logs[i]) · row i, at every count. The finite log `odds` of the rows ascend.

        Apart from a term that all share, the logarithm of a row is a line in the count. So a row
        matters on one interval, about the count where the upper envelope takes on its slope.
        """
        cdef Py_ssize_t rows = g.shape[0], i, j, k = 0, top = 0, first
        scales_array, sums_array = np.empty(self.size), np.zeros(self.size)
        cdef double[::1] scales = scales_array, sums = sums_array, heights = np.empty(rows)
        cdef int64_t[::1] hull = np.empty(rows, np.int64), best = np.empty(self.size, np.int64)
        cdef double value, anchor, x
        cdef int64_t a, b
        with nogil:
            for i in range(rows):
                heights[i] = logs[i] + self.r * log(g[i, 1])
                if top and odds[hull[top - 1]] == odds[i]:
                    if heights[hull[top - 1]] >= heights[i]:
                        continue
                    top -= 1
                while top > 1:
                    a, b = hull[top - 2], hull[top - 1]
                    if ((heights[b] - heights[a]) * (odds[i] - odds[a])
                            > (heights[i] - heights[a]) * (odds[b] - odds[a])):
                        break
                    top -= 1
                hull[top] = i
                top += 1
            for j in range(self.size):
                x = self.counts[j]
                while k + 1 < top and (heights[hull[k + 1]] - heights[hull[k]]
                                       >= x * (odds[hull[k]] - odds[hull[k + 1]])):
                    k += 1
                best[j] = hull[k]
                scales[j] = heights[hull[k]] + x * odds[hull[k]] + self.log_choices[j]
            first = 0
            for i in range(rows):
                while first + 1 < self.size and best[first] < i:
                    first += 1
                value = anchor = logs[i] + self.direct(&g[i, 0], first)
                j = first
                while value - scales[j] > UNNOTICED:
                    sums[j] += exp(value - scales[j])
                    if j + 1 == self.size:
                        break
                    value += self.ratio(odds[i], j)
                    j += 1
                value = anchor
                for j in range(first - 1, -1, -1):
                    value -= self.ratio(odds[i], j)
                    if value - scales[j] < UNNOTICED:
                        break
                    sums[j] += exp(value - scales[j])
        return scales_array + np.log(sums_array) + self.log_weights


cdef inline double log_odds(const double* g) noexcept nogil:
    if g[0] == 0 or g[1] == 0:
        return INFINITY if g[0] else -INFINITY
    return log(g[0] / g[1])
