"""Gene-pool crossover of bits whose frequencies are held within margins, as in UMDA."""

cimport cython

from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.steps.step cimport NOT_SMOOTH, OK, Status, Step


cdef double sum_of(const double* x, Py_ssize_t count) noexcept nogil:
    """Pairwise, of numbers of any sign. The count is a power of two."""
    if count <= 2:
        return x[0] if count == 1 else x[0] + x[1]
    return sum_of(x, count // 2) + sum_of(x + count // 2, count // 2)


@cython.final
cdef class MarginPoolStep(Step):
    """With probability `rate` the child's bits are independent, at the held frequencies.

    It expects a normalised vector, so it comes after a GeneticStep. Frequencies are in pairs, of 0
    and of 1, from the lowest bit up. The state is the pairs, and then the pooled child's law.
    """

    cdef int loci
    cdef double rate, margin

    def __init__(self, int loci, double rate, double margin):
        self.loci, self.rate, self.margin = loci, rate, margin
        self.n = (<Py_ssize_t>1) << loci
        self.state_size, self.cost = 2 * loci + self.n, 30 + 2 * self.n

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return self.n

    cdef void marginals(self, const double* x, double* pairs, double* scratch) noexcept nogil:
        """`x` may be the scratch."""
        cdef Py_ssize_t half, i
        cdef int k
        for k in range(self.loci - 1, -1, -1):
            half = (<Py_ssize_t>1) << k
            pairs[2 * k], pairs[2 * k + 1] = sum_of(x, half), sum_of(x + half, half)
            for i in range(half):
                scratch[i] = x[i] + x[half + i]
            x = scratch

    cdef bint pool(self, const double* p, double* pairs, double* law,
                   double* scratch) noexcept nogil:
        """Write the held frequencies and their product. Returns whether one was on its margin."""
        cdef Py_ssize_t half, i
        cdef int k, rarer
        cdef bint touches = False
        self.marginals(p, pairs, scratch)
        law[0] = self.rate
        for k in range(self.loci):
            half, rarer = (<Py_ssize_t>1) << k, 2 * k + (pairs[2 * k + 1] < pairs[2 * k])
            touches |= pairs[rarer] == self.margin < 0.5
            if pairs[rarer] <= self.margin or self.margin == 0.5:
                pairs[rarer], pairs[rarer ^ 1] = self.margin, 1 - self.margin
            for i in range(half):
                law[half + i] = law[i] * pairs[2 * k + 1]
                law[i] *= pairs[2 * k]
        return touches

    cdef inline bint is_free(self, const double* pairs, int k) noexcept nogil:
        return min(pairs[2 * k], pairs[2 * k + 1]) > self.margin

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        cdef double[128] pairs
        cdef Py_ssize_t i
        self.pool(p, pairs, out, scratch)
        for i in range(self.n):
            out[i] += (1 - self.rate) * p[i]
        return OK

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        if self.pool(p, state, state + 2 * self.loci, scratch):
            return NOT_SMOOTH
        return self.apply(p, out, scratch, team)

    cdef void scores(self, const double* state, double* pairs, double* out) noexcept nogil:
        """For each string, the sum over its free loci of `pairs` over the frequency."""
        cdef Py_ssize_t half, i
        cdef double zero, one
        cdef int k
        out[0] = 0
        for k in range(self.loci):
            half, zero, one = (<Py_ssize_t>1) << k, 0, 0
            if self.is_free(state, k):
                zero, one = pairs[2 * k] / state[2 * k], pairs[2 * k + 1] / state[2 * k + 1]
            for i in range(half):
                out[half + i] = out[i] + one
                out[i] += zero

    cdef void jvp(self, const double* state, const double* v, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef double[128] pairs
        cdef Py_ssize_t i
        self.marginals(v, pairs, scratch)
        self.scores(state, pairs, out)
        for i in range(self.n):
            out[i] = out[i] * state[2 * self.loci + i] + (1 - self.rate) * v[i]

    cdef void vjp(self, const double* state, const double* u, double* out,
                  double* scratch, Team* team) noexcept nogil:
        cdef double[128] pairs
        cdef Py_ssize_t i
        for i in range(self.n):
            scratch[i] = u[i] * state[2 * self.loci + i]
        self.marginals(scratch, pairs, scratch)
        self.scores(state, pairs, out)
        for i in range(self.n):
            out[i] += (1 - self.rate) * u[i]
