"""What a hitting time will cost, taking account of G as well as of the chain's size.

Rare states call for extended floats. For two types, drift and barriers also widen the band.
Elimination learns that from each solution in turn. Here the same plans are made from the visits of
a birth-and-death chain with the same drift, which are known in closed form.
"""

from __future__ import annotations

import math

import numpy as np

from rhs_fast._util.types import Bools, Floats
from rhs_fast.chains.settings import EXTENDED, Cost, Settings
from rhs_fast.chains.solvers.elimination import Layout, underflow_matters
from rhs_fast.chains.solvers.prediction import iterative_cost, lattice_costs
from rhs_fast.chains.solvers.solver import choose
from rhs_fast.chains.transitions import band
from rhs_fast.chains.transitions.factorised.factors import factorise
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.lattice import Lattice

LARGEST_PLANNED = 100_000  # r; a larger chain's cost is scaled from this one's
_SPARE = 1.3  # of the memory, for a band that ends wider than planned
_WIDEST_ITERATED = 500  # range of the logarithms of the visits


def lattice_cost(G: Heuristic, lattice: Lattice, t: int | None, settings: Settings) -> Cost:
    """For a Q that is stored whole, or not at all."""
    cost = choose(lattice_costs(lattice, settings, factorise(G, lattice, t)), settings)
    if cost.method != "elimination" or not cost.fits:
        return cost
    n, r = lattice.n, lattice.r
    types = np.unique(np.linspace(0, n - 1, 8).astype(np.int64))
    g = G.rhs_evaluate((types[:, None] == np.arange(n)).astype(np.float64), t)
    rarity = -r * math.log(g[g > 0].min())  # of the least likely step from a uniform population
    # Several steps may be likelier than one, so the time is between those of the two kinds.
    slowdown = math.sqrt(1 + EXTENDED) if rarity > 1500 else 1
    return Cost(cost.method, cost.seconds * slowdown, 2 * (cost.bytes + 400.0 * lattice.size))


def two_type_cost(
    G: Heuristic, r: int, t: int | None, question: tuple[int, Bools] | None, settings: Settings
) -> Cost:
    """`question` is the first state and the stops, or None for the harder of the two fixations."""
    lattice, planned = Lattice(2, r), min(r, LARGEST_PLANNED)
    g = G.rhs_evaluate(Lattice(2, planned).states() / planned, t)
    ends = np.arange(planned + 1) % planned == 0
    questions = [(1, ends), (planned - 1, ends)] if question is None else [question]
    plans = [_plan(g, start, stops, settings.workers) for start, stops in questions]
    scale, iterative = r / planned, iterative_cost(lattice, settings)
    # A band's width grows as the square root of r without drift, and as r with it.
    drifts = max(first.bytes for first, _, _ in plans) > 48 * planned * band.half_width(planned)
    width = scale if drifts else math.sqrt(scale)

    def scaled(costs: list[Cost]) -> Cost:
        seconds, memory = max(cost.seconds for cost in costs), max(cost.bytes for cost in costs)
        return Cost("elimination", seconds * scale * width**2, memory * scale * width)

    first, whole = scaled([plan[0] for plan in plans]), scaled([plan[1] for plan in plans])
    if choose((first, iterative), settings).method == "elimination":
        return whole
    if settings.method == "iterative" or scale * max(p[2] for p in plans) < _WIDEST_ITERATED:
        return iterative
    return Cost(whole.method, whole.seconds + iterative.seconds, whole.bytes + iterative.bytes)


def _plan(g: Floats, start: int, stops: Bools, workers: int) -> tuple[Cost, Cost, float]:
    """The cost of the first factoring and of all, and the range of the logarithms of the visits.

    Row k of g is G at k members of type 0.
    """
    r = len(g) - 1
    stops = stops.copy()
    stops[[0, r]] |= g[[0, r], [0, 1]] == 0  # a type that is lost for good
    ends, states = np.flatnonzero(stops), np.flatnonzero(~stops)
    below, above = ends[ends < start], ends[ends > start]
    if stops[start]:
        return Cost("elimination", 0.0, 0.0), Cost("elimination", 0.0, 400.0 * r), 0.0
    logs = _log_visits(g, start, below.max(initial=-1), above.min(initial=r + 1))[states]
    fluxes, g = band.Fluxes(logs, np.zeros(len(logs)), logs), g[states]
    (lo, hi), extended = band.first_guess(g, r, states), False
    costs = [Layout(lo, hi).cost(extended, workers)]
    while True:
        if not extended and underflow_matters(fluxes, lo, hi):
            extended = True
        else:
            width, (lo, hi) = hi - lo, fluxes.needed(g, r, states, lo, hi)
            if (hi - lo == width).all():
                break
        costs.append(Layout(lo, hi).cost(extended, workers))
    seconds = sum(cost.seconds for cost in costs) + 2e-6 * r * len(costs)
    # The true visits may be steeper than these, and need extended floats after all.
    doubtful = not extended and underflow_matters(
        band.Fluxes(3 * logs, fluxes.sink, 3 * logs), lo, hi
    )
    seconds *= 2.4 if doubtful else 1
    memory = costs[-1].bytes * (2 if doubtful else 1) * _SPARE + 400.0 * r
    return costs[0], Cost("elimination", seconds, memory), float(np.ptp(logs))


def _log_visits(g: Floats, start: int, left: int, right: int) -> Floats:
    """Green's function, up to a factor, between two stops. A stop off the lattice is never met.

    In the diffusion limit, the odds of a step up are the square of the factor by which G raises
    the odds of type 0. States beyond a stop count as being as common as those beside it.
    """
    r = len(g) - 1
    own = np.clip(np.arange(r + 1), 1, r - 1)
    logs = np.log(np.maximum(g[own], 1e-300))
    slopes = np.clip(2 * (logs[:, 0] - logs[:, 1] - np.log(own / (r - own))), -5, 5)
    weights = slopes.cumsum()[left + 1 : right]
    first, own = start - left - 1, np.arange(len(weights))
    visits = weights.copy()
    if left >= 0:
        visits += np.logaddexp.accumulate(-weights)[np.minimum(own, first)]
    if right <= r:
        visits += np.logaddexp.accumulate(-weights[::-1])[::-1][np.maximum(own, first)]
    return np.pad(visits, (left + 1, r + 1 - right), "edge")
