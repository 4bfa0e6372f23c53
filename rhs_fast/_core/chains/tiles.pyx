# distutils: sources = csrc/chains/tiles.c
"""Many generations of a law under a stored Q (see tiles.h). Nothing is checked."""

cimport numpy as cnp

from rhs_fast._core.steps.step cimport padded
from rhs_fast._core.runtime.vectors cimport doubles

from rhs_fast._core.chains.elimination import aligned_zeros

cnp.import_array()


cdef extern from "chains/tiles.h" nogil:
    enum:
        ROWS "RHS_TILE_ROWS"
        COLUMNS "RHS_TILE_COLUMNS"

    ctypedef struct rhs_tiles:
        const double* q
        double* least
        double* largest
        ptrdiff_t size, down, across, breadth, stride

    void rhs_bound_tiles(const rhs_tiles* t)
    void rhs_step_tiles(const rhs_tiles*, double* x, double* scratch, ptrdiff_t steps, bint is_law)


cdef class Tiles:
    """`fill(out)` writes Q into a square of zeros whose rows are contiguous."""

    cdef rhs_tiles t
    cdef cnp.ndarray entries, bounds

    def __init__(self, Py_ssize_t size, fill):
        cdef rhs_tiles* t = &self.t
        t.size, t.down, t.across = size, (size - 1) // ROWS + 1, (size - 1) // COLUMNS + 1
        t.breadth, t.stride = padded(t.across), t.across * COLUMNS + 8  # rows share no cache set
        self.entries = aligned_zeros(t.down * ROWS * t.stride)
        self.bounds = aligned_zeros(2 * t.down * t.breadth)
        t.q, t.least = doubles(self.entries), doubles(self.bounds)
        t.largest = t.least + t.down * t.breadth
        fill(self.entries.reshape(-1, t.stride)[:size, :size])
        with nogil:
            rhs_bound_tiles(t)

    def advance(self, x, Py_ssize_t steps, bint is_law=True):
        """x after that many steps. A law is kept normalised."""
        cdef cnp.ndarray space = aligned_zeros(2 * self.t.stride + self.t.breadth)
        cdef double* law = doubles(space)
        space[:self.t.size] = x
        with nogil:
            rhs_step_tiles(&self.t, law, law + self.t.stride, steps, is_law)
        return space[:self.t.size]
