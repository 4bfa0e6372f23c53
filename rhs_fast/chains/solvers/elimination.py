"""Grassmann, Taksar and Heyman's elimination, which never subtracts.

Eliminating a state sends whatever enters it straight on to where it would next go. The pivot
1 - Q_kk is the sum of the row's other entries and its exit, so every number that is formed is a sum
of products of non-negative ones, and keeps its relative accuracy. Done a panel of states at a time
it is all matrix products, confined to the envelope of the entries: dense, banded or triangular.

It runs on doubles first. Underflow changes each entry by less than 1e-300, so each solution is
checked against that (see band.py for the bound), and if need be found again in extended floats.
"""

from __future__ import annotations

import math
import weakref
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.chains.elimination import Factors, aligned_zeros, plan
from rhs_fast._util.checks import frozen
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat, Numbers
from rhs_fast.chains.settings import EXTENDED, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.transitions import band
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.structure import Structure, adjacency

_LOG_UNDERFLOW = math.log(1e-300)
_SLICE = 0.1  # seconds of work between updates of the progress bar


class Layout:
    """The panels of an envelope, and storage for all that elimination fills in.

    Entry (i, j) is at i·stride + j. A stride as short as the band is wide overlaps the rows, but
    only in entries that are never touched, so a band and a square are handled alike.
    """

    def __init__(self, lo: Ints, hi: Ints) -> None:
        self.size = len(lo)
        lo, hi = np.ascontiguousarray(lo, np.int64), np.ascontiguousarray(hi, np.int64)
        self.panels, self.terms, self._entries, span = plan(lo, hi)
        self.total = float(self.terms[-1]) if self.size > 1 else 0.0
        self.stride = min(self.size, span) // 8 * 8 + 8
        self.stride += 8 * (self.stride % 128 == 0)  # else rows compete for the same cache lines

    def cost(self, extended: bool, workers: int) -> Cost:
        """Of filling and factoring."""
        seconds = (self.total * MULTIPLY + 4 * self._entries * STREAM) / workers
        memory = 8.0 * self.size * (self.stride + 30)
        return Cost(
            "elimination", seconds * (EXTENDED if extended else 1), memory * (2 if extended else 1)
        )

    def storage(self, extended: bool) -> Numbers:
        """A matrix of zeros."""

        def square(line: Floats) -> Floats:
            return np.ndarray((self.size, self.size), float, line, 0, (8 * self.stride, 8))

        length = self.size * (self.stride + 1)
        if not extended:
            return square(aligned_zeros(length))
        line = ExtendedFloat.zeros(length)
        return ExtendedFloat(square(line.mantissa), square(line.exponent))


class Factored:
    """I - A, ready to solve. `matrix` holds A in a layout's storage, and is overwritten."""

    def __init__(
        self, matrix: Numbers, exits: ExtendedFloat, layout: Layout, settings: Settings
    ) -> None:
        exits = exits.copy()
        self._matrix, self._factors = matrix, Factors(matrix, exits, layout.panels)
        self.trusted = True
        #: The logarithms of a left solution for which these factors are known to suffice.
        self.accepted: Floats | None = None
        terms, start, done = layout.terms, 0, 0.0
        with settings.bar("elimination", layout.total) as bar:
            while start < len(terms) and self.trusted:
                stop = min(int(terms.searchsorted(done + _SLICE / MULTIPLY)) + 1, len(terms))
                self.trusted = self._factors.eliminate(start, stop, settings.workers)
                bar.advance(terms[stop - 1] - done)
                start, done = stop, terms[stop - 1]
        self._pivot = exits[-1:]

    def solve(self, b: ExtendedFloat | None, on_left: bool) -> ExtendedFloat:
        """x = b + x A, or x = b + A x. With no b and no exits, a left solution of x = x A."""
        if b is None:
            x = ExtendedFloat.zeros(len(self._matrix))
            x[-1] = 1.0
        else:
            x = b.copy()
            self._factors.forward(x, on_left)
            x[-1:] = x[-1:] / self._pivot
        self._factors.backward(x, on_left)
        return x

    @cached_property
    def log_stays(self) -> Floats:
        """The logarithm of the visits to each state until a later panel is reached."""
        own = np.arange(len(self._matrix))
        logs = ExtendedFloat.of(self._matrix[own, own]).log()
        logs[-1] = 0
        return frozen(logs)


def factor(A: ExtendedFloat, exits: ExtendedFloat) -> Factored:
    """For a small square matrix of extended floats."""
    size = len(A)
    layout = Layout(np.zeros(size, np.int64), np.full(size, size))
    matrix = layout.storage(extended=True)
    matrix[:] = A
    return Factored(matrix, exits, layout, Settings())


