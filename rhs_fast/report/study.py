"""The questions of `rhs analyze`, each put to the finest model that answers it in seconds."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rhs_fast._util.checks import whole
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.memory import bytes_text, fits, require_memory
from rhs_fast._util.progress import duration_text
from rhs_fast._util.types import Floats
from rhs_fast.analysis.fixed import stable_points
from rhs_fast.analysis.point import FixedPoints
from rhs_fast.chains.chain import Chain
from rhs_fast.chains.hitting import HittingTime
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.builtin import Solved
from rhs_fast.quotients.quotient import quotient
from rhs_fast.simulation.run import Run
from rhs_fast.simulation.simulate import simulate

_LARGEST_VECTOR = 1 << 24
_STEPS_FOR_STABLE_POINTS = 30_000  # applications of G that a search usually needs
_ORBIT = 1 << 15  # entries of the flow that are held at once
_LEADERS = 8
_CHECKPOINTS = (0, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1)

Leaders = list[tuple[str, float]]


def leaders(G: Heuristic, p: Floats) -> Leaders:
    """The commonest types of p with their shares; none if all are alike."""
    if len(p) > 1 and p.max() <= p.min() * (1 + 1e-9):
        return []
    least = np.partition(p, -min(_LEADERS, len(p)))[-min(_LEADERS, len(p))]
    close = np.flatnonzero(p >= least * (1 - 1e-9))
    top = close[np.argsort(-np.round(p[close] / p.max(), 9), kind="stable")[:_LEADERS]]
    return [(G.label(int(i)), float(p[i])) for i in top if p[i] > 0]


@dataclass(frozen=True)
class Flow:
    """The course of an infinite population."""

    mean_fitness: Floats
    leaders: list[Leaders]  # at each checkpoint


@dataclass(frozen=True)
class Waiting:
    """The exact wait for the optimum, or in `why_not` the reason that there is none."""

    states: str
    time: HittingTime | None = None
    why_not: str = ""


class Study:
    """A heuristic, a population size and a horizon. Each answer is found when first asked for.

    `patience` is the predicted seconds beyond which an answer is left out.
    """

    def __init__(
        self, G: Heuristic, r: int, generations: int, replicates: int, seed: int, patience: float
    ) -> None:
        assert G.landscape is not None
        self.G, self.landscape = G, G.landscape
        self.r, self.generations = whole(r, "the population", 1), whole(generations, "generations")
        self.replicates, self.seed = whole(replicates, "replicates", 1), whole(seed, "the seed")
        self.patience = patience
        require_memory(
            40 * (self.generations + 1) * self.replicates,
            f"a record of {self.generations:,} generations in {self.replicates:,} runs",
            "ask for fewer generations or replicates",
        )
        self.checkpoints = sorted({round(share * generations) for share in _CHECKPOINTS})

    # Models

    def _affords(self, G: Heuristic, steps: int) -> bool:
        """Whether that many applications of G are within the patience."""
        if G.n > _LARGEST_VECTOR or not fits(80 * G.n):
            return False
        return G._native is None or G._native.cost * 1e-9 * steps <= self.patience

    def _coarser(self, approximate: bool) -> Heuristic | None:
        """A quotient that is known by formula, and keeps the optima apart."""
        # A table's fitness classes would take a sort to find, and have no formula of their own.
        ways = ("unitation", "fitness") if isinstance(self.landscape, Solved) else ("unitation",)
        for by in ways if self.landscape.knows_bounds else ():
            with suppress(ValueError, TooLargeError):
                if self.G._closed_form(self.G._partition(by)) is not None:
                    model = quotient(self.G, by, approximate=approximate)
                    if model.optima is not None:
                        return model
        return None

    @cached_property
    def _exact_quotient(self) -> Heuristic | None:
        return self._coarser(False)

    @cached_property
    def model(self) -> Heuristic | None:
        """What the flow is computed on: G, an exact quotient, an approximate one, or nothing."""
        if self._affords(self.G, self.generations):
            return self.G
        coarser = self._exact_quotient or self._coarser(True)
        return coarser if coarser and self._affords(coarser, self.generations) else None

    @cached_property
    def best(self) -> float | None:
        """The optimal fitness, unless finding it would mean tabulating long strings."""
        landscape = self.landscape
        return landscape.bounds[1] if landscape.knows_bounds or landscape.n <= 1 << 22 else None

    # Answers

    @cached_property
    def flow(self) -> Flow | None:
        """The expected course from a random population."""
        if (G := self.model) is None:
            return None
        p, spare = G.uniform.copy(), np.empty(G.n)
        fitness, top = np.asarray(G.fitness), [leaders(G, p)]
        means = [np.einsum("ti,i", p[None], fitness)]
        for steps in np.diff(self.checkpoints).tolist():
            chunk = max(1, _ORBIT // G.n)
            for done in range(0, steps, chunk):
                if chunk > 1:
                    orbit = G.orbit(p, min(chunk, steps - done))[1:]
                else:  # new memory for each step would cost more than the step
                    orbit, spare = G(p, out=spare)[None], p
                p = orbit[-1]
                means.append(np.einsum("ti,i", orbit, fitness))
            top.append(leaders(G, p))
        return Flow(np.concatenate(means), top)

    @cached_property
    def run(self) -> Run:
        """The simulated runs, every generation recorded."""
        # Counts of a few classes are cheap to keep, and place a run among the model's fixed points.
        by = getattr(self.model, "partition", "unitation")
        return simulate(
            self.G, self.r, self.generations, replicates=self.replicates, by=by, rng=self.seed
        )

    @cached_property
    def found_at(self) -> Floats | None:
        """The generation in which each run first held an optimum: NaN if it never did."""
        if self.best is None:
            return None
        found = np.asarray(self.run.best_fitness) >= self.best
        return np.where(found.any(axis=1), found.argmax(axis=1), np.nan)

    @cached_property
    def final_leaders(self) -> Leaders | None:
        """The commonest genotypes at the end, over all runs, unless there are too many to count."""
        run, totals = self.run, Counter[str]()
        try:
            for members in run.members:
                totals.update(members)
        except (TooLargeError, MemoryError):
            return None
        top = heapq.nsmallest(_LEADERS, totals.items(), key=lambda item: (-item[1], item[0]))
        return [(text, count / (self.r * self.replicates)) for text, count in top]

    @cached_property
    def waiting(self) -> Waiting:
        """The exact time until a random population first holds an optimum."""
        chain = Chain(self.G, self.r)
        if self._exact_quotient is not None:
            with suppress(ValueError):  # it is exact only for flows
                chain = Chain(self._exact_quotient, self.r)
        states, cost = chain.lattice.size_text, chain.cost()
        if self.best is not None and self.best == self.landscape.bounds[0]:
            return Waiting(states, why_not="but every genotype is optimal")
        if not cost.fits or not math.isfinite(cost.seconds):
            return Waiting(states, why_not="too many to solve")
        if cost.seconds > self.patience:
            need = f"{duration_text(cost.seconds)} and {bytes_text(cost.bytes)}"
            return Waiting(states, why_not=f"which would take about {need} (see --patience)")
        try:
            return Waiting(states, chain.hitting_time("optimum"))
        except (ConvergenceError, TooLargeError) as error:
            return Waiting(states, why_not=f"and was not solved: {error}")

    @cached_property
    def stable(self) -> FixedPoints | str:
        """The model's stable points, or the reason that they were not sought."""
        G = self.model
        if G is None or not self._affords(G, _STEPS_FOR_STABLE_POINTS):
            return "not sought: there are too many genotypes (see --patience)"
        try:
            return stable_points(G)
        except (ConvergenceError, TooLargeError) as error:
            return f"not found: {error}"
