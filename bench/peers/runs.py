"""Finite populations in plain NumPy: on counts, and on strings of digits."""

import math

import numpy as np

import rhs_fast as rhs
from peers.sga import numpy_by_rank, numpy_sga

SHARES = {"Tournament": lambda below: below**2, "Ranking": lambda below: below * (1 + below) / 2}
SELECTIONS = {
    None: rhs.Proportional(),
    "Tournament": rhs.Tournament(2),
    "Ranking": rhs.Ranking(1.5),
}


def sga_pair(cardinality, selection=None):
    """The SGA on a random table, and the faster way to its G in NumPy."""
    fitness = np.random.default_rng(0).uniform(1, 2, math.prod(cardinality))
    landscape = rhs.Landscape(fitness, cardinality)
    G = rhs.SGA(landscape, mutation=0.01, crossover=0.7, selection=SELECTIONS[selection])
    select = None
    if selection is not None:
        by_rank = numpy_by_rank(fitness, SHARES[selection])
        select = lambda counts: by_rank(counts / counts.sum() + 1e-300)  # noqa: E731
    butterflies = numpy_sga(fitness, cardinality, 0.01, 0.7, select)
    if G.n > 32:
        return G, butterflies
    form = _mixing_form(G).reshape(-1, G.n)

    def quadratic(counts):
        y = counts * fitness if select is None else select(counts)
        return (form @ y).reshape(G.n, -1) @ y / y.sum() ** 2

    return G, lambda counts: quadratic(counts) if counts.ndim == 1 else butterflies(counts)


def _mixing_form(G):
    return rhs.SGA(G.landscape, mutation=0.01, crossover=0.7)._quadratic_form()[1]


def numpy_jacobian(G, peer):
    """The Jacobian of a pair: from the quadratic form, or for larger n by complex steps."""
    if G.n > 32:
        steps = 1e-30j * np.eye(G.n)
        return lambda x: peer(x + steps).imag.T * 1e30
    form, fitness = _mixing_form(G).reshape(-1, G.n), G.fitness

    def jacobian(x):
        weights = fitness / (fitness @ x)
        half = (form @ (weights * x)).reshape(G.n, -1)
        return 2 * (half - (half @ (weights * x))[:, None]) * weights

    return jacobian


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
