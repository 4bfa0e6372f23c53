"""The multinomial law in Thm 1's form, which is also Loader's saddle-point form:

    log P(counts) = -r·discrepancy - dispersion + (the dispersion of r equal members).

Each term is small where the probability is not, whereas log r! - Σ log c! + Σ c log g cancels
numbers of size r log r, and has lost half its digits by r = 1e6.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, fabs, lgamma, log

from rhs_fast._core.vectors cimport doubles, last_axis

cnp.import_array()

cdef enum:
    TABULATED = 1024

cdef double[TABULATED] dispersions

ctypedef double (*Measure)(const double*, const double*, Py_ssize_t, double) noexcept nogil


cdef double stirling(double c) noexcept nogil:
    """log c! - c log c + c, which Thm 1 writes as log √(2πc) + 1 / (12c + θ)."""
    cdef double y
    if c < 15:
        return lgamma(c + 1) - c * log(c) + c if c > 0 else 0
    y = 1 / (c * c)
    return 0.5 * log(2 * M_PI * c) + (
        1.0 / 12 - y * (1.0 / 360 - y * (1.0 / 1260 - y * (1.0 / 1680 - y / 1188)))
    ) / c


cdef void tabulate() noexcept:
    cdef int c
    for c in range(TABULATED):
        dispersions[c] = stirling(c)


tabulate()


cdef inline double spread(double c) noexcept nogil:
    """`stirling`, by table if c is a small count up to the rounding of r·q."""
    if c < TABULATED - 1 and fabs(c - <int>(c + 0.5)) <= 1e-15 * c:
        return dispersions[<int>(c + 0.5)]
    return stirling(c)


cdef inline double deviance(double x, double mean) noexcept nogil:
    """x log(x / mean) + mean - x, which is never negative, to full relative accuracy."""
    cdef double v, series = 0
    cdef int k
    if x == 0:
        return mean
    if mean == 0:
        return INFINITY
    if fabs(x - mean) >= 0.1 * (x + mean):
        v = x / mean
        return x * (log(v) if 0 < v < INFINITY else log(x) - log(mean)) + mean - x
    v = (x - mean) / (x + mean)
    for k in range(17, 1, -2):  # 2 atanh v = log(x / mean)
        series = (series + 1.0 / k) * v * v
    return v * (x - mean + 2 * x * series)


cdef double discrepancy_of(
    const double* q, const double* g, Py_ssize_t n, double r
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += deviance(q[j], r * g[j])
    return total


cdef double dispersion_of(
    const double* q, const double* unused, Py_ssize_t n, double r
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += spread(r * q[j])
    return total


cdef double log_probability_of(
    const double* counts, const double* g, Py_ssize_t n, double r
) noexcept nogil:
    return (spread(r) - dispersion_of(counts, NULL, n, 1)) - discrepancy_of(counts, g, n, r)


cdef object over_rows(Measure measure, q, g, double r):
    """The measure of each pair of rows, broadcast, without repeating either side in memory."""
    cdef cnp.ndarray left = np.ascontiguousarray(q, np.float64)
    cdef cnp.ndarray right = np.ascontiguousarray(g, np.float64)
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
    cdef cnp.ndarray values = np.empty((<object>pairs).shape)
    cdef double* out = doubles(values)
    with nogil:
        for i in range(cnp.PyArray_SIZE(values)):
            out[i] = measure(
                <double*>cnp.PyArray_MultiIter_DATA(pairs, 0),
                <double*>cnp.PyArray_MultiIter_DATA(pairs, 1),
                n,
                r,
            )
            cnp.PyArray_MultiIter_NEXT(pairs)
    return values


def log_multinomial(counts, g, double r):
    """log P(counts) for r draws from g. Rows are not checked: counts sum to r, and g to 1."""
    return over_rows(log_probability_of, counts, g, r)


def discrepancy(q, g):
    """Σ q log(q / g) for normalised rows."""
    return over_rows(discrepancy_of, q, g, 1)


def dispersion(q, double r):
    """Σ log c! - c log c + c with c = r·q, for normalised rows."""
    return over_rows(dispersion_of, q, q, r)
