"""Solving without Q, by iterated aggregation.

The states are gathered into a few hundred groups. Given the shape of x within each, the chain on
the groups is exact, and elimination solves it however rare its transitions are. One step of Q then
corrects the shapes. Only sums and products of non-negative numbers enter, so every entry keeps its
relative accuracy, and all the rows of the small chain together cost one product.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import Cost
from rhs_fast.chains.solvers import grouping
from rhs_fast.chains.solvers.anderson import Iteration
from rhs_fast.chains.solvers.elimination import factor
from rhs_fast.chains.solvers.prediction import DEPTH, PRODUCTS, STORED, iterative_cost
from rhs_fast.chains.spectral.inverse_iteration import leading_vector
from rhs_fast.chains.transitions.base import ProductForm, Transitions

#: Every step is given this much probability, which covers what a product loses to underflow.
_ENTRY_FLOOR = 1e-290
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
        self.error, self.products = 0.0, 0
        self._groups: _Groups | None = None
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
        cost = iterative_cost(self._form.lattice, self._transitions.settings)
        return Cost(cost.method, cost.seconds * share, cost.bytes)

    def entry_error(self, x: ExtendedFloat) -> float:
        """`_ENTRY_FLOOR` matters only to a solution with a vast range."""
        least = (
            x.log().min() if self._left is None else min(x.log().min(), self._left[0].sum().log())
        )
        return 0.0 if least - x.sum().log() > -500 else 10 * _ENTRY_FLOOR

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
            weights = factor(matrix, exits).solve(groups.totals(source), True)
            return (source + groups.step(weights)).log()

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
        prepared: list[_Groups] = []

        def cycle(u: Floats) -> Floats:
            groups, h = self._grouped(), ExtendedFloat.zeros(len(x))
            if groups not in prepared:
                prepared[:] = [groups]
                groups.coarse_chain(x.log())
                self.products += 1
            h[alive] = ExtendedFloat.exp(u)
            totals = groups.totals(x * h)
            matrix = groups.arrivals(h) * groups.totals(x)[None, :] / totals[:, None]
            exits = groups.totals(source * h) / totals + (totals.mantissa == 0)
            weights = factor(matrix, exits).solve(groups.totals(x * b[self._states]), True)
            h = self._spread(h * (weights / totals)[groups.labels], self._states)
            onward = groups.products.right((h / h.sum()).floats())[states] + _ENTRY_FLOOR
            return (b[states] + h.sum() * onward).log()

        return self._spread(
            ExtendedFloat.exp(self._iterate(cycle, np.zeros(len(states)), states, False)), states
        )

    def _iterate(
        self, cycle: Callable[[Floats], Floats], u: Floats, states: Ints, reuse: bool
    ) -> Floats:
        """The fixed point. Where something dies out too slowly, the groups are split along it."""
        lattice, settings = self._form.lattice, self._transitions.settings
        settings.check_cost(self.cost(), f"the iterative method on {len(self._states):,} states")
        with settings.bar("products", PRODUCTS) as bar:

            def counted(u: Floats) -> Floats:
                self.products += 1
                bar.advance()
                return cycle(u)

            def noise() -> Floats:
                return grouping.noise(lattice, states, self._rng)

            for _ in range(_REFINEMENTS + 1):
                known = self._condition if reuse else np.inf
                outcome = Iteration(counted, u, noise, DEPTH).run(known)
                if outcome.settled:
                    self.error += outcome.error
                    self._condition = outcome.condition if reuse else self._condition
                    return outcome.point
                slow = np.zeros(self._transitions.size)
                slow[states] = outcome.slow
                self._labels = grouping.refine(self._grouped().labels, slow[self._states])
                u, self._groups, self._condition = outcome.point, None, np.inf
        raise ConvergenceError(
            f"the iterative method cannot vouch for its answer after {self.products} products"
        )

    def _first_guess(self) -> Floats:
        return grouping.first_guess(self._form.lattice, self._form.g, self._states)

    def _grouped(self) -> _Groups:
        if self._groups is None:
            if self._labels is None:
                self._labels = grouping.by_commonest(self._form.lattice, self._states)
            self._groups = _Groups(self._form, self._states, self._labels)
        return self._groups

    def _spread(self, x: ExtendedFloat, states: Ints) -> ExtendedFloat:
        whole = ExtendedFloat.zeros(self._transitions.size)
        whole[states] = x
        return whole


class _Groups:
    """A partition of some states, and the law that follows from each part's present shape."""

    def __init__(self, form: ProductForm, states: Ints, labels: Ints) -> None:
        self._states, self._size, self.labels = states, form.lattice.size, labels
        self._sizes = np.bincount(labels)
        self._count = len(self._sizes)
        members = np.split(states[np.argsort(labels, kind="stable")], self._sizes.cumsum()[:-1])
        self.products = form.grouped_products(members)
        self._columns = np.full(self._size, self._count)  # the last label is the outside
        self._columns[states] = labels
        self._shapes = np.zeros(self._size)
        stored = self._count * self._size <= STORED
        self._images = np.empty((self._count, self._size)) if stored else None

    def totals(self, x: ExtendedFloat) -> ExtendedFloat:
        """The sum over each group."""
        return x.sum_by(self.labels, self._count)

    def coarse_chain(self, u: Floats) -> tuple[ExtendedFloat, ExtendedFloat]:
        """The transitions between the groups and their exits, if they are shaped like exp(u)."""
        tops = np.full(self._count, -np.inf)
        np.maximum.at(tops, self.labels, u)
        shapes = np.exp(u - tops[self.labels])
        self._shapes[self._states] = shapes / np.bincount(self.labels, shapes)[self.labels]
        rows = np.empty((self._count, self._count + 1))
        for k, image in enumerate(self.products.images(self._shapes)):
            rows[k] = np.bincount(self._columns, image, self._count + 1)
            if self._images is not None:
                self._images[k] = image
        rows += _ENTRY_FLOOR * np.append(self._sizes, self._size - len(self._states))
        return ExtendedFloat.of(rows[:, :-1]), ExtendedFloat.of(rows[:, -1])

    def step(self, weights: ExtendedFloat) -> ExtendedFloat:
        """x Q on the states, where x has those shapes and these totals."""
        total = weights.sum()
        shares = (weights / total).floats()
        if self._images is not None:
            x = shares @ self._images
        else:
            x = self.products.left(self._shapes * np.append(shares, 0)[self._columns])
        return total * (x[self._states] + _ENTRY_FLOOR)

    def arrivals(self, h: ExtendedFloat) -> ExtendedFloat:
        """Entry I, J is the sum over group I of h times the law that follows group J."""
        totals, weights = self.totals(h), np.zeros(self._size)
        weights[self._states] = (h / totals[self.labels]).floats()
        images: Iterable[Floats] = (
            self.products.images(self._shapes) if self._images is None else self._images
        )
        sums = [np.bincount(self._columns, y * weights, self._count + 1)[:-1] for y in images]
        return totals[:, None] * (np.array(sums).T + _ENTRY_FLOOR)
