"""Flows on the classes of long strings, where selection can raise a share from below 1e-308.

The flow is followed twice in doubles: as it is, and with every share raised to the least normal
double in each generation, which is more than underflow can have lost. Where the two agree, the
loss did not matter. Where they do not, the flow is followed in logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from rhs_fast._core import flow
from rhs_fast._core.levels import FloorStep
from rhs_fast._core.step import Composition, Step
from rhs_fast._util.types import Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.genetic_levels import CrossingOnes
from rhs_fast.heuristics.operators.crossover import GenePool
from rhs_fast.heuristics.operators.selection import Ranking, Tournament, Truncation
from rhs_fast.quotients.log_flow import LogStep, logarithm

_NEGLIGIBLE = 1e-200  # the absolute error that underflow may leave in a share
_LEAST_NORMAL = np.finfo(float).tiny
_HARMLESS_GROWTH = math.log(1e100)


def log_growth(G: Heuristic) -> float:
    """The logarithm of the most by which a generation of a closed form multiplies a lost share.

    It is 0 if nothing selects, or if mutation renews every class by far more than can be lost.
    """
    growth, selects = 0.0, False
    for stage in G._stages():
        if (scheme := stage._selection()) is None:
            if isinstance(stage, CrossingOnes):
                growth += math.log(stage.n if isinstance(stage._crossover, GenePool) else 2)
            continue
        selects, fitness = True, np.asarray(stage.fitness)
        if isinstance(scheme, Tournament):
            growth += math.log(scheme.size)
        elif isinstance(scheme, Ranking):
            growth += math.log(scheme.pressure)
        elif isinstance(scheme, Truncation):
            growth -= math.log(scheme.fraction)
        elif fitness.any():
            growth += math.log(fitness.max()) - float(logarithm(fitness.min()))
    renews = (
        rows is not None and rows.nnz == G.n**2 and rows.data.min() > 1e-250
        for rows in (stage._vertex_matrix() for stage in G._stages() if selects)
    )
    return growth if selects and not any(renews) else 0.0


class WideFlow:
    """The flows of a quotient from normalised starts, one in each row of p.

    A start that equals `uniform` is taken to be that law, with its shares that underflow.
    """

    def __init__(
        self,
        step: Step,
        p: Floats,
        uniform: Floats,
        log_uniform: Callable[[], Floats],
        log_steps: Callable[[int], list[LogStep]],
    ) -> None:
        self._step, self._raised_step = step, Composition(FloorStep(step.n), step)
        self._p, self._log_uniform, self._log_steps = p, log_uniform, log_steps
        self._is_uniform = np.isclose(p, uniform, 1e-13, _LEAST_NORMAL).all(axis=-1)
        self._raised = np.maximum(p, _LEAST_NORMAL * self._is_uniform[:, None])

    def end(self, steps: int, workers: int | None) -> Floats:
        """Each flow after that many generations."""
        plain = flow.iterate(self._step, self._p, steps, workers)
        raised = flow.iterate(self._raised_step, self._raised, steps, workers)
        for row in np.flatnonzero(_differ(plain, raised)):
            plain[row] = np.exp(next(islice(self.logs(row, steps), steps - 1, None)))
        return plain

    def chunks(self, steps: int, size: int, workers: int | None) -> Iterator[Floats]:
        """Generations 1 to `steps`, at most `size` at a time, on the first axis."""
        ends = [self._p, self._raised]
        in_logs: dict[int, Iterator[Floats]] = {}
        for done in range(0, steps, size):
            count = min(size, steps - done)
            orbits = np.empty((2, count + 1, *self._p.shape))
            orbits[:, 0] = ends
            if len(in_logs) < len(self._p):
                flow.fill_orbit(self._step, orbits[0], workers)
                flow.fill_orbit(self._raised_step, orbits[1], workers)
                ends = list(orbits[:, -1].copy())
                for row in np.flatnonzero(_differ(*orbits).any(axis=0)).tolist():
                    if row not in in_logs:
                        in_logs[row] = islice(self.logs(row, steps), done, None)
            for row, logs in in_logs.items():
                orbits[0, 1:, row] = np.exp(list(islice(logs, count)))
            yield orbits[0, 1:]

    def logs(self, row: int, steps: int) -> Iterator[Floats]:
        """The logarithms of one flow from generation 1 on. `steps` are expected to be taken."""
        stages = self._log_steps(steps)
        x = self._log_uniform() if self._is_uniform[row] else logarithm(self._p[row])
        while True:
            for stage in stages:
                x = stage(x)
            yield x


def may_matter(growth: float, steps: int) -> bool:
    """Whether a lost share, growing at this logarithmic rate, can become more than negligible."""
    return steps > 0 and growth * steps > _HARMLESS_GROWTH


def _differ(plain: Floats, raised: Floats) -> np.ndarray:
    return (np.abs(plain - raised) > 1e-12 * plain + _NEGLIGIBLE).any(axis=-1)
