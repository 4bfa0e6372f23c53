# distutils: sources = csrc/random/multinomial.c
"""Drawing a population: r independent members from p, as multinomial counts (§2.3, Thm 1)."""

import math
import os

import numpy as np

from rhs_fast._util.checks import whole
from rhs_fast._util.text import count_text
from rhs_fast._util.memory import ALWAYS_FITS, require_memory
from rhs_fast._util.streams import as_generator

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from rhs_fast._core.runtime.parallel cimport (
    Team,
    close_team,
    open_team,
    parallel,
    stop,
    worker_count,
)
from rhs_fast._core.runtime.vectors cimport (
    as_rows,
    doubles,
    first_bad_row,
    last_axis,
    refuse_row,
    total_of,
)

cnp.import_array()


cdef extern from "random/multinomial.h" nogil:
    void rhs_multinomial_apart(
        Stream*, const double*, ptrdiff_t, ptrdiff_t, ptrdiff_t, int64_t, int64_t*, double*
    )
    void rhs_multinomial_rows(
        Stream*, const double*, ptrdiff_t, ptrdiff_t, ptrdiff_t, int64_t, int64_t*, double*
    )


cdef enum:
    BLOCK = 16384  # counts that one task writes: several short rows, or part of a long one
    BLOCK_SCRATCH = BLOCK // 8
    WORTH_RELEASING_GIL = 1024  # counts

cdef double WORTH_A_THREAD = 1.5e5  # nanoseconds
cdef object Generator = np.random.Generator
cdef double SMALL_RESULT = ALWAYS_FITS


cdef void multinomial(
    Stream* stream, const double* weights, Py_ssize_t n, int64_t r, int64_t* counts, double* scratch
) noexcept nogil:
    rhs_multinomial_rows(stream, weights, n, 1, n, r, counts, scratch)


cdef void multinomial_apart(
    Stream* streams, const double* weights, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t n,
    int64_t r, int64_t* counts, double* scratch
) noexcept nogil:
    rhs_multinomial_apart(streams, weights, stride, rows, n, r, counts, scratch)


cdef void read_key(bitgen_t* bits, Key* key) noexcept nogil:
    cdef int i
    for i in range(4):
        key.word[i] = bits.next_uint64(bits.state)


cdef int fill_key(object rng, Key* key) except -1:
    cdef bytes entropy
    if rng is None:
        entropy = os.urandom(sizeof(Key))
        memcpy(key, <char*>entropy, sizeof(Key))
        return 0
    source = (rng if type(rng) is Generator else as_generator(rng)).bit_generator
    cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(source.capsule, "BitGenerator")
    with source.lock:
        read_key(bits, key)
    return 0


ctypedef struct Job:
    Key key
    Team* team
    const double* p
    int64_t* counts
    Py_ssize_t n, rows, p_rows  # row i is drawn from row i % p_rows of p
    int64_t r
    double tolerance
    bint bad_input
    Py_ssize_t rows_per_task  # for short rows
    Py_ssize_t blocks  # in a long row
    const int64_t* block_counts


cdef void draw_rows(void* context, ptrdiff_t task, int worker) noexcept nogil:
    """Check and draw one task's short rows. Checking here reads p from memory once."""
    cdef Job* job = <Job*>context
    cdef double scratch[BLOCK_SCRATCH]
    cdef Stream stream = open_stream(&job.key, task)
    cdef Py_ssize_t n = job.n, first = task * job.rows_per_task, run
    cdef Py_ssize_t rows = min(job.rows_per_task, job.rows - first), source = first % job.p_rows
    if job.rows == job.p_rows and first_bad_row(
        job.p + first * n, rows, n, job.tolerance, NULL
    ) >= 0:
        job.bad_input = True
        stop(job.team)
        return
    while rows:
        run = rows if job.p_rows == 1 else min(rows, job.p_rows - source)
        rhs_multinomial_rows(
            &stream, job.p + source * n, 0 if job.p_rows == 1 else n, run, n, job.r,
            job.counts + first * n, scratch,
        )
        first, rows, source = first + run, rows - run, 0


cdef void draw_block(void* context, ptrdiff_t task, int worker) noexcept nogil:
    """Share the members of one block of a long row."""
    cdef Job* job = <Job*>context
    cdef double scratch[BLOCK_SCRATCH]
    cdef Stream stream = open_stream(&job.key, task + 1)
    cdef Py_ssize_t row = task // job.blocks, first = task % job.blocks * BLOCK
    multinomial(
        &stream,
        job.p + row % job.p_rows * job.n + first,
        min(<Py_ssize_t>BLOCK, job.n - first),
        job.block_counts[task],
        job.counts + row * job.n + first,
        scratch,
    )


cdef void share_among_blocks(Job* job, int64_t* shares, double* weights) noexcept nogil:
    """How many members each block of each long row gets. The blocks are then independent.

    `weights` has room for the blocks and for a multinomial over them.
    """
    cdef Stream stream = open_stream(&job.key, 0)
    cdef Py_ssize_t source, block, row
    job.block_counts = shares
    for source in range(job.p_rows):
        for block in range(job.blocks):
            weights[block] = total_of(
                job.p + source * job.n + block * BLOCK,
                min(<Py_ssize_t>BLOCK, job.n - block * BLOCK),
            )
        row = source
        while row < job.rows:
            multinomial(
                &stream, weights, job.blocks, job.r, shares + row * job.blocks, weights + job.blocks
            )
            row += job.p_rows


