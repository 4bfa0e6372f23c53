"""The distribution of a hitting time. Each tail is a sum of its own, never 1 minus the other."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains.estimate import NEGLIGIBLE, Estimate
from rhs_fast.chains.evolution import cheaper, step_doubt
from rhs_fast.chains.passage import Passage
from rhs_fast.chains.tail import GeometricTail
from rhs_fast.chains.waiting import HIT, MISSED, REMAINING, Waiting
from rhs_fast.chains.wide import Wide


class TimeLaw:
    """It keeps the steps or powers that it has made, so later questions are cheap."""

    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        self._waitings: dict[tuple[bool, bool], Waiting] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return TimeLaw, (self._passage,)

    def probabilities(self, times: np.ndarray, upper: bool, given_hit: bool) -> Floats:
        """P(T <= t), or if `upper` P(T > t), at ascending, distinct, whole times t >= 0."""
        late = times >= self._passage.delay
        total = self._passage.mass_hit() if given_hit else Estimate(Wide.of(1.0))
        values = Wide.zeros(len(times))
        values[~late] = self._before_delay(upper, given_hit)
        for wide in (False, True):
            doubt = self._doubt(float(times[-1]), wide)
            if late.any():
                sums = self._sums_at(times[late] - self._passage.delay, given_hit and upper, wide)
                values[late] = self._tail_of(sums, upper, given_hit)
            answer = Estimate(values, doubt) / total
            if answer.is_certain(NEGLIGIBLE):
                break
        return np.minimum(answer.floats("the law of the time"), 1)

    def quantiles(self, q: Floats, given_hit: bool, guess: float) -> Floats:
        """The first times at which P(T <= t) reaches each q, all below its limit."""
        total = self._passage.mass_hit().value if given_hit else Wide.of(1.0)
        upper = q > 0.5  # there the other tail holds the digits
        weighted = given_hit and bool(upper.any())
        wanted = total * np.where(upper, 1 - q, q)
        slack = 1 + 1e-14  # an exact tie counts, however it rounds

        def reached(sums: Wide, part: Any = slice(None)) -> Bools:
            below, above = (self._tail_of(sums, side, given_hit) for side in (False, True))
            short = np.where(
                upper[part], above > wanted[part] * slack, wanted[part] > below * slack
            )
            return ~short

        times = np.full(len(q), float(self._passage.delay))
        first = Wide.zeros((len(q), 3))
        first[:, REMAINING] = self._passage.visits(0).value @ self._weights(weighted)
        later = np.flatnonzero(~reached(first))
        times[~(total * q > self._passage.earlier[HIT] * slack)] = 0
        for wide in (False, True) if len(later) else ():
            found = self._first_time(
                partial(reached, part=later), len(later), guess, weighted, wide
            )
            doubt = self._doubt(min(found.max(), 1e308), wide)
            times[later] = self._passage.delay + found
            if wide or Estimate(wanted, doubt).is_certain():
                Estimate(wanted, doubt).certain("that quantile")
                break
        return times

    def _before_delay(self, upper: bool, given_hit: bool) -> Wide:
        if not upper:
            return self._passage.earlier[HIT]
        if given_hit:
            return self._passage.late_hits().value
        return self._passage.start.value.sum() + self._passage.earlier[MISSED]

    def _tail_of(self, sums: Wide, upper: bool, given_hit: bool) -> Wide:
        if not upper:
            return sums[:, HIT] + (self._at_once[HIT] + self._passage.earlier[HIT])
        if given_hit:
            return sums[:, REMAINING]
        return (
            sums[:, REMAINING]
            + sums[:, MISSED]
            + (self._at_once[MISSED] + self._passage.earlier[MISSED])
        )

    @cached_property
    def _at_once(self) -> Wide:
        stopped = Wide.zeros(2)
        stopped[HIT] = self._passage.start.value[self._passage.target].sum()
        stopped[MISSED] = self._passage.start.value[self._passage.missed].sum()
        return stopped

    def _doubt(self, time: float, wide: bool) -> Wide:
        """Mass is misplaced only while the walk goes on, so for no longer than its mean length."""
        length = self._passage.visits().value.sum() + 1.0
        steps = length if math.log1p(time) > length.log() else Wide.of(time + 1)
        doubt = steps * step_doubt(self._passage.transitions, wide)
        return (
            doubt if self._passage.start.doubt is None else doubt + self._passage.start.sum().doubt
        )

    def _sums_at(self, times: np.ndarray, weighted: bool, wide: bool) -> Wide:
        if self._passage.solver is None:
            return Wide.zeros((len(times), 3))
        sums, late = Wide.zeros((len(times), 3)), self._is_late(times)
        if late.any():
            late &= self._tail.holds(times)
            sums[late] = self._tail.sums_at(times[late], weighted)
        if not late.all():
            sums[~late] = self._waiting(weighted, wide).sums_at(times[~late])
        return sums

    def _first_time(
        self, reached: Any, count: int, guess: float, weighted: bool, wide: bool
    ) -> Floats:
        if self._is_late(np.array([guess]))[0]:
            times = self._tail.first_time(reached, count, weighted)
            if self._tail.holds(times).all():
                return times
        return self._waiting(weighted, wide).first_time(reached, count, guess)

    def _is_late(self, times: np.ndarray) -> Bools:
        """Whether a few more solves are much the quicker way there."""
        solver, transitions = self._passage.solver, self._passage.transitions
        assert solver is not None
        patience = max(10 * solver.engine.cost().seconds, 30)
        last, size = min(times[-1], 1e308), int(solver.inside.sum())
        if cheaper(transitions, size, last, False).seconds <= patience:
            return np.zeros(len(times), bool)
        return times.astype(np.float64) > patience / transitions.product_seconds

    @cached_property
    def _tail(self) -> GeometricTail:
        passage = self._passage
        iterative = passage.solver is not None and passage.solver.engine.method == "iterative"
        return GeometricTail(
            lambda k: passage.visits(k).value[passage.inside], passage.exits, iterative
        )

    def _weights(self, weighted: bool) -> Wide:
        """With `weighted`, what remains counts only as far as it will hit."""
        return self._passage.chances.value if weighted else Wide.of(self._passage.inside)

    def _waiting(self, weighted: bool, wide: bool) -> Waiting:
        weighted = weighted and not self._passage.is_sure
        if (weighted, wide) not in self._waitings:
            weights = self._weights(weighted)
            x = self._passage.visits(0).value
            self._waitings[weighted, wide] = Waiting(
                self._passage.transitions,
                self._passage.inside,
                x,
                self._passage.exits,
                weights[self._passage.inside],
                wide,
            )
        return self._waitings[weighted, wide]
