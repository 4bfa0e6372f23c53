"""Loops in the three examples of embedding, beside the same loops in Python or NumPy.

Each step takes the last one's result, and our time includes opening handles and allocating.
"""

import math
from functools import partial

import numpy as np
import pytest
from embedding.downstream import NAMES, example
from scipy.special import gammaln

import rhs_fast as rhs
from peers.runs import numpy_ga
from rhs_fast import embedding

LANGUAGES = dict(zip(NAMES, ("Cython", "C", "numba"), strict=True))
each_language = pytest.mark.parametrize("name", NAMES)


def sga(length):
    fitness = 1 + np.random.default_rng(length).random(2**length)
    return rhs.SGA(fitness, mutation=0.01, crossover=0.7)


@each_language
@pytest.mark.parametrize(("length", "steps"), [(4, 20_000), (7, 10_000), (12, 1000), (20, 50)])
def test_step(compare, name, length, steps):
    G, flow = sga(length), example(name).flow
    start = G.uniform

    def ours():
        return flow(G, start, steps, -1)

    def in_python():
        p, out = start.copy(), np.empty_like(start)
        for _ in range(steps // 2):
            G(p, out)
            G(out, p)
        return p

    np.testing.assert_array_equal(ours(), in_python())
    job = f"{steps:,} × `embedding.step` from {LANGUAGES[name]}, ℓ = {length}"
    compare(job, ours, "G(p, out) in Python", in_python, 5 if length == 4 else 1)


def test_step_beside_a_plain_call(compare):
    G, flow, steps = sga(4), example(NAMES[0]).flow, 20_000
    ours = partial(flow, G, start := G.uniform, steps, -1)

    def in_python():
        p = start
        for _ in range(steps):
            p = G(p)
        return p

    np.testing.assert_array_equal(ours(), in_python())
    job = f"{steps:,} × `embedding.step` from Cython, ℓ = 4"
    compare(job, ours, "p = G(p) in Python", in_python, 5)


@each_language
def test_step_and_sample(compare, name):
    G, start, drift = sga(4), np.full(16, 10), example(name).drift

    def ours():
        return drift(G, start, 5000, np.random.default_rng(0))

    def in_python():
        counts, rng = start, np.random.default_rng(0)
        for _ in range(5000):
            counts = rhs.sample(G(counts), 160, rng=rng)
        return counts

    np.testing.assert_array_equal(ours(), in_python())
    job = f"5,000 × `embedding.step` and `embedding.sample` from {LANGUAGES[name]}, ℓ = 4, r = 160"
    compare(job, ours, "G and sample in Python", in_python, 1)


@pytest.mark.parametrize(
    ("name", "length", "each"), [("c_ga", 2, 3), *((name, 3, 2) for name in NAMES)]
)
def test_row(compare, name, length, each):
    G, successor = sga(length), example(name).successor
    start, r = np.full(G.n, each), each * G.n
    states = rhs.Lattice(G.n, r).states()
    powers, logs = states.astype(float), math.lgamma(r + 1) - gammaln(states + 1).sum(axis=1)

    def peer():
        row = np.exp(powers @ np.log(G(start)) + logs)
        return row, states[row.argmax()]

    for ours, theirs in zip(successor(G, start), peer(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    calls = "`embedding.rank`, `embedding.transition_row` and `embedding.unrank`"
    job = f"opening, {calls} from {LANGUAGES[name]}, n = {G.n}, r = {r}"
    compare(job, lambda: successor(G, start), "NumPy, from stored states", peer)


@pytest.mark.parametrize(
    ("name", "length", "symbols"), [("c_ga", 41, 3), *((name, 100, 2) for name in NAMES)]
)
def test_strings(compare, name, length, symbols):
    def fitness(digits):
        return digits.sum(axis=1)

    landscape = rhs.Landscape.from_function(fitness, length, symbols)
    G = rhs.SGA(landscape, mutation=1 / length, crossover=0.7, selection=rhs.Tournament(2))
    start, rng = np.zeros((1000, length), np.uint8), np.random.default_rng(0)
    ours = partial(example(name).evolve, G, start, 30, rng)
    peer = partial(numpy_ga, fitness, landscape.cardinality, 1000, 30, rng, start)
    assert ours().mean() == pytest.approx(peer().mean(), rel=0.15)
    calls = "`embedding.breed_strings` and `embedding.unpack_strings`"
    job = f"`embedding.pack_strings`, then 30 × {calls} from {LANGUAGES[name]}"
    compare(f"{job}, {length} digits of {symbols}, r = 1,000", ours, "NumPy loop", peer)


def test_evaluation(compare):
    G = rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0.7)
    breeder, fitness = embedding.open_breeder(G, 10_000), np.empty(10_000)
    strings = np.random.default_rng(0).integers(2**64, size=(10_000, 2), dtype=np.uint64)
    strings[:, 1] <<= 28
    scratch = np.empty(breeder.scratch, np.uint8)
    arrays = map(np.ctypeslib.as_ctypes, (strings.ravel(), fitness))
    arguments = breeder.address, *arrays, len(strings), scratch.ctypes.data, scratch.size

    def peer():
        ones = np.bitwise_count(strings)
        return np.add(ones[:, 0], ones[:, 1], dtype=float)

    assert embedding.evaluate_strings(*arguments) == 0 and np.array_equal(fitness, peer())
    job = "`embedding.evaluate_strings` from ctypes, 100-bit onemax, r = 10,000"
    compare(job, partial(embedding.evaluate_strings, *arguments), "NumPy bitwise_count", peer)
