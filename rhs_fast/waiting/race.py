"""A race of settings: each round doubles the evaluations of those that may still be the best."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast.chains.time.hitting import HittingTime
from rhs_fast.waiting import exact
from rhs_fast.waiting.restarts import Restart, exact_restart, sampled_restart
from rhs_fast.waiting.runs import CALL, MOST, Runner, shorter_horizons
from rhs_fast.waiting.sample import CensoredSample, share_interval
from rhs_fast.waiting.wait import LONGEST, Prices, Resources, Wait, cheapest

_EXACT = 0.02  # of a setting's part of the effort, for its mean: the whole law takes far longer
_FEWEST = 4  # runs of a setting in a round
_PATIENCE = 3  # a run is given up at so many times the leader's evaluations
_SHORT = 0.05  # of a round, for each cohort of short runs, which can see a rare early hit
_PROBE = 3  # times the leader's evaluations, that each such horizon gets before a setting leaves
_SAMPLING = 5  # times its own evaluations, that a setting spends on starts alone
_SHARP = 1.04  # the ratio of an interval's ends at which a setting needs no more runs
_SHARP_ALONE = 1.2  # likewise, once it has no rivals


class _Round(NamedTuple):
    """One setting's part in a round."""

    runs: int
    horizon: int
    #: The evaluations for each cohort of shorter runs.
    short: float
    seconds: float
    #: Runs of length 0.
    starts: int = 0


class Entrant:
    """One setting, and what is known of it so far."""

    def __init__(self, wait: Wait) -> None:
        self.prices = Prices.of_evaluations(wait)
        self.sample, self.is_exact, self.is_in = CensoredSample.empty(), False, True
        self.restart = sampled_restart(self.sample, self.prices, 0)
        self.runner: Runner | None = None
        self.horizon = 0  # of the last round
        self._length = math.inf  # of a run in that round, on average, if most hit
        self._short = 0.0  # evaluations so far for each shorter horizon
        self._starts = self._lucky = 0  # runs of length 0, and those that hit

    @property
    def kind(self) -> str:
        """What `restart.evaluations` is."""
        if self.is_exact:
            return "exact"
        return "estimate" if self.restart.evaluations < math.inf else "bound"

    def may_beat(self, bar: float) -> bool:
        """Whether it may need fewer evaluations than that, if only by early hits not yet seen."""
        if self.restart.interval[0] <= bar:
            return True
        has_time = self.prices.evaluations(1) < bar
        return self.runner is not None and has_time and self._short < _PROBE * bar

    def plan(self, evaluations: float, bar: float) -> _Round:
        """How to spend about that many evaluations, if the leader needs at most `bar`."""
        assert self.runner is not None
        prices = self.runner.prices
        longest = min(evaluations / _FEWEST, _PATIENCE * bar)
        later = (longest - prices.start_evaluations) / (prices.generation_evaluations or 1)
        if later < 0:
            return _Round(0, 0, 0, 0)
        horizon = int(min(later, LONGEST))
        length = min(self._length, horizon)
        runs = int(min(max(evaluations / prices.evaluations(length), _FEWEST), MOST))
        short = _SHORT * evaluations
        if bar < math.inf:
            short = max(short, min(1.01 * _PROBE * bar - self._short, evaluations))
        seconds = len(shorter_horizons(horizon)) * (CALL + self._seconds(short))
        wanted = _SAMPLING * self.restart.interval[1] / prices.start_evaluations - self._starts
        starts = int(np.clip(wanted, 0, min(evaluations / prices.start_evaluations, 5 * MOST)))
        seconds += 3 * CALL + runs * prices.seconds(length) + starts * prices.seconds(0)
        return _Round(runs, horizon, short, seconds, starts)

    def run(self, plan: _Round) -> None:
        """Add those runs, and score the setting anew."""
        assert self.runner is not None
        cohort, self.horizon = self.runner.cohort(plan.runs, plan.horizon), plan.horizon
        self._length = float(cohort.lengths.mean()) if 2 * cohort.hits > plan.runs else math.inf
        short = self.runner.short_cohorts(plan.horizon, self._seconds(plan.short), plan.runs, MOST)
        self.sample, self._short = self.sample + cohort + short, self._short + plan.short
        if plan.starts:
            self._starts += plan.starts
            self._lucky += self.runner.cohort(plan.starts, 0).hits
        self.prices = self.runner.prices
        self.restart = self._scored()
        self.runner.spent += 2 * CALL + 1e-6 * len(self.sample)

    def _scored(self) -> Restart:
        """The best restart, whose lower limit allows for random sampling even if no start hit."""
        if self._lucky or (self.sample.times == 0).any():
            times = np.where(np.arange(self._starts) < self._lucky, 0, np.inf)
            sample = self.sample + CensoredSample(times, np.zeros(self._starts))
            return sampled_restart(sample, self.prices, self.horizon)
        restart = sampled_restart(self.sample, self.prices, self.horizon)
        chance = share_interval(0, self._starts + len(self.sample))[1]
        low, high = restart.interval
        return replace(restart, interval=(min(low, self.prices.start_evaluations / chance), high))

    def _seconds(self, evaluations: float) -> float:
        assert self.runner is not None
        prices = self.runner.prices
        return evaluations * prices.generation_seconds / (prices.generation_evaluations or 1)


