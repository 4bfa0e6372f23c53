"""Distributions, changing sizes, likelihoods, agreement with runs, and bad input."""

import pickle

import numpy as np
import pytest
from scipy import stats

import rhs_fast as rhs
from reference.chains import log_matrix
from rhs_fast.chains.transitions import band
from support import assert_relative

G = rhs.WrightFisher([1, 1.2], 0.02)


def step(old, new):
    """The law of the next generation's count of type 0, between sizes."""
    return stats.binom.pmf(np.arange(new + 1), new, G(rhs.Lattice(2, old).states())[:, :1])


def test_a_bottleneck():
    before = rhs.Chain(G, 30).stationary()
    during = rhs.Chain(G, 4).distribution(3, before)
    law = before.probabilities @ step(30, 4) @ step(4, 4) @ step(4, 4)
    assert_relative(during.probabilities, law, 1e-12)
    assert_relative(
        rhs.Chain(G, 500).distribution(1, during).probabilities, law @ step(4, 500), 1e-11
    )
    assert rhs.Chain(G, 4).distribution(0, before).lattice.r == 30


def test_a_size_that_is_a_function_of_time():
    chain = rhs.Chain(G, lambda t: [10, 3, 3, 20][t])
    law = step(10, 10)[2] @ step(10, 3) @ step(3, 3) @ step(3, 20)
    assert_relative(chain.distribution(4, [2, 8]).probabilities, law, 1e-12)
    with pytest.raises(ValueError, match="only distribution"):
        chain.stationary()


def test_a_hitting_time_from_another_size():
    before = rhs.Chain(G, 9).stationary()
    time = rhs.Chain(G, 4).hitting_time(rhs.contains(0, "all"), before)
    law, hit = before.probabilities[:-1] @ step(9, 4)[:-1], [before.probabilities[-1]]
    Q = step(4, 4)[:-1]
    for _ in range(9000):
        hit.append(law[-1])
        law = law[:-1] @ Q
    times, hit = np.arange(len(hit)), np.array(hit)
    assert_relative(
        [time.mean, time.std**2], [hit @ times, hit @ times**2 - (hit @ times) ** 2], 1e-10
    )
    assert_relative(time.cdf([0, 1, 50]), hit.cumsum()[[0, 1, 50]], 1e-12)
    assert_relative(time.sf([0, 1, 50]), 1 - hit.cumsum()[[0, 1, 50]], 1e-12)
    levels = [hit[0] / 2, hit[0] + hit[1] / 2, 0.9]
    assert time.quantile(levels).tolist() == np.searchsorted(hit.cumsum(), levels).tolist()


def test_a_heuristic_that_depends_on_time():
    def season(p, t):
        return G(p) if t % 2 else p[::-1]

    chain = rhs.Chain(rhs.Heuristic.from_function(season, 2, time_dependent=True), 5)
    law = (chain.matrix(t=0) @ step(5, 5) @ chain.matrix(t=2))[1]
    assert_relative(chain.distribution(3, [1, 4]).probabilities, law, 1e-12)
    for question in (chain.stationary, chain.eigenvalues, chain.matrix, lambda: chain.is_ergodic):
        with pytest.raises(ValueError, match="depends? on time"):
            question()


def test_the_likelihood_of_a_time_series():
    r = 600
    chain, Q, shares = rhs.Chain(G, r), step(r, r), np.arange(r + 1) / r
    law, forward = chain.distribution(0), stats.binom.pmf(np.arange(r + 1), r, 0.5)
    for seen in (9, 4, 1):
        weights = stats.binom.pmf(seen, 20, shares)
        law = chain.distribution(2, law).condition(weights)
        before, forward = forward.sum(), forward @ Q @ Q * weights
        assert_relative(law.log_likelihood, np.log(forward.sum() / before), 1e-12)
    assert_relative(law.total_log_likelihood, np.log(forward.sum()), 1e-12)
    np.testing.assert_allclose(law.probabilities, forward / forward.sum(), 1e-10, 1e-250)


