"""The exact state space: one state for each population of r members."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import alternatives
from rhs_fast.chains.spaces.base import StateSpace
from rhs_fast.chains.transitions.multinomials import law_of_draws
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.starts import FixedStart, Start
from rhs_fast.populations.targets import BoundSet

CHUNK = 1 << 20  # counts in memory at a time
_KEPT = 1 << 18  # counts of a lattice that is remembered, since a sweep asks for it again and again


@dataclass(frozen=True)
class LatticeSpace(StateSpace):
    """The populations of a lattice, in its order."""

    lattice: Lattice

    @property
    def size(self) -> int:
        return self.lattice.size

    def require_room(self) -> None:
        require_countable(self.lattice)
        n, r = self.lattice.n, self.lattice.r
        size = (64 + 24 * min(n, r)) * self.size
        require_memory(size, "a distribution over the chain's states", alternatives(n, r))

    def rank(self, counts: Ints) -> int:
        return self.lattice.rank(counts)

    def counts(self, states: Ints | None = None) -> Ints:
        return self.lattice.states() if states is None else self.lattice.unrank(states)

    def mask(self, populations: BoundSet) -> Bools:
        return populations.mask()

    def start_law(self, start: Start) -> ExtendedFloat:
        if isinstance(start, FixedStart):
            law = ExtendedFloat.zeros(self.size)
            law[self.rank(start.counts())] = 1.0
        else:
            law = law_of_draws(*start.law_and_logs(), self.lattice)
        return law / law.sum()

    def mean(self, p: Floats) -> Floats:
        lattice = self.lattice
        total: Any
        if lattice.r == 1:
            return p[::-1].copy()
        if lattice.n > 8 * lattice.r:
            total = sum(np.bincount(types, p, lattice.n) for types in lattice.members().T)
        else:
            total = sum(p[rows] @ counts for rows, counts in in_chunks(lattice))
        return total / total.sum()

    def on_lattice(self, masses: ExtendedFloat) -> ExtendedFloat:
        return masses

    def at_states(self, values: np.ndarray) -> np.ndarray:
        return values


def require_countable(lattice: Lattice) -> None:
    """Raise TooLargeError unless the populations can be numbered in 32 bits."""
    if lattice.log_size > math.log(2**31 - 1):
        raise TooLargeError(
            f"the chain has {lattice.size_text} states; {alternatives(lattice.n, lattice.r)}"
        )


def in_chunks(lattice: Lattice) -> Iterable[tuple[slice, Floats]]:
    """Ranges of states in order, each with its rows of counts, which must not be changed."""
    size, step = lattice.size, max(1, CHUNK // lattice.n)
    if size * lattice.n <= _KEPT:
        return ((slice(None), _all_counts(lattice.n, lattice.r)),)
    ranges = (slice(first, min(first + step, size)) for first in range(0, size, step))
    return ((rows, lattice.states(rows.start, rows.stop).astype(np.float64)) for rows in ranges)


@lru_cache(maxsize=8)
def _all_counts(n: int, r: int) -> Floats:
    return frozen(Lattice(n, r).states().astype(np.float64))
