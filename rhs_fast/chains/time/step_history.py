"""Mass that moves among some states and leaves them, followed a step at a time.

A chain that mostly stays put is thinned: if no state is left with a chance over q, then
Q = (1 - q) I + q P for another chain P, and Q^t is the mean of P^k over a binomial k. That takes
about q t steps in place of t.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._core.chains.diagonals import Diagonals, binomial_means
from rhs_fast._util.types import Bools, Ints
from rhs_fast.chains.numbers import ExtendedFloat, Numbers, positive, product, zeros
from rhs_fast.chains.settings import CALL, MULTIPLY
from rhs_fast.chains.time.evolution import stepping_cost
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.sparse import Walk

HIT, MISSED, REMAINING = range(3)  # the columns of the sums
_GLIDE = 2048  # compiled steps, after which the mass is put right
_USUAL_STEPS = 300
_MOST_THINNED = 0.1  # q


class Record:
    """What has left by each exit, and the weighted mass that remains, after each step from x.

    `columns` has those exits and that weight for each state inside. Doubles may drop any mass or
    chance that is below `floor`.

    Attributes:
        x: the mass inside after `steps` steps, over the whole lattice.
        rate: q, or 1 if the chain is not thinned.
        band: P by its diagonals, if it has few.
        order: of a climber's states, in which compiled steps empty them for good. Otherwise None.
    """

    def __init__(
        self, transitions: Transitions, inside: Bools, x: Numbers, columns: Numbers, floor: float
    ) -> None:
        self._transitions, self._inside, self._states = transitions, inside, np.flatnonzero(inside)
        self._wide, self._least = isinstance(x, ExtendedFloat), max(floor, 1e-307)
        self._columns, self._seconds = columns, stepping_cost(transitions, 1, self._wide).seconds
        self._tiled = None if self._wide else transitions.tiled_seconds(_USUAL_STEPS)
        if self._tiled is not None:
            self._seconds = self._tiled + CALL
        self.x, self.steps, self.rate = x, 0, 1.0
        self.band: Diagonals | None = None
        self.order: Ints | None = None
        if isinstance(transitions, Walk) and not self._wide:
            self._compile(transitions, floor)
        self._rows = zeros((64, 3), self._wide)
        self._gone = self._write(0, product(x[inside], self._columns)[None], zeros(2, self._wide))

    def _compile(self, walk: Walk, floor: float) -> None:
        if (entries := walk.banded_entries(self._states, self._least)) is None:
            return
        (i, j, values), size = entries, len(self._states)
        stays = np.flatnonzero(i == j)
        if len(stays) == size and values[stays].min() > 1 - _MOST_THINNED:
            values[stays] = 0
            leaving = np.bincount(i, values, size) + self._columns[:, :REMAINING].sum(axis=1)
            self.rate = max(float(leaving.max()), 1e-200)
            values /= self.rate
            values[stays] = 1 - leaving[i[stays]] / self.rate  # its rounding moves Q's by far less
            self._columns = self._columns / [self.rate, self.rate, 1]
        elif walk.order is not None:
            self.order = walk.order[self._inside[walk.order]]
        self.band = Diagonals(i, j, values, self._columns, floor)
        self._seconds = MULTIPLY * (len(values) + 8 * size)

    @property
    def is_over(self) -> bool:
        """Whether the last row holds for ever."""
        return not positive(self.x).any()

    @property
    def states_left(self) -> int:
        """How many states the mass can still reach: the last of `order`, or all."""
        passed = 0 if self.order is None else int((self.x[self.order] > 0).argmax())
        return len(self._states) - passed

    @property
    def step_seconds(self) -> float:
        """A prediction for the next step."""
        return 2e-8 + self._seconds * self.states_left / len(self._states)

    def steps_for(self, time: int) -> int:
        """More steps than that have a negligible chance, by Bernstein's inequality."""
        if self.rate == 1:
            return time
        mean, rarity = time * self.rate, -math.log(self._least)
        return min(time, int(mean + math.sqrt(2 * rarity) * math.sqrt(mean) + rarity))

    def read(self, times: np.ndarray) -> Numbers:
        """The sums at times that have been reached."""
        rows = self._rows[: self.steps + 1]
        if self.rate == 1:
            return rows[np.minimum(times, self.steps).astype(np.int64)]
        return binomial_means(rows, times.astype(float), self.rate, self._least)

    def reach(self, time: int) -> None:
        """Take the steps that a time needs."""
        last, most = self.steps_for(time), min(1 + int(0.003 / self._seconds), _GLIDE)
        with self._transitions.settings.bar("generations", last - self.steps) as bar:
            while self.steps < last and not self.is_over:
                count = 1 if self._wide else min(last - self.steps, most)
                x, sums = self._advance(count)
                gone = self._write(self.steps + 1, sums, self._gone)
                # Rounding has moved the total, which shows while little has left.
                if not self._wide:
                    left, total = 1 - self._rows[self.steps + count, :REMAINING].sum(), x.sum()
                    x = x * (left / total) if left > 0.5 and total else x
                # All at once, so that Ctrl-C leaves them in step.
                self.x, self._gone, self.steps = x, gone, self.steps + count
                bar.advance(count)

    def _advance(self, count: int) -> tuple[Numbers, Numbers]:
        """x after that many steps, and its products with the columns after each."""
        x = self.x.copy()
        if self.band is not None:
            x[self._states], sums = self.band.advance(x[self._states], count)
            return x, sums
        laws = zeros((count, len(x)), self._wide)
        transitions, tiled = self._transitions, self._tiled is not None and self.steps + count > 8
        for step in range(count):
            x = transitions.tiles.advance(x, 1, False) if tiled else transitions.left(x)
            laws[step] = x = x * self._inside
        return x, product(laws, self._padded_columns)

    @cached_property
    def _padded_columns(self) -> Numbers:
        columns = zeros((len(self._inside), 3), self._wide)
        columns[self._inside] = self._columns
        return columns

    def _write(self, first: int, sums: Any, gone: Any) -> Numbers:
        """Record such products from a row on, given the mass gone before. Returns that after."""
        if (last := first + len(sums)) > len(self._rows):
            rows = zeros((2 * last, 3), self._wide)
            rows[:first] = self._rows[:first]
            self._rows = rows
        rows, leaving = self._rows[first:last], sums[:, :REMAINING]
        leaving = leaving if len(sums) == 1 else leaving.cumsum(axis=0)
        rows[0, :REMAINING], rows[1:, :REMAINING] = gone, gone + leaving[:-1]
        rows[:, REMAINING] = sums[:, REMAINING]
        return gone + leaving[-1]
