"""Stochastic beam search's G (§3.2): the law of one draw from the best children of a sample."""

import sys

import numpy as np

from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memset

from rhs_fast._core.arrays cimport plain
from rhs_fast._core.parallel cimport Team
from rhs_fast._core.step cimport NOT_SMOOTH, OK, Status, Step
from rhs_fast._core.vectors cimport doubles

cnp.import_array()


@cython.final
cdef class BeamStep(Step):
    """`children` is in compressed rows, with each child named by its place in `order`, best first.

    The first `width` children of the nodes present get their weights, or equal ones if all are 0.
    """

    cdef tuple held
    cdef const int64_t* starts
    cdef const int64_t* children
    cdef const int64_t* order
    cdef const double* weights
    cdef Py_ssize_t width

    def __init__(self, starts, children, order, weights, Py_ssize_t width):
        self.held = (
            *[plain(array, cnp.NPY_INT64) for array in (starts, children, order)],
            plain(weights, cnp.NPY_DOUBLE),
        )
        self.starts = <int64_t*>cnp.PyArray_DATA(self.held[0])
        self.children = <int64_t*>cnp.PyArray_DATA(self.held[1])
        self.order = <int64_t*>cnp.PyArray_DATA(self.held[2])
        self.weights, self.width, self.n = doubles(self.held[3]), width, len(order)
        self.cost = 20 + 2 * self.n + len(children)

    cdef Py_ssize_t scratch_size(self, int workers) noexcept nogil:
        return self.n + self.n // 8 + 1

    cdef Py_ssize_t beam(self, const double* p, int64_t* nodes) noexcept nogil:
        """List the beam of the nodes present in p, or of all nodes if p is NULL."""
        cdef unsigned char* reached = <unsigned char*>(nodes + self.n)
        cdef Py_ssize_t j, k, size = 0
        memset(reached, 0, self.n)
        for j in range(self.n):
            if p == NULL or p[j] > 0:
                for k in range(self.starts[j], self.starts[j + 1]):
                    reached[self.children[k]] = True
        for k in range(self.n):
            if reached[k]:
                nodes[size] = self.order[k]
                size += 1
                if size == self.width:
                    break
        return size

    cdef Status apply(self, const double* p, double* out, double* scratch,
                      Team* team) noexcept nogil:
        cdef int64_t* nodes = <int64_t*>scratch
        cdef Py_ssize_t size = self.beam(p, nodes), k
        cdef double total = 0
        for k in range(size):
            total += self.weights[nodes[k]]
        memset(out, 0, self.n * sizeof(double))
        for k in range(size):
            out[nodes[k]] = self.weights[nodes[k]] / total if total else 1.0 / size
        return OK

    cdef Status linearize(self, const double* p, double* out, double* state,
                          double* scratch, Team* team) noexcept nogil:
        """G is constant near p if no absent node would change the beam, and jumps otherwise."""
        cdef int64_t* nodes = <int64_t*>scratch
        cdef Py_ssize_t size = self.beam(NULL, nodes)
        cdef int64_t last = nodes[size - 1]
        if self.beam(p, nodes) != size or nodes[size - 1] != last:
            return NOT_SMOOTH
        return self.apply(p, out, scratch, NULL)

    cdef void push(self, const double* state, const double* v, double* out,
                   double* scratch, Team* team) noexcept nogil:
        memset(out, 0, self.n * sizeof(double))

    cdef void pull(self, const double* state, const double* u, double* out,
                   double* scratch, Team* team) noexcept nogil:
        memset(out, 0, self.n * sizeof(double))


def explore(children, list nodes, Py_ssize_t most):
    """Extend a list of distinct nodes breadth first, to at most `most`.

    Returns their children in compressed rows: the indices, and where each node's begin.
    """
    cdef set found = set(nodes)
    cdef list degrees = [], again = [], places = []  # the children that were met before, and where
    cdef Py_ssize_t first = len(nodes), size = first, edges = 0, listed
    for node in nodes:
        given, listed = children(node), 0
        try:
            for child in given:
                found.add(child)
                if len(found) == size:
                    again.append(child)
                    places.append(edges + listed)
                else:
                    nodes.append(child)
                    size += 1
                    if size & (size - 1) == 0:
                        room = 3 * size * sys.getsizeof(child)  # until the next power of two
                        require_memory(room, "more of the tree", "bound its depth")
                listed += 1
                if max(size, listed) > most:
                    raise TooLargeError(f"the tree has over {most:,} nodes: bound its depth")
        except TypeError:
            raise ValueError(f"the children of {node!r} must be a list of hashable nodes") from None
        degrees.append(listed)
        edges += listed
        PyErr_CheckSignals()
    targets, is_new = np.empty(edges, np.int64), np.ones(edges, bool)
    is_new[places] = False
    targets[is_new] = np.arange(first, size)
    cdef dict indices = dict(zip(nodes, range(size))) if again else {}
    targets[places] = [indices[child] for child in again]
    return targets, np.cumsum([0, *degrees])
