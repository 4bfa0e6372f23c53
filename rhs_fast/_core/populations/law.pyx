# distutils: sources = csrc/random/deviance.c
"""The multinomial law in Thm 1's form, which is also Loader's saddle-point form:

    log P(counts) = -r·discrepancy - dispersion + (the dispersion of r equal members).

Each term is small where the probability is not, whereas log r! - Σ log c! + Σ c log g cancels
numbers of size r log r, and has lost half its digits by r = 1e6.
"""

import numpy as np

from rhs_fast._util.memory import require_memory

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport M_PI, NAN, fabs, isnan, lgamma, log

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, stopped
from rhs_fast._core.runtime.vectors cimport (
    as_rows,
    checked_rows,
    doubles,
    first_bad_row,
    last_axis,
    total_of,
)

cnp.import_array()


cdef extern from "random/deviance.h" nogil:
    double rhs_deviance(const double*, double, const double*, double, double, ptrdiff_t)


cdef enum:
    TABULATED = 1024

cdef double[TABULATED] dispersions

ctypedef double (*Measure)(const double*, const double*, Py_ssize_t, double) noexcept nogil


cdef inline double stirling_tail(double c) noexcept nogil:
    """Thm 1's 1 / (12c + θ), for c >= 15."""
    cdef double x = 1 / c, y = x * x
    return x * (1.0 / 12 - y * (1.0 / 360 - y * (1.0 / 1260 - y * (1.0 / 1680 - y * (1.0 / 1188)))))


cdef double stirling(double c) noexcept nogil:
    """log c! - c log c + c."""
    if c < 15:
        return lgamma(c + 1) - c * log(c) + c if c > 0 else 0
    return 0.5 * log(2 * M_PI * c) + stirling_tail(c)


cdef void tabulate() noexcept:
    cdef int c
    for c in range(TABULATED):
        dispersions[c] = stirling(c)


tabulate()


cdef inline double spread(const double* q, double scale, Py_ssize_t n) noexcept nogil:
    """Σ stirling(scale·q). Small counts are tabulated, and large ones share their logarithm."""
    cdef double total = 0, product = 1, c
    cdef Py_ssize_t j
    for j in range(n):
        c = scale * q[j]
        if c >= TABULATED - 1:
            total, product = total + stirling_tail(c), product * (2 * M_PI * c)
            if product > 1e250:
                total, product = total + 0.5 * log(product), 1
        elif fabs(c - <int>(c + 0.5)) <= 1e-15 * c:
            total += dispersions[<int>(c + 0.5)]
        else:
            total += stirling(c)
    return total if product == 1 else total + 0.5 * log(product)


cdef double discrepancy_of(
    const double* q, const double* g, Py_ssize_t n, double tolerance
) noexcept nogil:
    """NaN unless both are populations: one pass checks a row, sums it and brings it into cache."""
    cdef double q_total, g_total
    if (first_bad_row(q, 1, n, tolerance, &q_total) >= 0
            or first_bad_row(g, 1, n, tolerance, &g_total) >= 0):
        return NAN
    return rhs_deviance(q, q_total, g, g_total, 1, n)


cdef double dispersion_of(
    const double* q, const double* unused, Py_ssize_t n, double r
) noexcept nogil:
    return spread(q, r / total_of(q, n), n)


cdef double log_probability_of(
    const double* counts, const double* g, Py_ssize_t n, double r
) noexcept nogil:
    return (spread(&r, 1, 1) - spread(counts, 1, n)) - rhs_deviance(counts, 1, g, 1, r, n)


cdef double fill_variances(const double* g, Py_ssize_t n, double r, double* out) noexcept nogil:
    """g(1 - g) / r, and their sum. The complement of an entry near 1 is the sum of the others."""
    cdef Py_ssize_t j
    cdef double share = 1 / r
    for j in range(n):
        out[j] = g[j] * (1 - g[j]) * share
    cdef double total = total_of(out, n)
    if total * r >= 0.5:  # so no entry is above 3/4
        return total
    for j in range(n):
        if g[j] > 0.75:
            out[j] = g[j] * (total_of(g, j) + total_of(g + j + 1, n - j - 1)) * share
    return total_of(out, n)


