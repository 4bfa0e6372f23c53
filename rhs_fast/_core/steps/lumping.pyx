"""The steps that quotients are made of: a stochastic matrix, and Ξ ∘ G ∘ DΞᵀ (Thm 18)."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.blas cimport axpy, dot
from rhs_fast._core.steps.forms cimport RatioStep
from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.steps.step cimport OK, Status, Step, padded
from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()

cdef double HEADROOM = 2.0**600  # keeps the products of small chances clear of subnormals


@cython.final
cdef class RowsStep(RatioStep):
    """N = Pᵀx, with P in sorted, compressed rows. An absent type costs nothing.

    A row is trimmed of the underflows at its ends. What is left is often one run of columns.
    """

    cdef tuple held
    cdef const double* chances
    cdef const int32_t* columns
    cdef int64_t* ends  # two per row

    def __init__(self, matrix):
        super().__init__(matrix.shape[0])
        self.held = (
            plain(matrix.data, cnp.NPY_DOUBLE),
            plain(matrix.indices, cnp.NPY_INT32),
            np.repeat(matrix.indptr.astype(np.int64), 2)[1 : 2 * self.n + 1],
        )
        self.chances = doubles(self.held[0])
        self.columns = <int32_t*>cnp.PyArray_DATA(self.held[1])
        self.ends = <int64_t*>cnp.PyArray_DATA(self.held[2])
        self.cost = 20 + self.n
        cdef Py_ssize_t j
        for j in range(self.n):
            while self.chances[self.ends[2 * j]] == 0:
                self.ends[2 * j] += 1
            while self.chances[self.ends[2 * j + 1] - 1] == 0:
                self.ends[2 * j + 1] -= 1
            self.cost += (self.ends[2 * j + 1] - self.ends[2 * j]) * (0.2 if self.run(j) else 1)

    cdef inline int run(self, Py_ssize_t j) noexcept nogil:
        """The length of row j if it is a run that is worth a call of BLAS, else 0."""
        cdef int64_t first = self.ends[2 * j], size = self.ends[2 * j + 1] - first
        if 16 < size < 10000 and self.columns[first + size - 1] - self.columns[first] < size:
            return size
        return 0

    cdef void spread(self, const double* x, double scale, double* out) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef int size
        cdef double weight
        memset(out, 0, self.n * sizeof(double))
        for j in range(self.n):
            if x[j] == 0:
                continue
            weight, size, k = scale * x[j], self.run(j), self.ends[2 * j]
            if size:
                axpy(size, weight, self.chances + k, out + self.columns[k])
                continue
            for k in range(k, self.ends[2 * j + 1]):
                out[self.columns[k]] += weight * self.chances[k]

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        self.spread(x, HEADROOM, out)

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef int size
        cdef double total
        if not transposed:
            self.spread(v, HEADROOM, out)
            return
        for j in range(self.n):
            total, size, k = 0, self.run(j), self.ends[2 * j]
            if size:
                total = dot(size, self.chances + k, v + self.columns[k])
            else:
                for k in range(k, self.ends[2 * j + 1]):
                    total += self.chances[k] * v[self.columns[k]]
            out[j] = HEADROOM * total


@cython.final
cdef class LumpedStep(Step):
    """Lift, apply `fine`, project. Type i of `fine` has the share within[i] of class classes[i]."""

    cdef Step fine
    cdef tuple held
    cdef const int64_t* classes
    cdef const double* within
    cdef Py_ssize_t width

    def __init__(self, Step fine not None, Py_ssize_t n, classes, within):
        self.fine, self.n, self.width = fine, n, padded(fine.n)
        self.held = plain(classes, cnp.NPY_INT64), plain(within, cnp.NPY_DOUBLE)
        self.classes, self.within = <int64_t*>cnp.PyArray_DATA(self.held[0]), doubles(self.held[1])
        self.cost, self.uses_blas = fine.cost + 2 * fine.n, fine.uses_blas
        self.state_size = fine.state_size

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 2 * self.width + self.fine.scratch_size(workers)

    cdef Py_ssize_t differential_scratch_size(self) noexcept nogil:
        return 2 * self.width + self.fine.differential_scratch_size()

    cdef void lift(self, const double* y, double* x, bint shared) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.fine.n):
            x[i] = y[self.classes[i]] * (self.within[i] if shared else 1)

    cdef void project(self, const double* x, double* y, bint shared) noexcept nogil:
        cdef Py_ssize_t i
        memset(y, 0, self.n * sizeof(double))
        for i in range(self.fine.n):
            y[self.classes[i]] += x[i] * (self.within[i] if shared else 1)

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        self.lift(p, scratch, True)
        cdef Status status = self.fine.apply(scratch, scratch + self.width,
                                             scratch + 2 * self.width, team)
        if status == OK:
            self.project(scratch + self.width, out, False)
        return status

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        self.lift(p, scratch, True)
        cdef Status status = self.fine.linearize(scratch, scratch + self.width, state,
                                                 scratch + 2 * self.width, team)
        if status == OK:
            self.project(scratch + self.width, out, False)
        return status

    cdef void jvp(self, const double* state, const double* v, double* out,
                   double* scratch, Team* team) noexcept nogil:
        self.lift(v, scratch, True)
        self.fine.jvp(state, scratch, scratch + self.width, scratch + 2 * self.width, team)
        self.project(scratch + self.width, out, False)

    cdef void vjp(self, const double* state, const double* u, double* out,
                   double* scratch, Team* team) noexcept nogil:
        self.lift(u, scratch, False)
        self.fine.vjp(state, scratch, scratch + self.width, scratch + 2 * self.width, team)
        self.project(scratch + self.width, out, True)
