# distutils: sources = csrc/random/deviance.c
"""The multinomial law in Loader's saddle-point form, which is also that of Thm 1:

    log P(counts) = -r·discrepancy - dispersion + (the dispersion of r equal members).

Each term is small where the probability is not, whereas log r! - Σ log c! + Σ c log g cancels
numbers of size r log r, and has lost half its digits by r = 1e6.
"""

import numpy as np

from rhs_fast._util.memory import require_memory

cimport numpy as cnp
from libc.math cimport M_PI, fabs, lgamma, log

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, stopped
from rhs_fast._core.runtime.vectors cimport doubles, last_axis, total_of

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


cdef inline double stirling_sum(const double* q, double scale, Py_ssize_t n) noexcept nogil:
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
    const double* q, const double* g, Py_ssize_t n, double unused
) noexcept nogil:
    return rhs_deviance(q, total_of(q, n), g, total_of(g, n), 1, n)


cdef double dispersion_of(
    const double* q, const double* unused, Py_ssize_t n, double r
) noexcept nogil:
    return stirling_sum(q, r / total_of(q, n), n)


cdef double log_probability_of(
    const double* counts, const double* g, Py_ssize_t n, double r
) noexcept nogil:
    cdef double coefficient = stirling_sum(&r, 1, 1) - stirling_sum(counts, 1, n)
    return coefficient - rhs_deviance(counts, 1, g, 1, r, n)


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
    return over_rows(discrepancy_of, q, g, 0)


def dispersion(q, double r):
    """Σ log c! - c log c + c, with each row scaled to counts c that sum to r."""
    return over_rows(dispersion_of, q, q, r)
