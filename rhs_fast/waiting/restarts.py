"""The best length after which to start a run afresh, and what the search then costs.

With restarts after L generations, the expected evaluations are those of one run of at most L
generations, over the chance P(T <= L) that it hits (Luby, Sinclair and Zuckerman).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from rhs_fast._util.types import Floats
from rhs_fast.chains.time.hitting import HittingTime
from rhs_fast.waiting.sample import TAIL, CensoredSample, share_interval
from rhs_fast.waiting.wait import Prices

_FOLDS = 5
_CANDIDATES = 40  # lengths that are tried on a sample
_LEAST_GAIN = 1.01  # for which restarts are advised
_BLOCK, _RATIO = 64, 1.04  # an exact law is read so many times at once, that far apart


@dataclass(frozen=True)
class Restart:
    """The best way to restart, and its cost.

    Attributes
    ----------
    length : int or None
        The generations after which to start afresh. 0 is pure random sampling, and None is never.
    evaluations : float
        The expected fitness evaluations, in all runs, until one hits. It is inf if none did.
    interval : tuple of float
        A 95% interval for the evaluations, or bounds if the law is exact. Its low end allows for
        any other length by which a run hit.
    success : float
        The chance that one run of that length hits.
    success_interval : tuple of float
        A 95% interval for `success`.
    helps : bool
        Whether restarting is known to beat going on. If not, a `length` may be only as far as the
        runs were followed.
    """

    length: int | None
    evaluations: float
    interval: tuple[float, float]
    success: float
    success_interval: tuple[float, float]
    helps: bool


def exact_restart(time: HittingTime, prices: Prices) -> Restart:
    """From the exact law, read at every early generation and then at steps of 4%."""
    never, chance = float(prices.evaluations(time.mean)), time.probability
    best = Restart(None, never, (never, never), chance, (chance, chance), False)
    bar = never / _LEAST_GAIN
    t, before = np.arange(_BLOCK + 1.0), np.zeros((2, 1))  # bounds on E min(T, t[0])
    # A longer run costs at least what a shorter one does, so the search ends when that is too much.
    while chance and prices.evaluations(before.mean()) < bar * chance and t[-1] < 1e300:
        sf, cdf, gaps = time.sf(t), time.cdf(t), np.diff(t)
        terms = np.stack([sf[:-1] + (gaps - 1) * sf[1:], gaps * sf[:-1]])  # as sf is monotone
        lengths = np.hstack([before, terms]).cumsum(axis=1)
        with np.errstate(divide="ignore", over="ignore"):
            low, high = prices.evaluations(lengths) / cdf
        if high[i := high.argmin()] < bar:
            bar, p, interval = high[i], float(cdf[i]), (float(low[i]), float(high[i]))
            best = Restart(int(t[i]), sum(interval) / 2, interval, p, (p, p), True)
        before = lengths[:, -1:]
        if not sf[-1] or _is_memoryless(t, sf, cdf, time.mean - before.mean()):
            break
        t = np.ceil(t[-1] * _RATIO ** np.arange(_BLOCK + 1))
    return best


def _is_memoryless(t: Floats, sf: Floats, cdf: Floats, rest: float) -> bool:
    """Whether the hazard is constant, and explains the `rest` of the mean.

    From then on the cost is monotone in the length, so no later restart can be the best.
    """
    at = [_BLOCK // 2, 3 * _BLOCK // 4, _BLOCK]
    logs = np.log1p(-cdf[at]) if cdf[-1] < 0.5 else np.log(sf[at])
    early, late = -np.diff(logs) / np.diff(t[at])
    if not (late > 0 and math.isclose(early, late, rel_tol=1e-3)):
        return False
    return math.isclose(sf[-1], -math.expm1(-late) * rest, rel_tol=1e-3)


def sampled_restart(sample: CensoredSample, prices: Prices, longest: float) -> Restart:
    """From runs, by cross-validation: each is scored under the length that the others chose.

    The least of many noisy estimates would be too low. `longest` is the length that stands for
    never restarting.
    """
    hits = np.sort(sample.times[sample.times < longest])
    places = np.append(np.linspace(0, 1, _CANDIDATES), np.geomspace(1e-4, 0.02, 6))
    candidates = np.unique(hits[(places * (len(hits) - 1)).astype(int)]) if len(hits) else hits
    lengths = np.append(candidates, longest)
    folds = np.array([_totals(sample, prices, lengths, k) for k in range(_FOLDS)])
    whole = folds.sum(axis=0)
    failure = prices.evaluations(np.minimum(lengths, sample.lengths.max(initial=0)))
    choice = _choice(whole, failure)
    runs, successes = whole[:2, choice]
    length = None if choice == len(candidates) and successes == runs > 0 else int(lengths[choice])
    chances = share_interval(int(successes), int(runs))
    if not successes:
        least = max(_least(whole[:, choice]), prices.start_evaluations)
        return Restart(length, math.inf, (float(least), math.inf), 0.0, chances, False)
    held_out = np.sum([fold[:, _choice(whole - fold, failure)] for fold in folds], axis=0)
    fitted, low, _ = _estimate(whole[:, choice], failure[choice])
    if held_out[1]:
        evaluations, lower, high = _estimate(held_out, failure[choice])
        low = min(low, lower)
    else:
        evaluations, high = fitted, math.inf
    # A length with a hit or two is too uncertain to be chosen, and may still be the best.
    ratios, errors = _ratio(whole)
    low = min(low, (ratios * np.exp(ndtri(TAIL) * errors)).min())
    interval = float(max(low, prices.start_evaluations)), high
    # The best of many lengths needs a wide margin to be known to beat going on.
    going_on = _estimate(whole[:, -1], 0)[1] if whole[1, -1] else _least(whole[:, -1])
    helps = fitted * math.exp(2.5 * _ratio(whole[:, choice])[1]) < going_on
    return Restart(length, evaluations, interval, float(successes / runs), chances, helps)


def _totals(sample: CensoredSample, prices: Prices, lengths: Floats, fold: int) -> Floats:
    """For each length, sums of 1, s, c, c² and cs over runs, where s is success and c is cost."""
    times, length = sample.times[fold::_FOLDS], lengths[:, None]
    counted = sample.horizons[fold::_FOLDS] >= length
    success = counted & (times <= length)
    cost = counted * prices.evaluations(np.minimum(times, length))
    return np.array([x.sum(axis=1) for x in (counted, success, cost, cost**2, cost * success)])


def _ratio(totals: Floats) -> tuple[Floats, Floats]:
    """The cost for each success, and the standard error of its logarithm."""
    runs, successes, cost, squares, mixed = totals
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = cost / successes
        variance = np.maximum(squares - 2 * ratio * mixed + ratio**2 * successes, 0) / cost**2
        error = np.sqrt(variance * runs / np.maximum(runs - 1, 1))
    return np.where(successes > 0, ratio, np.inf), np.where(successes > 0, error, 0)


def _least(totals: Floats) -> float:
    """The lower limit of the cost, if no run hit."""
    runs, _, cost = totals[:3]
    return float(cost / (runs * share_interval(0, int(runs))[1] or 1))


def _choice(totals: Floats, failure: Floats) -> int:
    """The length with the least pessimistic cost; but the last, unless that is clearly worse."""
    ratio, error = _ratio(totals)
    best = int(np.argmin((ratio + failure / np.maximum(totals[1], 1)) * np.exp(error)))
    is_clear = ratio[-1] > _LEAST_GAIN * ratio[best] * math.exp(2 * error[best])
    return best if is_clear else len(ratio) - 1


def _estimate(totals: Floats, failure: float) -> tuple[float, float, float]:
    """The cost and its limits. The upper allows for one more run that fails."""
    runs, successes = totals[:2]
    ratio, error = map(float, _ratio(totals))
    if runs < 2:
        return ratio, 0.0, math.inf
    below, above = stdtrit([runs - 1, min(runs - 1, 2 * successes + 1)], 1 - TAIL) * error
    return ratio, ratio * math.exp(-below), float(ratio * math.exp(above) + failure / successes)
