"""Sums over all time for a walk that never returns to a state that it has left, as a climber's.

In topological order I - Q is triangular, so elimination fills nothing in: it is one pass over the
moves, in wide numbers, with each pivot the sum of its row's moves.
"""

from __future__ import annotations

from rhs_fast._util.types import Bools
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import STREAM, Cost
from rhs_fast.chains.transitions.sparse import Walk


class Substitution:
    """As `Elimination`, on a set that holds no closed class."""

    method, error, products = "elimination", 0.0, 0

    def __init__(self, walk: Walk, inside: Bools) -> None:
        assert walk.order is not None
        self._walk, self._inside, self._order = walk, inside, walk.order[inside[walk.order]]

    def cost(self) -> Cost:
        """Of one solution."""
        return Cost(self.method, 10 * STREAM * self._walk.matrix.nnz, 64.0 * self._walk.size)

    def leak(self, x: ExtendedFloat) -> float:
        """A bound on the errors in Q."""
        return self._walk.leak

    def solve(
        self, b: ExtendedFloat, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """x = b + x Q, or x = b + Q x."""
        x = b * self._inside
        self._walk.rows.substitute(self._order, x, on_left)
        x[~self._inside] = 0.0
        return x
