"""What a command is asked: an algorithm, the fitness to reach, and how long it may take."""

from __future__ import annotations

import math
import time
from functools import cached_property

import numpy as np

from rhs_fast.algorithms.algorithm import Algorithm, as_algorithm
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.function import NoisyFitnessError
from rhs_fast.landscapes.landscape import FunctionLandscape
from rhs_fast.populations.sets import SetLike, reaches
from rhs_fast.report.deadline import within

LEAST_EFFORT = 0.01  # seconds, which is enough for a few short runs
_LARGEST_TABLE = 1 << 22
_TABLE_SHARE = 0.15  # of the patience, for a table of the user's function
_USUAL_EVALUATION = 1e-5  # seconds in Python, up to which an effort is about that many seconds
_TIMED_MEMBERS, _TIMINGS = 16, 3


def rounded_up(seconds: float) -> str:
    """Seconds for an option, with room for a prediction that varies."""
    return f"{float(f'{1.2 * seconds:.2g}'):g}"


class Problem:
    """An algorithm on a landscape, with the fitness that the user `asked` for, if any.

    `landscape` is the one that is maximised. Every fitness here is in the user's own values.
    """

    def __init__(self, search: Heuristic | Algorithm, asked: float | None, patience: float) -> None:
        self.algorithm, self.asked, self.patience = as_algorithm(search), asked, patience
        self.G = self.algorithm.heuristic
        assert self.G.landscape is not None
        self.landscape, self.sign = self.G.landscape, self.G.rhs_types.sign
        self._began = time.monotonic()
        if asked is not None and self.best is not None and self.sign * (asked - self.best) > 0:
            raise ValueError(
                f"no genotype reaches --target {asked:g}: the best fitness is {self.best!r}"
            )

    def seconds_for(self, share: float) -> float:
        """The time for a part of the work: what is left of the patience, and at least its share."""
        left = 0.9 * self.patience - (time.monotonic() - self._began)
        return max(left, share * self.patience)

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """Those of `landscape`, unless the function is noisy or its table would take too long."""
        landscape = self.landscape
        if not landscape.knows_bounds and landscape.n > _LARGEST_TABLE:
            return None
        if not isinstance(landscape, FunctionLandscape):
            return landscape.bounds
        try:
            return within(_TABLE_SHARE * self.patience, lambda: landscape.bounds)
        except NoisyFitnessError:
            return None

    @cached_property
    def evaluation_seconds(self) -> float:
        """The time of the user's function for one member, or 0 if the runs do not call one.

        It is rounded to a power of four, so that a seed seldom gives two results.
        """
        landscape, least = self.landscape, math.inf
        if self.bounds is not None or not isinstance(landscape, FunctionLandscape):
            return 0.0
        shape = _TIMINGS, _TIMED_MEMBERS, landscape.length
        for members in np.random.default_rng(0).integers(landscape.cardinality, size=shape):
            began = time.perf_counter()
            landscape.evaluate(members)
            least = min(least, (time.perf_counter() - began) / _TIMED_MEMBERS)
        return _USUAL_EVALUATION * 4.0 ** round(math.log(max(least, 1e-9) / _USUAL_EVALUATION, 4))

    @property
    def slowness(self) -> float:
        """The seconds that one unit of effort takes."""
        return max(self.evaluation_seconds / _USUAL_EVALUATION, 1.0)

    @cached_property
    def best(self) -> float | None:
        """The optimal fitness, if it is known."""
        best = self.bounds[1] if self.bounds else getattr(self.landscape, "optimum", None)
        return None if best is None else self.G.rhs_types.as_given(best)

    @property
    def level(self) -> float | None:
        """A member that is at least this good is in the target. None if there is no target."""
        if self.asked is not None:
            return self.asked
        level = self.landscape._optimal_level
        return self.best if level is None else self.sign * level

    @property
    def target(self) -> SetLike:
        """The populations with such a member."""
        return "optimum" if self.asked is None else reaches(self.asked)

    @property
    def goal(self) -> str:
        """The target in words."""
        return goal_text(self.asked)


def goal_text(fitness: float | None) -> str:
    """What follows "until" or "to": the optimum, or a fitness."""
    return "the optimum" if fitness is None else f"fitness {fitness:.6g}"
