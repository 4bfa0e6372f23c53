"""Whole jobs that simulate, beside loops in NumPy."""

from functools import partial

import numpy as np
import pytest

import rhs_fast as rhs
from checks import same_mean
from peers import searches
from peers.runs import numpy_ga, sga_pair
from reference.rules import genetic_rule

TITLE = "Runs"


@pytest.mark.parametrize("runs", [100, 10_000])
def test_two_alleles(compare, runs):
    G, rng = rhs.WrightFisher([1, 1.01], mutation=1e-3), np.random.default_rng(1)

    def ours():
        options = {"start": [500, 500], "replicates": runs, "rng": rng, "workers": 1}
        return rhs.simulate(G, 1000, 100, **options).mean_fitness[:, -1]

    def peer():
        copies = np.full((101, runs), 500)
        for t in range(100):
            selected = 1.01 * copies[t] / (1000 + 0.01 * copies[t])
            copies[t + 1] = rng.binomial(1000, 0.998 * selected + 0.001)
        return (1 + 1e-5 * copies)[-1]

    job = "Wright-Fisher, two alleles, 100 generations"
    compare(job, f"runs = {runs:,}", ours, "NumPy", peer, check=same_mean)


@pytest.mark.parametrize("runs", [100, 5000])
def test_waiting_times(compare, runs):
    (G, numpy_G), rng = sga_pair(5), np.random.default_rng(1)

    def ours():
        options = {"until": rhs.contains(31), "record": None, "rng": rng, "workers": 1}
        run = rhs.simulate(G, 30, 100, start=0, replicates=runs, **options)
        return run.hit_time[run.hit]

    def peer():
        counts, times = np.tile(30 * np.eye(1, 32), (runs, 1)), []
        for t in range(1, 101):
            counts = rng.multinomial(30, numpy_G(counts))
            hit = counts[:, 31] > 0
            counts, times = counts[~hit], times + [t] * np.count_nonzero(hit)
            if not len(counts):
                break
        return times

    job = "A GA on 5 bits, until a string appears"
    compare(job, f"runs = {runs:,}", ours, "NumPy", peer, check=same_mean)


@pytest.mark.parametrize("r", [100, 10_000])
def test_a_fitness_in_python(compare, r):
    def total(digits):
        return digits.sum(axis=1)

    landscape, rng = rhs.Landscape.from_function(total, 101, 3), np.random.default_rng(1)
    G = rhs.SGA(landscape, mutation=1 / 101, crossover=0.7, selection=rhs.Tournament(2))

    def ours(generations=100):
        return rhs.simulate(G, r, generations, rng=rng, workers=1).mean_fitness[-1]

    def peer(generations=100):
        return total(numpy_ga(total, landscape.cardinality, r, generations, rng)).mean()

    same_mean(*([run(3) for _ in range(20)] for run in (ours, peer)))
    job = "A GA on 101 ternary digits, fitness in Python"
    compare(job, f"r = {r:,}", ours, "NumPy", peer, check=None)


@pytest.mark.parametrize("length", [77, 1000])
def test_strategy(compare, length):
    G = rhs.EvolutionStrategy(rhs.onemax(length), mutation=1 / length)

    def ours():
        run = rhs.simulate(G, 1, 300, replicates=100, record=None, rng=0, workers=1)
        return run.mean_fitness[:, -1]

    peer = partial(searches.onemax_runs, length, 300, 100, np.random.default_rng(0))
    compare("100 runs of the (1+1) EA", f"ℓ = {length:,}", ours, "NumPy", peer, check=same_mean)


@pytest.mark.parametrize("runs", [20, 5000])
def test_annealing(compare, runs):
    def cooling(t):
        return 1 / np.log(2 + t)

    f = np.random.default_rng(0).random(2**16)
    G = rhs.Annealing(f, "bit flips", cooling)

    def ours():
        run = rhs.simulate(G, 1, 1000, replicates=runs, record=None, rng=0, workers=1)
        return run.mean_fitness[:, -1]

    def peer():
        return f[searches.annealing_runs(f, cooling, 1000, runs, np.random.default_rng(0))]

    job = "Annealing on 16 bits, 1,000 steps"
    compare(job, f"runs = {runs:,}", ours, "NumPy", peer, check=same_mean)


@pytest.mark.parametrize(("length", "r"), [(4, 50), (12, 100)])
def test_audit(compare, length, r):
    """The audit must call the user's code, so those calls alone are the limit."""
    G = rhs.SGA(rhs.unitation(np.arange(length + 1) + 1), mutation=0.01, crossover=0.7)
    step, rng = genetic_rule(G.fitness, 0.012, 0.7), np.random.default_rng(0)
    ours = partial(rhs.audit, step, G, r, rng=0)
    result, counts = ours(), rhs.sample(G.uniform, r, rng=0)
    assert not result

    def peer():
        for _ in range(result.generations.sum()):
            step(counts, rng)

    job = "`audit` of a GA whose mutation is 20% high"
    compare(job, f"ℓ = {length}", ours, "as many calls of that GA", peer, check=None)
