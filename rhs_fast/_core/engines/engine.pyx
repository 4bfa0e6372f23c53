"""What the compiled loops of a run share: streams, records, stopping and threads.

Replicate i draws from stream i of the run's key, and tasks are fixed blocks of replicates, so a
result depends neither on the workers nor on how the generations are cut into slices.
"""

import numpy as np

cimport numpy as cnp

from rhs_fast._core.runtime.parallel cimport close_team, open_team, parallel, stopped
from rhs_fast._core.populations.sampling cimport Key, fill_key, open_stream

cnp.import_array()

cdef double WORTH_RELEASING_GIL = 2e3  # nanoseconds
cdef double WORTH_A_THREAD = 1.5e5
cdef double TASK = 2e4


ctypedef struct Job:
    void* engine
    Py_ssize_t blocks, blocks_per_task


cdef void run_blocks(void* context, ptrdiff_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t size = (<Engine>job.engine).block, total = (<Engine>job.engine).replicates
    cdef Py_ssize_t first = task * job.blocks_per_task, block
    for block in range(first, min(first + job.blocks_per_task, job.blocks)):
        if not (<Engine>job.engine).team.stop:
            (<Engine>job.engine).run(block * size, min(size, total - block * size), worker)


def new_key(rng):
    """256 bits from anything that `rng=` accepts."""
    cdef cnp.ndarray key = np.empty(4, np.uint64)
    fill_key(rng, <Key*>data(key))
    return key


cdef class Engine:
    """Runs the replicates of `ledger` as `plan` says, in blocks of a size that a subclass fixes."""

    def __init__(self, plan, ledger, Py_ssize_t block, double cost):
        cdef Py_ssize_t i, first = ledger.first
        cdef const Key* key = <Key*>data(plan.key)
        self.replicates, self.block, self.cost = len(ledger.hit), block, cost
        self.workers = plan.workers
        streams = np.empty((self.replicates, 4), np.uint64)
        self.arrays = plan, ledger, streams
        self.streams, self.hit = <Stream*>data(streams), <int64_t*>data(ledger.hit)
        for i in range(self.replicates):
            self.streams[i] = open_stream(key, first + i)
        self.r, self.sizes = plan.largest, <int64_t*>data(plan.sizes)
        self.stride, self.offset, self.slots = plan.schedule
        self.mean, self.best = <double*>data(ledger.mean), <double*>data(ledger.best)
        self.counts, self.members = <int64_t*>data(ledger.counts), <int64_t*>data(ledger.members)
        for kept in (ledger.counts, ledger.members):
            if kept is not None:
                self.width = kept.shape[2]

    cdef void run(self, Py_ssize_t first, Py_ssize_t count, int worker) noexcept nogil:
        pass

    cdef void record(self, Py_ssize_t replicate, Py_ssize_t number, int64_t r) noexcept nogil:
        pass

    cdef int explain(self) except -1:
        return 0

    def advance(self, int64_t begin, int64_t end):
        """Form generations begin to end - 1 of the replicates that have not stopped."""
        cdef double work = self.cost * (end - begin) * self.replicates
        cdef double useful = (self.cost if self.alone else work) / WORTH_A_THREAD
        cdef Team team = open_team(<int>max(1, min(self.workers, useful)))
        cdef Job job
        job.engine, job.blocks = <void*>self, (self.replicates - 1) // self.block + 1
        job.blocks_per_task = 1 + <Py_ssize_t>(TASK * job.blocks / work)
        cdef Py_ssize_t task, tasks = (job.blocks - 1) // job.blocks_per_task + 1
        self.begin, self.end, self.team, self.failure = begin, end, &team, 0
        if work < WORTH_RELEASING_GIL and tasks == 1:
            run_blocks(&job, 0, 0)
        else:
            with nogil:
                if self.alone:
                    for task in range(tasks):
                        if not stopped(&team):
                            run_blocks(&job, task, 0)
                else:
                    parallel(&team, run_blocks, &job, tasks)
        self.team = NULL
        close_team()
        self.explain()

    def stop(self, replicates, int64_t t):
        """Stop these replicates at generation t, the last that was formed."""
        for replicate in replicates:
            close_generation(self, replicate, t, True)
