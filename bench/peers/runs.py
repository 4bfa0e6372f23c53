"""Finite populations on counts and on strings of digits, in plain NumPy and in genoxide."""

import numpy as np
import pytest

import rhs_fast as rhs
from peers.sga import numpy_sga


def sga_pair(length):
    """The SGA on a random table, and its G in NumPy: by §3.3's forms where that is faster."""
    fitness = np.random.default_rng(0).uniform(1, 2, 2**length)
    G = rhs.SGA(fitness, mutation=0.01, crossover=0.7)
    butterflies = numpy_sga(fitness, (2,) * length, 0.01, 0.7)
    if G.n > 32:
        return G, butterflies
    M, index = G.mixing_matrix(), np.arange(G.n)
    forms = np.vstack([M[np.ix_(index ^ k, index ^ k)] for k in index])

    def quadratic(counts):
        y = counts * fitness
        return (forms @ y).reshape(G.n, -1) @ y / y.sum() ** 2

    return G, lambda counts: quadratic(counts) if counts.ndim == 1 else butterflies(counts)


def genoxide_pair(length, r):
    """Our heuristic, and a function that gives genoxide's best fitness on the same GA.

    At 60 bits it is the royal road with proportional selection, otherwise onemax with tournaments.
    """
    gx = pytest.importorskip("genoxide")
    if length == 60:
        landscape, problem = rhs.royal_road(10, 6, [6] * 10), gx.problems.binary.RoyalRoad(10, 6)
        selection, select, rate = rhs.Proportional(), gx.Roulette(), 0.001
    else:
        landscape, problem = rhs.onemax(length), gx.problems.binary.OneMax(length)
        selection, select, rate = rhs.Tournament(2), gx.Tournament(2), 1 / length

    def peer(generations, seed=0):
        ga = gx.Ga(
            gx.Binary(length),
            population_size=r,
            select=select,
            crossover=gx.PointCrossover(),
            mutation=gx.BitFlip(rate=rate),
            crossover_rate=0.7,
            scheme=gx.Generational(0),
            seed=seed,
        )
        return ga.run(problem, generations=generations).best_fitness

    return rhs.SGA(landscape, mutation=rate, crossover=0.7, selection=selection), peer


def numpy_run(G, n, r, generations, replicates, rng):
    """The counts of every generation."""
    batch = () if replicates is None else (replicates,)
    counts = np.empty((generations + 1, *batch, n), np.int64)
    counts[0] = rng.multinomial(r, np.full(n, 1 / n), size=replicates)
    for t in range(generations):
        counts[t + 1] = rng.multinomial(r, G(counts[t]))
    return counts


def numpy_ga(fitness, cardinality, r, generations, rng, start=None):
    """Tournaments of two, one-point crossover at 0.7 and one mutation a string: the last digits."""
    sizes = np.array(cardinality, np.uint8)
    length, loci = len(sizes), np.arange(len(sizes), dtype=np.int16)
    bounds = sizes[0] if np.ptp(sizes) == 0 else sizes
    x = rng.integers(bounds, size=(r, length), dtype=np.uint8) if start is None else start
    for _ in range(generations):
        values, (first, second) = fitness(x), rng.integers(r, size=(2, 2, r))
        mothers, fathers = np.where(values[first] >= values[second], first, second)
        cuts = np.where(rng.random(r) < 0.7, rng.integers(1, length, r, np.int16), length)
        x, others = x.take(mothers, axis=0), x.take(fathers, axis=0)
        x ^= (x ^ others) * (loci >= cuts[:, None])
        places = rng.integers(x.size, size=rng.binomial(x.size, 1 / length))
        symbols, flat = sizes[places % length], x.ravel()
        flat[places] = (flat[places] + rng.integers(1, symbols)) % symbols
    return x
