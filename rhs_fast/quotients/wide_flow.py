"""Flows on the classes of long strings, where selection can raise a share from below 1e-308.

The flow is followed twice in doubles: as it is, and with every share raised to the least normal
double in each generation, which is more than underflow can have lost. Where the two agree, the
loss did not matter. Where they do not, the flow is followed in logarithms.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.steps import flow
from rhs_fast._core.steps.levels import FloorStep
from rhs_fast._core.steps.step import Composition, Step
from rhs_fast._util.checks import whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.closed_forms.genetic import CrossingOnes
from rhs_fast.heuristics.composition import Composed
from rhs_fast.heuristics.genetic.operators.crossover import GenePool
from rhs_fast.heuristics.genetic.operators.selection import Ranking, Tournament, Truncation
from rhs_fast.quotients.log_flow import LogStep, logarithm
from rhs_fast.quotients.origins import Origin, recall, remember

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
        self._is_uniform = np.asarray(np.isclose(p, uniform, 1e-13, _LEAST_NORMAL).all(axis=-1))
        self._raised = np.maximum(p, _LEAST_NORMAL * self._is_uniform[:, None])

    def end(self, steps: int, workers: int | None) -> Floats:
        """Each flow after that many generations."""
        plain = flow.iterate(self._step, self._p, steps, workers)
        raised = flow.iterate(self._raised_step, self._raised, steps, workers)
        for row in np.flatnonzero(_differ(plain, raised)).tolist():
            plain[row] = np.exp(next(islice(self.logs(row, steps), steps - 1, None)))
        return plain

    def chunks(
        self, steps: int, size: int, workers: int | None, expected: int = 0
    ) -> Iterator[Floats]:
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
                        in_logs[row] = islice(self.logs(row, expected or steps), done, None)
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


class KeepsRange(Heuristic):
    """A heuristic on classes whose flows follow the shares that underflow."""

    #: The logarithm of the most by which a generation can multiply a share that underflowed.
    #: None if there is no closed form, and so no way to follow one.
    _growth: float | None = None

    def __matmul__(self, inner: Heuristic) -> Heuristic:
        """G @ H applies H, then G."""
        if isinstance(inner, KeepsRange) and None not in (self._growth, inner._growth):
            return _ComposedForms(self, inner)
        return super().__matmul__(inner)

    def _log_uniform(self) -> Floats:
        raise NotImplementedError

    def _log_steps(self, generations: int) -> list[LogStep]:
        raise NotImplementedError

    def _may_lose(self, steps: int) -> bool:
        """Whether a lost share can become more than negligible in that many generations."""
        return steps > 0 and (self._growth or 0) > _HARMLESS_GROWTH / steps

    def iterate(
        self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None
    ) -> Floats:
        """The flow after `steps` generations, starting at generation t.

        On long strings it follows shares that are too small for a double, those of `uniform`
        included. A single population that it returns, or a row of `orbit`, goes on with those
        shares when passed back unchanged. A copy is taken at its face value.
        """
        if not self._growth:
            return super().iterate(p, steps, t=t, workers=workers)
        steps, x = whole(steps, "steps"), super().iterate(p, 0, t=t, workers=workers)
        origin = recall(self, p) or Origin(x.copy())
        age, rest = origin.age + steps, []
        if not steps or not self._may_lose(age):
            end = super().iterate(p, steps, t=t, workers=workers)
        elif 4 * steps > origin.age:  # going back to the start costs little more
            end = self._wide_flow(origin.start).end(age, workers).reshape(x.shape)
        else:
            rest = [self._onward(origin, steps, workers)]
            end = next(islice(rest[0], steps - 1, None))
        return self._traced(end, Origin(origin.start, age, rest))

    def orbit(self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None) -> Floats:
        """p, G(p), G(G(p)), ...: steps + 1 populations, on the first axis. See `iterate`."""
        steps, x = whole(steps, "steps"), super().iterate(p, 0, t=t, workers=workers)
        origin = recall(self, p) or Origin(x.copy())
        if not steps or not self._may_lose(origin.age + steps):
            orbit = super().orbit(p, steps, t=t, workers=workers)
        else:
            advice = "use iterate, which keeps only the end"
            require_memory(x.nbytes * (steps + 1), "the orbit", advice)
            orbit = np.empty((steps + 1, *x.shape))
            orbit[0], size, done = x, 1 + (1 << 16) // max(x.size, 1), -origin.age
            for chunk in self._wide_flow(origin.start).chunks(origin.age + steps, size, workers):
                new, done = chunk[max(-done, 0) :], done + len(chunk)
                orbit[1 + done - len(new) :][: len(new)] = new.reshape(len(new), *x.shape)
        return self._traced(orbit, Origin(origin.start, origin.age))

    def _traced(self, result: Floats, origin: Origin) -> Floats:
        if self._growth and origin.start.ndim == 1:
            result = np.require(result, requirements=("O", "C"))  # so its rows have it as base
            remember(self, result, origin)
        return result

    def _onward(self, origin: Origin, steps: int, workers: int | None) -> Iterator[Floats]:
        """The generations after a returned one, without end. `steps` are expected."""
        try:
            return origin.rest.pop()
        except IndexError:
            wide = self._wide_flow(origin.start)
            chunks = wide.chunks(sys.maxsize, 16, workers, expected=origin.age + steps)
            return islice((row[0] for chunk in chunks for row in chunk), origin.age, None)

    @property
    def _loses_range(self) -> bool:
        """Whether selection can amplify what underflow takes from a flow."""
        return bool(self._growth)

    def _orbit_chunks(self, p: ArrayLike, steps: int, size: int) -> Iterator[Floats]:
        """Generations 1 to `steps` of one flow, at most `size` at a time."""
        x = self._one_population(p)
        if self._may_lose(steps):
            yield from (chunk[:, 0] for chunk in self._wide_flow(x).chunks(steps, size, None))
            return
        for done in range(0, steps, size):
            orbit = super().orbit(x, min(size, steps - done), t=done)
            x = orbit[-1].copy()
            yield orbit[1:]

    def _log_orbit(self, p: ArrayLike, steps: int = 1000) -> Iterator[Floats]:
        """The logarithms of one flow without end, where `_loses_range`; `steps` are expected."""
        return self._wide_flow(self._one_population(p)).logs(0, steps)

    def _wide_flow(self, x: Floats) -> WideFlow:
        assert self._native is not None
        rows = x.reshape(-1, self.n)
        return WideFlow(self._native, rows, self.uniform, self._log_uniform, self._log_steps)


class _ComposedForms(KeepsRange, Composed):
    """One quotient after another."""

    outer: KeepsRange
    inner: KeepsRange
    _namer: KeepsRange
    _built_by = "G @ H"

    def __init__(self, outer: KeepsRange, inner: KeepsRange) -> None:
        Composed.__init__(self, outer, inner)
        self._growth = math.inf if outer._growth or inner._growth else 0

    def _log_uniform(self) -> Floats:
        return self._namer._log_uniform()

    def _log_steps(self, generations: int) -> list[LogStep]:
        return self.inner._log_steps(generations) + self.outer._log_steps(generations)


def _differ(plain: Floats, raised: Floats) -> np.ndarray:
    return np.asarray((np.abs(plain - raised) > 1e-12 * plain + _NEGLIGIBLE).any(axis=-1))
