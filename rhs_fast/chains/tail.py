"""The law of a waiting time at late times, for a chain too large to square.

Once all faster processes are over, the mass that remains is cφ(1 - δ)^t, where φ is the
quasi-stationary distribution and δ its rate of leaving. Both come from the visits ν Z^k, which tend
to cφ / δ^k. A faster process that makes up a share s of ν Z^k leaves at most s (k / eδt)^k at t.

Long before 1/δ that says nothing, and the mass gone would be a difference. But once steps bring
every entry within a factor of a multiple of φ, it stays so for ever, and what leaves is added on.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains.passage import Passage
from rhs_fast.chains.waiting import HIT, MISSED, REMAINING
from rhs_fast.chains.wide import Wide, as_kind

_MOST_STEPS = 4096  # that are taken in the hope of reaching φ


class GeometricTail:
    """`patience` is the seconds that may be spent on steps."""

    def __init__(self, passage: Passage, patience: float) -> None:
        assert passage.solver is not None
        self._passage, exits = passage, passage.exits
        self._steps = min(int(patience / passage.transitions.product_seconds), _MOST_STEPS)
        self._gone: Wide | None = None  # by the generation `_origin`, if the steps have settled
        self._origin = 0

        def visits(k: int) -> Wide:
            return passage.visits(k).value[passage.inside]

        iterative = passage.solver.engine.method == "iterative"
        solves, self._noise, self._accuracy = (6, 1e-10, 1e-7) if iterative else (40, 1e-14, 1e-10)
        shapes: list[Wide] = []
        self._shares: list[float] = []
        for k in range(1, solves + 1):
            shapes.append(visits(k) / visits(k).sum())
            if k > 1 and np.abs((shapes[-1] / shapes[-2]).log()).max() < self._accuracy:
                self._shares = [np.abs(x.floats() - shapes[-1].floats()).sum() for x in shapes]
                break
        self._shape, rates = shapes[-1], shapes[-1] @ exits
        self._rate, self._ways = rates.sum(), rates / rates.sum()
        self._mass = visits(k).sum() * Wide.exp(k * self._rate.log())
        self._ends = visits(1) @ exits

    def settle(self) -> bool:
        """Step from the start, once, until the law has φ's shape. Returns whether it came to."""
        passage, steps = self._passage, self._steps if self._shares else 0
        wide = bool(self._shape.log().min() < -600)
        x, gone = as_kind(passage.visits(0).value, wide), Wide.zeros(2)
        with passage.transitions.settings.bar("generations", steps) as bar:
            for step in range(steps):
                law = Wide.of(x[passage.inside])
                if np.ptp(np.maximum((law / self._shape).log(), -1e300)) < self._accuracy:
                    self._mass, self._gone, self._origin = law.sum(), gone, step
                    break
                x, gone = passage.transitions.left(x) * passage.inside, gone + law @ passage.exits
                bar.advance()
        self._steps = 0
        return self._gone is not None

    def sums_at(self, times: np.ndarray, weighted: bool) -> Wide:
        """As `Waiting.sums_at`. Weighted mass counts only as far as it will hit."""
        rate = float(self._rate)
        speed = -np.log1p(-rate) / rate if 0 < rate < 1 else 1.0
        spans = speed * self._lifetimes(np.maximum(times - self._origin, 0))
        left, sums = self._mass * Wide.exp(-spans), Wide.zeros((len(times), 3))
        for way in (HIT, MISSED):
            if self._gone is None:
                to_come = (left * self._ways[way] / self._ends[way]).floats()
                sums[:, way] = self._ends[way] * np.maximum(1 - to_come, 0)
            else:
                sums[:, way] = self._gone[way] + self._mass * self._ways[way] * -np.expm1(-spans)
        sums[:, REMAINING] = left * self._ways[HIT] if weighted else left
        return sums

    def holds(self, times: np.ndarray) -> Bools:
        """Whether the formula is accurate at each time."""
        if self._gone is not None:
            return np.asarray(times > self._origin, bool)
        spans = np.maximum(self._lifetimes(times), 1e-30)
        error = np.full(len(times), np.inf)
        for k, share in enumerate(self._shares, 1):
            error = np.minimum(
                error, (share + self._noise) * np.maximum(k / (np.e * spans), 1) ** k
            )
        return error < self._accuracy * np.minimum(spans, 1)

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
