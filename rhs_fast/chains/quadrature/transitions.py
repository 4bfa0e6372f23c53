"""Q on a grid: entry i, j is the weight of node j times its binomial probability under G at node i.

That is a small Markov chain with positive entries, which elimination solves like any other.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat, Numbers
from rhs_fast.chains.quadrature.grid import Grid
from rhs_fast.chains.settings import CALL, STREAM, Settings
from rhs_fast.chains.transitions import band
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.structure import Structure, from_supports
from rhs_fast.heuristics.base import Heuristic

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_SHARE = 1e-300  # of G(p), below which its odds are out of range
_SPARE = 16  # in the logarithm of the least entry that is first kept, for uneven visits


def evaluate(G: Heuristic, grid: Grid, t: int | None) -> Floats:
    """G at each node, or ConvergenceError if it underflows."""
    counts = grid.counts()
    g = np.ascontiguousarray(G.rhs_evaluate(counts.astype(np.float64), t))
    if g.min() < _LEAST_SHARE:
        rows = np.flatnonzero(np.minimum(g[:, 0], g[:, 1]) < _LEAST_SHARE)
        if ((g[rows] < _LEAST_SHARE) & G.rhs_support(counts[rows], t)).any():
            raise ConvergenceError("G has shares under 1e-300, which a grid cannot follow")
    return g


class GridTransitions(Transitions):
    """`g` is G at each node."""

    space: Grid
    truncates = True

    def __init__(self, grid: Grid, g: Floats, settings: Settings) -> None:
        self.space, self.size, self.g, self.settings = grid, grid.size, g, settings

    @cached_property
    def structure(self) -> Structure:
        if self.g.all():
            return Structure(self.size)
        return from_supports(self.space.counts() > 0, self.g > 0, self.space.r)

    def has_real_spectrum(self, inside: Bools) -> bool:
        return band.is_monotone(self.g[inside])

    def reach(self, states: Ints, least: float) -> tuple[Ints, Ints]:
        """The places among some states, lo <= j < hi, outside which each of their rows has a log
        probability under `least`, by Bennett's inequality."""
        r, nodes, g = self.space.r, self.space.nodes[states], self.g[states]
        variance, mean = r * g[:, 0] * g[:, 1], r * g[:, 0]
        short = np.sqrt(-2 * least * variance)  # on the side of the nearer end
        long = -least / 3 + np.sqrt(least**2 / 9 + short**2)
        is_low = g[:, 0] < 0.5
        lo = nodes.searchsorted(mean - np.where(is_low, short, long) - 1)
        return lo, nodes.searchsorted(mean + np.where(is_low, long, short) + 1, side="right")

    def envelope(self, states: Ints) -> tuple[Ints, Ints]:
        return band.with_reverses(*self.reach(states, band.log_tolerance(len(states)) - _SPARE), 2)

    def widen_envelope(
        self, states: Ints, lo: Ints, hi: Ints, fluxes: band.Fluxes
    ) -> tuple[Ints, Ints]:
        grid = self.space
        nodes, log_gaps = grid.nodes[states], self._log_gaps[states]
        if not fluxes.sink.any():  # the flux passes by a node whose stride is fading out
            lacking = np.maximum(log_gaps - grid.log_weights[states], 0)
            fluxes = band.Fluxes(fluxes.source, fluxes.sink, fluxes.capacity + lacking)
        entries = band.LogBinomials(self.g[states], grid.r, nodes, log_gaps + math.log(3))
        return fluxes.widened(entries, lo, hi)

    @cached_property
    def _log_gaps(self) -> Floats:
        """No weight is over three times the wider gap beside its node."""
        gaps = np.diff(self.space.nodes, prepend=-1, append=self.space.r + 1)
        return np.log(np.maximum(gaps[1:], gaps[:-1]))

    def fill(self, rows: Ints, columns: Ints, lo: Ints, hi: Ints, out: Numbers) -> None:
        parts = (out.mantissa, out.exponent) if isinstance(out, ExtendedFloat) else (out,)
        self.space.binomials.fill(self.g[rows], columns, lo, hi, *parts)

    def mass(self, states: Ints, into: Bools) -> ExtendedFloat:
        columns = np.flatnonzero(into)
        logs = self.space.binomials.row_sums(self.g[states], columns, np.zeros(len(columns)))
        return ExtendedFloat.exp(logs)

    def diagonal(self, states: Ints) -> Floats:
        grid = self.space
        entries = band.LogBinomials(self.g, grid.r, grid.nodes, grid.log_weights)
        return np.exp(entries(states, states))

    def dense(self, out: Floats) -> None:
        out[:] = self.block(np.arange(self.size), np.arange(self.size), extended=False)

    def sparse(self, tol: float) -> csr_array:
        from scipy.sparse import csr_array

        Q = self.block(np.arange(self.size), np.arange(self.size), extended=False)
        return csr_array(Q * (tol / self.size < Q))

    @property
    def product_seconds(self) -> float:
        return 20 * CALL + 2000 * STREAM * self.size

    @property
    def extended_product_seconds(self) -> float:
        return self.product_seconds

    def left(self, x: Numbers) -> Numbers:
        if isinstance(x, ExtendedFloat):
            return ExtendedFloat.exp(self.space.mixture(self.g, x.log()))
        up, down = (self.left(ExtendedFloat.of(np.maximum(part, 0))) for part in (x, -x))
        return up.floats() - down.floats()

    def right(self, v: Floats) -> Floats:
        def image(part: Floats) -> Floats:
            columns = np.flatnonzero(part > 0)
            return np.exp(self.space.binomials.row_sums(self.g, columns, np.log(part[columns])))

        return image(v) - image(-v)
