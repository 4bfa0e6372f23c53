"""MaxSAT as a compiled fitness function: the number of clauses that a bit string satisfies."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc

from rhs_fast._core.populations.callback cimport Callback


cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(unsigned long long) noexcept nogil


cdef struct Formula:
    const int32_t* literals
    ptrdiff_t size, clauses


cdef int count_satisfied(const uint8_t* digits, ptrdiff_t rows, ptrdiff_t length, double* values,
                         void* data) noexcept nogil:
    """Takes 64 strings at once. Bit i of `truth[literal]` is that literal's value in string i."""
    cdef const Formula* formula = <Formula*>data
    cdef uint64_t* truth = <uint64_t*>malloc((2 * length + 1) * sizeof(uint64_t))
    cdef uint64_t everyone, failing
    cdef ptrdiff_t block, i, k
    if truth == NULL:
        return 0
    truth += length
    while rows > 0:
        block = min(rows, 64)
        everyone = ~(<uint64_t>0) >> (64 - block)
        for k in range(length):
            truth[k + 1] = 0
        for i in range(block):
            values[i] = formula.clauses
            for k in range(length):
                truth[k + 1] |= <uint64_t>digits[i * length + k] << i
        for k in range(1, length + 1):
            truth[-k] = ~truth[k]
        failing = everyone
        for k in range(formula.size):
            if formula.literals[k]:
                failing &= ~truth[formula.literals[k]]
                continue
            while failing:
                values[trailing_zeros(failing)] -= 1
                failing &= failing - 1
            failing = everyone
        digits, values, rows = digits + block * length, values + block, rows - block
    free(truth - length)
    return 1


cdef class Clauses(Callback):
    """DIMACS literals, with a 0 after each clause. None may pass the length of the strings."""

    cdef Formula formula

    def __init__(self, literals):
        self.source = np.array(literals, np.int32)
        cdef const int32_t[::1] view = self.source
        self.formula = Formula(&view[0], len(view), np.count_nonzero(self.source == 0))
        self.function, self.user_data = count_satisfied, &self.formula

    def __reduce__(self):
        return Clauses, (self.source,)
