"""The quasi-stationary distribution: the limit of the law, given that a set has been avoided."""

from __future__ import annotations

from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools
from rhs_fast.chains import limits
from rhs_fast.chains.distribution import Report
from rhs_fast.chains.estimate import Estimate
from rhs_fast.chains.perron import UNSETTLED, leading_vector, settle
from rhs_fast.chains.solver import Solver
from rhs_fast.chains.transitions import Transitions
from rhs_fast.chains.wide import Wide, positive

_LARGEST_SQUARED = 2500  # states


def quasi_stationary(
    transitions: Transitions, start: Wide, stops: Bools
) -> tuple[Estimate, Report, float]:
    """The law, how it was found, and its probability of reaching a stop in one generation."""
    structure, start = transitions.structure, start * ~stops
    inside = structure.reachable(positive(start), stops) & ~stops
    if (inside & structure.trapped(stops)).any():
        return *limits.stationary(transitions, Estimate(start), stops)[:2], 0.0
    if structure.longest_walk(inside) < np.inf:
        raise ValueError("from this start the chain cannot stay out of `avoid`")
    solver = Solver(transitions, inside)

    def find(engine: Any) -> Wide:
        if engine.method == "iterative":
            return engine.quasi_stationary()
        return _by_elimination(transitions, engine, inside, start)

    law = solver.run(find)
    states = np.flatnonzero(inside)
    decay = law[states] @ transitions.mass(states, stops)
    doubt = None
    if leak := solver.engine.leak(law[positive(law)]):
        doubt = solver.solve(Wide.of(leak * inside)) * positive(law) * 1e6
    return Estimate(law, doubt), Report.of(solver.engine), float(decay)


def _by_elimination(transitions: Transitions, engine: Any, inside: Bools, start: Wide) -> Wide:
    def step(x: Wide) -> Wide:
        y = engine.solve(x)
        if float(y.sum()) > 3:
            return y
        return transitions.left(y) * inside  # where little survives, Q separates and Z does not

    def is_closed(states: Bools) -> bool:
        return not (transitions.structure.reachable(states, ~inside) & inside & ~states).any()

    states = np.flatnonzero(inside)
    small = len(states) <= _LARGEST_SQUARED
    x = engine.solve(start / start.sum())
    x, settled = settle(step, x / x.sum(), 20 + len(states) // 2 if small else 20000, is_closed)
    if settled:
        return x
    if not small:
        raise ConvergenceError(UNSETTLED)

    def is_closed_within(chosen: Bools) -> bool:
        whole = np.zeros_like(inside)
        whole[states] = chosen
        return is_closed(whole)

    Q, exits = transitions.block(states, states, wide=True), transitions.mass(states, ~inside)
    x[states] = leading_vector(Q, exits, x[states], is_closed_within, transitions.settings.workers)
    return x
