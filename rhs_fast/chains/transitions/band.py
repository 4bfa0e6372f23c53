"""Which entries of a two-type chain's Q can be left out, so that elimination runs on a band.

Being small is not enough: a rare event may depend on nothing else. Leaving out a step that carries
a flux f changes no ratio of visits by more than f over the capacity between its ends, and along a
line that capacity is about the least flux F_k out of any state k between them. So the chain is
solved on a band, and the band widens until every step outside it has f <= ε min F.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from rhs_fast._util.types import Floats, Ints

_WHOLE = 256  # states up to which a band saves nothing
_MARGIN = 16


def log_tolerance(size: int) -> float:
    """log ε: the errors of all the rows together stay near the rounding error."""
    return math.log(1e-15 / size)


def half_width(r: int) -> float:
    """Roughly the mean reach of a row on each side, without selection."""
    return min(r / 2, 4.1 * math.sqrt(r) + _MARGIN)


def is_monotone(g: Floats) -> bool:
    """Then the binomial kernel is sign-regular, and its eigenvalues are real (Karlin)."""
    rises = np.diff(g, axis=0) * [1, -1]
    return bool((rises >= 0).all() or (rises <= 0).all())


class LogBinomials:
    """Logarithms of the entries, to the few digits that these decisions need.

    Row i is the law of r draws from g[i]. Column j has counts[j] of type 0, and may have a weight.
    """

    def __init__(self, g: Floats, r: int, counts: Ints, log_weights: Floats | float = 0.0) -> None:
        self.r, self.counts = r, counts
        self.choices = _log_factorial(r) - _log_factorial(counts) - _log_factorial(r - counts)
        self.choices += log_weights
        self.yes, self.no = np.log(g.T, out=np.full(g.T.shape, -1e290), where=g.T > 0)

    def __call__(self, rows: Ints | slice, columns: Ints) -> Floats:
        k = self.counts[columns]
        return self.choices[columns] + k * self.yes[rows] + (self.r - k) * self.no[rows]


def _log_factorial(k: Ints | int) -> Floats:
    """By Stirling's series, to 0.003."""
    x = k + 1.0
    return (x - 0.5) * np.log(x) - x + math.log(2 * math.pi) / 2 + 1 / (12 * x)


def _reach(entries: LogBinomials, modes: Ints, least: float, sense: int) -> Ints:
    """The furthest count from each mode whose logarithm is at least that."""
    r, counts = entries.r, modes
    longest = min(r, math.ceil(math.sqrt(-least * r / 2)))  # Hoeffding's bound
    for bit in reversed(range(longest.bit_length())):
        further = np.clip(counts + sense * (1 << bit), 0, r)
        counts = np.where(entries(slice(None), further) >= least, further, counts)
    return counts


def first_guess(g: Floats, r: int, states: Ints) -> tuple[Ints, Ints]:
    """The likely steps among some states of the lattice, and their reverses."""
    size = len(states)
    if size <= _WHOLE:
        return np.zeros(size, np.int64), np.full(size, size)
    entries, least = LogBinomials(g, r, np.arange(r + 1)), log_tolerance(size) - 5
    modes = np.minimum((r + 1) * g[:, 0], r).astype(np.int64)
    lo = np.searchsorted(states, _reach(entries, modes, least, -1))
    hi = np.searchsorted(states, _reach(entries, modes, least, 1), side="right")
    return with_reverses(lo, hi, _MARGIN)


def with_reverses(lo: Ints, hi: Ints, margin: int) -> tuple[Ints, Ints]:
    """An envelope with its diagonal and its reverse steps, by which rare states are reached."""
    own = np.arange(len(lo))
    lo, hi = np.minimum(lo, own), np.maximum(hi, own + 1)
    first_reaching = np.searchsorted(np.maximum.accumulate(hi), own, side="right")
    last_reaching = np.searchsorted(np.minimum.accumulate(lo[::-1])[::-1], own, side="right")
    lo, hi = np.minimum(lo, first_reaching), np.maximum(hi, last_reaching)
    return np.maximum(lo - margin, 0), np.minimum(hi + margin, len(lo))


class Fluxes:
    """The step from i to j has the flux Q_ij exp(source[i] + sink[j]), and log F is `capacity`."""

    def __init__(self, source: Floats, sink: Floats, capacity: Floats) -> None:
        self.source, self.sink, self.capacity = source, sink, capacity
        #: A bound on the logarithm of f / (Q_ij min F) for each row, wherever its steps end.
        self.worst = source + (sink.max() - capacity.min())

    def _windows(self, sense: int) -> Iterator[tuple[int, int, Floats]]:
        """(near, far, that bound for steps of at most `far` states), for growing distances."""
        sink, capacity = self.sink[::sense].copy(), self.capacity[::sense].copy()
        near = 0
        while near < len(sink) - 1:
            step = 1 + near // 4
            np.maximum(sink[:-step], sink[step:], out=sink[:-step])
            np.minimum(capacity[:-step], capacity[step:], out=capacity[:-step])
            yield near, near + step, self.source + (sink - capacity)[::sense]
            near += step

    def worst_within(self, lo: Ints, hi: Ints) -> float:
        """The largest bound for any step inside the band."""
        own, worst = np.arange(len(lo)), -math.inf
        for sense, reach in ((-1, own - lo), (1, hi - 1 - own)):
            for near, _, bound in self._windows(sense):
                if near >= reach.max():
                    break
                worst = max(worst, bound[reach > near].max())
        return worst

    def needed(self, g: Floats, r: int, states: Ints, lo: Ints, hi: Ints) -> tuple[Ints, Ints]:
        """`widened`, for some states of the lattice."""
        return self.widened(LogBinomials(g, r, states), lo, hi)

    def widened(self, entries: LogBinomials, lo: Ints, hi: Ints) -> tuple[Ints, Ints]:
        """The band again if it suffices. Else a wider one, at most doubled: a band that is too
        narrow makes rare states look rarer still, and so asks for too much."""
        size = len(lo)
        own, tolerance = np.arange(size), log_tolerance(size)
        reaches = []
        for sense, reach, room in ((-1, own - lo, own), (1, hi - 1 - own, size - 1 - own)):
            wanted, rows = reach.copy(), own
            for near, far, bound in self._windows(sense):
                rows = rows[np.maximum(reach[rows], near) < room[rows]]
                nearest = rows + sense * (np.maximum(reach[rows], near) + 1)
                largest = entries(rows, nearest)  # entries fall away from the band
                wanted[rows[(reach[rows] < far) & (largest + bound[rows] > tolerance)]] = far
                rows = rows[largest + self.worst[rows] > tolerance]
                if not len(rows):
                    break
            if (wanted > reach).any():  # neighbours would be the next to ask
                wanted = np.minimum(wanted, 2 * reach + _WHOLE)
                wanted = np.minimum(wanted + wanted // 8 + _MARGIN, room)
            reaches.append(wanted)
        return own - reaches[0], own + reaches[1] + 1
