"""Index arithmetic past 2^31 entries or bytes. These take up to 18 GB: set RHS_FAST_LONG=1."""

import math

import numpy as np
import pytest
from scipy import stats

import rhs_fast as rhs
from rhs_fast._util.memory import fits
from support import LONG, assert_relative

pytestmark = pytest.mark.skipif(not LONG, reason="set RHS_FAST_LONG=1")


def need(gigabytes):
    if not fits(gigabytes * 1e9):
        pytest.skip(f"needs {gigabytes} GB")


def test_g_at_28_bits():
    need(15)
    bits, rate, n = 28, 0.01, 2**28
    p = np.zeros(n)
    p[[0, -1]] = 0.5
    g = rhs.SGA(np.ones(n), mutation=rate, crossover=0.7)(p)
    # Before mutation a child is a parent, or ones up to a cut and zeros after it, or the reverse.
    children = {0: 0.325, n - 1: 0.325}
    for cut in range(1, bits):
        children[2**cut - 1] = children[n - 2**cut] = 0.175 / (bits - 1)
    for k in [0, n // 2, n - 1, *np.random.default_rng(0).integers(n, size=50).tolist()]:
        flips = np.array([(k ^ child).bit_count() for child in children])
        chances = rate**flips * (1 - rate) ** (bits - flips)
        assert_relative(g[k], chances @ list(children.values()), 1e-12)
    assert_relative(g.sum(), 1, 1e-12)


def test_a_batch_past_2_31_bytes():
    need(6)
    G = rhs.SGA(rhs.onemax(4), mutation=0.01, crossover=0.7)
    rows = np.random.default_rng(0).dirichlet(np.ones(16), 1001)
    out = G(np.tile(rows, (17_000, 1, 1)))
    assert_relative(out[-1], G(rows), 1e-13)
    out[:] = rows
    assert (rhs.sample(out, 3, rng=0).sum(axis=-1) == 3).all()


def test_a_lattice_table_past_2_31_entries():
    need(3)
    lattice = rhs.Lattice(32, 9)
    states = lattice.states(0, 70_000_000, dtype=np.int8)
    assert states.size > 2**31
    picks = np.append(np.arange(0, len(states), 9973), len(states) - 1)
    np.testing.assert_array_equal(lattice.rank(states[picks]), picks)


def test_ranks_past_2_32():
    lattice = rhs.Lattice(16, 40)
    first = 2**32 - 5
    np.testing.assert_array_equal(
        lattice.rank(lattice.states(first, first + 10)), first + np.arange(10)
    )


def test_a_dense_q_past_2_31_entries():
    need(17.5)
    r = 46_400
    G = rhs.WrightFisher([1, 1.01], 0.001)
    Q = rhs.Chain(G, r).matrix()
    assert Q.size > 2**31
    for i in (0, r // 2, r - 1, r):
        expected = stats.binom.pmf(np.arange(r + 1), r, G([i, r - i])[0])
        np.testing.assert_allclose(Q[i], expected, rtol=1e-9, atol=1e-200)


def test_blas_on_a_matrix_past_2_31_bytes():
    need(10)
    n = math.isqrt(2**28) + 100
    A = np.ones((n, n))
    A[-1, -2] = n
    G, p = rhs.Linear(A), np.zeros(n)
    p[-2] = 1
    assert_relative(G(p), A[:, -2] / (2 * n - 1), 1e-12)
    assert_relative(G([p, p])[1], A[:, -2] / (2 * n - 1), 1e-12)


def test_a_population_past_2_32_digits():
    need(6)
    G = rhs.SGA(rhs.onemax(10_000), mutation=1e-4, crossover=0.7)
    run = rhs.simulate(G, 450_000, 1, start="1" * 10_000, rng=0)
    assert abs(run.mean_fitness[0] - run.mean_fitness[1] - 1) < 0.01