def test_an_observation_too_unlikely_for_doubles():
    r = 600
    law = rhs.Chain(G, r).distribution(2, [0, r])
    logs = log_matrix(G, r).astype(float)
    wanted = np.logaddexp.reduce(logs[0] + logs[:, r])
    assert wanted < -1000
    posterior = law.condition(rhs.contains(0, "all"))
    assert_relative(
        [posterior.log_likelihood, law.log_probability(rhs.contains(0, r))], [wanted] * 2, 1e-12
    )
    assert posterior.mean.tolist() == [1, 0]
    tilted = law.condition(lambda counts: -1e4 * counts[:, 1], log=True)
    assert_relative(tilted.log_likelihood, wanted, 1e-12)


@pytest.mark.parametrize("s", [0.3, -0.3])
def test_a_band_widens_until_it_cannot_matter(s, monkeypatch):
    def answers():
        chain = rhs.Chain(rhs.WrightFisher([1 + s, 1], 1e-6), 1200)
        time = chain.hitting_time(rhs.contains(0, "all"), [300, 900], rhs.contains(1, "all"))
        logs = chain.stationary().log_probabilities
        return [time.log_probability, time.conditional.log_mean, *logs], time.conditional.visits

    def narrow(g, r, states):
        own = np.arange(len(states))
        modes = np.searchsorted(states, r * g[:, 0])
        return np.maximum(np.minimum(own, modes) - 9, 0), np.minimum(
            np.maximum(own, modes) + 9, len(own)
        )

    found = [answers()]
    monkeypatch.setattr(band, "first_guess", narrow)
    found.append(answers())
    monkeypatch.setattr(band, "first_guess", lambda g, r, s: (0 * s, 0 * s + len(s)))
    logs, visits = answers()
    for other in found:
        np.testing.assert_allclose(other[0], logs, rtol=0, atol=1e-11)
        np.testing.assert_allclose(other[1], visits, rtol=1e-11, atol=1e-300)


def test_simulated_hitting_times_follow_the_exact_law():
    G = rhs.SGA([1, 0.8, 0.8, 1.3], mutation=0.03, crossover=0.6)
    target = rhs.contains("11", at_least=5)
    time = rhs.Chain(G, 8).hitting_time(target, "00")
    run = rhs.simulate(G, 8, 10**5, start="00", replicates=4000, until=target, record=None, rng=1)
    edges = time.quantile(np.arange(1, 20) / 20)
    seen = np.bincount(np.searchsorted(edges, run.hit_time))
    assert stats.chisquare(seen, 4000 * np.diff([0, *time.cdf(edges), 1])).pvalue > 1e-3


def test_results_pickle_and_read_well():
    chain = rhs.Chain(G, 300)
    time, law = (
        chain.hitting_time(rhs.contains(0, 100), [0, 300], rhs.contains(0, 99)),
        chain.distribution(2),
    )
    wanted = time.cdf(1e9), time.conditional.std
    chain, time, copy = pickle.loads(pickle.dumps((chain, time, law)))
    assert (time.cdf(1e9), time.conditional.std) == wanted
    assert copy.log_probabilities.tolist() == law.log_probabilities.tolist()
    assert "301 states" in repr(chain) and "301 populations of 300" in repr(law)
    assert "given that the target is reached" in repr(time.conditional)


