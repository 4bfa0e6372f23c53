"""Solving a large sparse walk, by aggregation at several levels.

Each state joins the one that it most likely moves to, so a group is a basin, crossed in a few
moves. The groups make a smaller sparse chain, whose own basins are the next level, and so on until
elimination takes over. Waiting in a state costs nothing, because sweeps divide by the chance of
leaving it. It works in extended floats and never subtracts, so the walk may be at any temperature.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from rhs_fast._core.chains.sparse_walk import Edges
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat, positive
from rhs_fast.chains.settings import Cost
from rhs_fast.chains.solvers.anderson import Iteration
from rhs_fast.chains.solvers.elimination import factor
from rhs_fast.chains.solvers.prediction import DEPTH, PRODUCTS
from rhs_fast.chains.spectral.inverse_iteration import UNSETTLED, settle
from rhs_fast.chains.transitions.base import Transitions

_COARSEST = 200  # states
_SETTLING = 40  # cycles, at most, in which the groups are still chosen afresh
_NEAR = 7  # a change in the logarithms below which they are no longer
_STEEP = 30  # a range of logarithms over which an excess would take long to drain
_FROZEN = 100  # a range over which basins may be far from their true ratios


class AggregationLevel:
    """A chain given by the edges that enter each state, and each state's exit."""

    def __init__(self, edges: Edges, exits: ExtendedFloat) -> None:
        self.edges = edges
        self.set_exits(exits)
        self.labels = self._members = np.arange(edges.size)
        self._coarse: AggregationLevel | None = None

    def regroup(self) -> None:
        """Forget the groups below the first level: they depend on the solution."""
        if self._coarse is not None:
            self._coarse._coarse = None

    def improve(
        self, b: ExtendedFloat | None, x: ExtendedFloat, rough: bool, repeats: int = 1
    ) -> ExtendedFloat:
        """A better solution of x = b + x Q, or with no b, of x = x Q.

        A `rough` cycle only gets orders of magnitude right, but does so from any distance.
        """
        edges = self.edges
        if edges.size <= _COARSEST:
            matrix = ExtendedFloat.zeros((edges.size, edges.size))
            owners = np.repeat(np.arange(edges.size), np.diff(edges.offsets))
            matrix[edges.ends, owners] = edges.weights
            x = factor(matrix, self.exits).solve(b, True)
            return x if b is not None else x / x.sum()
        coarse, source = (
            self._coarse or self._group(x),
            ExtendedFloat.zeros(edges.size) if b is None else b,
        )
        count, labels = coarse.edges.size, self.labels
        for _ in range(1 if rough else repeats):
            x = x if rough else self._swept(source, x, 2)
            totals = x.sum_by(labels, count)
            shapes = x / totals[labels]
            self._lump(shapes, coarse)
            leaving = coarse._leaving
            cheap = 3 * len(coarse.edges.ends) < len(edges.ends)
            totals = coarse.improve(
                None if b is None else b.sum_by(labels, count), totals, rough, 1 + cheap
            )
            x = shapes * totals[labels]
        if rough:
            return self._refilled(source, x, totals * leaving, coarse)
        return self._swept(source, x, 2)

    def retraced(self, b: ExtendedFloat | None, x: ExtendedFloat) -> ExtendedFloat:
        """A cycle in which each state joins the one from which most of its visits come.

        Traffic over a rim that soon returns ties the totals of basins together, so that an error in
        their ratio shrinks only by a constant factor a cycle. In these groups it does not.
        """
        if self.edges.size <= _COARSEST:
            return self.improve(b, x, False)
        source = ExtendedFloat.zeros(len(x)) if b is None else b
        x = self._swept(source, x, 6)
        level = copy.copy(self)
        coarse = level._join(self._suppliers(source, x), x)
        count, labels = coarse.edges.size, level.labels
        totals = x.sum_by(labels, count)
        shapes = x / totals[labels]
        level._lump(shapes, coarse)
        totals = coarse.retraced(None if b is None else b.sum_by(labels, count), totals)
        return self._swept(source, shapes * totals[labels], 2)

    def _suppliers(self, source: ExtendedFloat, x: ExtendedFloat) -> Ints:
        """The state from which most of each one's visits come, or -1 for the source."""
        edges, degrees = self.edges, np.diff(self.edges.offsets)
        flows = edges.weights.log()
        flows += x.log()[edges.ends]
        largest, fed = source.log(), np.flatnonzero(degrees)
        largest[fed] = np.maximum(largest[fed], np.maximum.reduceat(flows, edges.offsets[fed]))
        chosen = np.flatnonzero(flows == np.repeat(largest, degrees))
        suppliers = np.full(edges.size, -1)
        suppliers[np.searchsorted(edges.offsets, chosen, side="right") - 1] = edges.ends[chosen]
        return suppliers

    def _refilled(
        self,
        source: ExtendedFloat,
        x: ExtendedFloat,
        arrivals: ExtendedFloat,
        coarse: AggregationLevel,
    ) -> ExtendedFloat:
        """Two things are otherwise corrected by only a constant factor a cycle.

        One is a deficit at the bottom of a basin, which traffic over its rim hides. So the bottom
        is raised until what escapes from it nearly matches what arrives. The other is an excess
        anywhere else. So all that is emptied, and filled again from the bottoms.
        """
        bottoms, basins = self._bottoms, self.labels[self._bottoms]
        own = self._swept(
            ExtendedFloat.zeros(len(x)), ExtendedFloat.of(bottoms), 6, bottoms, self.labels
        )
        self._lump(own, coarse)
        escapes = coarse._leaving[basins]
        logs = x.log()
        x[bottoms] = x[bottoms] + arrivals[basins] / escapes * (1e-3 * positive(escapes))
        x[~bottoms] = ExtendedFloat.exp(logs.min() - np.ptp(logs) - 50)
        return self._swept(source, x, 6, bottoms)

    def _swept(
        self,
        source: ExtendedFloat,
        x: ExtendedFloat,
        sweeps: int,
        held: Bools | None = None,
        walls: Ints | None = None,
    ) -> ExtendedFloat:
        x = x.copy()
        for sweep in range(sweeps):
            self.edges.sweep(source, self._leaving, x, sweep % 2 == 1, held, walls)
        return x

    def _lump(self, shapes: ExtendedFloat, coarse: AggregationLevel) -> None:
        self.edges.lump(shapes, self.labels, self._members, coarse.edges)
        coarse.set_exits((shapes * self.exits).sum_by(self.labels, coarse.edges.size))

    def set_exits(self, exits: ExtendedFloat) -> None:
        """Also after the edges' weights have changed."""
        self.exits, self._leaving = exits, exits.copy()
        self.edges.scatter(None, self._leaving)

    def _group(self, x: ExtendedFloat) -> AggregationLevel:
        """By basins. The states that most likely exit go together, and have no bottom."""
        successors = self.edges.likeliest(self.exits)
        leaves, coarse = successors < 0, self._join(successors, x)
        for _ in range(int(np.bincount(self.labels).max()).bit_length()):
            successors = successors[successors]
        bottoms = successors[np.unique(self.labels, return_index=True)[1]]
        self._bottoms = np.zeros(len(x), bool)
        self._bottoms[bottoms] = ~leaves[bottoms]
        return coarse

    def _join(self, partners: Ints, x: ExtendedFloat) -> AggregationLevel:
        """Group each state with its partner. Those that have -1 are given the first of them."""
        from scipy.sparse import csgraph, csr_array

        size, alone = len(partners), partners < 0
        partners[alone] = alone.argmax()
        pointers = csr_array((np.ones(size), partners, np.arange(size + 1)), shape=(size, size))
        count, labels = csgraph.connected_components(pointers, connection="weak")
        self.labels = labels.astype(np.int64)
        self._members = np.argsort(self.labels, kind="stable")
        total = self.edges.lump(x, self.labels, self._members, None)
        edges = Edges(
            np.zeros(count + 1, np.int64), np.empty(total, np.int32), ExtendedFloat.zeros(total)
        )
        self._coarse = AggregationLevel(edges, ExtendedFloat.zeros(count))
        return self._coarse


