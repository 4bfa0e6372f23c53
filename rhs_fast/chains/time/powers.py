"""Q to enormous powers, by repeated squaring.

Squaring alone would raise the rounding error of a row's sum to the same power. So the mass e that
has left is carried beside each power, as a sum of products, and rows are rescaled to 1 - e.

Powers shrink as they go: a state that can no longer be occupied is dropped, and once all rows are
proportional the rest is a chain of one state. State 0 is a source that holds the first step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rhs_fast._util.types import Bools, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat, Numbers, agree, as_kind, positive, product, zeros
from rhs_fast.chains.settings import CALL, EXTENDED, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.transitions.base import Transitions

_BATCH = 1 << 22  # entries of the vectors that advance together
_SMALL = 48  # states, whose squaring takes less time than a look at whether they shrink
_STATES_A_STEP = 8  # a squaring takes as long as a step for each of that many states


def squaring_cost(size: int, steps: float, extended: bool, workers: int) -> Cost:
    """Most chains mix, or shrink, within a few dozen squarings."""
    levels = min(int(steps).bit_length(), 64)
    seconds = levels * (30 * CALL + 4 * STREAM * size**2 + MULTIPLY * size**3 / workers)
    memory = 8.0 * size**2 * (3 + min(levels, 16))
    return Cost(
        "squaring", seconds * (EXTENDED if extended else 1), memory * (2 if extended else 1)
    )


@dataclass
class _Power:
    """2^k steps. `exits` has a column for each way out, and `weights` for each sum that is wanted.

    Its states are those `kept` of the level before, or else the source and the law `shape`.
    """

    matrix: Numbers
    exits: Numbers
    weights: Numbers
    kept: Ints | None = None
    shape: Numbers | None = None


class Powers:
    """x Q^t on the states `inside`, for whole t >= 0.

    `exits` and `weights` have a row for each of those states, and are of the kind to work in.
    """

    def __init__(
        self,
        transitions: Transitions,
        inside: Bools,
        x: ExtendedFloat,
        exits: Numbers,
        weights: Numbers,
    ) -> None:
        self._settings: Settings = transitions.settings
        self._extended = isinstance(exits, ExtendedFloat)
        states = np.flatnonzero(inside)
        matrix = zeros((len(states) + 1,) * 2, self._extended)
        lo = np.zeros_like(states)
        transitions.fill(states, states, lo, lo + len(states), matrix[1:, 1:])
        self._begin(x[states], matrix, exits, weights)

    def _begin(self, x: ExtendedFloat, matrix: Numbers, exits: Numbers, weights: Numbers) -> None:
        """`matrix` holds Q, after a first row and column that are left for the source."""
        self._mass = x.sum()
        law = as_kind(x / self._mass, self._extended)
        matrix[0, 1:] = product(law, matrix[1:, 1:])
        level = _Power(matrix, self._with_source(law, exits), self._with_source(law, weights))
        self._levels = [self._rescaled(level)]

    def law_at(self, steps: int) -> ExtendedFloat:
        """The mass on each state inside, after one or more steps. This uses up the powers.

        Powers commute, so the source takes each bit's steps as it comes, and no power is kept.
        """
        top = 0
        with self._settings.bar("squaring", steps.bit_length() - 1) as bar:
            while self._repays_squaring(steps, top):
                level = self._levels[top]
                if steps >> top & 1:
                    level.exits[0] = level.exits[0] + product(level.matrix[0], level.exits)
                    level.matrix[0] = product(level.matrix[0], level.matrix)
                top += 1
                self._level(top)
                level.matrix = None
                bar.advance()
        x = self._strides(top, steps >> top)[0][-1:]
        for k in reversed(range(top)):
            x = self._expand(x, k)
        return self._mass * x[0, 1:]

    @property
    def _width(self) -> int:
        return self._levels[0].exits.shape[1] + self._levels[0].weights.shape[1]

    def sums_at(self, times: np.ndarray) -> ExtendedFloat:
        """For ascending distinct times: the mass gone through each exit, then each weighted sum.

        The leading bits of the times advance the start, sharing common prefixes. The last bits are
        looked up in a table of what follows from each state, which makes a range of times cheap.
        """
        self._square_to(int(times[-1]))
        low = min(len(times).bit_length() // 2, 9)
        table, ways = self._table(low), self._levels[0].exits.shape[1]
        prefixes, places = np.unique(times >> low, return_inverse=True)
        ends = (times & ((1 << low) - 1)).astype(np.int64)
        sums = zeros((len(times), self._width), self._extended)
        step = max(1, _BATCH // max(table.shape[1], len(self._levels[0].matrix)))
        for first in range(0, len(prefixes), step):
            x, gone = self._descend(prefixes[first : first + step] << low, low)
            outcomes = self._times(x, table).reshape(len(x), 1 << low, self._width)
            outcomes[:, :, :ways] = outcomes[:, :, :ways] + gone[:, None, :]
            part = slice(*np.searchsorted(places, [first, first + step]))
            sums[part] = outcomes[places[part] - first, ends[part]]
        return self._mass * sums

    def first_time(self, reached: Any, count: int) -> np.ndarray:
        """For each of `count` conditions, false at time 0, the first time that it holds.

        reached(sums) gives them all from a row of `sums_at` for each. Past 2^1024 it is inf.
        """

        def holds(level: _Power, x: Numbers, gone: Numbers) -> Bools:
            sums = zeros((count, gone.shape[1] + level.weights.shape[1]), self._extended)
            sums[:, : gone.shape[1]], sums[:, gone.shape[1] :] = gone, self._times(x, level.weights)
            return reached(self._mass * sums)

        source = np.zeros(count, np.int64)
        for top in range(1025):
            level = self._level(top)
            ever = holds(level, level.matrix[source], level.exits[source])
            if ever.all():
                break
        x, gone = self._sources(top, count)
        times = np.zeros(count, dtype=object)
        for k in reversed(range(top)):
            x, level = self._expand(x, k), self._levels[k]
            further, lost = self._times(x, level.matrix), gone + self._times(x, level.exits)
            early = ~holds(level, further, lost)
            x[early], gone[early] = further[early], lost[early]
            times[early] += 1 << k
        return np.array([t + 1.0 if t.bit_length() < 1024 else np.inf for t in times.tolist()])

    def _descend(self, times: np.ndarray, last: int) -> tuple[Numbers, Numbers]:
        """The law at level `last`, and the mass gone, for ascending multiples of 2^last."""
        top = max(min(int(times[-1]).bit_length(), len(self._levels)) - 1, last)
        owners = (times >> top).astype(np.int64)
        x, gone = self._strides(top, owners[-1])
        for k in reversed(range(last, top)):
            heads = times >> k
            firsts = np.append(True, heads[1:] != heads[:-1])
            parents, owners = owners[firsts], firsts.cumsum() - 1
            x, gone = self._expand(x, k)[parents], gone[parents]
            moves, level = (heads[firsts] & 1).nonzero()[0], self._levels[k]
            if len(moves):
                gone[moves] = gone[moves] + self._times(x[moves], level.exits)
                x[moves] = self._times(x[moves], level.matrix)
        return (x, gone) if top > last else (x[owners], gone[owners])

    def _strides(self, k: int, count: int) -> tuple[Numbers, Numbers]:
        """The law, and the mass gone, after each of 0 to `count` steps of level k."""
        (x, gone), level = self._sources(k, count + 1), self._levels[k]
        for i in range(count):
            deadline.check()
            x[i + 1] = product(x[i], level.matrix)
        if count:
            gone[1:] = self._times(x[:-1], level.exits)
        for i in range(1, count):
            gone[i + 1] = gone[i + 1] + gone[i]
        return x, gone

    def _table(self, bits: int) -> Numbers:
        """For each state of that level and each t < 2^bits, a row of `sums_at`."""
        first = self._levels[0]
        size, ways = first.exits.shape
        table = zeros((size, ways + first.weights.shape[1]), self._extended)
        table[:, ways:] = first.weights
        for k in range(bits):
            level = self._level(k)
            later = self._times(level.matrix, table).reshape(len(table), 1 << k, -1)
            later[:, :, :ways] = later[:, :, :ways] + level.exits[:, None, :]
            both = zeros((len(table), 2 * table.shape[1]), self._extended)
            both[:, : table.shape[1]] = table
            both[:, table.shape[1] :] = later.reshape(len(table), -1)
            table = self._restrict(both, self._level(k + 1))
        return table

    def _square_to(self, time: int) -> None:
        with self._settings.bar("squaring", time.bit_length() - len(self._levels)) as bar:
            while self._repays_squaring(time, len(self._levels) - 1):
                self._level(len(self._levels))
                bar.advance()

    def _repays_squaring(self, time: int, k: int) -> bool:
        """The last few squarings would cost more than the steps of level k that they save."""
        return time >> k > max(1, len(self._levels[k].exits) // _STATES_A_STEP)

    def _level(self, k: int) -> _Power:
        while len(self._levels) <= k:
            last = self._levels[-1]
            size = len(last.matrix)
            seconds = squaring_cost(size, 1, self._extended, self._settings.workers).seconds
            self._settings.check_cost(
                Cost("squaring", seconds, 48 * size**2), "the next power of Q"
            )
            exits = last.exits + self._times(last.matrix, last.exits)
            level = _Power(self._times(last.matrix, last.matrix), exits, last.weights)
            self._levels.append(self._rescaled(self._shrunk(level)))
        return self._levels[k]

    def _rescaled(self, level: _Power) -> _Power:
        gone = as_kind(level.exits.sum(axis=1), False)
        sums = as_kind(product(level.matrix, np.ones(len(gone))), False)
        factors = np.divide(1 - gone, sums, out=np.ones(len(gone)), where=(gone < 0.5) & (sums > 0))
        level.matrix *= factors[:, None]
        return level

    def _shrunk(self, level: _Power) -> _Power:
        matrix = level.matrix
        size = len(matrix)
        if size <= _SMALL:
            return level
        sums = product(matrix, np.ones(size))
        shape = ExtendedFloat.of(product(np.ones(size), matrix))
        shape = as_kind(shape / shape.sum(), self._extended)
        ends = [0, 1, size // 2, size - 1]
        if all(self._proportional(matrix[rows], sums[rows], shape) for rows in (ends, slice(None))):
            level.shape = shape
        else:
            kept = np.append(0, np.flatnonzero(positive(shape)))
            if 16 * len(kept) > 15 * size:
                return level
            level.kept = kept
        level.matrix = self._narrow(matrix, level)
        level.exits, level.weights = (
            self._restrict(rows, level) for rows in (level.exits, level.weights)
        )
        return level

    def _proportional(self, rows: Numbers, sums: Numbers, shape: Numbers) -> bool:
        """Whether every entry is its row's sum times the shape, to rounding error or underflow."""
        floor = 0.0 if self._extended else 1e-305
        return agree(rows, sums[:, None] * shape[None, :], 2e-14, floor)

    def _narrow(self, matrix: Numbers, level: _Power) -> Numbers:
        """From a matrix between the states of the level before, to one between this level's."""
        if level.shape is None:
            return matrix if level.kept is None else matrix[:, level.kept][level.kept]
        two = zeros((2, 2), self._extended)
        two[:, 1] = self._restrict(matrix, level).sum(axis=1)
        return two

    def _restrict(self, rows: Numbers, level: _Power) -> Numbers:
        """From a row for each state of the level before, to one for each of this level's."""
        if level.shape is None:
            return rows if level.kept is None else rows[level.kept]
        fewer = rows[[0, 0]]
        fewer[1] = product(level.shape, rows)
        return fewer

    def _expand(self, x: Numbers, k: int) -> Numbers:
        """From laws on the states of level k + 1 to laws on those of level k."""
        above = self._levels[k + 1]
        if above.shape is not None:
            out = x[:, 1:] * above.shape[None, :]
            out[:, 0] = x[:, 0]
            return out
        if above.kept is None:
            return x
        out = zeros((len(x), len(self._levels[k].exits)), self._extended)
        out[:, above.kept] = x
        return out

    def _sources(self, k: int, count: int) -> tuple[Numbers, Numbers]:
        size, ways = self._levels[k].exits.shape
        x = zeros((count, size), self._extended)
        x[:, 0] = 1.0
        return x, zeros((count, ways), self._extended)

    def _with_source(self, law: Numbers, rows: Numbers) -> Numbers:
        more = rows[np.append(0, np.arange(len(rows)))]
        more[0] = product(law, rows)
        return more

    def _times(self, a: Numbers, b: Numbers) -> Numbers:
        deadline.check()
        return product(a, b, self._settings.workers)


class Cycle(Powers):
    """Mass on a ring of states, which may be just one. From each it moves on with the chance
    `onward`, or leaves by an exit."""

    def __init__(
        self,
        settings: Settings,
        x: ExtendedFloat,
        onward: Numbers,
        exits: Numbers,
        weights: Numbers,
    ) -> None:
        self._settings, self._extended = settings, isinstance(exits, ExtendedFloat)
        own = np.arange(len(x))
        matrix = zeros((len(x) + 1,) * 2, self._extended)
        matrix[1 + own, 1 + np.roll(own, -1)] = onward
        self._begin(x, matrix, exits, weights)
