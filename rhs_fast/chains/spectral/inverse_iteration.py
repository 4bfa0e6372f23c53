"""The leading left eigenvector of a substochastic matrix Q, with every entry accurate relatively.

Inverse iteration, x ← x(I - Q)⁻¹, tells apart rates of leaving as small as 1e-30 and 2e-30, which
the eigenvalues 1 - 1e-30 and 1 - 2e-30 do not. It ends when every entry grows by the same factor.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat, positive, product
from rhs_fast.chains.solvers.elimination import factor

_SETTLED = 2e-14  # how far the entries' growth may differ
_ROUNDING = 1e-15  # of one step

UNSETTLED = (
    "the quasi-stationary distribution does not settle: two sets of states are left at nearly the "
    "same rate"
)


def leading_vector(
    Q: ExtendedFloat,
    exits: ExtendedFloat,
    x: ExtendedFloat,
    is_closed: Callable[[Bools], bool] = lambda states: False,
    workers: int = 1,
) -> tuple[ExtendedFloat, float]:
    """For a dense Q, by powers 1, 2, 4, ... of Q(I - Q)⁻¹, however near the next eigenvalue.

    It also returns the relative error from rounding, which adds up over the steps that x needed.
    Every run rounds alike, so a second one would not show it.
    """
    factored, step = factor(Q, exits), ExtendedFloat.zeros(Q.shape)
    for i in range(len(Q)):
        deadline.check()
        step[i] = factored.solve(Q[i], on_left=True)
    power = step
    for squarings in range(64):
        x = x @ power
        x, settled = settle(lambda x: x @ step, x / x.sum(), 2, is_closed)
        if settled:
            x = (x @ power) @ power  # a small step may still be far from the end
            return x / x.sum(), _ROUNDING * 2.0**squarings
        power = power / power.sum()
        power = product(power, power, workers)
    raise ConvergenceError(UNSETTLED)


def settle(
    step: Callable[[ExtendedFloat], ExtendedFloat],
    x: ExtendedFloat,
    iterations: int,
    is_closed: Callable[[Bools], bool],
    tolerance: float = _SETTLED,
) -> tuple[ExtendedFloat, bool]:
    """The power method from a normalised x, and whether it settled.

    States that only lose ground, and that the settled ones do not lead to, are zero in the limit.
    """
    for _ in range(iterations):
        deadline.check()
        y = step(x)
        y = y / y.sum()
        growth, live, x = (y / x).floats(), positive(y), y
        steady = np.abs(growth - 1) <= tolerance
        fading = live & ~steady
        if not fading.any():
            return x, True
        lost = (growth[fading] < 1).all() and float(x[fading].sum()) < tolerance
        if lost and steady.any() and is_closed(steady):
            return x * steady, True
    return x, False
