# distutils: sources = csrc/genetic/tracking.c
"""Paths to the eigenvectors of a tensor, from those of a system whose solutions are known."""

import numpy as np

cimport numpy as cnp

from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, parallel, worker_count
from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()


cdef extern from "genetic/tracking.h" nogil:
    enum:
        MOST_UNKNOWNS "RHS_MOST_UNKNOWNS"
        PATHS_IN_TASK "RHS_PATHS_IN_TASK"

    ctypedef struct Job "rhs_homotopy":
        const double* T
        int n, marks
        double gamma_real, gamma_imag, accuracy
        const double* times
        double* found

    void rhs_track(void*, ptrdiff_t, int) noexcept


def track(cnp.ndarray T not None, cnp.ndarray times not None, gamma, double accuracy, workers):
    """Each path's z at each of the times, and NaN from where it could not be followed."""
    cdef Job job
    job.n, job.marks, job.accuracy = len(T), len(times), accuracy
    job.gamma_real, job.gamma_imag = gamma.real, gamma.imag
    if job.n >= MOST_UNKNOWNS:
        raise ValueError(f"paths can be tracked for at most {MOST_UNKNOWNS - 1} types")
    cdef Py_ssize_t paths = (1 << job.n) - 1
    cdef cnp.ndarray found = np.full((paths, job.marks, 2 * job.n + 2), np.nan)
    job.T, job.times, job.found = doubles(T), doubles(times), doubles(found)
    cdef Team team = open_team(worker_count(workers))
    with nogil:
        parallel(&team, rhs_track, &job, (paths - 1) // PATHS_IN_TASK + 1)
    close_team()
    return found.view(complex)
