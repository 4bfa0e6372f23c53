"""Runs of evolution strategies and annealing on strings."""

from __future__ import annotations

from typing import Any

import numpy as np

from rhs_fast.heuristics.contest import Contesting
from rhs_fast.populations.sets import Contains, Optimum
from rhs_fast.simulation.ledger import Ledger
from rhs_fast.simulation.on_strings import OnStrings
from rhs_fast.simulation.plan import Plan

_LOOKAHEAD = 1 << 16  # temperatures handed to the engine at a time


class OnContest(OnStrings):
    """The one member of the population is a set of parents, and the state holds their strings."""

    def __init__(self, plan: Plan, contest: Contesting) -> None:
        self.plan, self.temperature = plan, contest.temperature
        super().__init__(plan, contest)
        self.in_python = False  # survival needs the fitness, so the engine calls for it

    def _list(self, leaf: Any) -> np.ndarray | float:
        if isinstance(leaf, Optimum) and self.temperature is not None:  # annealing minimises
            leaf = Contains(self.plan.G.optima, 1)
        return super()._list(leaf)

    def advance(self, engine: Any, ledger: Ledger, begin: int, end: int) -> None:
        while begin < end and ledger.hit.min() < 0:
            reach = end
            if callable(self.temperature):
                reach, first = min(end, begin + min(64 + begin, _LOOKAHEAD)), max(begin - 1, 0)
                engine.breeder.follow([self.temperature(t) for t in range(first, reach - 1)], first)
            try:
                engine.advance(begin, reach)
            except ValueError:
                if engine.breeder.error is None:
                    raise
                raise engine.breeder.error from None
            begin = reach
