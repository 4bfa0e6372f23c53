"""How many threads to use, and Ctrl-C for compiled work.

    cdef Team team = open_team(worker_count(workers))
    with nogil:
        parallel(&team, task, &context, tasks)
    close_team()  # raises KeyboardInterrupt if that stopped the team
"""

import math
import operator
import os

from cpython.exc cimport PyErr_Occurred


cdef extern from *:
    """
    /* A signal handler's exception stays set in the thread's state until close_team raises it. */
    static int rhs_poll_signals(void) {
        PyGILState_STATE state = PyGILState_Ensure();
        int failed = PyErr_CheckSignals();
        PyGILState_Release(state);
        return failed;
    }
    """
    int rhs_poll_signals() noexcept nogil


cdef extern from "cpu.h":
    int rhs_detect_isa()


cdef extern from "parallel.h":
    int RHS_MAX_WORKERS


cdef int read_quota():
    """The container's share of processors, rounded up."""
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = file.read().split()
        return min(math.ceil(int(quota) / int(period)), RHS_MAX_WORKERS)
    except (OSError, ValueError):
        return RHS_MAX_WORKERS


cdef int quota = read_quota()


cpdef int worker_count(object workers) except -1:
    """The number of threads that `workers=` asks for. None and -1 mean the available cores."""
    try:
        workers = None if workers is None else operator.index(workers)
    except TypeError:
        raise ValueError(f"workers must be a whole number, not {workers!r}") from None
    if workers is None or workers == -1:
        if hasattr(os, "sched_getaffinity"):
            return min(len(os.sched_getaffinity(0)), quota)
        return min(os.cpu_count() or 1, quota)
    if workers < 1:
        raise ValueError(f"workers must be at least 1 (or -1 for all cores), not {workers}")
    return min(workers, RHS_MAX_WORKERS)


cdef Team open_team(int workers) noexcept:
    return make_team(workers, rhs_poll_signals)


cdef int close_team() except -1:
    return -1 if PyErr_Occurred() != NULL else 0


def instruction_set():
    """The instruction set of the vector kernels: "baseline", "avx2" or "avx512"."""
    return ("baseline", "avx2", "avx512")[rhs_detect_isa()]
