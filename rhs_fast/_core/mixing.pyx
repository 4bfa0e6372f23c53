"""The operators that are not a product over loci or a choice of two parents.

Each expects a normalised vector, and tangent vectors that sum to zero, so each comes after a
GeneticStep. `sizes` are the alphabets of the loci that vary.
"""

import math

import numpy as np

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from rhs_fast._core.parallel cimport Team, stopped
from rhs_fast._core.step cimport OK, Status, Step, padded
from rhs_fast._core.vectors cimport doubles

cnp.import_array()


cdef inline void add_scaled(double* out, const double* x, double scale,
                            Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] += scale * x[i]


cdef inline void set_scaled(double* out, const double* x, double scale,
                            Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = scale * x[i]


cdef inline double dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    """Of x with y, or with ones if y is NULL."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i, j
    for i in range(count // 8):
        for j in range(8):
            sums[j] += x[8 * i + j] if y == NULL else x[8 * i + j] * y[8 * i + j]
    for i in range(count - count % 8, count):
        sums[0] += x[i] if y == NULL else x[i] * y[i]
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


cdef class LociStep(Step):
    cdef int loci
    cdef Py_ssize_t size[64]
    cdef Py_ssize_t span[65]  # strings that share their first k digits

    def __init__(self, tuple sizes):
        self.loci = len(sizes)
        for k in range(self.loci + 1):
            self.span[k] = math.prod(sizes[k:])
        for k in range(self.loci):
            self.size[k] = sizes[k]
        self.n = self.span[0]


cdef class LinearMutation(LociStep):
    """A linear map is its own differential."""

    cdef void multiply(self, const double* x, double* out, double* scratch, bint transposed,
                       Team* team) noexcept nogil:
        pass

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        self.multiply(p, out, scratch, False, team)
        return OK

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        return self.apply(p, out, scratch, team)

    cdef void push(self, const double* state, const double* v, double* out,
                   double* scratch, Team* team) noexcept nogil:
        self.multiply(v, out, scratch, False, team)

    cdef void pull(self, const double* state, const double* u, double* out,
                   double* scratch, Team* team) noexcept nogil:
        self.multiply(u, out, scratch, True, team)


@cython.final
cdef class OneFlipStep(LinearMutation):
    """One of `length` loci changes to another value. The matrix is symmetric."""

    cdef Py_ssize_t length

    def __init__(self, tuple sizes, Py_ssize_t length):
        super().__init__(sizes)
        self.length = length
        self.cost = 20 + 0.3 * self.n * sum(sizes) / 2

    cdef void multiply(self, const double* x, double* out, double* scratch, bint transposed,
                       Team* team) noexcept nogil:
        cdef Py_ssize_t constant = self.length - (self.loci if self.n > 1 else 0)
        set_scaled(out, x, <double>constant / self.length, self.n)
        if self.n > 1:
            self.add_neighbours(x, out, 0)

    cdef void add_neighbours(self, const double* x, double* out, int k) noexcept nogil:
        """Depth first, so that the inner loci work in cache."""
        cdef Py_ssize_t size = self.size[k], part = self.span[k + 1], a, b
        cdef double share = 1.0 / (self.length * (size - 1))
        if self.span[k] == 16 and self.loci - k == 4:
            for a in range(16):
                out[a] += share * ((x[a ^ 1] + x[a ^ 2]) + (x[a ^ 4] + x[a ^ 8]))
            return
        for a in range(size):
            for b in range(size):
                if a != b:
                    add_scaled(out + a * part, x + b * part, share, part)
            if part > 1:
                self.add_neighbours(x + a * part, out + a * part, k + 1)


@cython.final
cdef class MaskMutationStep(LinearMutation):
    """j becomes j ⊕ mask. `masks` holds one row of digits for each of the `weights`.

    An index is split into halves, and each half's translates are tabulated once per mask.
    """

    cdef cnp.ndarray masks, weights
    cdef const unsigned char* digits
    cdef const double* chances
    cdef Py_ssize_t count
    cdef int middle

    def __init__(self, tuple sizes, masks, weights):
        super().__init__(sizes)
        self.masks = np.ascontiguousarray(masks, dtype=np.uint8)
        self.weights = np.ascontiguousarray(weights, dtype=np.float64)
        self.digits = <unsigned char*>cnp.PyArray_DATA(self.masks)
        self.chances, self.count = doubles(self.weights), len(weights)
        self.middle = self.loci // 2
        self.cost = 20 + 0.5 * self.n * self.count

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return self.span[self.middle] + self.n // self.span[self.middle]

    cdef void translate(self, Py_ssize_t* table, const unsigned char* mask, int first, int last,
                        bint forward) noexcept nogil:
        """table[i] = i ⊖ mask, or i ⊕ mask, on loci [first, last), scaled to their place."""
        cdef Py_ssize_t filled = 1, size, a, i, shifted
        cdef int k
        table[0] = 0
        for k in range(last - 1, first - 1, -1):
            size = self.size[k]
            for a in range(size - 1, -1, -1):
                shifted = (a + (mask[k] if forward else size - mask[k])) % size * self.span[k + 1]
                for i in range(filled):
                    table[a * filled + i] = table[i] + shifted
            filled *= size

    cdef void multiply(self, const double* x, double* out, double* scratch, bint transposed,
                       Team* team) noexcept nogil:
        cdef Py_ssize_t columns = self.span[self.middle], m, i, j
        cdef Py_ssize_t* low = <Py_ssize_t*>scratch
        cdef Py_ssize_t* high = low + columns
        cdef double chance
        memset(out, 0, self.n * sizeof(double))
        for m in range(self.count):
            if self.n > 4096 and stopped(team):
                return
            self.translate(high, self.digits + m * self.loci, 0, self.middle, transposed)
            self.translate(low, self.digits + m * self.loci, self.middle, self.loci, transposed)
            chance = self.chances[m]
            for i in range(self.n // columns):
                for j in range(columns):
                    out[i * columns + j] += chance * x[high[i] + low[j]]


@cython.final
cdef class GenePoolStep(LociStep):
    """(1 - rate) x + rate × the product of x's one-locus marginals.

    The state holds the marginals, and the partial products R_k of those from locus k on.
    """

    cdef double rate
    cdef Py_ssize_t marginal_at[65]
    cdef Py_ssize_t product_at[66]

    def __init__(self, tuple sizes, double rate):
        super().__init__(sizes)
        self.rate = rate
        self.cost = 30 + self.n
        for k in range(self.loci):
            self.marginal_at[k + 1] = self.marginal_at[k] + self.size[k]
        self.product_at[1] = self.marginal_at[self.loci]
        for k in range(1, self.loci + 1):
            self.product_at[k + 1] = self.product_at[k] + self.span[k]
        self.state_size = padded(self.product_at[self.loci + 1])

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return self.state_size

    cdef void find_marginals(self, const double* x, double* table) noexcept nogil:
        """Each locus's marginal. The suffix marginals pass through the products' places."""
        cdef Py_ssize_t a, part
        cdef int k
        cdef double* rest
        for k in range(self.loci):
            part, rest = self.span[k + 1], table + self.product_at[k + 1]
            memcpy(rest, x, part * sizeof(double))
            for a in range(self.size[k]):
                table[self.marginal_at[k] + a] = dot(x + a * part, NULL, part)
                if a:
                    add_scaled(rest, x + a * part, 1, part)
            x = rest

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        return self.linearize(p, out, scratch, NULL, team)

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t a, part
        cdef int k
        cdef double* product
        self.find_marginals(p, state)
        state[self.product_at[self.loci]] = self.rate
        for k in range(self.loci - 1, -1, -1):
            part, product = self.span[k + 1], state + self.product_at[k] if k else out
            for a in range(self.size[k]):
                set_scaled(product + a * part, state + self.product_at[k + 1],
                           state[self.marginal_at[k] + a], part)
        add_scaled(out, p, 1 - self.rate, self.n)
        return OK

    cdef void push(self, const double* state, const double* v, double* out,
                   double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t a, part
        cdef int k
        cdef double* change
        self.find_marginals(v, scratch)
        scratch[self.product_at[self.loci]] = 0
        for k in range(self.loci - 1, -1, -1):
            part, change = self.span[k + 1], scratch + self.product_at[k] if k else out
            for a in range(self.size[k]):
                set_scaled(change + a * part, scratch + self.product_at[k + 1],
                           state[self.marginal_at[k] + a], part)
                add_scaled(change + a * part, state + self.product_at[k + 1],
                           scratch[self.marginal_at[k] + a], part)
        add_scaled(out, v, 1 - self.rate, self.n)

    cdef void pull(self, const double* state, const double* u, double* out,
                   double* scratch, Team* team) noexcept nogil:
        cdef Py_ssize_t a, part, i
        cdef int k
        cdef const double* given = u
        cdef double* rest
        cdef double* total
        cdef double own
        for k in range(self.loci):  # to each marginal, through the products
            part, rest = self.span[k + 1], scratch + self.product_at[k + 1]
            memset(rest, 0, part * sizeof(double))
            for a in range(self.size[k]):
                scratch[self.marginal_at[k] + a] = dot(
                    given + a * part, state + self.product_at[k + 1], part
                )
                add_scaled(rest, given + a * part, state[self.marginal_at[k] + a], part)
            given = rest
        scratch[self.product_at[self.loci]] = 0
        for k in range(self.loci - 1, -1, -1):  # to each string, from its digits' marginals
            part, total = self.span[k + 1], scratch + self.product_at[k] if k else out
            rest = scratch + self.product_at[k + 1]
            for a in range(self.size[k]):
                own = scratch[self.marginal_at[k] + a]
                for i in range(part):
                    total[a * part + i] = own + rest[i]
        add_scaled(out, u, 1 - self.rate, self.n)
