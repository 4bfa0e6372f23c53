"""Distinct populations, and the binomial law of each one's next count in each view, by bins.

A view is a set of types. Bin b holds the counts from edges[b] up to edges[b + 1].
"""

import numpy as np

from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy


cdef class RowIndex:
    """Numbers the distinct rows of integers that it is shown, in order of appearance."""

    cdef readonly Py_ssize_t size
    cdef int64_t[:, ::1] kept
    cdef int32_t[::1] slots  # open addressing; -1 is free

    def __init__(self, Py_ssize_t width):
        self.kept = np.empty((0, width), np.int64)

    @property
    def rows(self):
        """The distinct rows."""
        return np.asarray(self.kept)[: self.size]

    def number(self, const int64_t[:, ::1] rows):
        """The number of each row."""
        cdef Py_ssize_t i, room = 1024, width = self.kept.shape[1]
        cdef int32_t* slot
        cdef int64_t[::1] numbers = np.empty(rows.shape[0], np.int64)
        if self.size + rows.shape[0] > self.kept.shape[0]:
            while room < 2 * (self.size + rows.shape[0]):
                room *= 2
            larger = np.empty((room, width), np.int64)
            larger[: self.size] = self.rows
            self.kept, self.slots = larger, np.full(2 * room, -1, np.int32)
            for i in range(self.size):
                self.find(&self.kept[i, 0])[0] = i
        with nogil:
            for i in range(rows.shape[0]):
                slot = self.find(&rows[i, 0])
                if slot[0] < 0:
                    memcpy(&self.kept[self.size, 0], &rows[i, 0], width * sizeof(int64_t))
                    slot[0] = self.size
                    self.size += 1
                numbers[i] = slot[0]
        return np.asarray(numbers)

    cdef int32_t* find(self, const int64_t* row) noexcept nogil:
        cdef Py_ssize_t j, width = self.kept.shape[1]
        cdef uint64_t code = 0, mask = self.slots.shape[0] - 1
        for j in range(width):
            code = (code + <uint64_t>row[j]) * 0x9E3779B97F4A7C15ULL
        code = code >> 32 & mask
        while self.slots[code] >= 0 and memcmp(
            &self.kept[self.slots[code], 0], row, width * sizeof(int64_t)
        ):
            code = (code + 1) & mask
        return &self.slots[code]


cdef inline bint resize(void* pointer, size_t size) noexcept nogil:
    """Reallocate the block whose address is stored at `pointer`, or else leave it."""
    cdef void* larger = realloc((<void**>pointer)[0], size)
    if larger != NULL:
        (<void**>pointer)[0] = larger
    return larger != NULL


cdef class BinnedLaws:
    """A growing table of populations. It is stored view by view, as balancing reads it.

    Row v of `members` marks the types of view v. `bin_of` gives the bin of each next count, and
    `present_bin_of` that of each count in a population.
    """

    def __cinit__(self, members, edges, bin_of, present_bin_of):
        self.members, self.edges = members, edges
        self.bin_of, self.present_bin_of = bin_of, present_bin_of
        self.bins, self.present_bins = len(edges) - 1, present_bin_of.max() + 1
        self.views = <View*>calloc(len(members), sizeof(View))
        if self.views == NULL:
            raise MemoryError
        self.view_count, self.n = members.shape

    def __dealloc__(self):
        for v in range(self.view_count):
            free(self.views[v].rows)
            free(self.views[v].probabilities)
        free(self.views)
        free(self.laws)
        free(self.draws)

    def add(self, const int64_t[:, :] counts, const int64_t[:, :] offsets,
            const int64_t[::1] draws, const double[:, ::1] laws, double cutoff):
        """Append populations whose next counts are `offsets` plus `draws` draws from `laws`.

        A binomial law ends where it falls below `cutoff` times its mode.
        """
        cdef Py_ssize_t i, j, v, count = counts.shape[0]
        cdef int64_t now, offset
        cdef double yes, no
        cdef double[::1] mass = np.zeros(self.bins)
        cdef View* view
        cdef Row* row
        if not self.reserve(self.size + count):
            raise MemoryError
        with nogil:
            for v in range(self.view_count):
                view = self.views + v
                for i in range(count):
                    if view.used + self.bins > view.room:
                        if view.room >> 30 or not resize(
                            &view.probabilities, 2 * (view.room + self.bins) * sizeof(double)
                        ):
                            raise MemoryError
                        view.room = 2 * (view.room + self.bins)
                    now = offset = 0
                    for j in range(self.n):
                        now += counts[i, j] * self.members[v, j]
                        offset += offsets[i, j] * self.members[v, j]
                    row = view.rows + self.size + i
                    row.now, row.offset = self.present_bin_of[now], offset
                    both_sides(&laws[i, 0], &self.members[v, 0], self.n, &yes, &no)
                    self.tabulate(view, row, draws[i], yes, no, cutoff, &mass[0])
            for i in range(count):
                memcpy(self.laws + self.size * self.n, &laws[i, 0], self.n * sizeof(double))
                self.draws[self.size] = draws[i]
                self.size += 1

    cdef bint reserve(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t v
        if size <= self.room:
            return True
        size *= 2
        for v in range(self.view_count):
            if not resize(&self.views[v].rows, size * sizeof(Row)):
                return False
        if not (resize(&self.laws, size * self.n * sizeof(double))
                and resize(&self.draws, size * sizeof(int64_t))):
            return False
        self.room = size
        return True

    cdef void tabulate(self, View* view, Row* row, int64_t draws, double yes, double no,
                       double cutoff, double* mass) noexcept nogil:
        """Sum the binomial law by bins, outward from its mode. `mass` is zero before and after."""
        cdef const int16_t* bin_of = &self.bin_of[row.offset]
        cdef int64_t mode = min(draws, <int64_t>((draws + 1) * (yes / (yes + no))))
        cdef int64_t high = mode, low = mode
        cdef double term = 1, total = 1, odds = yes / no
        cdef Py_ssize_t b
        mass[bin_of[mode]] = 1
        while high < draws:
            term *= odds * (draws - high) / (high + 1)
            if term < cutoff:
                break
            high += 1
            mass[bin_of[high]] += term
            total += term
        term, odds = 1, no / yes
        while low > 0:
            term *= odds * low / (draws - low + 1)
            if term < cutoff:
                break
            low -= 1
            mass[bin_of[low]] += term
            total += term
        row.at, row.first, row.length = view.used, bin_of[low], bin_of[high] - bin_of[low] + 1
        total = 1 / total
        for b in range(row.first, row.first + row.length):
            view.probabilities[view.used] = mass[b] * total
            view.used += 1
            mass[b] = 0
