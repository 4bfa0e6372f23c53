"""Entries of Q as extended floats (see matrices.h), for when doubles would underflow.

Row i is the law of r draws from g[i]. Only the columns lo[i] <= j < hi[i] are written, and the
arguments are not checked.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, exp, floor
from libc.stdint cimport int64_t

from rhs_fast._core.populations.law cimport log_probability_of
from rhs_fast._core.runtime.parallel cimport Task, Team, close_team, open_team, parallel
from rhs_fast._core.runtime.vectors cimport doubles
from rhs_fast._core.runtime.extended cimport RHS_ZERO, ExtendedFloat, add, tidy, widen

cnp.import_array()


cdef enum:
    STEP = 16  # rows in a task

ctypedef struct Job:
    const double* g
    Py_ssize_t rows, n, stride, width
    int64_t r
    const int64_t* columns
    const int64_t* lo
    const int64_t* hi
    double* m
    double* e
    ExtendedFloat* tables
    ExtendedFloat factorial


cdef inline void put(Job* job, Py_ssize_t place, ExtendedFloat x) noexcept nogil:
    job.m[place], job.e[place] = x.m, x.e


cdef void monomial_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    """r! ∏ g^k / k!, where a column is `width` places in the tables of g_j^k / k!."""
    cdef Job* job = <Job*>context
    cdef ExtendedFloat* tables = job.tables + worker * job.n * (job.r + 1)
    cdef ExtendedFloat* table
    cdef ExtendedFloat g, x
    cdef Py_ssize_t i, j, k
    cdef int64_t place
    for i in range(task * STEP, min((task + 1) * STEP, job.rows)):
        for j in range(job.n):
            g, table = widen(job.g[i * job.n + j]), tables + j * (job.r + 1)
            table[0] = ExtendedFloat(1, 0)
            for k in range(job.r):
                table[k + 1] = tidy(table[k].m * g.m / (k + 1), table[k].e + g.e)
        for j in range(job.lo[i], job.hi[i]):
            x = job.factorial
            for place in job.columns[j * job.width:(j + 1) * job.width]:
                x = ExtendedFloat(x.m * tables[place].m, x.e + tables[place].e)
            put(job, i * job.stride + j, tidy(x.m, x.e))


cdef ExtendedFloat binomial(const double* g, int64_t r, int64_t k) noexcept nogil:
    cdef double[2] counts = [k, r - k]
    cdef double log = log_probability_of(counts, g, 2, r), e = floor(log / M_LN2)
    return ExtendedFloat(0, RHS_ZERO) if log == -INFINITY else tidy(exp(log - e * M_LN2), e)


cdef ExtendedFloat binomial_side(Job* job, Py_ssize_t i, Py_ssize_t j, Py_ssize_t end,
                                 int step) noexcept nogil:
    """Walk away from the mode. Without a stride, only sum the terms that are large enough."""
    cdef const double* g = job.g + 2 * i
    cdef ExtendedFloat toward = widen(g[step < 0]), away = widen(g[step > 0])
    cdef ExtendedFloat x = ExtendedFloat(0, RHS_ZERO), total = x
    cdef double odds = toward.m / away.m, share
    cdef int64_t k, before = -2
    while j != end:
        k = job.columns[j]
        if k != before + step or away.m == 0:
            x = binomial(g, job.r, k)
        else:
            share = (job.r - k + 1.0) / k if step > 0 else (k + 1.0) / (job.r - k)
            x = tidy(x.m * (odds * share), x.e + toward.e - away.e)
        if job.stride:
            put(job, i * job.stride + j, x)
        elif x.m == 0 or x.e < total.e - 70:
            break
        else:
            total = add(total, x)
        j, before = j + step, k
    return total


cdef void binomial_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, low, high, middle
    cdef int64_t mode
    cdef ExtendedFloat up, down
    for i in range(task * STEP, min((task + 1) * STEP, job.rows)):
        mode = min(<int64_t>((job.r + 1) * job.g[2 * i]), job.r)
        low, high = job.lo[i], job.hi[i]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if job.columns[middle] < mode else (low, middle)
        up = binomial_side(job, i, low, job.hi[i], 1)
        down = binomial_side(job, i, low - 1, job.lo[i] - 1, -1)
        if not job.stride:
            up = add(up, down)
            put(job, i, tidy(up.m, up.e))


cdef int run(Task task, cnp.ndarray g, int64_t r, cnp.ndarray columns, cnp.ndarray lo,
             cnp.ndarray hi, out, Py_ssize_t tables, int workers) except -1:
    cdef Job job
    cdef cnp.ndarray space = np.empty(2 * workers * tables)
    cdef Team team = open_team(workers)
    cdef int64_t k
    job.g, job.rows, job.n, job.r = doubles(g), len(g), cnp.PyArray_DIM(g, 1), r
    job.columns = <int64_t*>cnp.PyArray_DATA(columns)
    job.width = min(job.n, r)
    job.lo, job.hi = <int64_t*>cnp.PyArray_DATA(lo), <int64_t*>cnp.PyArray_DATA(hi)
    job.m, job.e = doubles(out.mantissa), doubles(out.exponent)
    job.tables = <ExtendedFloat*>doubles(space)
    job.stride = max(out.mantissa.strides[0] // 8, 1) if len(out.shape) == 2 else 0
    job.factorial = ExtendedFloat(1, 0)
    for k in range(1, r + 1 if tables else 0):
        job.factorial = tidy(job.factorial.m * k, job.factorial.e)
    with nogil:
        parallel(&team, task, &job, (job.rows + STEP - 1) // STEP)
    return close_team()


def monomials(g, r, places, lo, hi, out, workers):
    """Column j is the state with k members of type t for each t·(r + 1) + k in places[j]."""
    run(monomial_task, g, r, places, lo, hi, out, g.shape[1] * (r + 1), workers)


def binomials(g, r, counts, lo, hi, out, workers):
    """For two types: column j has counts[j] of the first. A vector `out` gets row sums."""
    run(binomial_task, g, r, counts, lo, hi, out, 0, workers)
