"""The steps that quotients are made of: a sparse matrix, and Ξ ∘ G ∘ DΞᵀ (Thm 18)."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from rhs_fast._core.runtime.blas cimport axpy, dot
from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.steps.forms cimport RatioStep
from rhs_fast._core.steps.step cimport OK, Status, Step, padded


@cython.final
cdef class RowsStep(RatioStep):
    """N = scale · Pᵀx, with P in CSR form, its columns sorted. An absent type costs nothing.

    The default scale keeps the products of small probabilities clear of subnormals. Each row is
    trimmed of the zeros at its ends, which often leaves one band of columns for BLAS.
    """

    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef int64_t[::1] starts, stops
    cdef double scale

    def __init__(self, matrix, double scale=2.0**600):
        super().__init__(matrix.shape[0])
        self.values = np.ascontiguousarray(matrix.data, np.float64)
        self.columns = np.ascontiguousarray(matrix.indices, np.int32)
        self.starts = matrix.indptr[: self.n].astype(np.int64)
        self.stops = matrix.indptr[1:].astype(np.int64)
        self.scale, self.cost = scale, 20 + self.n
        cdef Py_ssize_t j
        for j in range(self.n):
            while self.starts[j] < self.stops[j] and self.values[self.starts[j]] == 0:
                self.starts[j] += 1
            while self.starts[j] < self.stops[j] and self.values[self.stops[j] - 1] == 0:
                self.stops[j] -= 1
            self.cost += (self.stops[j] - self.starts[j]) * (0.2 if self.band(j) else 1)

    cdef inline int band(self, Py_ssize_t j) noexcept nogil:
        """The length of row j if it is contiguous and worth a call of BLAS, else 0."""
        cdef int64_t first = self.starts[j], size = self.stops[j] - first
        if 16 < size < 10000 and self.columns[first + size - 1] - self.columns[first] < size:
            return size
        return 0

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef int size
        cdef double weight
        memset(out, 0, self.n * sizeof(double))
        for j in range(self.n):
            if x[j] == 0:
                continue
            weight, size, k = self.scale * x[j], self.band(j), self.starts[j]
            if size:
                axpy(size, weight, &self.values[k], out + self.columns[k])
                continue
            for k in range(k, self.stops[j]):
                out[self.columns[k]] += weight * self.values[k]

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef int size
        cdef double total
        if not transposed:
            self.numerator(v, out, scratch, team)
            return
        for j in range(self.n):
            total, size, k = 0, self.band(j), self.starts[j]
            if size:
                total = dot(size, &self.values[k], v + self.columns[k])
            else:
                for k in range(k, self.stops[j]):
                    total += self.values[k] * v[self.columns[k]]
            out[j] = self.scale * total


@cython.final
cdef class LumpedStep(Step):
    """Lift, apply `fine`, project. Type i of `fine` has the share within[i] of class classes[i]."""

    cdef Step fine
    cdef const int64_t[::1] classes
    cdef const double[::1] within
    cdef Py_ssize_t width

    def __init__(self, Step fine not None, Py_ssize_t n, classes, within):
        self.fine, self.n, self.width = fine, n, padded(fine.n)
        self.classes = np.ascontiguousarray(classes, np.int64)
        self.within = np.ascontiguousarray(within, np.float64)
        self.cost, self.uses_blas = fine.cost + 2 * fine.n, fine.uses_blas
        self.state_size = fine.state_size

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 2 * self.width + self.fine.scratch_size(workers)

    cdef Py_ssize_t differential_scratch_size(self) noexcept nogil:
        return 2 * self.width + self.fine.differential_scratch_size()

    cdef void lift(self, const double* y, double* x, bint weighted) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.fine.n):
            x[i] = y[self.classes[i]] * (self.within[i] if weighted else 1)

    cdef void project(self, const double* x, double* y, bint weighted) noexcept nogil:
        cdef Py_ssize_t i
        memset(y, 0, self.n * sizeof(double))
        for i in range(self.fine.n):
            y[self.classes[i]] += x[i] * (self.within[i] if weighted else 1)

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
