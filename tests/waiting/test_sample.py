"""Estimates and limits from censored samples, and the restart length, beside literal versions."""

import math

import numpy as np
import pytest
from scipy import stats

import rhs_fast as rhs
from rhs_fast.waiting.restarts import sampled_restart
from rhs_fast.waiting.sample import CensoredSample
from rhs_fast.waiting.wait import Prices

PRICES = Prices(0, 1, 0, 0, 10, 10)


def censored(times, horizons):
    horizons = np.broadcast_to(horizons, times.shape).astype(float)
    return CensoredSample(np.where(times <= horizons, times, np.inf), horizons)


def mixture(rng, count):
    """Three runs in ten hit within a few generations, and the others take thousands."""
    return rng.geometric(np.where(rng.random(count) < 0.3, 0.25, 1e-3)).astype(float)


def mixture_cdf(t):
    return 1 - 0.3 * 0.75**t - 0.7 * 0.999**t


def test_with_one_horizon_the_limits_are_clopper_and_pearsons():
    times = mixture(np.random.default_rng(0), 40)
    t = np.arange(-1.0, 501)
    for at, cdf, low, high in zip(t[1::20], *censored(times, 500).cdf(t[1::20]), strict=True):
        test = stats.binomtest(int((times <= at).sum()), 40)
        assert (cdf, low, high) == pytest.approx((test.statistic, *test.proportion_ci()), abs=1e-9)
    cdf, low, high = censored(times, 500).cdf(np.array([-1, 500, 501]))
    assert (cdf[0], high[0]) == (0, 0)
    assert math.isnan(cdf[2]) and (low[2], high[2]) == (low[1], 1)


def test_with_several_horizons_the_estimate_is_kaplan_and_meiers():
    sample = censored(mixture(np.random.default_rng(1), 90), np.repeat([2, 40, 900], 30))
    data = stats.CensoredData.right_censored(sample.lengths, np.isinf(sample.times))
    t = np.arange(901.0)
    np.testing.assert_allclose(sample.cdf(t)[0], stats.ecdf(data).cdf.evaluate(t), atol=1e-12)


def test_quantiles_are_order_statistics():
    times = np.arange(1.0, 101)
    assert censored(times, 100).quantile(np.array(0.5)) == (50, 40, 61)
    value, low, high = censored(times, 45).quantile(np.array(0.5))
    assert math.isnan(value) and (low, high) == (40, math.inf)


def test_the_limits_cover_under_mixed_horizons():
    rng, t = np.random.default_rng(2), np.array([1.0, 10, 100, 1000])
    horizons, covered = np.repeat([8, 64, 2000], [200, 40, 12]), []
    for _ in range(300):
        sample = censored(mixture(rng, len(horizons)), horizons)
        _, low, high = sample.cdf(t)
        inside = (low <= mixture_cdf(t)) & (mixture_cdf(t) <= high)
        covered.append([*inside, sample.least_mean() <= 701.2])
    assert np.mean(covered, axis=0).min() >= 0.93


@pytest.mark.parametrize("count", [10, 200])
def test_the_interval_of_a_complete_sample_covers_a_skewed_mean(count):
    rng = np.random.default_rng(3)
    samples = (censored(rng.geometric(0.01, count).astype(float), 1e9) for _ in range(400))
    assert np.mean([low <= 100 <= high for _, (low, high) in (s.mean() for s in samples)]) >= 0.92


def test_a_chosen_restart_length_is_not_flattered():
    """Under a geometric law every length costs the same, so the least estimate is mere luck."""
    rng, found, naive = np.random.default_rng(4), [], []
    prices = PRICES._replace(start_evaluations=1e-9, generation_evaluations=1)
    for _ in range(150):
        times = rng.geometric(0.01, 100).astype(float)
        found.append(sampled_restart(censored(times, 200), prices, 200))
        naive.append(min(np.minimum(times, t).sum() / (times <= t).sum() for t in times))
    assert np.mean(naive) < 75
    assert np.mean([restart.evaluations for restart in found]) > 96
    assert np.mean([low <= 100 <= high for low, high in (x.interval for x in found)]) >= 0.92
    assert np.mean([restart.helps for restart in found]) < 0.05


def test_a_sampled_restart_covers_the_cost_of_its_length():
    rng, covered = np.random.default_rng(5), []
    for _ in range(100):
        restart = sampled_restart(censored(mixture(rng, 300), 3000), PRICES, 3000)
        length = (1 - mixture_cdf(np.arange(restart.length))).sum()
        cost = PRICES.evaluations(length) / mixture_cdf(restart.length)
        assert restart.helps and restart.length < 15
        covered.append(restart.interval[0] <= cost <= restart.interval[1])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("mutation", [1e-3, 0.02, 0.3])
def test_the_exact_restart_is_the_best_of_all_lengths(mutation):
    G, r, target = rhs.SGA([1, 0.5, 0.5, 2], mutation=mutation, crossover=0), 6, rhs.contains(3, 5)
    time = rhs.Chain(G, r).hitting_time(target)
    t = np.arange(3000)
    costs = r * (1 + np.append(0, time.sf(t[:-1]).cumsum())) / time.cdf(t)
    restart = rhs.waiting_time(G, r, target).restart
    if restart.helps:
        assert restart.length == costs.argmin()
        assert restart.evaluations == pytest.approx(costs.min(), rel=1e-9)
    else:
        assert restart.evaluations == pytest.approx(r * (1 + time.mean), rel=1e-12)
        assert restart.evaluations <= 1.01 * costs.min()
    assert restart.helps == (mutation < 0.1)


def test_one_early_hit_lowers_the_limit_on_the_best_restart():
    """One start in 200 hit. That is too few to choose, but may cost only 200 evaluations a hit."""
    times = np.append(np.arange(300.0, 499), 0)
    sample = CensoredSample(times, np.full(200, 3000.0))
    restart = sampled_restart(sample, Prices(0, 0, 0, 0, 1, 1), 3000)
    assert restart.length is None
    assert restart.interval[0] < 200 < restart.evaluations
