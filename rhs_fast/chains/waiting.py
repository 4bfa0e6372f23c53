"""The whole law of a waiting time: how much has left by each generation, and how much remains.

A chain that mostly stays put is thinned: if no state is left with a chance over q, then
Q = (1 - q) I + q P for another chain P, and Q^t is the mean of P^k over a binomial k. That takes
about q t steps in place of t.

A climber soon leaves most states behind for good, so it takes some steps before Q is squared.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rhs_fast._core.diagonals import Diagonals, binomial_means
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.evolution import cheaper
from rhs_fast.chains.powers import Powers, squaring_cost
from rhs_fast.chains.settings import MULTIPLY
from rhs_fast.chains.transitions import Transitions
from rhs_fast.chains.walk import Walk
from rhs_fast.chains.wide import Numbers, Wide, as_kind, positive, product, zeros

HIT, MISSED, REMAINING = range(3)  # the columns of the sums
_MOST_COMPILED_STEPS = 1 << 17  # each may add a rounding error, which squaring does not
_GLIDE = 2048  # compiled steps, after which the mass is put right
_MOST_THINNED = 0.1  # q


class Precision(NamedTuple):
    """Doubles or wide numbers. Doubles may drop any mass or chance that is below `floor`."""

    wide: bool
    floor: float = 0.0


class _Band(NamedTuple):
    """P by its diagonals, the seconds of one step on all states, and q."""

    diagonals: Diagonals
    seconds: float
    rate: float


class Waiting:
    """Mass x moves on the states `inside` and leaves through two `exits`, a hit and a miss.

    What remains is summed with `weights`. Both have a row for each state inside.
    """

    def __init__(
        self,
        transitions: Transitions,
        inside: Bools,
        x: Wide,
        exits: Wide,
        weights: Wide,
        precision: Precision,
    ) -> None:
        wide = self._wide = precision.wide
        self._transitions, self._inside, self._floor = transitions, inside, precision.floor
        self._least = max(precision.floor, 1e-307)  # which doubles lose in any case
        self._start, self._mass, self._states = x, x.sum(), np.flatnonzero(inside)
        self._columns = zeros((len(exits), 3), wide)
        self._columns[:, :REMAINING] = as_kind(exits, wide)
        self._columns[:, REMAINING] = as_kind(weights, wide)
        self._powers: tuple[int, Powers] | None = None  # from that generation on
        # Row k of the record holds the sums after k steps, for k < known.
        self._x: Any
        self._x, self._record, self._known = as_kind(x / self._mass, wide), zeros((64, 3), wide), 0
        self._gone: Any = zeros(2, wide)

    @property
    def is_banded(self) -> bool:
        """Whether Q has few diagonals, so that a floor saves work."""
        return self._band is not None

    def sums_at(self, times: np.ndarray) -> Wide:
        """The sums at ascending, distinct, whole times."""
        last = int(times[-1])
        self._climb(last)
        if not self._squares(last, len(times)):
            self._step_to(last)
            return self._read(times)
        origin, powers = self._squared()
        early, sums = np.count_nonzero(times < origin), Wide.zeros((len(times), 3))
        if early:
            sums[:early] = self._read(times[:early])
        if early < len(times):
            sums[early:] = self._with_gone(origin, powers.sums_at(times[early:] - origin))
        return sums

    def first_time(self, reached: Callable[[Wide], Bools], count: int, guess: float) -> Floats:
        """As `Powers.first_time`. `guess` is roughly the largest answer."""
        last, goal = 16, int(min(guess, 1e300))
        self._climb(goal)
        while last < 2**62 and not self._squares(max(last, goal), 20 * count):
            self._step_to(last)
            final = self._is_over() and self._steps_for(last) > 4 * self._known + 12000
            if final or reached(self._read(np.full(count, last))).all():
                return self._search(reached, count, last)
            last += last // 4 if self._steps_for(last) * self._step_seconds > 1e-3 else 3 * last
        origin, powers = self._squared()
        times = origin + powers.first_time(lambda s: reached(self._with_gone(origin, s)), count)
        return np.minimum(times, self._search(reached, count, origin)) if origin else times

    def _search(self, reached: Callable[[Wide], Bools], count: int, last: int) -> Floats:
        """The first times in the record, by bisection: inf for those after the last."""
        early, late = np.zeros(count, np.int64), np.full(count, last + 1)
        while (late - early > 1).any():
            middle = early + (late - early) // 2
            holds = reached(self._read(middle))
            early, late = np.where(holds, early, middle), np.where(holds, middle, late)
        return np.where(late > last, np.inf, late)

    def _squares(self, last: int, count: int) -> bool:
        """Whether squaring is the quicker way to that many times, up to the last."""
        steps, band = self._steps_for(last), self._band
        thinned = band is not None and band.rate < 1
        if (steps < self._known or self._is_over()) and not thinned:
            return False
        if self._powers is not None and not thinned:
            return True
        cost = cheaper(self._transitions, self._states_left(), last, self._wide)
        if band is not None and steps <= _MOST_COMPILED_STEPS:
            mixing = 6e-8 * math.sqrt(steps) * count * thinned
            # A band's powers are mostly zeros too, so squaring them costs less than was predicted.
            if (steps - self._known) * self._step_seconds + mixing < max(cost.seconds / 5, 3e-3):
                return False
        self._transitions.settings.admit(cost, f"the law of a time up to {last:.3g}")
        return cost.method == "squaring"

    def _squared(self) -> tuple[int, Powers]:
        if self._powers is None:
            origin, inside, x = 0, self._inside, self._start
            if self._order is not None:
                origin, x, inside = (
                    max(self._known - 1, 0),
                    self._mass * self._x,
                    np.zeros_like(inside),
                )
                inside[self._order[-self._states_left() :]] = True
            size, settings = int(inside.sum()), self._transitions.settings
            settings.admit(squaring_cost(size, 1, self._wide, 1), f"squaring Q on {size:,} states")
            columns = self._columns[inside[self._inside]]
            exits, weights = columns[:, :REMAINING], columns[:, REMAINING:]
            self._powers = origin, Powers(self._transitions, inside, x, exits, weights, self._floor)
        return self._powers

    def _with_gone(self, origin: int, sums: Wide) -> Wide:
        """Sums that began at a generation, with what had left before it."""
        return sums + self._mass * (self._record[origin] * [1, 1, 0]) if origin else sums

    @cached_property
    def _order(self) -> Ints | None:
        """A climber's states, in an order in which compiled steps empty them for good."""
        walk, band = self._transitions, self._band
        if band is None or band.rate < 1 or not isinstance(walk, Walk) or walk.order is None:
            return None
        return walk.order[self._inside[walk.order]]

    def _states_left(self) -> int:
        passed = 0 if self._order is None else int((self._x[self._order] > 0).argmax())
        return len(self._states) - passed

    def _climb(self, last: int) -> None:
        """Step towards a time, for a small part of what squaring would still cost."""
        spent = 0.0
        while self._order is not None and self._powers is None and not self._is_over():
            count = min(self._known + 256, min(last, _MOST_COMPILED_STEPS) - self._known)
            spent += count * self._step_seconds
            if count <= 0 or spent > min(
                squaring_cost(self._states_left(), last, False, 1).seconds / 8, 10
            ):
                return
            self._step_to(self._known + count)

    def _is_over(self) -> bool:
        """Whether the last row of the record holds for ever."""
        return self._known > 0 and not positive(self._x).any()

    @cached_property
    def _band(self) -> _Band | None:
        if self._wide or not isinstance(self._transitions, Walk):
            return None
        entries = self._transitions.banded_entries(self._states, self._least)
        if entries is None:
            return None
        (i, j, values), columns, size = entries, self._columns.copy(), len(self._states)
        stays, rate = np.flatnonzero(i == j), 1.0
        if len(stays) == size and values[stays].min() > 1 - _MOST_THINNED:
            values[stays] = 0
            leaving = np.bincount(i, values, size) + columns[:, :REMAINING].sum(axis=1)
            rate = max(leaving.max(), 1e-200)
            values /= rate
            values[stays] = 1 - leaving[i[stays]] / rate  # its rounding moves Q's by far less
            columns[:, :REMAINING] /= rate
        diagonals = Diagonals(i, j, values, columns, self._floor)
        return _Band(diagonals, MULTIPLY * (len(values) + 8 * size), rate)

    @property
    def _step_seconds(self) -> float:
        if self._band is None:
            return self._transitions.product_seconds
        return 2e-8 + self._band.seconds * self._states_left() / len(self._states)

    def _steps_for(self, time: int) -> int:
        """More steps than that have a negligible chance, by Bernstein's inequality."""
        if self._band is None or self._band.rate == 1:
            return time
        mean, rarity = time * self._band.rate, -math.log(self._least)
        return min(time, int(mean + math.sqrt(2 * rarity) * math.sqrt(mean) + rarity))

    def _read(self, times: np.ndarray) -> Wide:
        record = self._record[: self._known]
        if self._band is None or self._band.rate == 1:
            return self._mass * record[np.minimum(times, self._known - 1).astype(np.int64)]
        return self._mass * binomial_means(
            record, times.astype(float), self._band.rate, self._least
        )

    def _step_to(self, time: int) -> None:
        last = self._steps_for(time)
        with self._transitions.settings.bar("generations", last + 1 - self._known) as bar:
            while self._known <= last and not self._is_over():
                band = self._band if self._known else None
                most = 1 if band is None else min(1 + int(0.01 / band.seconds), _GLIDE)
                count = min(last + 1 - self._known, most)
                if self._known + count > len(self._record):
                    record = zeros((2 * (self._known + count), 3), self._wide)
                    record[: self._known] = self._record[: self._known]
                    self._record = record
                rows: Any = self._record[self._known : self._known + count]
                x, gone = self._step(rows[0]) if band is None else self._glide(band.diagonals, rows)
                # All at once, so that Ctrl-C leaves them in step.
                self._x, self._gone, self._known = x, gone, self._known + count
                bar.advance(count)

    def _step(self, row: Numbers) -> tuple[Numbers, Numbers]:
        """Write the next row of the record. Returns the mass inside, and the mass gone after it."""
        x = self._transitions.left(self._x) * self._inside if self._known else self._x
        sums: Any = product(x[self._inside], self._columns)
        row[:REMAINING], row[REMAINING] = self._gone, sums[REMAINING]
        exits = sums[:REMAINING] if self._band is None else sums[:REMAINING] / self._band.rate
        return x, self._gone + exits

    def _glide(self, band: Diagonals, rows: Floats) -> tuple[Floats, Floats]:
        """The same for many rows, by compiled steps."""
        x = self._x.copy()
        x[self._states], sums = band.advance(x[self._states], len(rows))
        gone = np.cumsum(np.vstack([self._gone, sums[:, :REMAINING]]), axis=0)
        rows[:, :REMAINING], rows[:, REMAINING] = gone[:-1], sums[:, REMAINING]
        left, total = 1 - gone[-2].sum(), x.sum()
        return x * (left / total) if left > 0.5 and total else x, gone[-1]