cdef object over_rows(Measure measure, q, g, double r):
    """The measure of each pair of rows, broadcast, without repeating either side in memory."""
    cdef cnp.ndarray left = plain(q, cnp.NPY_DOUBLE), right = plain(g, cnp.NPY_DOUBLE)
    cdef Py_ssize_t n = last_axis(left), i
    if last_axis(right) != n:
        raise ValueError(f"the populations have {n} and {last_axis(right)} types")
    if cnp.PyArray_NDIM(left) == 1 == cnp.PyArray_NDIM(right):
        return measure(doubles(left), doubles(right), n, r)
    cdef cnp.broadcast pairs
    try:
        pairs = cnp.PyArray_MultiIterNew2(left[..., 0], right[..., 0])
    except ValueError:
        raise ValueError(
            f"populations of shapes {np.shape(q)} and {np.shape(g)} do not broadcast"
        ) from None
    size = (<object>pairs).size
    require_memory(16 * size, f"a value for each of {size:,} pairs", "take them in parts")
    cdef cnp.ndarray values = np.empty((<object>pairs).shape)
    cdef double* out = doubles(values)
    cdef Py_ssize_t between_polls = 1 + 100_000 // n, until_poll = between_polls
    cdef Team team = open_team(1)
    with nogil:
        for i in range(cnp.PyArray_SIZE(values)):
            out[i] = measure(
                <double*>cnp.PyArray_MultiIter_DATA(pairs, 0),
                <double*>cnp.PyArray_MultiIter_DATA(pairs, 1),
                n,
                r,
            )
            cnp.PyArray_MultiIter_NEXT(pairs)
            until_poll -= 1
            if until_poll == 0:
                until_poll = between_polls
                if stopped(&team):
                    break
    close_team()
    return values


def log_multinomial(counts, g, double r):
    """log P(counts) for r draws from g. Rows are not checked: counts sum to r, and g to 1."""
    return over_rows(log_probability_of, counts, g, r)


def discrepancy(q, g):
    """Σ q log(q / g), once each checked row is normalised."""
    return over_rows(discrepancy_of, q, g, 0.5)  # they may once have been float16


def checked_discrepancy(q, g):
    """The same for whatever the user gave."""
    cdef double of_q, of_g
    rows = as_rows(q, -1, "q", &of_q), as_rows(g, -1, "g", &of_g)
    values = over_rows(discrepancy_of, rows[0], rows[1], max(of_q, of_g))
    total = values if type(values) is float else values.sum() if values.size else NAN
    if of_q != of_g or isnan(total):
        checked_rows(q, -1, "q")
        checked_rows(g, -1, "g")
    return values


def dispersion(q, double r):
    """Σ log c! - c log c + c, with each row scaled to counts c that sum to r."""
    return over_rows(dispersion_of, q, q, r)


def noise(g, double r):
    """The sum of the variances, for each normalised row."""
    cdef cnp.ndarray rows = plain(g, cnp.NPY_DOUBLE)
    cdef Py_ssize_t n = last_axis(rows), i
    cdef cnp.ndarray work = np.empty(n), values = cnp.PyArray_EMPTY(
        cnp.PyArray_NDIM(rows) - 1, cnp.PyArray_DIMS(rows), cnp.NPY_DOUBLE, 0
    )
    for i in range(cnp.PyArray_SIZE(values)):
        doubles(values)[i] = fill_variances(doubles(rows) + i * n, n, r, doubles(work))
    return values[()]


def variances(g, double r):
    """The variance of each type's share of r draws from one normalised g."""
    cdef cnp.ndarray law = plain(g, cnp.NPY_DOUBLE), out = np.empty(len(law))
    fill_variances(doubles(law), len(law), r, doubles(out))
    return out


def covariance(g, double r):
    """The covariance of those shares, (diag g - ggᵀ) / r."""
    cdef cnp.ndarray law = plain(g, cnp.NPY_DOUBLE), diagonal = variances(law, r)
    cdef Py_ssize_t n = len(law), i, j
    cdef cnp.ndarray matrix = np.empty((n, n))
    cdef const double* p = doubles(law)
    cdef double* row = doubles(matrix)
    cdef double share = -1 / r
    for i in range(n):
        for j in range(n):
            row[j] = p[i] * p[j] * share
        row[i] = doubles(diagonal)[i]
        row += n
        PyErr_CheckSignals()
    return matrix
