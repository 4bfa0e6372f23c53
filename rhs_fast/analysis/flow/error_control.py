"""The limit of one particular start, in spite of the errors of leaps.

Those errors matter if the flow runs near the edge of a basin, or conserves something. So a flow is
followed generation by generation where that is quick. Otherwise it is followed several times, with
errors far larger than the true ones added on purpose, on all sides. If the ends differ, the leaps
are given up after all, or made ever more accurate.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats
from rhs_fast.analysis.flow.integrator import TOLERANCE, ExponentialIntegrator
from rhs_fast.analysis.flow.limit import iteration_budget, largest_change, limit
from rhs_fast.analysis.flow.local import EPSILON, FLOOR, cost_of
from rhs_fast.heuristics.base import Heuristic

_TOLERANCES = (TOLERANCE, 3e-3, 1e-4)
_NEGLIGIBLE = 1e-13  # a relative error, over all the leaps of a flow
_QUICK = 1e8  # nanoseconds
_LONGEST_FLOW = 1e13  # generations, over which rounding adds up to more than any leap's error


class UnresolvedError(ConvergenceError):
    """The flow may well have a limit, but rounding or the error of leaps would decide which."""


def accurate_limit(G: Heuristic, start: Floats) -> Floats:
    """Where the flow from `start` itself ends. Raises ConvergenceError if that is not known."""
    first = ExponentialIntegrator(G)
    end = limit(G, start, integrator=first)
    if first.error < _NEGLIGIBLE:
        return end
    if first.origin is not None and (first.origin[start > 0] > FLOOR).all():
        start = first.origin  # up to there the flow was exact
    noise = 1e-10 + min(100 * EPSILON * first.generations, 1e-6)

    def agree(a: Floats, b: Floats) -> bool:
        return largest_change(a, b, first.trusted) < noise

    if first.generations * cost_of(G) < _QUICK and (walked := _without_leaps(G, start)) is not None:
        return end if agree(end, walked) else walked  # a last leap gets nearer than steps do
    for tolerance in _TOLERANCES:
        with suppress(ConvergenceError):
            if tolerance < TOLERANCE:
                end = limit(G, start, integrator=ExponentialIntegrator(G, tolerance))
            others = (x for x in _pushed_ends(G, start, tolerance) if not agree(x, end))
            if (other := next(others, None)) is None:
                return end
            if first.generations > _LONGEST_FLOW:
                break
            if _on_one_continuum(G, end, other) and all(
                _on_one_continuum(G, end, x) for x in others
            ):
                a, b = (
                    limit(G, start, integrator=ExponentialIntegrator(G, tolerance, bias=s))
                    for s in (1, -1)
                )
                if agree(a, b):
                    return a
        if first.generations > _LONGEST_FLOW:
            break
        within_reach = tolerance == TOLERANCE and first.generations < 100 * iteration_budget(G)
        if within_reach and (walked := _without_leaps(G, start)) is not None:
            return walked
    raise UnresolvedError(
        "the flow is too slow to follow generation by generation, and small errors on the way "
        "change its limit: the start is at the edge of a basin, the limit is one of a continuum, "
        "or some type moves by less than rounding in each generation"
    )


def _without_leaps(G: Heuristic, start: Floats) -> Floats | None:
    with suppress(ConvergenceError):
        return limit(G, start, integrator=ExponentialIntegrator(G, tolerance=0))
    return None


def _pushed_ends(G: Heuristic, start: Floats, tolerance: float) -> Iterator[Floats]:
    """The three pushes sum to 0, so one of them leads across any edge that is near."""
    pushes = np.random.default_rng(0).uniform(-1, 1, (3, G.n))
    for push in pushes - pushes.mean(axis=0):
        yield limit(G, start, integrator=ExponentialIntegrator(G, tolerance, push))


def _on_one_continuum(G: Heuristic, a: Floats, b: Floats) -> bool:
    """Whether the flow from between two limits stays there. At an edge it would go to one."""
    middle = 0.4 * a + 0.6 * b
    return bool(abs(limit(G, middle) - middle).max() <= abs(a - b).max() / 4)
