"""Heuristics whose selection depends on the payoffs u = Bx of a matrix game."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, exp
from libc.string cimport memcpy

from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.steps.step cimport NOT_SMOOTH, OK, Status, Step, padded


cdef inline void add_product(const double* a, Py_ssize_t n, bint transposed, const double* x,
                             double* out) noexcept nogil:
    cdef Py_ssize_t i, j, down = 1 if transposed else n, across = n if transposed else 1
    cdef double total
    for i in range(n):
        total = out[i]
        for j in range(n):
            total += a[i * down + j * across] * x[j]
        out[i] = total


cdef inline double logistic(double gain) noexcept nogil:
    cdef double odds = exp(-abs(gain))
    return (1 if gain > 0 else odds) / (1 + odds)


cdef class PayoffStep(Step):
    """G(x) = F(x, Bx), and the chain rule. The state is x, ∂F/∂x and ∂F/∂u."""

    cdef const double[:, ::1] matrix
    cdef const double* b

    def __init__(self, matrix):
        self.matrix = np.ascontiguousarray(matrix, np.float64)
        self.b, self.n = &self.matrix[0, 0], len(matrix)
        self.state_size = self.n * (2 * self.n + 1)

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 2 * padded(self.n)

    cdef void value(self, const double* x, const double* u, double* out) noexcept nogil:
        pass

    cdef Status partials(self, const double* x, const double* u, const double* g, double* by_x,
                         double* by_u) noexcept nogil:
        return NOT_SMOOTH

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        """It leaves x and then u in the scratch."""
        cdef double* u = scratch + padded(self.n)
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            total += p[i]
        for i in range(self.n):
            scratch[i], u[i] = p[i] / total, 0
        add_product(self.b, self.n, False, scratch, u)
        self.value(scratch, u, out)
        return OK

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.n
        self.apply(p, out, scratch, team)
        memcpy(state, scratch, n * sizeof(double))
        return self.partials(state, scratch + padded(n), out, state + n, state + n + n * n)

    cdef void jvp(self, const double* state, const double* v, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.n, i
        cdef double* change = scratch + padded(n)
        cdef double along = 0
        for i in range(n):
            along += v[i]
        for i in range(n):
            scratch[i], change[i], out[i] = v[i] - along * state[i], 0, 0
        add_product(self.b, n, False, scratch, change)
        add_product(state + n, n, False, scratch, out)
        add_product(state + n + n * n, n, False, change, out)

    cdef void vjp(self, const double* state, const double* u, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.n, i
        cdef double along = 0
        for i in range(n):
            scratch[i] = out[i] = 0
        add_product(state + n + n * n, n, True, u, scratch)
        add_product(self.b, n, True, scratch, out)
        add_product(state + n, n, True, u, out)
        for i in range(n):
            along += state[i] * out[i]
        for i in range(n):
            out[i] -= along


@cython.final
cdef class ExponentialStep(PayoffStep):
    """Selection in proportion to x_i exp(u_i)."""

    def __init__(self, matrix):
        super().__init__(matrix)
        self.cost = 10 + (10 + 0.5 * self.n) * self.n

    cdef void value(self, const double* x, const double* u, double* out) noexcept nogil:
        cdef double top = -INFINITY, total = 0, root
        cdef Py_ssize_t i
        for i in range(self.n):
            if x[i] > 0:
                top = max(top, u[i])
        for i in range(self.n):
            # Scaled, and in two factors, so that a weight underflows only if its share does.
            root = exp(0.5 * min(u[i] - top, 0))
            out[i] = 2.0**1000 * x[i] * root * root
            total += out[i]
        for i in range(self.n):
            out[i] /= total

    cdef Status partials(self, const double* x, const double* u, const double* g, double* by_x,
                         double* by_u) noexcept nogil:
        cdef Py_ssize_t n = self.n, most = 0, i, j
        cdef double growth
        for i in range(n):
            most = i if g[i] > g[most] else most
        for j in range(n):
            growth = exp(u[j] - u[most]) * (g[most] / x[most])
            if not growth < 1e300:
                return NOT_SMOOTH
            for i in range(n):
                by_x[i * n + j] = ((i == j) - g[i]) * growth
                by_u[i * n + j] = ((i == j) - g[i]) * g[j]
        return OK


@cython.final
cdef class ImitationStep(PayoffStep):
    """The type of a random member after it mutates, or else compares payoffs with another.

    Without mutation, type i has the chance 2 x_i Σ_j x_j / (1 + exp(u_j - u_i)).
    """

    cdef double imitates, mutates  # the chance of a meeting, and of mutating to a given type

    def __init__(self, matrix, double mutation):
        super().__init__(matrix)
        self.imitates, self.mutates = 1 - mutation, mutation / (self.n - 1)
        self.cost = 10 + 5 * self.n * self.n

    cdef void value(self, const double* x, const double* u, double* out) noexcept nogil:
        cdef Py_ssize_t i, j, high, low
        cdef double odds, pairs
        for i in range(self.n):
            out[i] = self.imitates * x[i] * x[i]
            for j in range(i):
                out[i] += self.mutates * x[j]
                out[j] += self.mutates * x[i]
                if x[i] > 0 and x[j] > 0:
                    high, low = (i, j) if u[i] > u[j] else (j, i)
                    odds = exp(u[low] - u[high])
                    pairs = 2 * self.imitates * x[i] * x[j] / (1 + odds)
                    out[high] += pairs
                    out[low] += pairs * odds

    cdef Status partials(self, const double* x, const double* u, const double* g, double* by_x,
                         double* by_u) noexcept nogil:
        cdef Py_ssize_t n = self.n, i, j
        cdef double wins, slope
        for i in range(n):
            by_x[i * n + i], by_u[i * n + i] = 2 * self.imitates * x[i], 0
            for j in range(n):
                if j != i:
                    wins = 2 * self.imitates * logistic(u[i] - u[j])
                    slope = x[i] * x[j] * wins * logistic(u[j] - u[i])
                    by_x[i * n + j], by_u[i * n + j] = x[i] * wins + self.mutates, -slope
                    by_x[i * n + i] += x[j] * wins
                    by_u[i * n + i] += slope
        return OK
