"""Chains of a single member: sparse walks, annealing and evolution strategies."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

import rhs_fast as rhs
from support import assert_relative


def boltzmann(objective, temperature):
    return (-objective / temperature - logsumexp(-objective / temperature))[::-1]


@pytest.mark.parametrize("temperature", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("method", ["auto", "elimination"])
def test_annealing_settles_to_the_boltzmann_law(temperature, method):
    objective = np.random.default_rng(0).random(2 ** (14 if method == "auto" else 8))
    law = rhs.Chain(rhs.Annealing(objective, "bit flips", temperature), 1, method).stationary()
    assert law.method == ("balance" if method == "auto" else method)
    np.testing.assert_allclose(law.log_probabilities, boltzmann(objective, temperature), 0, 1e-11)


@pytest.mark.parametrize("temperature", [1, 1e-2])
def test_hitting_times_of_annealing_by_both_methods(temperature):
    G = rhs.Annealing(np.random.default_rng(1).random(2**10), "bit flips", temperature)
    found, wanted = (
        rhs.Chain(G, 1, method).hitting_time("optimum", avoid=rhs.contains(5)).conditional
        for method in ("iterative", "elimination")
    )
    assert abs(found.log_mean - wanted.log_mean) < 1e-10
    np.testing.assert_allclose(found.visits, wanted.visits, 1e-9, 1e-300)


@pytest.mark.parametrize("seed", range(4))
def test_a_frozen_walk_from_a_random_start(seed):
    G = rhs.Annealing(np.random.default_rng(seed).random(2**10), "bit flips", 1e-4)
    found, wanted = (
        rhs.Chain(G, 1, m).hitting_time("optimum") for m in ("iterative", "elimination")
    )
    assert wanted.log_mean > 1000
    assert abs(found.log_mean - wanted.log_mean) < 1e-10


def test_a_walk_that_is_not_reversible():
    rng, n = np.random.default_rng(2), 900
    ends = np.column_stack([(np.arange(n) + 1) % n, rng.integers(n, size=(n, 3))]).ravel()
    A = sparse.csr_array((10 ** rng.uniform(-6, 0, 4 * n), (ends, np.repeat(np.arange(n), 4))))
    chains = [rhs.Chain(rhs.Linear(A), 1, "iterative"), rhs.Chain(rhs.Linear(A), 1)]
    chains.append(rhs.Chain(rhs.Linear(A.toarray()), 1))
    wanted, quasi = chains[2].stationary(), chains[2].quasi_stationary(rhs.contains(0))
    for chain in chains[:2]:
        assert chain.stationary().method != "balance"
        assert_relative(chain.stationary().probabilities, wanted.probabilities, 1e-9)
        assert_relative(
            chain.quasi_stationary(rhs.contains(0)).probabilities, quasi.probabilities, 1e-7
        )
    assert_relative(chains[0].matrix(), chains[2].matrix(), 1e-15)


def test_a_long_shuffled_path_is_eliminated_in_a_band():
    n, order = 2**16, np.random.default_rng(3).permutation(2**16)
    A = sparse.csr_array(sparse.diags([np.ones(n - 1)] * 2, [-1, 1]))[order][:, order]
    first, last = np.argsort(order)[[0, -1]]
    time = rhs.Chain(rhs.Linear(A), 1).hitting_time(rhs.contains(last), first)
    assert time.method == "elimination"
    assert_relative(time.mean, (n - 1) ** 2, 1e-11)


def test_a_cooling_schedule():
    objective = np.random.default_rng(4).random(32)
    chain = rhs.Chain(rhs.Annealing(objective, "bit flips", lambda t: 0.5**t), 1)
    law = np.full(32, 1 / 32)
    for t in range(6):
        law = law @ chain.matrix(t=t)
    assert_relative(chain.distribution(6).probabilities, law, 1e-13)
    assert_relative(chain.distribution(4, chain.distribution(2)).probabilities, law, 1e-13)
    frozen = chain.distribution(1, int(objective.argmin()), t=20)
    assert frozen.log_probabilities[np.isfinite(frozen.log_probabilities)].min() < -1e4
    with pytest.raises(ValueError, match="depend on time"):
        chain.stationary()


def hill_climber(fitness, by):
    return rhs.Chain(
        rhs.quotient(rhs.EvolutionStrategy(fitness, mutation=1 / fitness.length), by), 1
    )


def test_the_one_plus_one_ea_on_onemax():
    time = hill_climber(rhs.onemax(100), "unitation").hitting_time("optimum")
    assert_relative(time.mean, 1069.5385, 1e-7)
    times = np.arange(20000)
    survival = time.sf(times)
    assert_relative(
        [survival.sum(), survival @ (2 * times + 1)], [time.mean, time.std**2 + time.mean**2], 1e-11
    )
    assert_relative(survival + time.cdf(times), np.ones(20000), 1e-12)
    assert_relative(time.cdf(0), 2.0**-100, 1e-12)
    levels = np.array([1e-20, 0.1, 0.5, 1 - 1e-12])
    found = time.quantile(levels)
    assert (time.cdf(found[:3]) >= levels[:3]).all() and (
        time.cdf(found[:3] - 1) < levels[:3]
    ).all()
    assert time.sf(found[3]) <= 1 - levels[3] < time.sf(found[3] - 1)


def test_a_jump_takes_a_geometric_time():
    length, gap = 300, 10
    chance = length**-gap * (1 - 1 / length) ** (length - gap)
    time = hill_climber(rhs.jump(length, gap), "unitation").hitting_time("optimum")
    times = np.logspace(20, 27.3, 30)
    assert_relative(time.mean, 1 / chance, 1e-12)
    assert_relative(time.sf(times), np.exp(-chance * times), 1e-10)
    assert_relative(time.cdf(times), -np.expm1(-chance * times), 1e-11)
    assert_relative(time.quantile(0.5), np.log(2) / chance, 1e-11)


def test_many_closed_classes_are_solved_together():
    objective = np.repeat(np.random.default_rng(5).random(2**7), 2)
    chain = rhs.Chain(rhs.Annealing(objective, "bit flips", 0), 1)
    assert len(chain.closed_classes) > 8
    assert_relative(
        chain.stationary("random").probabilities, chain.distribution(1e9).probabilities, 1e-12
    )


@pytest.mark.parametrize("scale", [1, 1e-40])
def test_a_walk_that_never_returns_is_solved_like_any_other(scale):
    rng = np.random.default_rng(0)
    P = np.triu(rng.random((60, 60)) * (rng.random((60, 60)) < 0.3), 1) * scale / 60
    P[:-2, -2:] += scale / 1000
    shuffle = rng.permutation(60)
    P = (P + np.diag(1 - P.sum(axis=1)))[shuffle][:, shuffle]
    target = rhs.contains(int(shuffle.argmax()))
    chains = [rhs.Chain(rhs.Linear(sparse.csr_array(P.T)), 1) for _ in range(2)]
    assert chains[0]._model.transitions.order is not None
    chains[1]._model.transitions.order = None
    found, wanted = (chain.hitting_time(target) for chain in chains)
    np.testing.assert_array_equal(*(chain.closed_classes for chain in chains))
    assert_relative(found.probability, wanted.probability, 1e-13)
    for name in ("mean", "std", "visits"):
        assert_relative(getattr(found.conditional, name), getattr(wanted.conditional, name), 1e-12)
    ends = rhs.contains(np.flatnonzero(shuffle >= 58))
    assert_relative(*(chain.stationary("random").probabilities for chain in chains), 1e-12)
    assert_relative(*(chain.quasi_stationary(ends).probabilities for chain in chains), 1e-11)
