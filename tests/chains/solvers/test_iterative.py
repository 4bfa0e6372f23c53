"""The iterative method against elimination. RHS_FAST_LONG=1 compares 200 chains instead of 24."""

import os

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast._util import memory
from rhs_fast.chains.settings import Cost
from rhs_fast.chains.solvers import aggregation, grouping, groups, solver
from rhs_fast.chains.time import evolution
from support import assert_relative

SHAPES = [
    (2, 40),
    (2, 300),
    (3, 20),
    (3, 50),
    (4, 10),
    (4, 20),
    (5, 10),
    (6, 8),
    (8, 5),
    (8, 6),
    (16, 3),
    (16, 4),
]


def random_chain(seed):
    """A heuristic with several peaks, a size, a start on one peak and a target on another."""
    rng = np.random.default_rng(seed)
    n, r = SHAPES[seed % len(SHAPES)]
    mutation = 10 ** rng.uniform(-12, -1)
    home, goal = (0, n - 1) if n in (4, 8, 16) else rng.permutation(n)[:2]
    fitness = 1 - min(0.7, 12 / r) * rng.random(n)
    fitness[[home, goal]] = 1 + min(0.3, 5 / r) * rng.random(2)
    if n in (4, 8, 16):
        selection = [rhs.Proportional(), rhs.Proportional(), rhs.Tournament(2)][rng.integers(3)]
        crossover = [0, rng.random(), rhs.Uniform(rng.random())][rng.integers(3)]
        G = rhs.SGA(fitness, mutation=mutation, crossover=crossover, selection=selection)
    else:
        pairs = np.triu(rng.uniform(-1, 1, (n, n)), 1) * min(0.9, 40 / r)
        G = rhs.WrightFisher(np.sqrt(np.outer(fitness, fitness)) * (1 + pairs + pairs.T), mutation)
    return G, r, {int(home): r}, rhs.contains(int(goal), at_least=int(rng.integers(r // 2, r + 1)))


def both(G, r):
    return rhs.Chain(G, r, "iterative"), rhs.Chain(G, r, "elimination")


def test_random_chains_agree_with_elimination():
    seeds = range(200 if os.environ.get("RHS_FAST_LONG") == "1" else 24)
    refused, errors, products, times = set(), [], [], []
    for seed in seeds:
        G, r, start, target = random_chain(seed)
        chain, exact = both(G, r)
        try:
            time, pi = chain.hitting_time(target, start), chain.stationary()
        except rhs.ConvergenceError:
            refused.add(seed)
            continue
        assert time.method == pi.method == "iterative"
        wanted = exact.hitting_time(target, start).mean
        np.testing.assert_allclose(pi.probabilities, exact.stationary().probabilities, 1e-7, 1e-250)
        errors.append(abs(time.mean / wanted - 1))
        assert errors[-1] <= time.error + 1e-12 < 1e-7
        products += [time.products, pi.products]
        times.append(wanted)
    print(f"\n{len(seeds)} chains, {len(refused)} refused, worst error {max(errors):.1e}")
    print(
        f"times up to {max(times):.0e}; {np.median(products):.0f} products, at most {max(products)}"
    )
    assert len(refused) <= 0.02 * len(seeds)


@pytest.mark.parametrize("mutation", [1e-2, 1e-10])
def test_every_part_of_a_hitting_time(mutation):
    G = rhs.SGA([1, 0.5, 0.6, 1.2], mutation=mutation, crossover=0.8)
    found, wanted = (
        chain.hitting_time(rhs.contains(3, 8), "00", rhs.contains(1, 12)) for chain in both(G, 12)
    )
    assert_relative(found.probability, wanted.probability, 1e-8)
    assert_relative(found.visits, wanted.visits, 1e-8)
    for name in ("mean", "std", "visits"):
        assert_relative(getattr(found.conditional, name), getattr(wanted.conditional, name), 1e-8)
    times = [1, 10, 1e3, wanted.conditional.mean]
    assert_relative(found.conditional.sf(times), wanted.conditional.sf(times), 1e-7)
    assert "relative error about" in repr(found)


def test_absorption_without_mutation():
    G = rhs.SGA([1, 1e-3, 0.6, 1.2], mutation=0, crossover=0.5)
    found, wanted = (chain.stationary({"01": 6, "10": 6}) for chain in both(G, 12))
    assert (found.method, np.count_nonzero(wanted.probabilities)) == ("iterative", 4)
    assert_relative(found.probabilities, wanted.probabilities, 1e-8)
    found, wanted = (c.hitting_time(rhs.contains(1, "all")).conditional for c in both(G, 12))
    assert_relative(found.visits, wanted.visits, 1e-8)


@pytest.mark.parametrize("mutation", [0.05, 1e-9])
def test_quasi_stationary_distribution_and_eigenvalues(mutation):
    chains = both(rhs.SGA([1, 0.5, 0.6, 1.2], mutation=mutation, crossover=0.8), 12)
    found, wanted = (chain.quasi_stationary(rhs.contains(3, 6)) for chain in chains)
    assert_relative(found.probabilities, wanted.probabilities, 1e-8)
    assert_relative(found.decay, wanted.decay, 1e-8)
    values = np.sort(np.abs(np.linalg.eigvals(chains[0].matrix())))[::-1]
    np.testing.assert_allclose(np.abs(chains[0].eigenvalues(7)), values[:7], atol=1e-9)


def test_wells_that_share_a_group_are_found_and_parted(monkeypatch):
    def one_group(lattice, states, budget):
        return np.zeros(len(states), np.int64)

    monkeypatch.setattr(grouping, "by_commonest", one_group)
    G = rhs.WrightFisher([[1, 0.2], [0.2, 1.01]], 1e-3)
    found, wanted = (chain.stationary() for chain in both(G, 60))
    assert_relative(found.probabilities, wanted.probabilities, 1e-7)
    monkeypatch.setattr(aggregation, "_REFINEMENTS", 0)
    with pytest.raises(rhs.ConvergenceError, match="cannot vouch"):
        rhs.Chain(G, 60, "iterative").stationary()
    monkeypatch.setattr(solver, "choose", lambda costs, settings: costs[1])
    monkeypatch.setattr(solver, "_QUICK_SECONDS", 0)
    assert rhs.Chain(G, 60).stationary().method == "elimination"


def test_beyond_doubles_it_is_right_or_it_raises():
    chain, exact = both(rhs.WrightFisher([1, 2], 1e-3), 1500)
    found = chain.stationary()
    np.testing.assert_allclose(found.probabilities, exact.stationary().probabilities, 1e-7, 1e-260)
    with pytest.raises(rhs.ConvergenceError):
        _ = found.log_probabilities
    with pytest.raises(rhs.ConvergenceError):
        chain.hitting_time(rhs.contains(0, "all"), [0, 1500])


def test_images_that_do_not_fit_are_made_twice(monkeypatch):
    monkeypatch.setattr(groups, "STORED", 0)
    G = rhs.WrightFisher([1, 0.7, 1.1], 1e-5)
    found, wanted = (
        c.hitting_time(rhs.contains(2, 20), 0, rhs.contains(1, 20)) for c in both(G, 20)
    )
    assert_relative(found.conditional.visits, wanted.conditional.visits, 1e-8)


@pytest.mark.parametrize("method", ["iterative", "elimination"])
def test_late_times_of_a_chain_too_large_to_square(method, monkeypatch):
    G = rhs.SGA([1, 0.5, 0.5, 1.2], mutation=1e-8, crossover=0.8)
    found, wanted = (
        rhs.Chain(G, 14, m).hitting_time(rhs.contains(3, 8), "00") for m in (method, "auto")
    )
    times, levels = np.array([5, wanted.mean / 3, 30 * wanted.mean]), [0.3, 0.999]
    expected = wanted.cdf(times), wanted.sf(times), wanted.quantile(levels)
    monkeypatch.setattr(evolution, "squaring_cost", lambda *_: Cost("squaring", np.inf, np.inf))
    assert_relative(found.cdf(times), expected[0], 1e-7)
    assert_relative(found.sf(times), expected[1], 1e-7)
    assert_relative(found.quantile(levels), expected[2], 1e-7)
    with pytest.raises(rhs.TooLargeError, match="days"):
        found.cdf(1e10)


def test_a_large_chain_stops_stepping_once_it_is_stationary(monkeypatch):
    monkeypatch.setattr(evolution, "squaring_cost", lambda *_: Cost("squaring", np.inf, np.inf))
    chain = rhs.Chain(rhs.SGA([1, 2, 3, 4], mutation=0.1, crossover=0.5), 8)
    assert_relative(chain.distribution(1e15).probabilities, chain.stationary().probabilities, 1e-8)


def test_auto_picks_by_time_and_memory(monkeypatch):
    G = rhs.SGA(rhs.onemax(3), mutation=0.05, crossover=0.5)
    assert [rhs.Chain(G, r).cost().method for r in (6, 16)] == ["elimination", "iterative"]
    assert rhs.Chain(G, 16).cost().bytes < 2e9
    wanted = rhs.Chain(G, 7).hitting_time("optimum", "000")
    monkeypatch.setattr(memory, "available_memory", lambda: 5e7)
    found = rhs.Chain(G, 7).hitting_time("optimum", "000")
    assert rhs.Chain(G, 7).stationary().method == "iterative"
    assert_relative(found.mean, wanted.mean, 1e-9)


def test_a_job_of_days_says_so_first(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 1e12)
    G = rhs.SGA(rhs.onemax(3), mutation=0.05, crossover=0.5)
    with pytest.raises(rhs.TooLargeError, match="would take about .* days.*time_limit"):
        rhs.Chain(G, 32, workers=1).hitting_time("optimum")


@pytest.mark.parametrize("seed", [0, 2, 8])
def test_frozen_basins_that_exchange_over_their_rims(seed):
    G = rhs.Annealing(np.random.default_rng(seed).random(2**10), "bit flips", 1e-4)
    found, wanted = (
        chain.hitting_time("optimum", avoid=rhs.contains(5)).conditional for chain in both(G, 1)
    )
    assert abs(found.log_mean - wanted.log_mean) < 1e-10
