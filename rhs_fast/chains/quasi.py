"""The quasi-stationary distribution: Q's leading left eigenvector outside the avoided set.

Inverse iteration, x ← x(I - Q)⁻¹, tells apart rates of leaving as small as 1e-30 and 2e-30, which
the eigenvalues 1 - 1e-30 and 1 - 2e-30 do not. It ends when every entry grows by the same factor.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rhs_fast._core.elimination import invert
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools
from rhs_fast.chains import limits
from rhs_fast.chains.distribution import Report
from rhs_fast.chains.estimate import Estimate
from rhs_fast.chains.solver import Solver
from rhs_fast.chains.transitions import Transitions
from rhs_fast.chains.wide import Wide, positive, product

_SETTLED = 2e-14  # how far the entries' growth may differ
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
    x, settled = settle(step, x / x.sum(), 100 + len(states) if small else 20000, is_closed)
    if not settled and small:
        Q = transitions.block(states, states, wide=True)
        power = Q.copy()
        invert(power, transitions.mass(states, ~inside).copy())
        power = product(Q, power, transitions.settings.workers)
        for _ in range(60):
            power = power / power.sum()
            power = product(power, power, transitions.settings.workers)
            x[states] = x[states] @ power
            x, settled = settle(step, x / x.sum(), 2, is_closed)
            if settled:
                break
    if not settled:
        raise ConvergenceError(
            "the quasi-stationary distribution does not settle: two sets of states are left at "
            "nearly the same rate"
        )
    return x


def settle(
    step: Callable[[Wide], Wide],
    x: Wide,
    iterations: int,
    is_closed: Callable[[Bools], bool] = lambda states: False,
) -> tuple[Wide, bool]:
    """The power method from a normalised x, and whether it settled.

    States that only lose ground, and that the settled ones do not lead to, are zero in the limit.
    """
    for _ in range(iterations):
        y = step(x)
        y = y / y.sum()
        growth, live, x = (y / x).floats(), positive(y), y
        steady = np.abs(growth - 1) <= _SETTLED
        fading = live & ~steady
        if not fading.any():
            return x, True
        lost = (growth[fading] < 1).all() and float(x[fading].sum()) < _SETTLED
        if lost and steady.any() and is_closed(steady):
            return x * steady, True
    return x, False
