"""Enumerating and ranking the populations of r members over n types, in 64-bit integers.

The order is ascending lexicographic in the counts. If s members follow type j, then
later(n - j, s) = C(s + n - j - 2, n - j - 1) states agree before j and are larger at j. Summed over
j, that is the number of later states: the combinatorial number system.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.parallel cimport (
    Team,
    close_team,
    open_team,
    parallel,
    stopped,
    worker_count,
)
from rhs_fast._core.runtime.vectors cimport integers, last_axis

cnp.import_array()


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"


ctypedef fused count:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    LARGEST_TABLE = 65536  # past this, n or r is so small that a binomial takes a few steps
    LARGEST_DUAL = 34  # r + 1, when r < n - 1 and there are fewer than 2^63 states
    LANES = 8  # states whose searches are interleaved
    TASK = 262144  # entries


cdef int64_t choose(uint64_t a, uint64_t b) noexcept nogil:
    """C(a + b, a), or -1 if that passes 2^63 - 1."""
    cdef uint64_t few = min(a, b), many = max(a, b), i
    cdef uint128 value = 1
    for i in range(1, few + 1):
        value = value * (many + i) // i
        if value > <uint128>INT64_MAX:
            return -1
    return <int64_t>value


cdef inline int64_t later(Py_ssize_t types, int64_t s) noexcept nogil:
    return s if types == 2 or s <= 1 else choose(s - 1, types - 1)


cdef inline int64_t later_from(const Grid* grid, Py_ssize_t j, int64_t s) noexcept nogil:
    if grid.table != NULL and j < grid.n - 2:
        return grid.table[j * (grid.r + 1) + s]
    return later(grid.n - j, s)


cdef inline int64_t rank_of(const Grid* grid, const int64_t* counts) noexcept nogil:
    cdef Py_ssize_t n = grid.n, j
    cdef uint64_t rest = grid.r
    cdef int64_t index = grid.size - 1
    for j in range(n - 1):
        if <uint64_t>counts[j] > rest:
            return -1
        rest -= counts[j]
        index -= later_from(grid, j, rest)
    return index if <uint64_t>counts[n - 1] == rest else -1


cdef int64_t rank(const Grid* grid, const int64_t* counts) noexcept nogil:
    return rank_of(grid, counts)


cdef void unrank(const Grid* grid, int64_t index, int64_t* counts) noexcept nogil:
    cdef Py_ssize_t n = grid.n, j
    cdef int64_t after = grid.size - 1 - index, rest = grid.r, low, high, middle
    for j in range(n - 1):
        low, high = (after if j == n - 2 else 0), min(rest, after)
        while low < high:
            middle = high - (high - low) // 2
            if later_from(grid, j, middle) <= after:
                low = middle
            else:
                high = middle - 1
        counts[j] = rest - low
        after -= later_from(grid, j, low)
        rest = low
    counts[n - 1] = rest


cdef void unrank_lanes(const Grid* grid, const int64_t* indices, int64_t* counts) noexcept nogil:
    """`unrank` for LANES states by table. Their bisections have no branches, and overlap."""
    cdef Py_ssize_t n = grid.n, j, lane
    cdef int64_t after[LANES]
    cdef int64_t rest[LANES]
    cdef int64_t low[LANES]
    cdef int64_t span, half, probe
    cdef const int64_t* row = grid.table
    for lane in range(LANES):
        after[lane], rest[lane] = grid.size - 1 - indices[lane], grid.r
    for j in range(n - 2):
        span = 0
        for lane in range(LANES):
            low[lane], span = 0, max(span, rest[lane] + 1)
        while span > 1:
            half = span >> 1
            span -= half
            for lane in range(LANES):
                probe = low[lane] + half
                low[lane] = probe if row[probe] <= after[lane] else low[lane]
        for lane in range(LANES):
            counts[lane * n + j] = rest[lane] - low[lane]
            after[lane] -= row[low[lane]]
            rest[lane] = low[lane]
        row += grid.r + 1
    for lane in range(LANES):
        counts[lane * n + n - 2] = rest[lane] - after[lane]
        counts[lane * n + n - 1] = after[lane]


cdef void unrank_some(
    const Grid* grid, const int64_t* indices, Py_ssize_t rows, int64_t* counts
) noexcept nogil:
    cdef Py_ssize_t row = 0
    while grid.table != NULL and row + LANES <= rows:
        unrank_lanes(grid, indices + row, counts + row * grid.n)
        row += LANES
    while row < rows:
        unrank(grid, indices[row], counts + row * grid.n)
        row += 1


cdef void unrank_by_dual(
    const Grid* dual, const int64_t* indices, Py_ssize_t rows, int64_t* counts
) noexcept nogil:
    """Unrank at most LANES states with a search for each member instead of each type.

    Exchanging stars and bars gives the lattice of n - 1 members over r + 1 types in reverse order,
    whose counts are the gaps between the types of successive members.
    """
    cdef int64_t mirrored[LANES]
    cdef int64_t gaps[LANES * LARGEST_DUAL]
    cdef Py_ssize_t n = dual.r + 1, row, member, place
    for row in range(LANES):
        mirrored[row] = dual.size - 1 - indices[row] if row < rows else 0
    memset(counts, 0, rows * n * sizeof(int64_t))
    unrank_some(dual, mirrored, rows, gaps)
    for row in range(rows):
        place = row * n
        for member in range(dual.n - 1):
            place += gaps[row * dual.n + member]
            counts[place] += 1


cdef void write_states(
    const Grid* grid, const int64_t* first, Py_ssize_t rows, count* out
) noexcept nogil:
    """Rows are copied in blocks from those just written.

    After a state whose last type present is j + 1, with s members, come all that have one more of
    type j and s - 1 of later types. They repeat as many states before them, but for that member.
    """
    cdef Py_ssize_t n = grid.n, written = 1, block, i, j
    cdef count rest
    for j in range(n):
        out[j] = <count>first[j]
    if n == 2:
        for i in range(rows):
            out[2 * i], out[2 * i + 1] = <count>(first[0] + i), <count>(first[1] - i)
        return
    out += n
    while written < rows:
        j = n - 2
        while out[j + 1 - n] == 0:
            j -= 1
        rest = out[j + 1 - n]
        block = 1 if j == n - 2 else later_from(grid, j + 1, rest)
        if block > written:  # they began before this task did
            memcpy(out, out - n, n * sizeof(count))
            out[j], out[j + 1], out[n - 1], block = out[j] + 1, 0, rest - 1, 1
        else:
            memcpy(out, out - block * n, min(block, rows - written) * n * sizeof(count))
            for i in range(min(block, rows - written)):
                out[i * n + j] += 1
                out[i * n + j + 1] -= 1
        written, out = written + block, out + min(block, rows - written) * n


ctypedef struct Job:
    const Grid* grid
    const Grid* dual
    Py_ssize_t rows, rows_per_task, itemsize
    int64_t start
    int64_t* indices
    void* counts
    int64_t* scratch


cdef void states_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t n = job.grid.n, first = task * job.rows_per_task
    cdef Py_ssize_t rows = min(job.rows_per_task, job.rows - first)
    cdef int64_t* state = job.scratch + worker * n
    unrank(job.grid, job.start + first, state)
    if job.itemsize == 1:
        write_states(job.grid, state, rows, <uint8_t*>job.counts + first * n)
    elif job.itemsize == 2:
        write_states(job.grid, state, rows, <uint16_t*>job.counts + first * n)
    elif job.itemsize == 4:
        write_states(job.grid, state, rows, <uint32_t*>job.counts + first * n)
    else:
        write_states(job.grid, state, rows, <uint64_t*>job.counts + first * n)


cdef void rank_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Grid grid = job.grid[0]
    cdef Py_ssize_t first = task * job.rows_per_task, row
    for row in range(first, min(first + job.rows_per_task, job.rows)):
        job.indices[row] = rank_of(&grid, <int64_t*>job.counts + row * grid.n)


cdef void unrank_task(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t row = task * job.rows_per_task, stop = min(row + job.rows_per_task, job.rows)
    cdef Py_ssize_t rows
    cdef int64_t* counts = <int64_t*>job.counts
    if job.dual == NULL:
        unrank_some(job.grid, job.indices + row, stop - row, counts + row * job.grid.n)
        return
    while row < stop:
        rows = min(<Py_ssize_t>LANES, stop - row)
        unrank_by_dual(job.dual, job.indices + row, rows, counts + row * job.grid.n)
        row += LANES


cdef int run(
    void (*task)(void*, ptrdiff_t, int) noexcept nogil, Job* job, object workers
) except -1:
    job.rows_per_task = max(1, TASK // job.grid.n)
    cdef Py_ssize_t tasks = (job.rows + job.rows_per_task - 1) // job.rows_per_task
    cdef Team team = open_team(1 if tasks < 4 and workers is None else worker_count(workers))
    if task == states_task:
        scratch = new_integers(1, [team.workers * job.grid.n])
        job.scratch = integers(scratch)
    with nogil:
        parallel(&team, task, job, tasks)
    return close_team()


cdef inline cnp.ndarray new_integers(int dimensions, cnp.npy_intp* shape):
    return cnp.PyArray_EMPTY(dimensions, shape, cnp.NPY_INT64, 0)


cdef inline bint is_plain(object counts, object n) except -1:
    return (
        cnp.PyArray_CheckExact(counts)
        and cnp.PyArray_TYPE(counts) == cnp.NPY_INT64
        and cnp.PyArray_ISCARRAY_RO(counts)
        and cnp.PyArray_NDIM(counts) > 0
        and last_axis(counts) == n
    )


cdef class Enumeration:
    """The compiled half of `Lattice`. Its arguments are checked there."""

    def __init__(self, Py_ssize_t n, int64_t r):
        cdef Py_ssize_t j, s, width
        cdef int64_t* table
        self.grid = Grid(n, r, choose(r, n - 1), NULL)
        if self.grid.size < 0:
            raise OverflowError("the lattice has 2^63 states or more")
        if 3 * (r + 1.0) < 2 * n:
            self.dual = Enumeration(r + 1, n - 1)
        if n > 2 and (n - 2) * (r + 1.0) <= LARGEST_TABLE:
            width = r + 1
            self.table = np.zeros((n - 2, width), np.int64)
            self.grid.table = table = integers(self.table)
            for j in range(n - 3, -1, -1):
                for s in range(1, width):  # Pascal's rule
                    table[j * width + s] = table[j * width + s - 1] + (
                        s if j == n - 3 else table[(j + 1) * width + s]
                    )

    def states(self, int64_t start, Py_ssize_t rows, cnp.dtype kind, workers):
        """That many states from `start` on, in integers of that kind."""
        cdef Job job
        out = cnp.PyArray_EMPTY(2, [rows, self.grid.n], kind.type_num, 0)
        job.grid, job.rows, job.start = &self.grid, rows, start
        job.counts, job.itemsize = cnp.PyArray_DATA(out), cnp.PyArray_ITEMSIZE(out)
        run(states_task, &job, workers)
        return out

    def rank(self, counts, workers):
        """The index of each row of a plain int64 array of states. None for anything else."""
        cdef Job job
        cdef int64_t signs = 0
        cdef Py_ssize_t row
        if not is_plain(counts, self.grid.n):
            return None
        if cnp.PyArray_NDIM(counts) == 1 and workers is None:
            signs = rank(&self.grid, integers(counts))
            return None if signs < 0 else signs
        indices = new_integers(cnp.PyArray_NDIM(counts) - 1, cnp.PyArray_DIMS(counts))
        job.grid, job.rows = &self.grid, cnp.PyArray_SIZE(indices)
        job.counts, job.indices = integers(counts), integers(indices)
        run(rank_task, &job, workers)
        for row in range(job.rows):
            signs |= job.indices[row]
        return None if signs < 0 else indices if cnp.PyArray_NDIM(indices) else signs

    def unrank(self, given, workers):
        """The counts at one index, or at each of an array of them."""
        cdef Job job
        cdef int64_t index
        if type(given) is int:
            index, counts = given, new_integers(1, [self.grid.n])
            job.rows, job.indices = 1, &index
        else:
            indices = plain(given, cnp.NPY_INT64)
            counts = np.empty((*np.shape(given), self.grid.n), np.int64)
            job.rows, job.indices = cnp.PyArray_SIZE(indices), integers(indices)
        job.grid, job.counts = &self.grid, integers(counts)
        job.dual = NULL if self.dual is None else &self.dual.grid
        run(unrank_task, &job, workers)
        return counts

    def members(self, int64_t start, Py_ssize_t rows):
        """The ascending types of the r members of one or more states from `start` on.

        These lists are in descending lexicographic order, and cost r a state instead of n.
        """
        cdef Py_ssize_t n = self.grid.n, r = self.grid.r, i, j, _
        cdef Py_ssize_t until_poll = 1 << 18, filled = 0
        members = new_integers(2, [rows, r])
        cdef int64_t* out = integers(members)
        if self.dual is None:
            state = self.unrank(start, None)
            for j in range(n):
                for i in range(filled, filled + integers(state)[j]):
                    out[i] = j
                filled += integers(state)[j]
        else:  # the gaps between successive members, as in unrank_by_dual
            state = self.dual.unrank(self.grid.size - 1 - start, None)
            for i in range(r):
                out[i] = integers(state)[i] + (out[i - 1] if i else 0)
        cdef Team team = open_team(1)
        with nogil:
            for _ in range(rows - 1):
                until_poll -= r
                if until_poll < 0:
                    until_poll = 1 << 18
                    if stopped(&team):
                        break
                i = r - 1  # becomes the first member of the last type, which moves down one
                while i and out[i - 1] == out[i]:
                    i -= 1
                for j in range(r):
                    out[r + j] = out[j] if j < i else out[j] - 1 if j == i else n - 1
                out += r
        close_team()
        return members