def race(
    waits: list[Wait],
    effort: float,
    rng: np.random.Generator,
    resources: Resources,
    report: Callable[[float], None],
) -> list[Entrant]:
    """Each setting's best restart, known as well as it takes to choose between them."""
    entrants, seconds = [], effort
    for wait in waits:
        entrants.append(entrant := Entrant(wait))
        small = wait.on_classes() or wait
        if (restart := _exactly(small, _EXACT * effort / len(waits), resources)) is not None:
            entrant.restart, entrant.is_exact = restart, True
            seconds -= 0.5 * effort / len(waits)
        elif (runnable := cheapest((wait, small))) is not None:
            entrant.runner = Runner(runnable, rng, resources, report)
    runners = [entrant.runner for entrant in entrants if entrant.runner is not None]
    evaluations = 64 * _FEWEST * min(entrant.prices.evaluations(1) for entrant in entrants)
    is_first, is_last = True, False
    while not is_last and (field := _field(entrants)):
        left = seconds - sum(runner.spent for runner in runners)
        bar = min(entrant.restart.interval[1] for entrant in entrants)
        for _ in range(100):  # the last round shrinks to fit
            plans = [entrant.plan(evaluations, bar) for entrant in field]
            if sum(plan.seconds for plan in plans) <= max(left, is_first * 10 * CALL * len(field)):
                break
            is_last, evaluations = True, 0.8 * evaluations
        for entrant, plan in zip(field, plans, strict=True):
            # Runs that the budget cuts shorter than before would only hide what is known.
            is_cut = plan.horizon < entrant.horizon and evaluations < _FEWEST * _PATIENCE * bar
            if plan.runs and not is_cut:
                entrant.run(plan)
        is_first, is_last = False, is_last or evaluations > 1e30
        evaluations *= 2 if bar < math.inf else 4
    _field(entrants)
    return entrants


def _exactly(wait: Wait, seconds: float, resources: Resources) -> Restart | None:
    time = exact.exact_time(wait, seconds, resources)
    with suppress(TooLargeError, ConvergenceError):
        if isinstance(time, HittingTime):
            return exact_restart(time, Prices.of_evaluations(wait))
    return None


def _field(entrants: list[Entrant]) -> list[Entrant]:
    """Those that need more runs. A setting that left comes back if the leader falls behind it."""
    bar = min(entrant.restart.interval[1] for entrant in entrants)
    for entrant in entrants:
        entrant.is_in = entrant.may_beat(bar)
    rivals = [entrant for entrant in entrants if entrant.is_in]
    sharp = _SHARP if len(rivals) > 1 else _SHARP_ALONE
    return [
        entrant
        for entrant in rivals
        if entrant.runner is not None
        and len(entrant.sample) < MOST
        and entrant.restart.interval[1] > sharp * entrant.restart.interval[0]
    ]
