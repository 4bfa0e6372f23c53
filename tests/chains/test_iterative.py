"""The iterative method against elimination. RHS_FAST_LONG=1 compares 200 chains instead of 24."""

import os

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative

SHAPES = [(2, 40), (2, 300), (3, 20), (3, 50), (4, 10), (4, 20), (5, 10), (6, 8), (8, 5), (8, 6), (16, 3), (16, 4)]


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
    print(
        f"\n{len(seeds)} chains, {len(refused)} refused, worst error {max(errors):.1e}, times up to "
        f"{max(times):.0e}, products: median {np.median(products):.0f}, most {max(products)}"
    )
    assert len(refused) <= 0.02 * len(seeds)
