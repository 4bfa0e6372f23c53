"""Heuristics given by an explicit matrix: Ax / 1ᵀAx, and diploid selection.

Callers scale their matrices up with `with_headroom`, which changes no G.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from rhs_fast._core.runtime.blas cimport gemm, gemv
from rhs_fast._core.runtime.parallel cimport Team, stopped
from rhs_fast._core.steps.step cimport NOT_SMOOTH, OK, UNDEFINED, Status, Step, padded
from rhs_fast._core.runtime.vectors cimport normalise, normalise_rows

cdef Py_ssize_t LARGEST_WITHOUT_BLAS = 8
cdef Py_ssize_t LARGEST_UNTHREADED = 64  # BLAS starts no threads for blocks of this order


cdef void times(const double* a, Py_ssize_t n, bint transposed, const double* x,
                double* out) noexcept nogil:
    cdef Py_ssize_t i, j, down = 1 if transposed else n, across = n if transposed else 1
    cdef double total
    if n > LARGEST_WITHOUT_BLAS:
        gemv(transposed, n, n, 1, a, n, x, 0, out)
        return
    for i in range(n):
        total = 0
        for j in range(n):
            total += a[i * down + j * across] * x[j]
        out[i] = total


cdef void times_rows(const double* a, Py_ssize_t n, const double* x, double* out,
                     Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t block = 1024 if n > LARGEST_UNTHREADED else LARGEST_UNTHREADED, i, first
    for i in range((rows + block - 1) // block):
        first = i * block
        gemm(False, True, min(block, rows - first), n, n, 1, x + first * n, n, a, n, 0,
             out + first * n, n)


cdef class RatioStep(Step):
    """G = N / 1ᵀN for some N(x), and the quotient rule. The state is G, 1ᵀN and x."""

    def __init__(self, Py_ssize_t n):
        self.n = n
        self.state_size = 2 * n + 1

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 3 * padded(self.n)

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        pass

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        pass

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        self.numerator(p, out, scratch, team)
        return OK if normalise_rows(out, 1, self.n) else UNDEFINED

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        self.numerator(p, out, scratch, team)
        state[self.n] = normalise(out, out, self.n)
        memcpy(state, out, self.n * sizeof(double))
        memcpy(state + self.n + 1, p, self.n * sizeof(double))
        return OK if state[self.n] >= DBL_MIN else NOT_SMOOTH

    cdef void jvp(self, const double* state, const double* v, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t i
        cdef double along = 0, scale = 1 / state[self.n]
        self.derivative(state + self.n + 1, v, out, scratch, False, team)
        for i in range(self.n):
            along += out[i]
        for i in range(self.n):
            out[i] = (out[i] - along * state[i]) * scale

    cdef void vjp(self, const double* state, const double* u, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t i
        cdef double along = 0, scale = 1 / state[self.n]
        for i in range(self.n):
            along += state[i] * u[i]
        for i in range(self.n):
            scratch[i] = u[i] - along
        self.derivative(state + self.n + 1, scratch, out, scratch + padded(self.n), True, team)
        for i in range(self.n):
            out[i] *= scale


@cython.final
cdef class DenseStep(RatioStep):
    """N = Ax."""

    cdef const double[:, ::1] matrix
    cdef const double* a

    def __init__(self, matrix):
        super().__init__(len(matrix))
        self.matrix = np.ascontiguousarray(matrix, np.float64)
        self.a = &self.matrix[0, 0]
        self.cost = 20 + 0.15 * self.n * self.n
        self.uses_blas = self.n > LARGEST_UNTHREADED

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        times(self.a, self.n, False, x, out)

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        times(self.a, self.n, transposed, v, out)

    cdef Status apply_rows(self, const double* p, double* out, Py_ssize_t rows,
                           double* scratch) noexcept nogil:
        times_rows(self.a, self.n, p, out, rows)
        return OK if normalise_rows(out, rows, self.n) else UNDEFINED


@cython.final
cdef class DiploidStep(RatioStep):
    """A pair (i, j) is selected with weight x_i W_ij x_j, and gives one gamete.

    With chance `keep` that is one of the pair. With chance weights[m] it is the string whose index
    is parts[m, i] + (j - parts[m, j]). If every pair has fitness 0, `neutral` takes over.
    """

    cdef const double[:, ::1] fitness
    cdef const int64_t[:, ::1] parts
    cdef const double[::1] chance
    cdef const double* w
    cdef Py_ssize_t masks
    cdef double keep
    cdef Step neutral

    def __init__(self, fitness, double keep, parts, weights, Step neutral not None):
        super().__init__(len(fitness))
        self.fitness = np.ascontiguousarray(fitness, np.float64)
        self.parts = np.ascontiguousarray(parts, np.int64)
        self.chance = np.ascontiguousarray(weights, np.float64)
        self.w = &self.fitness[0, 0]
        self.masks, self.keep, self.neutral = len(weights), keep, neutral
        self.cost = 20 + (0.15 + self.masks) * self.n * self.n
        self.uses_blas = self.n > LARGEST_UNTHREADED

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return max(3 * padded(self.n), self.neutral.scratch_size(workers))

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        if RatioStep.apply(self, p, out, scratch, team) == OK:
            return OK
        return self.neutral.apply(p, out, scratch, team)

    cdef Status apply_rows(self, const double* p, double* out, Py_ssize_t rows,
                           double* scratch) noexcept nogil:
        cdef Py_ssize_t n = self.n, row, i
        times_rows(self.w, n, p, out, rows)
        for i in range(rows * n):
            out[i] *= self.keep * p[i]
        for row in range(rows if self.masks else 0):
            self.add_recombinants(p + row * n, p + row * n, out + row * n, NULL)
        if normalise_rows(out, rows, n):
            return OK
        return Step.apply_rows(self, p, out, rows, scratch)

    cdef void numerator(self, const double* x, double* out, double* scratch,
                        Team* team) noexcept nogil:
        cdef Py_ssize_t i
        times(self.w, self.n, False, x, out)
        for i in range(self.n):
            out[i] *= self.keep * x[i]
        self.add_recombinants(x, x, out, team)

    cdef void add_recombinants(self, const double* x, const double* y, double* out,
                               Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.n, m, i, j
        cdef const int64_t* part
        cdef double first
        for m in range(self.masks):
            if n > LARGEST_UNTHREADED and stopped(team):
                return
            part = &self.parts[m, 0]
            for i in range(n):
                first = self.chance[m] * x[i]
                for j in range(n if first else 0):
                    out[part[i] + j - part[j]] += first * (self.w[i * n + j] * y[j])

    cdef void derivative(self, const double* x, const double* v, double* out, double* scratch,
                         bint transposed, Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.n, m, i, j
        cdef const int64_t* part
        cdef double term
        if transposed:
            for i in range(n):
                scratch[i] = x[i] * v[i]
        times(self.w, n, False, <const double*>scratch if transposed else v, out)
        times(self.w, n, False, x, scratch)
        for i in range(n):
            out[i] = self.keep * (scratch[i] * v[i] + (out[i] if transposed else x[i] * out[i]))
        if not transposed:
            self.add_recombinants(x, v, out, team)
            self.add_recombinants(v, x, out, team)
            return
        for m in range(self.masks):
            if n > LARGEST_UNTHREADED and stopped(team):
                return
            part = &self.parts[m, 0]
            for i in range(n):
                for j in range(n):
                    term = self.chance[m] * self.w[i * n + j] * v[part[i] + j - part[j]]
                    out[i] += term * x[j]
                    out[j] += term * x[i]
