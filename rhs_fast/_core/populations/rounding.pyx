"""The lattice point nearest to p: round r·p down, and then the largest remainders up (Thm 5)."""

import numpy as np

from rhs_fast._util.memory import require_memory

cimport numpy as cnp
from libc.stdint cimport int64_t

from rhs_fast._core.runtime.vectors cimport doubles, last_axis, total_of

cnp.import_array()

cdef enum:
    BINS = 32
    SHORT = 32  # types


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


cdef inline bint round_by_ranks(
    const double* x, Py_ssize_t n, int missing, int64_t* counts, int width
) noexcept nogil:
    """Rank n <= width remainders by comparing every pair, in single precision and with no branch.

    That settles it unless the last to go up ties with the next.
    """
    cdef float keys[SHORT]
    cdef int above[SHORT]
    cdef int i, j, raised = 0
    for i in range(width):
        keys[i], above[i] = x[i], 0
    for j in range(n):
        for i in range(width):
            above[i] += keys[j] > keys[i]
    for i in range(width):
        raised += above[i] < missing
    if raised != missing:
        return False
    for i in range(n):
        counts[i] += above[i] < missing
    return True


cdef void round_row(
    const double* weights, Py_ssize_t n, int64_t r, int64_t* counts, double* p, double* work
) noexcept nogil:
    """p gets the remainders, and has zeros from n up to SHORT."""
    cdef Py_ssize_t j, commonest = 0
    cdef int64_t missing = r, up
    cdef double scale = min(<double>r, 2.0**63 - 2048), total = total_of(weights, n), least = 0
    cdef double share
    for j in range(n):
        share = weights[j] / total * scale
        counts[j] = <int64_t>share
        share = min(share - counts[j], 1 - 2.0**-53)  # a fused product may leave [0, 1)
        p[j] = share if share > 0 else 0
        missing -= counts[j]
    if 0 < missing < n <= SHORT and (
        round_by_ranks(p, n, missing, counts, 8) if n <= 8
        else round_by_ranks(p, n, missing, counts, 16) if n <= 16
        else round_by_ranks(p, n, missing, counts, SHORT)
    ):
        return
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


def nearest(cnp.ndarray weights, int64_t r):
    """The counts nearest to each checked row."""
    cdef Py_ssize_t n = last_axis(weights), rows = cnp.PyArray_SIZE(weights) // n, row
    require_memory(8 * n * (rows + 2), "the counts", "take fewer populations at a time")
    counts, scratch = np.empty(np.shape(weights), np.int64), np.zeros(2 * n + SHORT)
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(counts)
    cdef const double* points = doubles(weights)
    cdef double* work = doubles(scratch)
    with nogil:
        for row in range(rows):
            round_row(points + row * n, n, r, out + row * n, work + n, work)
    return counts
