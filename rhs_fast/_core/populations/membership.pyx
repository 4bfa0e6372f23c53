"""A set of populations as plain data, which compiled loops test without the GIL.

    holds(program.nodes, counts, r)
"""

import numpy as np

cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from rhs_fast._core.runtime.arrays cimport plain
from rhs_fast._core.runtime.vectors cimport doubles, integers

cnp.import_array()


cdef class SetProgram:
    """Built from (operation, span, array, threshold) for each node, in prefix order."""

    def __cinit__(self, list nodes):
        cdef Node* node
        cdef cnp.ndarray data
        self.arrays = []
        self.nodes = <Node*>PyMem_Calloc(len(nodes), sizeof(Node))
        if self.nodes == NULL:
            raise MemoryError
        for i, (operation, span, array, threshold) in enumerate(nodes):
            node = self.nodes + <Py_ssize_t>i
            node.operation, node.span = operation, span
            if node.operation == Operation.CONTAINS:
                data = plain(array, cnp.NPY_INT64)
                node.types, node.at_least = integers(data), threshold
            elif node.operation == Operation.NEAR:
                data = plain(array, cnp.NPY_DOUBLE)
                node.point, node.limit = doubles(data), threshold
            else:
                continue
            node.length = len(data)
            self.arrays.append(data)

    def __dealloc__(self):
        PyMem_Free(self.nodes)

    def test(self, counts, int64_t r):
        """One boolean for each row of an (m, n) array of counts."""
        cdef const int64_t[:, ::1] rows = plain(counts, cnp.NPY_INT64)
        inside = np.empty(len(rows), np.bool_)
        cdef cnp.npy_bool[::1] out = inside
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                out[i] = holds(self.nodes, &rows[i, 0], r)
        return inside
