# distutils: sources = csrc/chains/transitions.c
"""Rows of Q, dense, banded or sparse, from the rows g = G(p). Arguments are not checked."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from rhs_fast._core.runtime.parallel cimport Task, Team, close_team, open_team, parallel
from rhs_fast._core.steps.step cimport aligned, padded, workspace
from rhs_fast._core.runtime.vectors cimport doubles, integers

cnp.import_array()


cdef extern from "chains/transitions.h" nogil:
    enum:
        RHS_OVERRUN

    ctypedef enum Use "rhs_use":
        RHS_COUNT
        RHS_STORE_32
        RHS_STORE_64
        RHS_PLACE
        RHS_ADD
        RHS_DOT

    ctypedef struct Sink "rhs_sink":
        Use use
        double* values
        void* indices
        double scalar
        int64_t count

    ptrdiff_t rhs_walk_scratch(ptrdiff_t n, int64_t r)
    void rhs_prepare_walk(ptrdiff_t n, int64_t r, double* scratch)
    void rhs_walk(const double* g, ptrdiff_t n, int64_t r, double cutoff, int64_t first,
                  int64_t last, Sink* sink, double* scratch)
    void rhs_monomial_row(const double* g, ptrdiff_t n, int64_t r, const double* coefficients,
                          ptrdiff_t size, double* out, double* scratch)
    void rhs_sift(const double* row, ptrdiff_t size, double cutoff, Sink* sink)


cdef enum:
    TASK_ENTRIES = 1 << 18

# Beyond the first five fields, each kind of task uses what it needs.
ctypedef struct Job:
    const double* g
    Py_ssize_t rows, n, size
    int64_t r
    Py_ssize_t step, scratch_size, stride
    double* scratch
    double* out
    double* vector
    const double* coefficients
    const int64_t* columns
    const int64_t* lo
    const int64_t* hi
    int64_t* offsets
    void* indices
    double cutoff
    Use use
    bint sifts


cdef Py_ssize_t row_scratch(Py_ssize_t n, int64_t r, Py_ssize_t coefficients) noexcept nogil:
    if coefficients:
        return padded(coefficients + n + 3 * (r + 1))
    return 1 if r == 1 else rhs_walk_scratch(n, r)


cdef void fill_row(const double* g, Py_ssize_t n, int64_t r, const double* coefficients,
                   Py_ssize_t size, double* out, double* scratch) noexcept nogil:
    rhs_prepare_walk(n, r, scratch)
    prepared_row(g, n, r, coefficients, size, out, scratch)


cdef void prepared_row(const double* g, Py_ssize_t n, int64_t r, const double* coefficients,
                       Py_ssize_t size, double* out, double* scratch) noexcept nogil:
    cdef Sink sink = Sink(RHS_PLACE, out, NULL, 0, 0)
    cdef Py_ssize_t j
    if coefficients:
        rhs_monomial_row(g, n, r, coefficients, size, out, scratch)
    elif r == 1:
        for j in range(n):
            out[j] = g[n - 1 - j]
    else:
        memset(out, 0, size * sizeof(double))
        rhs_walk(g, n, r, 0, 0, r, &sink, scratch)


cdef Job new_job(cnp.ndarray g, int64_t r, Py_ssize_t size, bint whole_rows,
                 cnp.ndarray coefficients) noexcept:
    """A whole row is kept at the end of a worker's scratch."""
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.g, job.rows, job.n = doubles(g), cnp.PyArray_DIM(g, 0), cnp.PyArray_DIM(g, 1)
    job.r, job.size = r, size
    job.step = max(1, TASK_ENTRIES // size)
    job.coefficients = NULL if coefficients is None else doubles(coefficients)
    job.scratch_size = padded(row_scratch(job.n, r, size if job.coefficients else 0))
    job.scratch_size += padded(size) if whole_rows else 0
    return job


cdef int run(Job* job, Task task, int workers) except -1:
    cdef Py_ssize_t tasks = (job.rows + job.step - 1) // job.step
    workers = max(1, min(workers, tasks))
    cdef cnp.ndarray space = workspace(workers * job.scratch_size)
    cdef Team team = open_team(workers)
    cdef int worker
    job.scratch = aligned(space)
    with nogil:
        for worker in range(workers):
            rhs_prepare_walk(job.n, job.r, job.scratch + worker * job.scratch_size)
        parallel(&team, task, job, tasks)
    return close_team()


cdef void dense_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* scratch = job.scratch + worker * job.scratch_size
    cdef double* whole = scratch + job.scratch_size - padded(job.size)
    cdef double* out
    cdef double* row
    cdef const double* g
    cdef Sink sink = Sink(RHS_PLACE, whole, NULL, 0, 0)
    cdef Py_ssize_t i, j
    cdef int64_t first, last
    for i in range(task * job.step, min((task + 1) * job.step, job.rows)):
        g, out = job.g + i * job.n, job.out + i * job.stride
        row = whole if job.columns and job.hi[i] - job.lo[i] < job.size else out
        if job.columns and job.lo[i] >= job.hi[i]:
            continue
        if job.columns and job.n == 2 and job.r > 1:
            first, last = job.columns[job.lo[i]], job.columns[job.hi[i] - 1]
            if last - first == job.hi[i] - 1 - job.lo[i]:  # no gaps, so no copy
                sink.values = out + job.lo[i] - first
                rhs_walk(g, 2, job.r, 0, first, last, &sink, scratch)
                continue
            memset(whole + first, 0, (last - first + 1) * sizeof(double))
            sink.values = whole
            rhs_walk(g, 2, job.r, 0, first, last, &sink, scratch)
        else:
            prepared_row(g, job.n, job.r, job.coefficients, job.size, row, scratch)
        if row == whole:
            for j in range(job.lo[i], job.hi[i]):
                out[j] = whole[job.columns[j]]


def dense(cnp.ndarray g, int64_t r, Py_ssize_t size, cnp.ndarray coefficients, cnp.ndarray out,
          int workers, cnp.ndarray columns=None, cnp.ndarray lo=None, cnp.ndarray hi=None):
    """Fill whole rows, or in a zeroed `out` entries lo[i] <= j < hi[i] of the ascending `columns`.

    `coefficients` are the multinomial ones, or None to work from Poisson tables.
    """
    cdef Job job = new_job(g, r, size, True, coefficients)
    job.out, job.stride = doubles(out), cnp.PyArray_STRIDE(out, 0) // 8
    if columns is not None:
        job.columns, job.lo, job.hi = integers(columns), integers(lo), integers(hi)
    run(&job, dense_task, workers)


cdef void walk_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* scratch = job.scratch + worker * job.scratch_size
    cdef double* whole = scratch + job.scratch_size - padded(job.size) if job.sifts else NULL
    cdef double cutoff = job.cutoff
    cdef const double* g
    cdef Sink sink
    cdef Py_ssize_t i
    for i in range(task * job.step, min((task + 1) * job.step, job.rows)):
        g, sink = job.g + i * job.n, Sink(job.use, job.out, job.indices, 0, 0)
        if job.use == RHS_DOT:
            sink.values = job.vector
        elif job.use == RHS_ADD:
            if job.vector[i] == 0:
                continue
            sink.scalar, cutoff = job.vector[i], job.cutoff / abs(job.vector[i])
        elif job.use != RHS_COUNT:
            sink.count = job.offsets[i]
        if job.sifts:
            prepared_row(g, job.n, job.r, job.coefficients, job.size, whole, scratch)
            rhs_sift(whole, job.size, cutoff, &sink)
        else:
            rhs_walk(g, job.n, job.r, cutoff, 0, job.r, &sink, scratch)
        if job.use == RHS_DOT:
            job.out[i] = sink.scalar
        elif job.use == RHS_COUNT:
            job.offsets[i] = sink.count


cdef Job sparse_job(cnp.ndarray g, int64_t r, Py_ssize_t size, cnp.ndarray coefficients,
                    double cutoff) noexcept:
    cdef bint sifts = r == 1 or coefficients is not None
    cdef Job job = new_job(g, r, size, sifts, coefficients)
    job.sifts, job.cutoff = sifts, cutoff
    return job


def count(cnp.ndarray g, int64_t r, Py_ssize_t size, cnp.ndarray coefficients, double cutoff,
          int workers):
    """How many entries of each row reach the cutoff. With `coefficients`, whole rows are made."""
    cdef Job job = sparse_job(g, r, size, coefficients, cutoff)
    counts = np.empty(job.rows, np.int64)
    job.use, job.offsets = RHS_COUNT, integers(counts)
    run(&job, walk_task, workers)
    return counts


def store(cnp.ndarray g, int64_t r, Py_ssize_t size, cnp.ndarray coefficients, double cutoff,
          cnp.ndarray offsets, cnp.ndarray values, cnp.ndarray indices, int workers):
    """Write those entries in CSR form, row i from offsets[i] on."""
    cdef Job job = sparse_job(g, r, size, coefficients, cutoff)
    job.use = RHS_STORE_32 if indices.dtype == np.int32 else RHS_STORE_64
    job.offsets, job.out = integers(offsets), doubles(values)
    job.indices = cnp.PyArray_DATA(indices)
    run(&job, walk_task, workers)


def product(cnp.ndarray g, int64_t r, Py_ssize_t size, cnp.ndarray vector, bint on_left):
    """The product of these rows with a vector, from the terms that do not underflow."""
    cdef Job job = new_job(g, r, size, False, None)
    out = np.zeros(size + 2 * RHS_OVERRUN)[RHS_OVERRUN:size + RHS_OVERRUN]
    if not on_left:
        out[:] = vector
        vector, out = out, np.empty(job.rows)
    job.use = RHS_ADD if on_left else RHS_DOT
    job.cutoff, job.vector, job.out = 2.3e-308, doubles(vector), doubles(out)
    run(&job, walk_task, 1)
    return out
