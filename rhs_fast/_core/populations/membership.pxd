from libc.stdint cimport int64_t


cpdef enum Operation:
    CONTAINS
    NEAR
    NOT
    AND
    OR


# A set of populations is a tree of these in prefix order.
ctypedef struct Node:
    Operation operation
    Py_ssize_t span  # nodes in its subtree, itself included
    Py_ssize_t length  # of `types` or `point`
    const int64_t* types
    int64_t at_least  # -1 for all the members
    const double* point
    double limit  # on the squared distance


cdef class SetProgram:
    cdef Node* nodes
    cdef list arrays


cdef inline bint holds(const Node* node, const int64_t* counts, int64_t r) noexcept nogil:
    """Whether a population of r members is in the set."""
    cdef Py_ssize_t i
    cdef int64_t members = 0
    cdef double distance = 0, gap, share
    if node.operation == Operation.CONTAINS:
        for i in range(node.length):
            members += counts[node.types[i]]
        return members >= (r if node.at_least < 0 else node.at_least)
    if node.operation == Operation.NEAR:
        share = 1.0 / r
        for i in range(node.length):
            gap = counts[i] * share - node.point[i]
            distance += gap * gap
        return distance <= node.limit
    if node.operation == Operation.NOT:
        return not holds(node + 1, counts, r)
    if holds(node + 1, counts, r) == (node.operation == Operation.OR):
        return node.operation == Operation.OR
    return holds(node + 1 + node[1].span, counts, r)
