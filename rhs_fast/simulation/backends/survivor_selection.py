"""Runs of evolution strategies and annealing on strings."""

from __future__ import annotations

from typing import Any

import numpy as np

from rhs_fast._util.checks import finite_array
from rhs_fast._util.types import Digits, Floats
from rhs_fast.heuristics.searches.survivor_selection import SurvivorSelection
from rhs_fast.landscapes.landscape import FunctionLandscape
from rhs_fast.populations.sets import Contains, Optimum
from rhs_fast.simulation.backends.buffers import RunBuffers
from rhs_fast.simulation.backends.strings import DIGITS_PER_CALL, OnStrings
from rhs_fast.simulation.plan import Plan


class OnContest(OnStrings):
    """The one member of the population is a set of parents, and the state holds their strings."""

    def __init__(self, plan: Plan, contest: SurvivorSelection) -> None:
        self.plan, self.temperature = plan, contest.temperature
        super().__init__(plan, contest)

    def _list(self, leaf: Any) -> np.ndarray | float:
        if isinstance(leaf, Optimum) and self.temperature is not None:  # annealing minimises
            leaf = Contains(self.plan.G.optima, 1)
        return super()._list(leaf)

    def advance(self, engine: Any, ledger: RunBuffers, begin: int, end: int) -> None:
        while begin < end and ledger.hit.min() < 0:
            reach = end
            if callable(self.temperature) and end > 1:
                t = max(begin - 1, 0)
                temperatures = self.temperature(t, end - 1 - t)
                engine.breeder.follow(temperatures, t)
                reach = t + 1 + len(temperatures)
            if self.in_python:
                self._advance_together(engine, ledger, begin, reach)
            else:
                engine.advance(begin, reach)
            begin = reach

    def _advance_together(self, engine: Any, ledger: RunBuffers, begin: int, end: int) -> None:
        """One call of a fitness in Python serves the strings of many replicates."""
        contest, landscape = engine.breeder, self.landscape
        count = max(1, DIGITS_PER_CALL // (contest.brood * landscape.length))
        wide, evaluate = False, self._evaluate
        if type(landscape) is FunctionLandscape:
            wide, evaluate = True, landscape._call
        if not begin:
            super().advance(engine, ledger, 0, 1)
        running = ledger.running()
        for t in range(max(begin, 1), end):
            if self.plan.target is not None and not len(running := ledger.running()):
                return
            for first in range(0, len(running), count):
                rows = running[first : first + count]
                contest.together(engine, ledger.state, rows, t - 1, evaluate, wide)
            engine.settle(t)

    def _evaluate(self, digits: Digits) -> Floats:
        return finite_array(self.landscape.evaluate(digits), "the fitness").reshape(len(digits))
