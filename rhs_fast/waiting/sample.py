"""What a censored sample of waiting times says about their law.

The estimate is Kaplan and Meier's. Its limits are those of the beta product procedure (Fay,
Brittain and Proschan) by the method of moments, which without censoring are Clopper and Pearson's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from rhs_fast._util.types import Floats

TAIL = 0.025  # the chance on each side of an interval


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's interval for a probability."""
    low = betaincinv(count, total - count + 1, TAIL) if count else 0
    high = betaincinv(count + 1, total - count, 1 - TAIL) if count < total else 1
    return float(low), float(high)


class _Steps(NamedTuple):
    """Step functions: entry i holds from `times[i]` up to the next."""

    times: Floats
    cdf: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class CensoredSample:
    """Independent runs. Run i had `horizons[i]` generations, and hit at `times[i]`, or inf."""

    times: Floats
    horizons: Floats

    @staticmethod
    def empty() -> CensoredSample:
        """No runs."""
        return CensoredSample(np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.times)

    def __add__(self, other: CensoredSample) -> CensoredSample:
        times = np.append(self.times, other.times)
        return CensoredSample(times, np.append(self.horizons, other.horizons))

    @property
    def lengths(self) -> Floats:
        """The generations that each run lasted."""
        return np.minimum(self.times, self.horizons)

    @property
    def hits(self) -> int:
        """How many runs reached the target."""
        return int(np.isfinite(self.times).sum())

    @cached_property
    def deepest(self) -> CensoredSample:
        """The runs that had the longest horizon."""
        chosen = self.horizons == self.horizons.max(initial=0)
        return CensoredSample(self.times[chosen], self.horizons[chosen])

    @property
    def is_complete(self) -> bool:
        """Whether all the runs with the longest horizon hit, and no other outlasted them."""
        deepest, unfinished = self.deepest.times, self.horizons[np.isinf(self.times)]
        return len(deepest) > 1 and unfinished.max(initial=-1) < deepest.max() < math.inf

    @cached_property
    def _steps(self) -> _Steps:
        hit, lengths = np.isfinite(self.times), np.sort(self.lengths)
        ends = np.unique(np.concatenate([[0], self.times[hit], self.horizons[~hit] + 1]))
        at_risk = len(self) - lengths.searchsorted(ends)
        events = np.bincount(ends.searchsorted(self.times[hit]), minlength=len(ends))
        left = (at_risk - events).astype(np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            cdf = 0.0 - np.expm1(np.log(left / at_risk).cumsum())
            # The survival function is like a product of Beta(left + 1, events), one for each step.
            log_mean = np.log1p(-events / (at_risk + 1)).cumsum()
            spread = np.log1p(events / ((at_risk + 2) * (left + 1))).cumsum()
            low = np.where(log_mean < 0, _beta_quantile(log_mean, spread, TAIL), 0)
            # For the other limit, one more run hits right now.
            log_mean -= np.log1p(1 / left)
            spread += np.log1p(1 / (left * (left + 2)))
            high = np.where(left > 0, _beta_quantile(log_mean, spread, 1 - TAIL), 1)
        return _Steps(
            ends, cdf, np.maximum.accumulate(low), np.minimum.accumulate(high[::-1])[::-1]
        )

    def cdf(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """P(T <= t), or NaN past the runs; and its two limits."""
        steps = self._steps
        at = steps.times.searchsorted(t, "right") - 1
        cdf, low, high = (np.where(at < 0, 0, each[at]) for each in steps[1:])
        return cdf, low, high

    def quantile(self, q: Floats) -> tuple[Floats, Floats, Floats]:
        """The first t at which the cdf is at least q, or NaN past the runs; and its two limits."""
        steps = self._steps

        def first(curve: Floats, beyond: float) -> Floats:
            return np.append(steps.times, beyond)[curve.searchsorted(q * (1 - 1e-12))]

        known = np.where(np.isnan(steps.cdf), np.nanmax(steps.cdf, initial=0), steps.cdf)
        return first(known, math.nan), first(steps.high, math.inf), first(steps.low, math.inf)

    def least_mean(self, cost: Callable[[Floats], Floats] = lambda t: t) -> float:
        """A lower limit for the mean of a rising cost(T), from that of the survival function."""
        steps = self._steps
        costs = cost(steps.times)
        return float(costs[0] + (np.diff(costs) * (1 - steps.high[:-1])).sum())

    def mean(self) -> tuple[float, tuple[float, float]]:
        """The mean of a complete sample, with Student's interval on its logarithm.

        Waiting times are skewed, so for the upper limit the longest run counts twice.
        """
        times = self.deepest.times

        def limit(x: Floats, side: int) -> float:
            if not (mean := x.mean()):
                return 0.0
            error = x.std(ddof=1) / (mean * math.sqrt(len(x)))
            return float(mean * math.exp(side * stdtrit(len(times) - 1, 1 - TAIL) * error))

        return float(times.mean()), (limit(times, -1), limit(np.append(times, times.max()), 1))


def _beta_quantile(log_mean: Floats, spread: Floats, level: float) -> Any:
    """Of 1 - X, for the beta variate X with that log E X and that log(E X² / (E X)²)."""
    mean, rest = np.exp(log_mean), -np.expm1(log_mean)
    size = rest / (mean * np.expm1(spread)) - 1
    return betaincinv(rest * size, mean * size, level)
