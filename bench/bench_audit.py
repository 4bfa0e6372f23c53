"""`audit` and `estimate_heuristic`, beside a NumPy and SciPy script that makes the same calls.

Nearly all the time belongs to the user's step, which nobody can make faster. So the steps here
replay stored generations, and what is timed is the checking, the records and the statistics.
"""

import itertools

import numpy as np
import pytest
from scipy import stats

import rhs_fast as rhs
from reference.rules import genetic_rule, independent

SIZES = [(4, 20), (7, 300), (12, 100)]
GENERATIONS = 2000


def problem(length, r):
    G = rhs.SGA(rhs.unitation(np.arange(length + 1) + 1), mutation=0.05, crossover=0.7)
    counts = rhs.sample(G.uniform, r, rng=0)
    stored = itertools.cycle(rhs.sample(G(counts), r, GENERATIONS, rng=1))
    return G, counts, lambda counts, rng: next(stored)


def collect(step, counts):
    rng, r = np.random.default_rng(0), counts.sum()
    x = np.array([step(counts.copy(), rng) for _ in range(GENERATIONS)])
    assert (x >= 0).all() and (x.sum(axis=1) == r).all()
    return x


def script_estimate(step, counts):
    x, r = collect(step, counts), counts.sum()
    mean = x.mean(axis=0) / r
    clumps = np.maximum(1, x.var(axis=0) / np.maximum(r * mean * (1 - mean), 1e-300))
    hits, misses = x.size / len(mean) * r / clumps * [mean, 1 - mean]
    bounds = stats.beta.ppf(0.025, hits, misses + 1), stats.beta.ppf(0.975, hits + 1, misses)
    return mean, (x > 0).mean(axis=0), bounds


def script_audit(step, G, counts):
    """Normal and chi-square tests of each type, each locus and each fitness class."""
    x, law, r = collect(step, counts), G(counts), counts.sum()
    pools = np.c_[G.landscape.digits(np.arange(G.n)), G.fitness[:, None] == np.unique(G.fitness)]
    x, law = np.c_[x, x @ pools.astype(float)], np.r_[law, law @ pools]
    variance = (r * law * (1 - law))[common := law * r > 0.2]
    z = (x.mean(axis=0) - r * law)[common] / np.sqrt(variance / GENERATIONS)
    tail = stats.chi2.sf(GENERATIONS * x.var(axis=0)[common] / variance, GENERATIONS - 1)
    return stats.norm.sf(abs(z)).min() > 1e-9 and min(tail.min(), 1 - tail.max()) > 1e-12


@pytest.mark.parametrize(("length", "r"), SIZES)
def test_estimate(compare, length, r):
    _, counts, step = problem(length, r)

    def ours():
        return rhs.estimate_heuristic(step, counts, r, GENERATIONS)

    np.testing.assert_allclose(ours().mean, script_estimate(step, counts)[0])
    job = f"`estimate_heuristic`, ℓ = {length}, r = {r}"
    compare(job, ours, "NumPy and SciPy", lambda: script_estimate(step, counts))


@pytest.mark.parametrize(("length", "r"), SIZES)
def test_audit(compare, length, r):
    G, counts, step = problem(length, r)

    def ours():
        return rhs.audit(step, G, r, populations=[counts], generations=GENERATIONS)

    assert ours() and script_audit(step, G, counts)
    job = f"`audit` at one population, ℓ = {length}, r = {r}"
    compare(job, ours, "NumPy and SciPy", lambda: script_audit(step, G, counts))


@pytest.mark.parametrize("n", [16, 10**5, 10**6 + 1])
def test_inversion(compare, n):
    chances = np.random.default_rng(0).random(n)

    def plain():
        return -np.expm1(np.log1p(-chances) / 50)

    np.testing.assert_allclose(rhs.invert_inclusion(chances, 50), plain(), rtol=1e-14)
    job = f"`invert_inclusion`, n = {n:,}"
    compare(job, lambda: rhs.invert_inclusion(chances, 50), "NumPy, unchecked", plain)


@pytest.mark.parametrize(("length", "r"), [(4, 50), (16, 100)])
def test_whole_audit(report, length, r):
    G = rhs.SGA(rhs.unitation(np.arange(length + 1) + 1), mutation=0.01, crossover=0.7)
    step = genetic_rule(G.fitness, 0.012, 0.7)
    report(
        f"`audit` of a NumPy GA with mutation 20% high, ℓ = {length}, r = {r}",
        lambda: rhs.audit(step, G, r, rng=0),
        lambda result: f"{result.generations.sum():,} calls; {'missed' if result else 'caught'}",
    )


def test_false_alarms(report):
    G = rhs.SGA(rhs.onemax(6), mutation=0.001, crossover=0.7)
    step = independent(G)
    report(
        "200 audits of a correct step at alpha = 0.05",
        lambda: [rhs.audit(step, G, 5, rng=s, alpha=0.05, generations=200) for s in range(200)],
        lambda results: f"{sum(not result for result in results)} false alarms",
    )
