"""The best members of two populations, in time linear in their number.

Quickselect finds the fitness at the cut. Only the members that tie there draw lots, and only those
that change places are copied. Fitness is compared and never subtracted, so -inf is just the worst.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from rhs_fast._core.engines.replacement cimport copy_member
from rhs_fast._core.populations.sampling cimport below

cdef enum:
    FEW = 8  # places, up to which one pass with a sorted list beats quickselect


cdef double kth_of_few(double* values, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """The k-th greatest, by keeping the greatest k in order at the front."""
    cdef Py_ssize_t i, at
    cdef double value
    for i in range(1, count):
        value, at = values[i], min(i, k - 1)
        if i < k or value > values[at]:
            while at and values[at - 1] < value:
                values[at], at = values[at - 1], at - 1
            values[at] = value
    return values[k - 1]


cdef double kth_greatest(
    double* values, double* spare, Py_ssize_t count, Py_ssize_t k, Stream* stream
) noexcept nogil:
    """Each round splits the values at a random one, with no branch. It overwrites both arrays."""
    cdef Py_ssize_t i, greater, less
    cdef double pivot, value
    while k > FEW:
        pivot, greater, less = values[below(stream, count)], 0, 0
        for i in range(count):
            value = values[i]
            values[greater] = spare[less] = value
            greater += value > pivot
            less += value < pivot
        if k <= greater:
            count = greater
        elif k <= count - less:
            return pivot
        else:
            values, spare, k, count = spare, values, k - (count - less), less
    return kth_of_few(values, count, k)


cdef inline void draw_front(
    uint32_t* members, Py_ssize_t count, Py_ssize_t wanted, Stream* shared
) noexcept nogil:
    """Bring a random `wanted` of the members to the front, by drawing the smaller part."""
    cdef Stream stream = shared[0]
    cdef Py_ssize_t i, j
    if 2 * wanted <= count:
        for i in range(wanted):
            j = i + below(&stream, count - i)
            members[i], members[j] = members[j], members[i]
    else:
        for i in range(count - 1, wanted - 1, -1):
            j = below(&stream, i + 1)
            members[i], members[j] = members[j], members[i]
    shared[0] = stream


cdef Py_ssize_t admit(Population held, Py_ssize_t room, Population batch, Py_ssize_t words,
                      Stream* stream, uint64_t* scratch) noexcept nogil:
    cdef Py_ssize_t total = held.r + batch.r, i, place
    cdef double* values = <double*>scratch
    if total <= room:
        memcpy(held.strings + held.r * words, batch.strings, 8 * batch.r * words)
        memcpy(held.fitness + held.r, batch.fitness, 8 * batch.r)
        return total
    memcpy(values, held.fitness, 8 * held.r)
    memcpy(values + held.r, batch.fitness, 8 * batch.r)
    cdef double cut = kth_greatest(values, values + total, total, room, stream)

    cdef uint32_t* losers = <uint32_t*>scratch  # of those held
    cdef uint32_t* winners = losers + total + 1  # of the batch
    cdef uint32_t* tied = winners + total + 1
    cdef Py_ssize_t lost = 0, won = 0, ties = 0, wanted
    for i in range(held.r):
        losers[lost] = tied[ties] = i
        lost += held.fitness[i] < cut
        ties += held.fitness[i] == cut
    cdef uint32_t* tied_in_batch = tied + ties
    cdef Py_ssize_t ties_in_batch = 0
    for i in range(batch.r):
        winners[won] = tied_in_batch[ties_in_batch] = i
        won += batch.fitness[i] > cut
        ties_in_batch += batch.fitness[i] == cut
    cdef Py_ssize_t left = room - won - (held.r - lost - ties)
    wanted = min(left, ties_in_batch)
    draw_front(tied_in_batch, ties_in_batch, wanted, stream)
    memcpy(winners + won, tied_in_batch, 4 * wanted)
    won, wanted = won + wanted, ties - (left - wanted)
    draw_front(tied, ties, wanted, stream)
    memcpy(losers + lost, tied, 4 * wanted)
    lost += wanted

    if held.r > room:  # survivors beyond the new end move down
        for i in range(held.r):
            tied[i] = True
        wanted = 0
        for i in range(lost):
            tied[losers[i]], losers[wanted] = False, losers[i]
            wanted += losers[i] < room
        lost = wanted
        for i in range(room, held.r):
            if tied[i]:
                lost -= 1
                copy_member(held, i, held, losers[lost], words)
    for i in range(won):
        place = losers[i] if i < lost else held.r + i - lost
        copy_member(batch, winners[i], held, place, words)
    return room
