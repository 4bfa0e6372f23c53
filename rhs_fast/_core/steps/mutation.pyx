"""The mutations that are not a product over loci.

Each expects a normalised vector, and tangent vectors that sum to zero, so each comes after a
GeneticStep. `sizes` are the alphabets of the loci that vary.
"""

import math

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from rhs_fast._core.runtime.parallel cimport Team, stopped
from rhs_fast._core.steps.step cimport OK, Status, Step, padded


cdef inline void add_scaled(double* out, const double* x, double scale,
                            Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] += scale * x[i]


cdef inline void add_others(double* out, const double* x, double scale, Py_ssize_t rows,
                            Py_ssize_t stride, int columns) noexcept nogil:
    """Each row gains the others: the sum above it and the sum below, so as not to subtract."""
    cdef double[4] above = [0, 0, 0, 0]
    cdef double[4] below = [0, 0, 0, 0]
    cdef Py_ssize_t a, j, down, up
    for a in range(1, rows):
        down, up = a * stride, (rows - 1 - a) * stride
        for j in range(columns):
            above[j] += x[down - stride + j]
            below[j] += x[up + stride + j]
        for j in range(columns):
            out[down + j] += scale * above[j]
        for j in range(columns):
            out[up + j] += scale * below[j]


cdef void add_flips(double* out, const double* x, double scale, Py_ssize_t n) noexcept nogil:
    """Each string of four or more bits gains its neighbours, sixteen strings at a time."""
    cdef double[16] total
    cdef Py_ssize_t block, first, bit, a
    for block in range(n // 16):
        first, bit = 16 * block, 16
        for a in range(16):
            total[a] = (x[first + (a ^ 1)] + x[first + (a ^ 2)]) + (
                x[first + (a ^ 4)] + x[first + (a ^ 8)]
            )
        while bit < n:
            for a in range(16):
                total[a] += x[(first ^ bit) + a]
            bit *= 2
        add_scaled(out + first, total, scale, 16)


cdef class LinearMutation(Step):
    """A linear map is its own differential."""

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

    cdef void jvp(self, const double* state, const double* v, double* out,
                  double* scratch, Team* team) noexcept nogil:
        self.multiply(v, out, scratch, False, team)

    cdef void vjp(self, const double* state, const double* u, double* out,
                  double* scratch, Team* team) noexcept nogil:
        self.multiply(u, out, scratch, True, team)


@cython.final
cdef class FlipsStep(LinearMutation):
    """A given j loci change, each to another value, with chance `weights[levels[parent], j]`.

    Without `levels` there is one row of weights. Layer j holds the strings that have j changes yet
    to make (or, for the transpose, have made j), and each locus passes some on to the next layer.
    """

    cdef const double[:, ::1] weights
    cdef const int64_t[::1] levels
    cdef bint is_even  # all parents mutate alike
    cdef int most  # changes
    cdef Py_ssize_t stride  # of the layers

    def __init__(self, tuple sizes, weights, levels=None):
        super().__init__(sizes)
        self.weights, self.is_even = np.ascontiguousarray(weights, np.float64), levels is None
        self.levels = np.ascontiguousarray([0] if levels is None else levels, np.int64)
        self.most = np.flatnonzero(np.any(weights, axis=0)).max()
        self.stride = padded(self.n) + 8
        self.cost = 20 + 0.3 * self.n * len(sizes) * max(1, self.most)

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 0 if self.is_even and self.most == 1 else (self.most + 1) * self.stride

    cdef void multiply(self, const double* x, double* out, double* scratch, bint transposed,
                       Team* team) noexcept nogil:
        cdef Py_ssize_t i, j, step = not self.is_even
        cdef const int64_t* levels = &self.levels[0]
        cdef double* layer
        if self.is_even and self.most == 1:
            for i in range(self.n):
                out[i] = self.weights[0, 0] * x[i]
            self.add_neighbours(x, out, 0)
        elif transposed:
            memcpy(scratch, x, self.n * sizeof(double))
            memset(scratch + self.stride, 0, self.most * self.stride * sizeof(double))
            memset(out, 0, self.n * sizeof(double))
            self.sweep(scratch, 0, True, team)
            for j in range(self.most + 1):
                layer = scratch + j * self.stride
                for i in range(self.n):
                    out[i] += self.weights[levels[i * step], j] * layer[i]
        else:
            for j in range(self.most + 1):
                layer = scratch + j * self.stride
                for i in range(self.n):
                    layer[i] = self.weights[levels[i * step], j] * x[i]
            self.sweep(scratch, 0, False, team)
            memcpy(out, scratch, self.n * sizeof(double))

    cdef void sweep(self, double* layers, int k, bint transposed, Team* team) noexcept nogil:
        """Change the loci from k on. Depth first, so that the inner loci work in cache."""
        cdef Py_ssize_t part = self.span[k + 1], most = min(self.most, self.loci - k), a, j
        if part > 4096 and stopped(team):
            return
        for j in range(0 if transposed else most):
            self.add_changed(layers + j * self.stride, layers + (j + 1) * self.stride, k, 1)
        for a in range(self.size[k] if part > 1 else 0):
            self.sweep(layers + a * part, k + 1, transposed, team)
        for j in range(most if transposed else 0, 0, -1):
            self.add_changed(layers + j * self.stride, layers + (j - 1) * self.stride, k, 1)

    cdef inline void add_changed(self, double* out, const double* x, int k,
                                 double scale) noexcept nogil:
        """Add x with locus k changed, among the strings that share the loci before it."""
        cdef Py_ssize_t size = self.size[k], part = self.span[k + 1], a
        if size == 2:
            add_scaled(out, x + part, scale, part)
            add_scaled(out + part, x, scale, part)
            return
        for a in range(part // 4):
            add_others(out + 4 * a, x + 4 * a, scale / (size - 1), size, part, 4)
        for a in range(part - part % 4, part):
            add_others(out + a, x + a, scale / (size - 1), size, part, 1)

    cdef void add_neighbours(self, const double* x, double* out, int k) noexcept nogil:
        """The same sweep for one change, which needs no layers."""
        cdef Py_ssize_t part = self.span[k + 1], a
        if self.span[k] >= 16 and self.span[k] == (<Py_ssize_t>1) << (self.loci - k):
            add_flips(out, x, self.weights[0, 1], self.span[k])
            return
        self.add_changed(out, x, k, self.weights[0, 1])
        for a in range(self.size[k] if part > 1 else 0):
            self.add_neighbours(x + a * part, out + a * part, k + 1)


@cython.final
cdef class MaskMutationStep(LinearMutation):
    """j becomes j ⊕ mask. `masks` holds one row of digits for each of the `weights`.

    An index is split into halves, and each half's translates are tabulated once per mask.
    """

    cdef const unsigned char[:, ::1] masks
    cdef const double[::1] chances
    cdef Py_ssize_t count
    cdef int middle

    def __init__(self, tuple sizes, masks, weights):
        super().__init__(sizes)
        self.masks = np.ascontiguousarray(masks, np.uint8)
        self.chances, self.count = np.ascontiguousarray(weights, np.float64), len(weights)
        self.middle = self.loci // 2
        self.cost = 20 + 0.5 * self.n * self.count

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return 3 * (self.span[self.middle] + self.n // self.span[self.middle])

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
        cdef Py_ssize_t columns = self.span[self.middle], rows = self.n // columns, m, t, i, j
        cdef Py_ssize_t* low = <Py_ssize_t*>scratch
        cdef Py_ssize_t* high = low + 3 * columns
        cdef const unsigned char* mask
        cdef const double* source[3]
        cdef double[3] chance
        cdef double total
        memset(out, 0, self.n * sizeof(double))
        for m in range((self.count + 2) // 3):  # three masks share a pass over memory
            if self.n > 4096 and stopped(team):
                return
            for t in range(3):
                mask = &self.masks[(3 * m + t) % self.count, 0]
                chance[t] = self.chances[3 * m + t] if 3 * m + t < self.count else 0
                self.translate(high + t * rows, mask, 0, self.middle, transposed)
                self.translate(low + t * columns, mask, self.middle, self.loci, transposed)
            for i in range(rows):
                for t in range(3):
                    source[t] = x + high[t * rows + i]
                for j in range(columns):
                    total = out[i * columns + j]
                    for t in range(3):
                        total += chance[t] * source[t][low[t * columns + j]]
                    out[i * columns + j] = total
