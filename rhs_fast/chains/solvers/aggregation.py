"""Solving without Q, by iterated aggregation.

The states are gathered into a few hundred groups. Given the shape of x within each, the chain on
the groups is exact, and elimination solves it however rare its transitions are. One step of Q then
corrects the shapes. Only sums and products of non-negative numbers enter, so every entry keeps its
relative accuracy. The small chain comes from groups.py.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import fits
from rhs_fast._util.threads import blas_limit
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import Cost
from rhs_fast.chains.solvers import grouping
from rhs_fast.chains.solvers.anderson import Iteration
from rhs_fast.chains.solvers.elimination import factor
from rhs_fast.chains.solvers.groups import ENTRY_FLOOR, Groups, GroupsByColumns, GroupsByRows
from rhs_fast.chains.solvers.prediction import (
    MOST_GROUPS,
    PRODUCTS,
    depth,
    group_budget,
    iterative_cost,
)
from rhs_fast.chains.spectral.inverse_iteration import leading_vector
from rhs_fast.chains.transitions.base import Transitions

_REFINEMENTS = 4


class Aggregation:
    """The iterative counterpart of `Elimination`."""

    method = "iterative"

    @staticmethod
    def applies(transitions: Transitions) -> bool:
        """Whether Q can be multiplied a group of rows at a time."""
        return transitions.product_form is not None

    def __init__(self, transitions: Transitions, inside: Bools) -> None:
        assert transitions.product_form is not None
        self._form = transitions.product_form
        self._transitions, self._inside = transitions, inside
        self._states = np.flatnonzero(inside)
        self._factorisation = self._form.factorisation
        self.error, self.products = 0.0, 0
        self._groups: Groups | None = None
        self._labels: Ints | None = None
        self._condition = np.inf
        # The last source, and its solution.
        self._left: tuple[ExtendedFloat, ExtendedFloat] | None = None
        self._rng = np.random.default_rng(0)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_groups": None}

    def cost(self) -> Cost:
        """A prediction for one solve."""
        share = len(self._states) / self._transitions.size
        cost = iterative_cost(self._form.lattice, self._transitions.settings, self._factorisation)
        return cost if self._factorisation else Cost(cost.method, cost.seconds * share, cost.bytes)

    def entry_error(self, x: ExtendedFloat) -> float:
        """`ENTRY_FLOOR` matters only to a solution with a vast range."""
        least = (
            x.log().min() if self._left is None else min(x.log().min(), self._left[0].sum().log())
        )
        return 0.0 if least - x.sum().log() > -500 else 10 * ENTRY_FLOOR

    def solve(
        self, b: ExtendedFloat | None, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """As `Elimination.solve`."""
        if not on_left:
            assert b is not None
            return self._solve_right(b, self._inside if live is None else self._inside & live)
        source = None if b is None else b[self._states]

        def cycle(u: Floats) -> Floats:
            groups = self._grouped()
            matrix, exits = groups.coarse_chain(u)
            if source is None:
                weights = factor(matrix, exits).solve(None, True)
                return groups.step(weights / weights.sum()).log()
            weights = factor(matrix, exits).solve(groups.source_totals(source), True)
            return groups.step(weights, source).log()

        guess = self._first_guess() if self._left is None else self._left[1].log()
        x = ExtendedFloat.exp(self._iterate(cycle, guess, self._states, reuse=True))
        self._left = None if source is None else (source, x)
        return self._spread(x, self._states)

    def quasi_stationary(self) -> ExtendedFloat:
        """The leading left eigenvector, normalised."""
        roundings = []

        def cycle(u: Floats) -> Floats:
            groups = self._grouped()
            weights, rounding = leading_vector(
                *groups.coarse_chain(u), groups.totals(ExtendedFloat.exp(u))
            )
            roundings.append(rounding)
            x = groups.step(weights)
            return (x / x.sum()).log()

        x = ExtendedFloat.exp(self._iterate(cycle, self._first_guess(), self._states, reuse=False))
        self.error += max(roundings)
        return self._spread(x / x.sum(), self._states)

    def _solve_right(self, b: ExtendedFloat, live: Bools) -> ExtendedFloat:
        """h = b + Q h. Given any x = ν + x Q, x·h counts the visits of the reversed chain,
        whose small chain comes from the products that were made for x."""
        if self._left is None:
            self.solve(ExtendedFloat.of(self._inside))
        assert self._left is not None
        (source, x), states, alive = self._left, np.flatnonzero(live), live[self._states]
        prepared: list[Ints] = []  # the labels whose groups are shaped like x

        def cycle(u: Floats) -> Floats:
            groups, h = self._grouped(), ExtendedFloat.zeros(len(x))
            if not prepared or prepared[0] is not groups.labels:
                prepared[:] = [groups.labels]
                groups.prepare_arrivals(x.log())
            h[alive] = ExtendedFloat.exp(u)
            totals = groups.totals(x * h)
            matrix = groups.arrivals(h) * groups.totals(x)[None, :] / totals[:, None]
            exits = groups.totals(source * h) / totals + (totals.mantissa == 0)
            weights = factor(matrix, exits).solve(groups.totals(x * b[self._states]), True)
            h = self._spread(h * (weights / totals)[groups.labels], self._states)
            for _ in range(groups.steps):
                total = h.sum()
                onward = groups.right((h / total).floats())[states] + ENTRY_FLOOR
                h = self._spread(b[states] + total * onward, states)
            return h[states].log()

        return self._spread(
            ExtendedFloat.exp(self._iterate(cycle, np.zeros(len(states)), states, False)), states
        )

    def _iterate(
        self, cycle: Callable[[Floats], Floats], u: Floats, states: Ints, reuse: bool
    ) -> Floats:
        """The fixed point. Where something dies out too slowly, the groups are split along it."""
        lattice, settings = self._form.lattice, self._transitions.settings
        settings.check_cost(self.cost(), f"the iterative method on {len(self._states):,} states")
        # BLAS's sums over a long vector would depend on its threads.
        with settings.bar("products", PRODUCTS) as bar, blas_limit(1):

            def counted(u: Floats) -> Floats:
                bar.advance()
                image, groups = cycle(u), self._grouped()
                self.products, groups.products = self.products + groups.products, 0
                return image

            def noise() -> Floats:
                return grouping.noise(lattice, states, self._rng)

            refinements = 0
            while True:
                known = self._condition if reuse else np.inf
                outcome = Iteration(counted, u, noise, depth(lattice)).run(known)
                if outcome.settled:
                    self.error += outcome.error
                    self._condition = outcome.condition if reuse else self._condition
                    return outcome.point
                slow = np.zeros(self._transitions.size)
                slow[states] = outcome.slow
                self._labels = grouping.refine(self._grouped().labels, slow[self._states])
                u, self._groups, self._condition = outcome.point, None, np.inf
                refinements += 1
                if refinements > _REFINEMENTS or not self._affords(self._labels.max() + 1):
                    if not self._give_up_factors():
                        break
                    refinements = 0
        raise ConvergenceError(
            f"the iterative method cannot vouch for its answer after {self.products} products"
        )

    def _affords(self, groups: int) -> bool:
        """With factors, each group takes a product and a vector."""
        return self._factorisation is None or (
            groups <= MOST_GROUPS
            and fits(8.0 * (groups + 2 * depth(self._form.lattice)) * len(self._states))
        )

    def _give_up_factors(self) -> bool:
        """Change to the general products, which allow finer groups, if there is time and room."""
        settings = self._transitions.settings
        cost = iterative_cost(self._form.lattice, settings)
        if self._factorisation is None:
            return False
        self._labels = None
        if not cost.fits or cost.seconds > settings.seconds_left:
            return False
        self._factorisation = None
        return True

    def _first_guess(self) -> Floats:
        return grouping.first_guess(self._form.lattice, self._form.g, self._states)

    def _grouped(self) -> Groups:
        if self._groups is None:
            if self._labels is None:
                budget = group_budget(self._form.lattice, self._factorisation)
                self._labels = grouping.by_commonest(self._form.lattice, self._states, budget)
            kind = GroupsByColumns if self._factorisation else GroupsByRows
            self._groups = kind(self._transitions, self._states, self._labels)
        return self._groups

    def _spread(self, x: ExtendedFloat, states: Ints) -> ExtendedFloat:
        whole = ExtendedFloat.zeros(self._transitions.size)
        whole[states] = x
        return whole
