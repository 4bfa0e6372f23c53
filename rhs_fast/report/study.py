"""The questions of `rhs analyze`, each put to the finest model that answers it in seconds."""

from __future__ import annotations

import heapq
import itertools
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
from rhs_fast.analysis.fixed_points.find import fixed_point, stable_points
from rhs_fast.analysis.fixed_points.point import FixedPoint, FixedPoints
from rhs_fast.analysis.flow.local import same_point
from rhs_fast.chains.chain import Chain
from rhs_fast.chains.time.hitting import HittingTime
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.builtin import Solved
from rhs_fast.landscapes.partitions.partition import fitness_by_ones
from rhs_fast.quotients.long_flows import orbit_blocks
from rhs_fast.quotients.quotient import Quotient, quotient
from rhs_fast.report.stalls import Stall, stalls
from rhs_fast.simulation.run import Run
from rhs_fast.simulation.simulate import simulate

_LARGEST_VECTOR = 1 << 24
_STEPS_FOR_STABLE_POINTS = 30_000  # applications of G that a search usually needs
_ORBIT = 1 << 15  # entries of the flow that are held at once
_MOST_LISTED = 8
_CHECKPOINTS = (0, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1)

Commonest = list[tuple[str, float]]


def commonest(G: Heuristic, p: Floats) -> Commonest:
    """The commonest types of p with their shares; none if all are alike."""
    if len(p) > 1 and p.max() <= p.min() * (1 + 1e-9):
        return []
    least = np.partition(p, -min(_MOST_LISTED, len(p)))[-min(_MOST_LISTED, len(p))]
    close = np.flatnonzero(p >= least * (1 - 1e-9))
    top = close[np.argsort(-np.round(p[close] / p.max(), 9), kind="stable")[:_MOST_LISTED]]
    return [(G.label(int(i)), float(p[i])) for i in top if p[i] > 0]


def _patience_for(seconds: float) -> str:
    """The option that allows work of so many seconds, with room for a prediction that varies."""
    return f"--patience {float(f'{1.2 * seconds:.2g}'):g}"


def _step_seconds(G: Heuristic) -> float:
    """The predicted time of one application of G: inf if no patience makes room for its vectors."""
    if G.n > _LARGEST_VECTOR or not fits(80 * G.n):
        return math.inf
    return 0.0 if G.rhs_step is None else G.rhs_step.cost * 1e-9


@dataclass(frozen=True)
class ExpectedCourse:
    """The course of an infinite population."""

    mean_fitness: Floats
    commonest: list[Commonest]  # at each checkpoint


