"""Sums over all time for a walk that never returns to a state that it has left, as a climber's.

In topological order I - Q is triangular, so elimination fills nothing in: it is one pass over the
moves, in extended floats, with each pivot the sum of its row's moves.
"""

from __future__ import annotations

from rhs_fast._util.types import Bools
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import STREAM, Cost
from rhs_fast.chains.transitions.base import Transitions


class Substitution:
    """As `Elimination`, on a set that holds no closed class."""

    method, error, products = "elimination", 0.0, 0

    @staticmethod
    def applies(transitions: Transitions) -> bool:
        """Whether Q can list its moves, and they have no cycle."""
        return transitions.sparse_form is not None and transitions.order is not None

    def __init__(self, transitions: Transitions, inside: Bools) -> None:
        form, order = transitions.sparse_form, transitions.order
        assert form is not None
        assert order is not None
        self._transitions, self._form = transitions, form
        self._inside, self._order = inside, order[inside[order]]

    def cost(self) -> Cost:
        """Of one solution."""
        return Cost(self.method, 10 * STREAM * self._form.move_count, 64.0 * self._transitions.size)

    def entry_error(self, x: ExtendedFloat) -> float:
        """A bound on the errors in Q."""
        return self._transitions.entry_error

    def solve(
        self, b: ExtendedFloat | None, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """x = b + x Q, or x = b + Q x."""
        assert b is not None
        x = b * self._inside
        self._form.substitute(self._order, x, on_left)
        x[~self._inside] = 0.0
        return x
