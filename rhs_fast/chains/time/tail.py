"""The law of a waiting time at late times, for a chain too large to square.

Once all faster processes are over, the mass that remains is cφ(1 - δ)^t, where φ is the
quasi-stationary distribution and δ its rate of leaving. Both come from the visits ν Z^k, which tend
to cφ / δ^k. Another eigenvalue λ in [0, 1), whose part of ν Z^k is a share s, leaves at most
s (k / eδt)^k at t.

That bound fails for any other λ: Z sees only |1 - λ|, which may be large though the part hardly
decays, as in a nearly periodic chain. So such a part must be shown to be negligible: by its share
of ν Z, by measuring it if the spectrum is real, or by the modulus of the second eigenvalue.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat, agree, positive
from rhs_fast.chains.time.passage import FirstPassage
from rhs_fast.chains.time.step_history import HIT, MISSED, REMAINING

_MOST_FILTERS = 64  # pairs of steps


class GeometricTail:
    """Of a passage that has some state inside."""

    def __init__(self, passage: FirstPassage) -> None:
        assert passage.solver is not None
        self._passage, exits = passage, passage.exits
        iterative = passage.solver.engine.method == "iterative"
        solves, self._noise, self.accuracy = (8, 1e-10, 1e-7) if iterative else (40, 1e-14, 1e-10)

        def visits(k: int) -> ExtendedFloat:
            return passage.visits(k).value[passage.inside]

        shapes: list[ExtendedFloat] = []
        for k in range(1, solves + 1):
            shapes.append(visits(k) / visits(k).sum())
            self._converged = k > 1 and agree(shapes[-1], shapes[-2], self.accuracy, 0)
            if self._converged:
                break
        self._shares = _shares(shapes, exits)
        rates = shapes[-1] @ exits
        self._rate, self._ways = rates.sum(), rates / rates.sum()
        self._mass = visits(k).sum() * ExtendedFloat.exp(k * self._rate.log())
        self._ends = visits(1) @ exits

    def sums_at(self, times: np.ndarray, weighted: bool) -> ExtendedFloat:
        """As `SurvivalCurve.sums_at`. Weighted mass counts only as far as it will hit."""
        rate = float(self._rate)
        speed = -np.log1p(-rate) / rate if 0 < rate < 1 else 1.0
        left = self._mass * ExtendedFloat.exp(-speed * self._lifetimes(times))
        sums = ExtendedFloat.zeros((len(times), 3))
        for way in (HIT, MISSED):
            to_come = (left * self._ways[way] / self._ends[way]).floats()
            sums[:, way] = self._ends[way] * np.maximum(1 - to_come, 0)
        sums[:, REMAINING] = left * self._ways[HIT] if weighted else left
        return sums

    def holds(self, times: np.ndarray) -> Bools:
        """Whether the formula is accurate at each time."""
        if not self._converged:
            return np.zeros(len(times), bool)
        spans = np.maximum(self._lifetimes(times), 1e-30)
        error = np.full(len(times), np.inf)
        for k, share in enumerate(self._shares, 1):
            error = np.minimum(
                error, (share + self._noise) * np.maximum(k / (np.e * spans), 1) ** k
            )
        allowed = self.accuracy * np.minimum(spans, 1)
        holds = error < allowed
        if (unsure := holds & (self._shares[0] >= allowed)).any():
            holds[unsure] = self._oscillation(times[unsure]) < allowed[unsure]
        return holds

    def _oscillation(self, times: np.ndarray) -> Floats:
        """The relative size of what eigenvalues off [0, 1) may add to the law at each time."""
        spans = np.minimum(times.astype(np.float64), 1e300)
        if self._alternation is not None:
            size, steps = self._alternation
            return np.where(spans >= steps, size, np.inf)
        return self._shares[0] * np.exp(-self._gap * spans / 2)  # with half of it to spare

    @cached_property
    def _gap(self) -> float:
        """How much faster than φ everything else decays, as far as doubles can show."""
        from rhs_fast.chains.spectral.eigenvalues import second_modulus

        second = second_modulus(self._passage.transitions, np.flatnonzero(self._passage.inside))
        return max(1 - second - float(self._rate), 0.0)

    @property
    def settling_steps(self) -> float:
        """A low estimate of the steps in which the faster processes die out."""
        first, second = self._shares[:2]
        if not self.accuracy < second < first:
            return 0.0
        return float(ExtendedFloat.of(second / first * np.log(second / self.accuracy)) / self._rate)

    @cached_property
    def _alternation(self) -> tuple[float, int] | None:
        """If the spectrum is real, the relative size of what its negative part adds to the law,
        from some step on.

        Each Q(I - Q)/2 shrinks the positive part eightfold, and the negative part by less than two
        steps do. What is left counts by its flux through the exits, and also by its mass, since
        it may not have come near an exit yet.
        """
        passage, steps = self._passage, 0
        transitions, inside = passage.transitions, passage.inside
        if not transitions.has_real_spectrum(inside):
            return None
        start = passage.visits(0).value
        x = (start / start.sum()).floats()
        while steps < 2 * _MOST_FILTERS and np.abs(x).sum() > self.accuracy**2:
            deadline.check()
            x = transitions.left(x) * inside
            x, steps = (x - transitions.left(x) * inside) / 2, steps + 2
        flows = start.sum() * (ExtendedFloat.of(np.abs(x[inside])) @ passage.exits)
        used = positive(self._ways)
        size = float((flows[used] / (self._mass * self._ways[used])).floats().max())
        if transitions.order is None:  # a triangular Q has no negative part
            lasting = self._mass if float(self._mass / start.sum()) < 1 else start.sum()
            lasting = lasting * max((1 - float(self._rate)) ** steps, 1e-300)
            size = max(size, float(start.sum() * np.abs(x).sum() * self._rate / lasting))
        return size, steps

    def first_time(
        self, reached: Callable[[ExtendedFloat], Bools], count: int, weighted: bool
    ) -> Floats:
        """As `Powers.first_time`, by bisection on the bits of a double."""
        early, late = np.zeros(count, np.int64), np.full(count, 1e308).view(np.int64)
        for _ in range(63):
            middle = early + (late - early) // 2
            holds = reached(self.sums_at(np.floor(middle.view(np.float64)), weighted))
            early, late = np.where(holds, early, middle), np.where(holds, middle, late)
        times = np.floor(late.view(np.float64))
        return np.where(times < 1e308, times, np.inf)

    def _lifetimes(self, times: np.ndarray) -> Floats:
        return np.minimum((self._rate * np.minimum(times.astype(np.float64), 1e308)).floats(), 1e12)


def _shares(shapes: list[ExtendedFloat], exits: ExtendedFloat) -> list[float]:
    """How much of each shape is not φ, the last: of its mass, or of what leaves by either exit.

    A rare exit may owe everything to a part that has little of the mass. The flux out of ν Z^(k+1)
    is the mass of ν Z^k, weighted by its chance of ending at that exit.
    """

    def distances(weights: ExtendedFloat) -> Floats:
        parts = [(x * weights / (shapes[-1] @ weights)).floats() for x in shapes]
        with np.errstate(over="ignore"):
            return np.array([np.abs(x - parts[-1]).sum() for x in parts])

    shares = distances(ExtendedFloat.of(np.ones(len(exits))))
    for way in (HIT, MISSED):
        if positive(exits[:, way]).any():
            shares[:-1] = np.maximum(shares[:-1], distances(exits[:, way])[1:])
    return shares.tolist()