cdef void multinomial_from(
    bitgen_t* bits, const double* weights, Py_ssize_t n, int64_t r, int64_t* counts, double* scratch
) noexcept nogil:
    cdef Job job
    cdef Stream stream
    read_key(bits, &job.key)
    if n <= BLOCK:
        stream = open_stream(&job.key, 0)
        multinomial(&stream, weights, n, r, counts, scratch)
        return
    job.p, job.counts, job.n, job.r, job.rows, job.p_rows = weights, counts, n, r, 1, 1
    job.blocks = (n + BLOCK - 1) // BLOCK
    share_among_blocks(&job, <int64_t*>scratch, scratch + job.blocks)
    parallel(NULL, draw_block, &job, job.blocks)


cdef int check_rows(cnp.ndarray p, Job* job) except -1:
    cdef Py_ssize_t bad = first_bad_row(job.p, job.p_rows, job.n, job.tolerance, NULL)
    return refuse_row(p, bad, "p") if bad >= 0 else 0


cdef int draw(cnp.ndarray p, Job* job, object workers) except -1:
    cdef double work = job.rows * (job.n + min(15.0 * job.n, job.r * 0.5) + 20)
    cdef int threads = 1
    if work >= 2 * WORTH_A_THREAD or workers is not None:
        threads = <int>max(1, min(worker_count(workers), work / WORTH_A_THREAD))
    cdef Team team = open_team(threads)
    job.team, job.bad_input = &team, False
    if job.n > BLOCK or job.rows != job.p_rows:
        check_rows(p, job)
    if job.n > BLOCK:
        job.blocks = (job.n + BLOCK - 1) // BLOCK
        shares = np.empty((job.rows, job.blocks), np.int64)
        weights = np.empty(job.blocks + multinomial_scratch(job.blocks))
        block_counts, block_weights = <int64_t*>cnp.PyArray_DATA(shares), doubles(weights)
        with nogil:
            share_among_blocks(job, block_counts, block_weights)
            parallel(&team, draw_block, job, job.rows * job.blocks)
    elif job.rows:
        job.rows_per_task = BLOCK // job.n
        if job.rows * job.n < WORTH_RELEASING_GIL:
            draw_rows(job, 0, 0)
        else:
            with nogil:
                parallel(&team, draw_rows, job, (job.rows - 1) // job.rows_per_task + 1)
    close_team()
    return check_rows(p, job) if job.bad_input else 0


cdef tuple result_shape(cnp.ndarray p, object size):
    batch = np.shape(p)[: cnp.PyArray_NDIM(p) - 1]
    sizes = size if isinstance(size, (tuple, list)) or np.ndim(size) else (size,)
    shape = tuple([whole(length, "size") for length in sizes])
    if len(batch) > len(shape) or any([b not in (1, s) for b, s in zip(batch[::-1], shape[::-1])]):
        raise ValueError(
            f"p is a batch of shape {batch}, which does not broadcast to size {shape}: "
            f"size={shape + batch} draws that many from each row"
        )
    return (*shape, last_axis(p))


cdef int require_room(object entries) except -1:
    require_memory(8 * entries, f"a sample of {count_text(entries)} counts", "draw it in parts")
    return 0


def sample(p, r, size=None, rng=None, *, workers=None):
    """Draw r independent members from p, and count them by type: a multinomial sample.

    A type is drawn with its own probability however small that is, and never if it is zero.

    Parameters
    ----------
    p : array_like, shape (..., n)
        Proportions, or counts with any sum. A batch gives one draw from each row.
    r : int
        The number of members, from 1 to 2^63 - 1.
    size : int or tuple of int, optional
        The shape of the batch returned, against which p's own broadcasts as in NumPy.
    rng : int, numpy.random.Generator or None
        The seed or generator. One seed gives one result on any number of workers.
    workers : int, optional
        The number of threads; -1 is all cores. By default, as many as the host's limits allow.

    Returns
    -------
    ndarray of int64, shape (..., n)
        Rows sum to r.

    Raises
    ------
    ValueError
        If a row is neither proportions nor counts, or p does not broadcast to `size`.
    TooLargeError
        If the result does not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.sample([0.5, 0.5, 0], 100, size=3, rng=0).sum(axis=1)
    array([100, 100, 100])
    """
    cdef Job job
    cdef cnp.ndarray rows = as_rows(p, -1, "p", &job.tolerance), counts
    job.r = r if type(r) is int and 0 < r < 0x3FFFFFFF else whole(r, "r", 1)
    job.n = last_axis(rows)
    if size is None:
        if cnp.PyArray_NBYTES(rows) > SMALL_RESULT:
            require_room(cnp.PyArray_SIZE(rows))
        counts = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(rows), cnp.PyArray_DIMS(rows), cnp.NPY_INT64, 0)
    else:
        shape = result_shape(rows, size)
        repeats = shape[len(shape) - cnp.PyArray_NDIM(rows) :] == np.shape(rows)
        require_room(math.prod(shape) * (1 if repeats else 2))
        if not repeats:
            rows = np.ascontiguousarray(np.broadcast_to(rows, shape))
        counts = np.empty(shape, np.int64)
    job.p, job.p_rows = doubles(rows), cnp.PyArray_SIZE(rows) // job.n
    job.counts, job.rows = <int64_t*>cnp.PyArray_DATA(counts), cnp.PyArray_SIZE(counts) // job.n
    fill_key(rng, &job.key)
    draw(rows, &job, workers)
    return counts
