"""Likelihoods, marginals, expectations, subsamples and arrivals, against sums over a dense Q."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import binom, hypergeom, multivariate_hypergeom

import rhs_fast as rhs

HORSE = [780, 2660, 2840, 3180, 3300], [1, 15, 12, 15, 18], [22, 20, 20, 36, 38]
TWO_LOCI = rhs.WrightFisher([1, 0.9, 1.1, 1.3], 0.02, 0.2)
SEASONS = rhs.Heuristic.from_function(
    lambda p, t: (w := p * [1, 1.1 - 0.2 * (t % 2)] + 0.01) / w.sum(), 2, time_dependent=True
)


def by_conditioning(chain, times, counts, sizes, columns, start):
    law = chain.distribution(0, start)
    for t, k, n in zip(times, counts, np.broadcast_to(sizes, len(times)), strict=True):
        law = chain.distribution(t - law.generation, law)
        shares = law.lattice.states()[:, columns].sum(axis=1) / law.lattice.r
        law = law.condition(binom.logpmf(k, n, shares), log=True)
    return law.total_log_likelihood


@pytest.mark.parametrize(
    ("fitness", "expected"), [([[1, 1.012], [1.012, 1.002]], -15.1003), ([1, 1], -20.1513)]
)
def test_horse_coat_colour(fitness, expected):
    chain = rhs.Chain(rhs.WrightFisher(fitness, 1e-6), 5000)
    assert round(chain.log_likelihood(*HORSE, element=1, start=[4999, 1]), 4) == expected


@pytest.mark.parametrize("loci", [1, 3, 400])
@pytest.mark.parametrize("G", [TWO_LOCI, rhs.Algorithm(TWO_LOCI, rhs.Generational(elite=1))])
def test_likelihood_is_the_forward_algorithm(G, loci):
    rng, times, chain = np.random.default_rng(0), [0, 3, 3, 40, 41], rhs.Chain(G, 4)
    sizes = rng.integers(0, 7, (loci, 5))
    counts = rng.binomial(sizes, 0.5)
    Q, shares = chain.matrix(), chain.lattice.states()[:, 2:].sum(axis=1) / 4
    x = chain.distribution(0).probabilities
    for gap, k, n in zip(np.diff(times, prepend=0), counts.T, sizes.T, strict=True):
        x = x @ np.linalg.matrix_power(Q, gap) * binom.pmf(k[:, None], n[:, None], shares)
    found = chain.log_likelihood(times, counts, sizes, element="1*", start="random")
    assert_allclose(found, np.log(x.sum(axis=1)), 1e-12)


@pytest.mark.parametrize("method", ["elimination", "quadrature"])
@pytest.mark.parametrize(
    ("G", "r"),
    [
        (rhs.WrightFisher([1, 1.02], 1e-4), 300),
        (rhs.WrightFisher([1, 1.02], 1e-4), lambda t: 300 if t < 22 else 20 + 9 * (t // 3)),
        (SEASONS, 200),
    ],
)
@pytest.mark.parametrize("first", [0, 2])
def test_likelihood_of_two_types(G, r, method, first):
    times, start = [first, 20, 20, 31], rhs.Chain(G, 400).distribution(0, [300, 100])
    counts = [[2, 3, 4, 9], [2, 3, 0, 1], [2, 3, 4, 9], [0, 10, 10, 0], [2, 5, 5, 5]]
    exact = rhs.Chain(G, r, "elimination")
    expected = [by_conditioning(exact, times, row, 10, [1], start) for row in counts]
    chain = rhs.Chain(G, r, "auto" if method == "elimination" else method)
    assert_allclose(chain.log_likelihood(times, counts, 10, element=1, start=start), expected, 1e-9)


def test_more_loci_than_nodes():
    counts = np.random.default_rng(1).integers(0, 13, (2, 300, 4))
    found, expected = (
        rhs.Chain(rhs.WrightFisher([1, 1.01]), 400, method).log_likelihood(
            [0, 30, 61, 200], counts, 12, element=0, start=rhs.drawn_from([0.5, 0.5])
        )
        for method in ("quadrature", "auto")
    )
    assert found.shape == (2, 300)
    assert_allclose(found, expected, 1e-9)


@pytest.mark.parametrize("method", ["auto", "quadrature"])
def test_tiny_likelihoods_are_not_impossible_ones(method):
    r, chain = 500, rhs.Chain(rhs.WrightFisher([1, 1]), 500, method)
    counts = [[1, 10**5], [1, 0], [1, 3], [0, 0], [1, 2]]
    found = chain.log_likelihood([0, 1], counts, [1, 10**5], element=1, start=[r - 1, 1])
    k = np.arange(r + 1)
    terms = binom.logpmf(k, r, 1 / r) + binom.logpmf(np.array(counts)[:, 1:], 10**5, k / r)
    expected = logsumexp(terms, axis=1) + np.log([1, 1, 1, r - 1, 1]) - math.log(r)
    assert expected[0] < -3000
    assert_allclose(found, expected, 1e-9)
    found = chain.log_likelihood([1, 5], [[0, 0], [0, 1], [1, 0], [1, 1]], 4, element=1, start=0)
    assert_allclose(found, [0, -np.inf, -np.inf, -np.inf], atol=1e-12)


@pytest.mark.parametrize(
    ("times", "counts", "sizes", "message"),
    [
        ([2, 1], [0, 0], 3, "earliest first"),
        ([1, 2], [0, 0, 0], 3, "last axis"),
        ([1, 2], [0, 4], 3, "greater than"),
        ([1, 2], [0, 0.5], 3, "whole numbers"),
        ([1, 2], [0, 0], [3, 3, 3], "broadcast"),
        ([0, 2], [0, 0], 3, "before the start"),
    ],
)
def test_bad_series(times, counts, sizes, message):
    chain = rhs.Chain(TWO_LOCI, 3)
    with pytest.raises(ValueError, match=message):
        chain.log_likelihood(times, counts, sizes, element=0, start=chain.distribution(1))


@pytest.mark.parametrize("m", [1, 2, 8, 9])
def test_summaries_of_four_types(m):
    law = rhs.Chain(TWO_LOCI, 9).distribution(3, "00")
    counts, p = law.lattice.states(), law.probabilities
    assert_allclose(law.marginal("*1"), [p[counts[:, 1::2].sum(1) == k].sum() for k in range(10)])
    assert_allclose(law.expect(lambda counts: counts / 9), law.mean)
    sample = law.subsample(m)
    expected = [p @ multivariate_hypergeom.pmf(x, counts, m) for x in sample.lattice.states()]
    assert_allclose(sample.probabilities, expected, 1e-12)
    assert sample.generation == 3


def test_marginal_counts_parents():
    G = rhs.EvolutionStrategy(rhs.onemax(2), parents=2, offspring=3, mutation=0.1)
    law = rhs.Chain(G, 1).distribution(2)
    at_least = [law.probability(rhs.contains("11", k)) for k in (1, 2)]
    assert_allclose(law.marginal("11")[::-1].cumsum(), [*at_least[::-1], 1])
    with pytest.raises(ValueError, match="parents"):
        law.subsample(1)


@pytest.mark.parametrize("method", ["auto", "quadrature"])
def test_rare_samples_keep_their_logarithms(method):
    law = rhs.Chain(rhs.WrightFisher([1, 1], 1e-30), 400, method).distribution(1, 0)
    assert_allclose(
        law.subsample(30).log_probabilities[:-1], binom.logpmf(range(30, 0, -1), 30, 1e-30), 1e-10
    )


def test_summaries_on_grids():
    G, r = rhs.WrightFisher([1, 1.004], 1e-4), 3000
    law = rhs.Chain(G, r).distribution(40, [2000, 1000])
    p, k = (
        rhs.Chain(G, r, "elimination").distribution(40, [2000, 1000]).marginal(1),
        np.arange(r + 1),
    )

    def f(counts):
        x = counts[:, 1]
        return np.column_stack([x * (r - x), x - 1000.5, x == 1234, abs(x - 900), -(x**3), 0 * x])

    assert_allclose(law.expect(f), p @ f(np.column_stack([r - k, k])), 1e-9)
    assert_allclose(law.subsample(9).marginal(1), hypergeom.pmf(k[:10, None], r, k, 9) @ p, 1e-9)
    assert_allclose(law.marginal(1), p, 1e-8, 1e-250)


def test_a_huge_population_is_not_listed():
    u, r = 1e-8, 10**8
    sample = rhs.Chain(rhs.WrightFisher([1, 1], u), r).stationary().subsample(2)
    change = 4 * u * (1 - u)
    assert_allclose(sample.marginal(0)[1], change / 2 / (change + (1 - change) / r), 1e-8)


@pytest.mark.parametrize("G", [TWO_LOCI, rhs.Algorithm(TWO_LOCI, rhs.Moran())])
def test_arrival(G):
    chain = rhs.Chain(G, 5)
    Q, counts, x = chain.matrix(), chain.lattice.states(), chain.distribution(0).probabilities
    hit = counts[:, 3] >= 3
    inside = ~hit & (counts[:, 0] < 5)
    visits = np.linalg.solve(np.eye(inside.sum()) - Q[inside][:, inside].T, x[inside])
    expected = (x + visits @ Q[inside]) * hit
    time = chain.hitting_time(rhs.contains(3, 3), "random", rhs.contains(0, "all"))
    for each in (time, time.conditional):
        assert_allclose(each.arrival.probabilities, expected / expected.sum(), 1e-10)


@pytest.mark.parametrize("start", [[599, 1], [100, 500], rhs.drawn_from([0.7, 0.3])])
def test_arrival_on_grids(start):
    found, expected = (
        rhs.Chain(rhs.WrightFisher([1, 0.99]), 600, method)
        .hitting_time(rhs.contains(1, 0.3), start, rhs.contains(0, "all"))
        .arrival
        for method in ("quadrature", "elimination")
    )
    assert_allclose(pickle.loads(pickle.dumps(found)).mean, expected.mean, 1e-9)
    assert_allclose(found.probabilities, expected.probabilities, 1e-8, 1e-250)


def test_no_arrival():
    chain, target = rhs.Chain(rhs.WrightFisher([1, 1]), 4), rhs.contains(1)
    with pytest.raises(ValueError, match="cannot be reached"):
        _ = chain.hitting_time(target, 0).arrival
    with pytest.raises(ValueError, match="another size"):
        _ = chain.hitting_time(target, rhs.Chain(chain.G, 3).distribution(0)).arrival
