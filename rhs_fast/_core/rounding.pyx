"""The lattice point nearest to p: round r·p down, and then the largest remainders up (Thm 5)."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t

from rhs_fast._core.vectors cimport doubles, last_axis

cnp.import_array()

cdef enum:
    BINS = 32


cdef double kth_largest(double* x, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Quickselect without branches on the data, for k = 1, ..., n. It overwrites x."""
    cdef Py_ssize_t above, level, kept, i
    cdef double pivot, side
    while True:
        pivot, above, level, kept = x[<Py_ssize_t>(0.618 * n)], 0, 0, 0
        for i in range(n):
            above += x[i] > pivot
            level += x[i] == pivot
        if above < k <= above + level:
            return pivot
        side = 1 if k <= above else -1
        if k > above:
            k -= above + level
        for i in range(n):
            x[kept] = x[i]
            kept += side * x[i] > side * pivot
        n = kept


cdef double kth_remainder(const double* x, Py_ssize_t n, Py_ssize_t k, double* work) noexcept nogil:
    """The k-th largest of numbers in [0, 1). A histogram leaves few for the selection."""
    cdef Py_ssize_t sizes[BINS]
    cdef Py_ssize_t i, found = BINS - 1, kept = 0
    for i in range(BINS):
        sizes[i] = 0
    for i in range(n):
        sizes[<Py_ssize_t>(x[i] * BINS)] += 1
    while k > sizes[found]:
        k -= sizes[found]
        found -= 1
    for i in range(n):
        work[kept] = x[i]
        kept += <Py_ssize_t>(x[i] * BINS) == found
    return work[0] if kept == 1 else kth_largest(work, kept, k)


cdef void round_row(
    double* p, Py_ssize_t n, int64_t r, int64_t* counts, double* work
) noexcept nogil:
    """p is left holding the remainders."""
    cdef Py_ssize_t j, commonest = 0
    cdef int64_t missing = r, up
    cdef double scale = min(<double>r, 2.0**63 - 2048), least = 0, remainder
    for j in range(n):
        counts[j] = <int64_t>(p[j] * scale)
        remainder = min(p[j] * scale - counts[j], 1 - 2.0**-53)  # a fused product may leave [0, 1)
        p[j] = remainder if remainder > 0 else 0
        missing -= counts[j]
    if 0 < missing <= n:
        least = kth_remainder(p, n, missing, work)
    if least > 0:
        for j in range(n):
            up = p[j] > least
            counts[j] += up
            missing -= up
        for j in range(n):
            up = (p[j] == least) & (missing > 0)
            counts[j] += up
            missing -= up
    if missing:  # near 2^53 the products are not exact, and the commonest type takes the rest
        for j in range(n):
            if counts[j] > counts[commonest]:
                commonest = j
        counts[commonest] += missing


def nearest(cnp.ndarray p, int64_t r):
    """The counts nearest to each normalised row of p, which is overwritten."""
    cdef Py_ssize_t n = last_axis(p), rows = cnp.PyArray_SIZE(p) // n, row
    counts, scratch = np.empty(np.shape(p), np.int64), np.empty(n)
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(counts)
    cdef double* points = doubles(p)
    cdef double* work = doubles(scratch)
    with nogil:
        for row in range(rows):
            round_row(points + row * n, n, r, out + row * n, work)
    return counts