def multilevel_cost(size: float, entries: float) -> Cost:
    """A prediction for one solve, with that many states and moves."""
    seconds = PRODUCTS * (2.5e-8 * entries + 3e-7 * size + 5e-3)
    return Cost("iterative", seconds, 90.0 * entries + 8 * size * (2 * DEPTH + 40))


class Multilevel:
    """The iterative counterpart of `Elimination` for a sparse walk."""

    method = "iterative"

    @staticmethod
    def applies(transitions: Transitions) -> bool:
        """Whether Q can list its moves."""
        return transitions.sparse_form is not None

    def __init__(self, transitions: Transitions, inside: Bools) -> None:
        assert transitions.sparse_form is not None
        self._form = transitions.sparse_form
        self._transitions, self._inside = transitions, inside
        self._states = np.flatnonzero(inside)
        self.error, self.products = 0.0, 0
        self._level: AggregationLevel | None = None
        self._condition = np.inf
        # The last source, and its solution.
        self._left: tuple[ExtendedFloat, ExtendedFloat] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_level": None}

    def cost(self) -> Cost:
        """A prediction for one solve."""
        return multilevel_cost(self._transitions.size, self._form.move_count)

    def entry_error(self, x: ExtendedFloat) -> float:
        """As `Elimination.entry_error`."""
        return self._transitions.entry_error

    def solve(
        self, b: ExtendedFloat | None, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """As `Elimination.solve`."""
        whole, states = ExtendedFloat.zeros(self._transitions.size), self._states
        if not on_left:
            assert b is not None
            states = np.flatnonzero(self._inside if live is None else self._inside & live)
            whole[states] = self._solve_right(b[states], states)
            return whole
        if self._level is None:
            self._transitions.settings.check_cost(
                self.cost(), f"the iterative method on {len(states):,} states"
            )
            exits = self._transitions.mass(states, ~self._inside)
            self._level = AggregationLevel(self._form.edges(states, entering=True), exits)
        source = None if b is None else b[states]
        if self._left is not None and np.ptp(self._left[1][states].log()) < _STEEP:
            guess = self._left[1][states]
        else:
            law = None if b is None else self._balanced(states)
            guess, self._condition = (
                ExtendedFloat.of(np.ones(len(states))) if law is None else law,
                np.inf,
            )
        whole[states], self._condition = self._iterate(self._level, source, guess, self._condition)
        self._left = None if b is None else (b, whole)
        return whole

    def quasi_stationary(self) -> ExtendedFloat:
        """By inverse iteration from two starts.

        Wells that are left at the same rate keep whatever shares they are given, so a small step
        proves nothing. The second start gives every state, and so every well, another share.
        """
        before, states = self.error, self._states

        def limit(x: ExtendedFloat) -> ExtendedFloat:
            x, settled = settle(self.solve, x / x.sum(), 500, lambda states: False, 1e-10)
            if not settled:
                raise ConvergenceError(UNSETTLED)
            return x

        x = limit(ExtendedFloat.of(self._inside))
        again = limit(x * np.random.default_rng(0).uniform(0.5, 1.5, len(x)))
        if np.abs((again[states] / x[states]).log()).max() > 1e-8:
            raise ConvergenceError(UNSETTLED)
        self.error = before + 1e-8
        return x

    def _balanced(self, states: Ints) -> ExtendedFloat | None:
        """Within a basin, visits are nearly in proportion to a reversible walk's stationary law."""
        law = self._transitions.reversible_law(self._inside)
        return None if law is None or not positive(law[states]).all() else law[states]

    def _solve_right(self, b: ExtendedFloat, states: Ints) -> ExtendedFloat:
        """Given any x = ν + x Q, the product x·h counts the visits of the reversed walk."""
        if self._left is None:
            self.solve(ExtendedFloat.of(self._inside))
        assert self._left is not None
        source, x = (vector[states] for vector in self._left)
        edges = self._form.edges(states, entering=False)
        owners = np.repeat(np.arange(len(states)), np.diff(edges.offsets))
        edges = Edges(edges.offsets, edges.ends, edges.weights * x[owners] / x[edges.ends])
        law = self._balanced(states)
        guess = x if law is None else x * x / law  # the reversed walk's own balance
        return self._iterate(AggregationLevel(edges, source / x), x * b, guess, np.inf)[0] / x

    def _iterate(
        self, level: AggregationLevel, b: ExtendedFloat | None, x: ExtendedFloat, condition: float
    ) -> tuple[ExtendedFloat, float]:
        rng = np.random.default_rng(0)
        with self._transitions.settings.bar("cycles", PRODUCTS) as bar:

            def improve(x: ExtendedFloat, rough: bool = False) -> ExtendedFloat:
                self.products += 1
                bar.advance()
                x = level.improve(b, x, rough)
                return x if b is not None else x / x.sum()

            def noise() -> Floats:
                """Each group moves as one, since that is the slow way to be wrong."""
                return rng.uniform(-1, 1, len(x))[level.labels]

            for _ in range(_SETTLING):
                if condition == np.inf:
                    level.regroup()
                before, x = x, improve(x, bool(np.ptp(x.log()) > _STEEP))
                if np.abs((x / before).log()).max() < _NEAR:
                    break
            for _ in range(_SETTLING if np.ptp(x.log()) > _FROZEN else 0):
                self.products += 1
                level.regroup()
                before, x = x, level.retraced(b, x)
                x = x if b is not None else x / x.sum()
                if np.abs((x / before).log()).max() < _NEAR / 3:
                    break
            for _ in range(3):
                # Logarithms are taken from a nearby point, or their size would cost digits.
                def cycle(u: Floats, base: ExtendedFloat = x) -> Floats:
                    return (improve(base * ExtendedFloat.exp(u)) / base).log()

                outcome = Iteration(cycle, np.zeros(len(x)), noise, DEPTH).run(condition, 1e-12)
                x = x * ExtendedFloat.exp(outcome.point)
                if outcome.settled:
                    self.error += outcome.error
                    return x, outcome.condition
                level.regroup()
        raise ConvergenceError(
            f"the iterative method cannot vouch for its answer after {self.products} cycles"
        )