@dataclass(frozen=True)
class ExactWait:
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
            "ask for fewer --generations or --replicates",
        )
        self.checkpoints = sorted({round(share * generations) for share in _CHECKPOINTS})

    # Models

    def _coarser(self, approximate: bool) -> Heuristic | None:
        """A quotient that is known by formula, and keeps the optima apart."""
        # A table's fitness classes would take a sort to find, and have no formula of their own.
        ways = ("unitation", "fitness") if isinstance(self.landscape, Solved) else ("unitation",)
        for by in ways if self.landscape.knows_bounds else ():
            with suppress(ValueError, TooLargeError):
                if self.G.rhs_strings.closed_form(self.G.rhs_types.partition(by)) is not None:
                    model = quotient(self.G, by, approximate=approximate)
                    if model.optima is not None:
                        return model
        return None

    @cached_property
    def _exact_quotient(self) -> Heuristic | None:
        return self._coarser(False)

    @cached_property
    def _quotient(self) -> Heuristic | None:
        return self._exact_quotient or self._coarser(True)

    def _finest(self, steps: int) -> Heuristic | None:
        """G, or else its quotient, if so many applications are within the patience."""

        def affords(G: Heuristic | None) -> bool:
            seconds = math.inf if G is None else _step_seconds(G)
            return seconds < math.inf and seconds * steps <= self.patience

        return self.G if affords(self.G) else self._quotient if affords(self._quotient) else None

    def _why_no_model(self, steps: int) -> str:
        seconds = min(_step_seconds(G) for G in (self.G, self._quotient) if G is not None)
        if seconds == math.inf:
            return "there are too many genotypes, and no coarser model is small enough"
        seconds *= steps
        return f"it would take about {duration_text(seconds)} (give {_patience_for(seconds)})"

    @cached_property
    def model(self) -> Heuristic | None:
        """What the flow is computed on: G, an exact quotient, an approximate one, or nothing."""
        return self._finest(self.generations)

    @cached_property
    def stable_model(self) -> Heuristic | None:
        """What the stable points are sought on. They cost more, so it may be coarser."""
        return self._finest(_STEPS_FOR_STABLE_POINTS)

    @property
    def _coarse_model(self) -> Quotient | None:
        return next((G for G in (self.model, self.stable_model) if isinstance(G, Quotient)), None)

    @cached_property
    def best(self) -> float | None:
        """The optimal fitness, unless finding it would mean tabulating long strings."""
        landscape = self.landscape
        return landscape.bounds[1] if landscape.knows_bounds or landscape.n <= 1 << 22 else None

    # Answers

    @cached_property
    def flow(self) -> ExpectedCourse | str:
        """The expected course from a random population, or the reason that there is none."""
        if (G := self.model) is None:
            return self._why_no_model(self.generations)
        fitness, t = np.asarray(G.fitness), 0
        means, top = [], []
        try:
            later = orbit_blocks(G, G.uniform, self.generations, max(1, _ORBIT // G.n))
            for block in itertools.chain([G.uniform[None]], later):
                means.append(np.einsum("ti,i", block, fitness))
                top += [
                    commonest(G, block[c - t]) for c in self.checkpoints if 0 <= c - t < len(block)
                ]
                t += len(block)
        except TooLargeError:
            return (
                "it depends on shares too small for a double, and the model is too large for more"
            )
        return ExpectedCourse(np.clip(np.concatenate(means), fitness.min(), fitness.max()), top)

    @cached_property
    def run(self) -> Run:
        """The simulated runs, every generation recorded."""
        # Counts of a few classes are cheap to keep, and place a run among the model's fixed points.
        by = getattr(self._coarse_model, "partition", "unitation")
        try:
            return simulate(
                self.G, self.r, self.generations, replicates=self.replicates, by=by, rng=self.seed
            )
        except TooLargeError as error:  # its advice is for a program
            raise TooLargeError(
                f"{self.replicates:,} run(s) of {self.r:,} members on {self.landscape.length:,} "
                "loci do not fit: lower --population, --replicates or --generations"
            ) from error

    @cached_property
    def found_at(self) -> Floats | None:
        """The generation in which each run first held an optimum: NaN if it never did."""
        if self.best is None:
            return None
        found = np.asarray(self.run.best_fitness) >= self.best
        return np.where(found.any(axis=1), found.argmax(axis=1), np.nan)

    @cached_property
    def final_commonest(self) -> Commonest | None:
        """The commonest genotypes at the end, over all runs, unless there are too many to count."""
        run, totals = self.run, Counter[str]()
        try:
            for members in run.members:
                totals.update(members)
        except (TooLargeError, MemoryError):
            return None
        top = heapq.nsmallest(_MOST_LISTED, totals.items(), key=lambda item: (-item[1], item[0]))
        return [(text, count / (self.r * self.replicates)) for text, count in top]

    @cached_property
    def stalls(self) -> list[Stall]:
        """Where runs stalled: in classes where those tell the fitness, and else in genotypes."""
        by_class = (
            self._coarse_model is not None
            or self.final_commonest is None
            or fitness_by_ones(self.landscape) is not None
        )
        return stalls(self.run, self.found_at, by_class)

    @cached_property
    def waiting(self) -> ExactWait:
        """The exact time until a random population first holds an optimum."""
        chain = Chain(self.G, self.r, time_limit=math.inf)
        if self._exact_quotient is not None:
            with suppress(ValueError):  # it is exact only for flows
                chain = Chain(self._exact_quotient, self.r, time_limit=math.inf)
        states = chain.lattice.size_text
        if self.best is not None and self.best == self.landscape.bounds[0]:
            return ExactWait(states, why_not="but every genotype is optimal")
        cost = chain.cost("optimum")
        if not cost.fits or not math.isfinite(cost.seconds):
            return ExactWait(states, why_not="too many to solve")
        if cost.seconds > self.patience:
            need = f"{duration_text(cost.seconds)} and {bytes_text(cost.bytes)}"
            advice = _patience_for(cost.seconds)
            return ExactWait(states, why_not=f"which would take about {need} (give {advice})")
        try:
            return ExactWait(states, chain.hitting_time("optimum"))
        except TooLargeError:
            return ExactWait(states, why_not="too many to solve")
        except ConvergenceError as error:
            return ExactWait(states, why_not=f"and was not solved: {error}")

    @cached_property
    def stable(self) -> FixedPoints | str:
        """The stable points of `stable_model`, or the reason that there is no list of them."""
        if self.stable_model is None:
            return f"not sought: {self._why_no_model(_STEPS_FOR_STABLE_POINTS)}"
        try:
            return stable_points(self.stable_model)
        except TooLargeError:
            return "not sought: the search does not fit in memory"
        except ConvergenceError as error:
            return f"the search failed: {error}"

    @cached_property
    def unstable_limit(self) -> FixedPoint | None:
        """The limit of the expected course, if it is neither known to be stable nor listed.

        A random start has every symmetry of the landscape, which can hold its flow on a saddle.
        """
        if self.stable_model is None or isinstance(self.stable, str) or self.stable.complete:
            return None
        with suppress(ConvergenceError, TooLargeError):
            limit = fixed_point(self.stable_model)
            listed = any(same_point(limit.point, found.point) for found in self.stable)
            return None if listed or limit.stable else limit
        return None
