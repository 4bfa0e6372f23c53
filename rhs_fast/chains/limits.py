"""Where a chain settles (§4.2): its stationary distribution π, or π_ν from a start ν."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rhs_fast._util.types import Bools
from rhs_fast.chains.distribution import Report
from rhs_fast.chains.estimate import Estimate
from rhs_fast.chains.solver import Solver
from rhs_fast.chains.transitions import Transitions
from rhs_fast.chains.wide import Wide, positive


def stationary(
    transitions: Transitions,
    start: Estimate | None,
    stops: Bools | None = None,
    exactly: bool = False,
) -> tuple[Estimate, Report, Callable[[], Estimate]]:
    """π_ν: each closed class's own law, weighted by the chance of ending in that class.

    With `stops`, it is given that the chain never meets one. With the law comes a way
    to find it again `exactly`, by elimination wherever that is possible.
    """
    engines: list[Any] = []

    def solver(inside: Bools) -> Solver:
        made = Solver(transitions, inside)
        if exactly:
            made.fall_back()
        engines.append(made)
        return made

    closed = transitions.structure.closed
    count, recurrent = closed.max() + 1, closed >= 0
    weights = Estimate(Wide.of(np.ones(1)))
    if count > 1:
        assert start is not None
        weights = _endings(
            transitions, start, np.zeros_like(recurrent) if stops is None else stops, solver
        )
    sizes = np.bincount(closed[recurrent])
    law = Estimate(Wide.of(recurrent & (sizes[closed] == 1)))
    for label in np.flatnonzero((sizes > 1) & positive(weights.value)):
        inside = closed == label
        balanced = (
            transitions.reversible_law(inside) if transitions.settings.method == "auto" else None
        )
        law += solver(inside).stationary() if balanced is None else Estimate(balanced)
    law = law * weights[np.maximum(closed, 0)]
    report = Report.of(*(made.engine for made in engines)) if engines else Report("balance")
    return law, report, partial(_stationary_exactly, transitions, start)


def _stationary_exactly(transitions: Transitions, start: Estimate | None) -> Estimate:
    return stationary(transitions, start, exactly=True)[0]


def _endings(
    transitions: Transitions, start: Estimate, stops: Bools, solver: Callable[[Bools], Solver]
) -> Estimate:
    """The chance of ending in each closed class: what starts there, and what the visits send."""
    closed = transitions.structure.closed
    trapped = transitions.structure.trapped(stops)
    reached = transitions.structure.reachable(positive(start.value), stops) & ~stops
    inside, ends = reached & ~trapped, np.flatnonzero(reached & trapped)
    arrivals = start[ends]
    if len(np.unique(closed[ends])) == 1:
        arrivals = Estimate(Wide.of(np.ones(len(ends))))
    elif inside.any():
        visits = solver(inside).total(start * Estimate(Wide.of(inside)))
        doubt = None
        if visits.doubt is not None:
            doubt = transitions.flux(visits.doubt, ends) + visits.value.sum() * transitions.leak
        arrivals += Estimate(transitions.flux(visits.value, ends), doubt)
    count = closed.max() + 1
    doubt = arrivals.doubt
    if doubt is not None:
        doubt = (doubt * np.ones(len(ends))).sum_by(closed[ends], count)
    weights = Estimate(arrivals.value.sum_by(closed[ends], count), doubt)
    return weights / weights.sum()


def limit_from(transitions: Transitions, start: Estimate) -> Estimate | None:
    """The stationary law from that start, if it is certain."""
    law = stationary(transitions, start)[0]
    return law if law.is_certain(1e-290) else None