def log_stationary(log_matrix: ArrayLike) -> Floats:
    """log π of a small chain, from the logarithms of its transition probabilities (row = from).

    The diagonal is ignored, so rates serve as well. The chain must have one closed class.
    """
    logs = np.array(log_matrix, dtype=np.float64)
    if logs.ndim != 2 or logs.shape[0] != logs.shape[1] or not logs.size:
        raise ValueError(f"the matrix must be square, not of shape {logs.shape}")
    np.fill_diagonal(logs, 0)
    edges = logs > -np.inf
    if not (logs < np.inf).all() or np.abs(logs[edges]).sum() > 1e13:
        raise ValueError("logarithms of probabilities must be -inf, or finite and total under 1e13")
    closed = Structure(len(logs), adjacency(edges.sum(axis=1), np.nonzero(edges)[1])).closed
    if closed.max() > 0:
        raise ValueError(f"the chain has {closed.max() + 1} closed classes, so π is not unique")
    inside = closed == 0
    A = ExtendedFloat.exp(logs[np.ix_(inside, inside)])
    x, result = (
        factor(A, ExtendedFloat.zeros(len(A))).solve(None, True),
        np.full(len(logs), -np.inf),
    )
    result[inside] = (x / x.sum()).log()
    return result


def underflow_matters(fluxes: band.Fluxes, *kept: Ints) -> bool:
    """Whether an entry that underflows could change the solution. A band is `kept` as lo and hi."""
    limit = band.log_tolerance(len(fluxes.source) ** 2) - _LOG_UNDERFLOW
    return not fluxes.worst.max() < limit and (not kept or fluxes.worst_within(*kept) > limit)


class Elimination:
    """Solves with I - Q on a set of states, each entry to nearly a double's precision.

    Vectors are over all the states, and are zero outside the set.
    """

    method, error, products = "elimination", 0.0, 0

    #: Those that hold large factors. A result may be kept long after it last needs them.
    _holders: ClassVar[weakref.WeakSet[Elimination]] = weakref.WeakSet()

    @staticmethod
    def applies(transitions: Transitions) -> bool:
        """It needs only the entries of Q."""
        return True

    def __init__(self, transitions: Transitions, inside: Bools) -> None:
        self._transitions, self._inside = transitions, inside
        self._states = transitions.arrange(inside.nonzero()[0])
        self._lo, self._hi = transitions.envelope(self._states)
        self._layout = Layout(self._lo, self._hi)
        self._extended = transitions.is_steep
        self._factored: Factored | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_factored": None}

    def cost(self) -> Cost:
        """A prediction for the next factoring."""
        return self._layout.cost(self._extended, self._transitions.settings.workers)

    def entry_error(self, x: ExtendedFloat) -> float:
        """A bound on the errors in Q that the solution x may depend on."""
        return self._transitions.entry_error

    def solve(
        self, b: ExtendedFloat | None, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """As `Factored.solve`. The solution is positive just on `live`, or everywhere."""
        states = self._states
        alive = None if live is None else live[states]
        while True:
            # Kept only once accepted, since Ctrl-C may come after the plan has changed.
            factored, self._factored = self._factored or self._factor(), None
            if not factored.trusted:
                self._extended = True
            else:
                x = factored.solve(None if b is None else b[states], on_left)
                if self._accept(factored, x, on_left, alive):
                    self._factored = factored
                    break
            del factored  # before its successor is allocated
        solution = ExtendedFloat.zeros(self._transitions.size)
        solution[states] = x
        return solution

    def _factor(self) -> Factored:
        transitions, states, cost = self._transitions, self._states, self.cost()
        if cost.bytes > 1e8:
            for holder in list(self._holders):
                holder._factored = None
            self._holders.add(self)
        transitions.settings.check_cost(cost, f"elimination on {len(states):,} states")
        exits = transitions.mass(states, ~self._inside)
        matrix = self._layout.storage(self._extended)
        transitions.fill(states, states, self._lo, self._hi, matrix)
        return Factored(matrix, exits, self._layout, transitions.settings)

    def _accept(
        self, factored: Factored, x: ExtendedFloat, on_left: bool, alive: Bools | None
    ) -> bool:
        """Whether nothing that was left out or underflowed could matter. If not, plan for that."""
        transitions = self._transitions
        if self._extended and not transitions.truncates:
            return True
        logs, usual = np.maximum(x.log(), -1e200), on_left and alive is None
        if usual and factored.accepted is not None and np.ptp(logs - factored.accepted) < 1:
            return True  # the bounds below depend only on ratios, and have that much to spare
        factored.accepted = logs if usual else None  # `factored` is dropped unless they hold
        capacity, flat = logs - factored.log_stays, np.zeros(len(x))
        if alive is not None:
            capacity[~alive] = 1e200
        fluxes = band.Fluxes(logs, flat, capacity) if on_left else band.Fluxes(flat, logs, capacity)
        kept = (self._lo, self._hi) if transitions.truncates else ()
        if not self._extended and underflow_matters(fluxes, *kept):
            self._extended = True
            return False
        if not transitions.truncates or (self._hi - self._lo).min() == len(x):
            return True
        lo, hi = transitions.widen_envelope(self._states, self._lo, self._hi, fluxes)
        if (hi - lo == self._hi - self._lo).all():
            return True
        self._lo, self._hi, self._layout = lo, hi, Layout(lo, hi)
        return False
