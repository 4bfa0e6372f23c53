# distutils: sources = csrc/chains/monomials.c
"""Products with rows of Q as matrix products of monomials (see monomials.h). Nothing is checked."""

import numpy as np

cimport numpy as cnp
from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from rhs_fast._core.steps.step cimport aligned, padded, workspace
from rhs_fast._core.runtime.vectors cimport doubles

cnp.import_array()


cdef extern from "chains/monomials.h" nogil:
    enum:
        RHS_GROUP

    ctypedef struct Layout "rhs_split":
        ptrdiff_t n, factors, blocks, widest
        const void* recipes
        const void* pairs
        const void* block

    ptrdiff_t rhs_split_scratch(const Layout* split)
    void rhs_split_right(const Layout* split, const double* g, ptrdiff_t rows, const double* v,
                         double* out, double* scratch)
    void rhs_split_left(const Layout* split, const double* g, ptrdiff_t rows, const double* x,
                        double* v, double* scratch)


GROUP = RHS_GROUP

cdef double UNSCALE = ldexp(1, -1000)


cdef class Split:
    """The arrays of an `rhs_split`. State i is at places[i] in V, which has `length` entries."""

    cdef object owners
    cdef Layout layout
    cdef const int32_t* places
    cdef const double* coefficients
    cdef Py_ssize_t size, length

    def __init__(self, Py_ssize_t n, cnp.ndarray recipes, cnp.ndarray pairs, cnp.ndarray blocks,
                 cnp.ndarray places, cnp.ndarray coefficients, int64_t length):
        self.owners = recipes, pairs, blocks, places, coefficients
        self.layout.n, self.layout.factors, self.layout.blocks = n, len(recipes), len(blocks)
        self.layout.widest = blocks[:, 3].max()
        self.layout.recipes, self.layout.pairs = cnp.PyArray_DATA(recipes), cnp.PyArray_DATA(pairs)
        self.layout.block = cnp.PyArray_DATA(blocks)
        self.places, self.coefficients = <int32_t*>cnp.PyArray_DATA(places), doubles(coefficients)
        self.size, self.length = len(places), padded(length)

    def product(self, cnp.ndarray g, cnp.ndarray vector, bint on_left):
        """The product of the rows of Q that g gives with a vector, on either side."""
        cdef Py_ssize_t rows = len(g), i
        cdef cnp.ndarray space = workspace(self.length + rhs_split_scratch(&self.layout))
        cdef cnp.ndarray result = np.empty(self.size if on_left else rows)
        cdef const double* shares = doubles(g)
        cdef const double* x = doubles(vector)
        cdef double* v = aligned(space)
        cdef double* out = doubles(result)
        with nogil:
            memset(v, 0, self.length * sizeof(double))
            if on_left:
                rhs_split_left(&self.layout, shares, rows, x, v, v + self.length)
                for i in range(self.size):
                    out[i] = v[self.places[i]] * self.coefficients[i] * UNSCALE
            else:
                for i in range(self.size):
                    v[self.places[i]] = x[i] * self.coefficients[i]
                rhs_split_right(&self.layout, shares, rows, v, out, v + self.length)
                for i in range(rows):
                    out[i] *= UNSCALE
        return result
