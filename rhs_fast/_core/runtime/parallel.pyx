"""How many threads to use, and Ctrl-C for compiled work.

    cdef Team team = open_team(worker_count(workers))
    with nogil:
        parallel(&team, task, &context, tasks)
    close_team()  # raises KeyboardInterrupt if that stopped the team
"""

import operator
import threading

from rhs_fast._util.threads import available_cores, default_threads

from cpython.exc cimport PyErr_CheckSignals, PyErr_Occurred


ctypedef int (*Poll)() noexcept nogil

#: Signals reach the main thread alone. Compiled work on the threads in this set ends as if it had
#: seen Ctrl-C.
cdef set threads_to_stop = set()
called_off = threads_to_stop


cdef extern from "platform/cpu.h":
    int rhs_detect_isa()


cdef extern from "platform/parallel.h":
    int RHS_MAX_WORKERS


cpdef int worker_count(object workers) except -1:
    """The number of threads that `workers=` asks for.

    -1 means the available cores, and None as many of them as the host's thread limits allow.
    """
    try:
        workers = None if workers is None else operator.index(workers)
    except TypeError:
        raise ValueError(f"workers must be a whole number, not {workers!r}") from None
    if workers is None:
        workers = default_threads()
    elif workers == -1:
        workers = available_cores()
    if workers < 1:
        raise ValueError(f"workers must be at least 1 (or -1 for all cores), not {workers}")
    return min(workers, RHS_MAX_WORKERS)


cdef inline int obey_call_off() except -1:
    if threads_to_stop and threading.current_thread() in threads_to_stop:
        raise KeyboardInterrupt
    return 0


cdef int poll_signals() except -1 with gil:
    """The exception stays set in the thread's state until close_team raises it."""
    PyErr_CheckSignals()
    return obey_call_off()


cdef Team open_team(int workers) noexcept:
    return make_team(workers, <Poll>poll_signals)


cdef int close_team() except -1:
    return -1 if PyErr_Occurred() != NULL else obey_call_off()


def instruction_set():
    """The instruction set that the vector kernels use on this processor.

    Returns
    -------
    str
        "baseline", "avx2" or "avx512".

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.instruction_set() in ("baseline", "avx2", "avx512")
    True
    """
    return ("baseline", "avx2", "avx512")[rhs_detect_isa()]
