"""The law of a waiting time at late times, for a chain too large to square.

Once all faster processes are over, the mass that remains is cφ(1 - δ)^t, where φ is the
quasi-stationary distribution and δ its rate of leaving. Both come from the visits ν Z^k, which tend
to cφ / δ^k. A faster process that makes up a share s of ν Z^k leaves at most s (k / eδt)^k at t.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains.record import HIT, MISSED, REMAINING
from rhs_fast.chains.wide import Wide


class GeometricTail:
    """`visits(k)` is ν Z^k on the states inside, and `exits` is as for `Waiting`."""

    def __init__(self, visits: Callable[[int], Wide], exits: Wide, iterative: bool) -> None:
        solves, self._noise, self.accuracy = (6, 1e-10, 1e-7) if iterative else (40, 1e-14, 1e-10)
        shapes: list[Wide] = []
        self._shares: list[float] = []
        for k in range(1, solves + 1):
            shapes.append(visits(k) / visits(k).sum())
            if k > 1 and np.abs((shapes[-1] / shapes[-2]).log()).max() < self.accuracy:
                self._shares = [np.abs(x.floats() - shapes[-1].floats()).sum() for x in shapes]
                break
        rates = shapes[-1] @ exits
        self._rate, self._ways = rates.sum(), rates / rates.sum()
        self._mass = visits(k).sum() * Wide.exp(k * self._rate.log())
        self._ends = visits(1) @ exits

    def sums_at(self, times: np.ndarray, weighted: bool) -> Wide:
        """As `Waiting.sums_at`. Weighted mass counts only as far as it will hit."""
        rate = float(self._rate)
        speed = -np.log1p(-rate) / rate if 0 < rate < 1 else 1.0
        left = self._mass * Wide.exp(-speed * self._lifetimes(times))
        sums = Wide.zeros((len(times), 3))
        for way in (HIT, MISSED):
            to_come = (left * self._ways[way] / self._ends[way]).floats()
            sums[:, way] = self._ends[way] * np.maximum(1 - to_come, 0)
        sums[:, REMAINING] = left * self._ways[HIT] if weighted else left
        return sums

    def holds(self, times: np.ndarray) -> Bools:
        """Whether the formula is accurate at each time."""
        spans = np.maximum(self._lifetimes(times), 1e-30)
        error = np.full(len(times), np.inf)
        for k, share in enumerate(self._shares, 1):
            error = np.minimum(
                error, (share + self._noise) * np.maximum(k / (np.e * spans), 1) ** k
            )
        return error < self.accuracy * np.minimum(spans, 1)

    def first_time(self, reached: Callable[[Wide], Bools], count: int, weighted: bool) -> Floats:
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