def test_an_approximate_model_says_so():
    G = rhs.quotient(
        rhs.SGA(rhs.onemax(3), mutation=0.1, crossover=0.5), "unitation", approximate=True
    )
    chain = rhs.Chain(G, 3)
    for result in (chain, chain.stationary(), chain.hitting_time("optimum")):
        assert "approximate" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: rhs.Chain(G, 0), "at least 1"),
        (lambda c: rhs.Chain(G, 2**63), "at most"),
        (lambda c: rhs.Chain(print, 3), "must be a heuristic"),
        (lambda c: rhs.Chain(G, 3, "lu"), "method must be"),
        (lambda c: rhs.Chain(G, 3, workers=0), "workers"),
        (lambda c: rhs.Chain(G, 3, executor=4), "executor"),
        (lambda c: rhs.Chain(G, 3, time_limit=np.nan), "time_limit"),
        (lambda c: c.sparse(-1), "tol"),
        (lambda c: c.eigenvalues(0), "k must be"),
        (lambda c: c.distribution(-1), "generations"),
        (lambda c: c.distribution(1.5), "whole"),
        (lambda c: c.distribution(1, rhs.Chain(rhs.Linear(np.eye(3)), 2).distribution(0)), "types"),
        (lambda c: c.hitting_time(rhs.contains(0, 9)), "empty"),
        (lambda c: c.hitting_time(lambda counts: counts[:, 0] >= 0), "universal"),
        (lambda c: c.hitting_time("optimum").cdf(np.nan), "NaN"),
        (lambda c: c.hitting_time("optimum").sf("soon"), "real numbers"),
        (lambda c: c.hitting_time("optimum").quantile(2), "between 0 and 1"),
        (lambda c: c.stationary().condition([1, 2]), "each of the 5 states"),
        (lambda c: c.stationary().condition([1, -1, 0, 0, 0]), "not negative"),
        (lambda c: c.stationary().condition([np.nan] * 5), "finite"),
        (lambda c: c.stationary().condition(np.zeros(5)), "impossible"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(rhs.Chain(G, 4))


@pytest.mark.parametrize(("length", "r"), [(1, 2**62), (4, 14), (40, 1), (1000, 500)])
def test_what_cannot_fit_is_refused(length, r):
    chain = rhs.Chain(rhs.SGA(rhs.onemax(length), mutation=0.01, crossover=0.5), r)
    assert not chain.cost().fits
    for question in (chain.stationary, chain.matrix, lambda: chain.hitting_time("optimum")):
        with pytest.raises(rhs.TooLargeError, match="states"):
            question()


def test_a_long_time_series_stays_in_doubles_and_pickles():
    chain = rhs.Chain(rhs.WrightFisher([1, 1], 1e-3), 3000, "elimination")
    law, weights = chain.distribution(0), stats.binom.logpmf(1000, 2000, np.arange(3001) / 3000)
    for _ in range(300):
        law = chain.distribution(1, law).condition(weights, log=True)
    assert len(law._history()) == 600
    assert_relative(pickle.loads(pickle.dumps(law)).mean, [0.5, 0.5], 1e-12)


def test_generations_without_number_cross_any_barrier():
    chain = rhs.Chain(rhs.WrightFisher([[1, 0.01], [0.01, 1]], 1e-9), 90)
    assert chain.hitting_time(rhs.contains(0, "all"), 1).mean > 1e50
    assert_relative(
        chain.distribution(10**300, 1).log_probabilities,
        chain.stationary().log_probabilities,
        1e-11,
    )


@pytest.mark.parametrize(("n", "r"), [(3, 1), (3, 4), (40, 2), (5, 47)])
def test_the_mean_of_draws_is_their_law(n, r):
    p = np.random.default_rng(0).dirichlet(np.ones(n))
    law = rhs.Chain(rhs.Linear(np.eye(n)), r).distribution(0, rhs.drawn_from(p))
    assert_relative(law.mean, p, 1e-12)


@pytest.mark.parametrize("shift", [-1e300, -1e15, 1e17, 1e300])
def test_a_common_factor_of_log_weights_changes_only_the_likelihood(shift):
    law = rhs.Chain(G, 4).distribution(1).condition(rhs.contains(0, 2))
    posterior = law.condition([1.7e308, -np.inf, shift, shift, shift], log=True)
    assert_relative(posterior.probabilities, law.probabilities, 1e-15)
    assert_relative(posterior.log_likelihood, shift, 1e-15)
