"""Loops in the three examples of embedding, beside the same loops in Python.

Each step takes the last one's result, and our time includes opening handles and allocating.
"""

import numpy as np
import pytest
from embedding.downstream import NAMES, example

import rhs_fast as rhs

LANGUAGES = dict(zip(NAMES, ("Cython", "C", "numba"), strict=True))
pytestmark = pytest.mark.parametrize("name", NAMES)


def sga(length):
    fitness = 1 + np.random.default_rng(length).random(2**length)
    return rhs.SGA(fitness, mutation=0.01, crossover=0.7)


@pytest.mark.parametrize(("length", "steps"), [(4, 20_000), (7, 10_000), (12, 1000), (20, 50)])
def test_step(compare, name, length, steps):
    G, flow = sga(length), example(name).flow
    start = G.uniform

    def ours():
        return flow(G, start, steps, -1)

    def in_python():
        p = start
        for _ in range(steps):
            p = G(p)
        return p

    np.testing.assert_array_equal(ours(), in_python())
    job = f"{steps:,} steps of G from {LANGUAGES[name]}, ℓ = {length}"
    compare(job, ours, "p = G(p) in Python", in_python, 5 if length == 4 else 1)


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
    job = f"5,000 steps and samples from {LANGUAGES[name]}, ℓ = 4, r = 160"
    compare(job, ours, "G and sample in Python", in_python, 1)


def test_row(report, name):
    G, successor = sga(3), example(name).successor
    assert successor(G, [2] * 8)[0].sum() == pytest.approx(1, rel=1e-12)
    report(
        f"Rank, row of Q and unrank from {LANGUAGES[name]}, n = 8, r = 16",
        lambda: successor(G, [2] * 8),
        lambda result: f"{len(result[0]):,} entries",
    )


def test_strings(report, name):
    G, evolve = rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0.7), example(name).evolve
    start, rng = np.zeros((1000, 100), np.uint8), np.random.default_rng(0)
    assert evolve(G, start, 10, rng).any()
    report(
        f"1,000 generations on strings from {LANGUAGES[name]}, ℓ = 100, r = 1,000",
        lambda: evolve(G, start, 1000, rng),
        lambda result: "unpacked and scored by the caller",
    )
