"""The whole law of a waiting time: how much has left by each generation, and how much remains."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._core.diagonals import Diagonals
from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains.evolution import cheaper
from rhs_fast.chains.powers import Powers
from rhs_fast.chains.settings import MULTIPLY
from rhs_fast.chains.transitions import Transitions
from rhs_fast.chains.wide import Numbers, Wide, as_kind, positive, product, zeros

HIT, MISSED, REMAINING = range(3)  # the columns of the sums
_MOST_COMPILED_STEPS = 1 << 17  # each may add a rounding error, which squaring does not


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
        wide: bool,
    ) -> None:
        self._transitions, self._inside, self._wide = transitions, inside, wide
        self._start, self._mass, self._states = x, x.sum(), np.flatnonzero(inside)
        self._columns = zeros((len(exits), 3), wide)
        self._columns[:, :REMAINING] = as_kind(exits, wide)
        self._columns[:, REMAINING] = as_kind(weights, wide)
        self._powers: Powers | None = None
        # Row t of the record holds the sums at generation t, for t < known.
        self._x: Any
        self._x, self._record, self._known = as_kind(x / self._mass, wide), zeros((64, 3), wide), 0
        self._gone: Any = zeros(2, wide)

    def sums_at(self, times: np.ndarray) -> Wide:
        """The sums at ascending, distinct, whole times."""
        last = int(times[-1])
        if self._squares(last):
            return self._squared().sums_at(times)
        self._step_to(last)
        return self._mass * self._record[np.minimum(times, self._known - 1).astype(np.int64)]

    def first_time(self, reached: Callable[[Wide], Bools], count: int, guess: float) -> Floats:
        """As `Powers.first_time`. `guess` is roughly the largest answer."""
        last = max(self._known - 1, 1)
        while not self._squares(max(last, int(min(guess, 1e300)))):
            self._step_to(last)
            final = min(last, self._known - 1)
            if final < last or reached(self._mass * self._record[[final] * count]).all():
                early, late = np.zeros(count, np.int64), np.full(count, final)
                while (late - early > 1).any():
                    middle = (early + late + 1) // 2
                    holds = reached(self._mass * self._record[middle])
                    early, late = np.where(holds, early, middle), np.where(holds, middle, late)
                return late.astype(float)
            last += 1 + last // 4
        return self._squared().first_time(reached, count)

    def _squares(self, last: int) -> bool:
        if last < self._known or self._is_over():
            return False
        if self._powers is not None:
            return True
        size = len(self._columns)
        cost = cheaper(self._transitions, size, last, self._wide)
        band = self._band if last <= _MOST_COMPILED_STEPS else None
        # A band's powers are mostly zeros too, so squaring them costs less than was predicted.
        if band is not None and last * band[1] < cost.seconds / 5:
            return False
        self._transitions.settings.admit(cost, f"the law of a time up to {last:.3g}")
        return cost.method == "squaring"

    def _squared(self) -> Powers:
        if self._powers is None:
            exits, weights = self._columns[:, :REMAINING], self._columns[:, REMAINING:]
            self._powers = Powers(self._transitions, self._inside, self._start, exits, weights)
        return self._powers

    def _is_over(self) -> bool:
        """Whether the last row of the record holds for ever."""
        return self._known > 0 and not positive(self._x).any()

    @cached_property
    def _band(self) -> tuple[Diagonals, float] | None:
        """Q by its diagonals, if it is narrow, and the seconds of one step with them."""
        entries = None if self._wide else self._transitions.banded_entries(self._states)
        if entries is None:
            return None
        terms = len(entries[2]) + 8 * len(self._states)
        return Diagonals(*entries, np.asarray(self._columns)), 2e-8 + MULTIPLY * terms

    def _step_to(self, last: int) -> None:
        with self._transitions.settings.bar("generations", last + 1 - self._known) as bar:
            while self._known <= last and not self._is_over():
                band = self._band if self._known else None
                count = 1 if band is None else min(last + 1 - self._known, 1 + int(0.01 / band[1]))
                if self._known + count > len(self._record):
                    self._record = self._record[np.arange(2 * (self._known + count)) % self._known]
                rows: Any = self._record[self._known : self._known + count]
                x, gone = self._step(rows[0]) if band is None else self._glide(band[0], rows)
                # All at once, so that Ctrl-C leaves them in step.
                self._x, self._gone, self._known = x, gone, self._known + count
                bar.advance(count)

    def _step(self, row: Numbers) -> tuple[Numbers, Numbers]:
        """Write the next row of the record. Returns the mass inside, and the mass gone after it."""
        x = self._transitions.left(self._x) * self._inside if self._known else self._x
        sums: Any = product(x[self._inside], self._columns)
        row[:REMAINING], row[REMAINING] = self._gone, sums[REMAINING]
        return x, self._gone + sums[:REMAINING]

    def _glide(self, band: Diagonals, rows: Floats) -> tuple[Floats, Floats]:
        """The same for many rows, by compiled steps."""
        x = self._x.copy()
        x[self._states], sums = band.advance(x[self._states], len(rows))
        gone = np.cumsum(np.vstack([self._gone, sums[:, :REMAINING]]), axis=0)
        rows[:, :REMAINING], rows[:, REMAINING] = gone[:-1], sums[:, REMAINING]
        return x, gone[-1]
