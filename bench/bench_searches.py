"""Annealing, beam search and evolution strategies beside NumPy and SciPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import binom

import rhs_fast as rhs
from peers import searches as peer

LENGTH, RATE = 1000, 0.001

# name: the landscape, λ, the mutation, and the times as their number and their stride
RUN_TIMES = {
    "(1+1) EA, onemax": (rhs.onemax(LENGTH), 1, RATE, 50_000, 1),
    "(1+10) EA, onemax": (rhs.onemax(LENGTH), 10, RATE, 6000, 1),
    "one flip, onemax": (rhs.onemax(LENGTH), 1, rhs.OneFlip(), 30_000, 1),
    "(1+1) EA, jump of 3": (rhs.jump(LENGTH, 3), 1, RATE, 2000, 10**7),
    "(1+1) EA, leading ones": (rhs.leading_ones(LENGTH), 1, RATE, 2000, 600),
}


def cooling(t):
    return 1 / np.log(2 + t)


@pytest.mark.parametrize("name", RUN_TIMES)
def test_run_time_distribution(compare, name):
    f, offspring, mutation, count, stride = RUN_TIMES[name]
    by = "fitness" if "leading" in name else "unitation"

    def ours():
        G = rhs.EvolutionStrategy(f, offspring=offspring, mutation=mutation)
        time = rhs.Chain(rhs.quotient(G, by), 1).hitting_time("optimum")
        return time.sf(stride * np.arange(count))

    def theirs():
        levels = np.arange(LENGTH + 1)
        if by == "fitness":
            P, start = peer.leading_ones(LENGTH, RATE), 0.5 ** np.minimum(levels + 1, LENGTH)
        else:
            flips = isinstance(mutation, rhs.OneFlip)
            M = peer.one_flip(LENGTH) if flips else peer.count_mutation(LENGTH, RATE, RATE)
            P, start = peer.elitist(M, f.by_ones, offspring), binom.pmf(levels, LENGTH, 0.5)
        return peer.survival(P, start, count, stride)

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-3 if "jump" in name else 1e-6)
    compare(f"run time at ℓ = 1000, {name}, {count:,} times", ours, "NumPy/SciPy", theirs, 10)


@pytest.mark.parametrize(("length", "offspring"), [(1000, 1), (1000, 10), (337, 3)])
def test_strategy_quotient(compare, length, offspring):
    f = rhs.jump(length, 3)

    def ours():
        G = rhs.EvolutionStrategy(f, offspring=offspring, mutation=1 / length)
        return rhs.quotient(G, "unitation").matrix()

    def theirs():
        M = peer.count_mutation(length, 1 / length, 1 / length)
        return peer.elitist(M, f.by_ones, offspring).T

    np.testing.assert_allclose(ours(), theirs(), atol=1e-11)
    compare(f"matrix of the (1+{offspring}) EA's quotient, ℓ = {length}", ours, "SciPy", theirs)


@pytest.mark.parametrize("length", [77, 1000])
def test_strategy_runs(compare, length):
    G = rhs.EvolutionStrategy(rhs.onemax(length), mutation=1 / length)

    def ours():
        return rhs.simulate(G, 1, 300, replicates=100, record=None, rng=0, workers=1).mean_fitness

    def theirs():
        return peer.onemax_runs(length, 300, 100, np.random.default_rng(0))

    assert abs(ours().mean() - theirs().mean()) < 0.3 * np.sqrt(length)
    compare(f"100 runs of the (1+1) EA on strings, ℓ = {length}", ours, "NumPy", theirs)


def test_two_parents(report):
    G = rhs.EvolutionStrategy(rhs.onemax(100), parents=2, offspring=2, mutation=0.01)
    report(
        "mean run time of the (2+2) EA, onemax, ℓ = 100",
        lambda: rhs.Chain(rhs.quotient(G, "unitation"), 1).hitting_time("optimum").mean,
        lambda mean: f"{mean:.2f} generations",
    )


@pytest.mark.parametrize("bits", [7, 13, 20])
def test_annealing_step(compare, bits):
    f = np.random.default_rng(0).random(2**bits)
    G = rhs.Annealing(f, "bit flips", cooling)
    p = G.uniform

    def theirs():
        return peer.annealing_step(f, p, cooling(9))

    np.testing.assert_allclose(G(p, t=9), theirs(), rtol=1e-12)
    job = f"a step of `Annealing` under a schedule, 2^{bits} states"
    compare(job, lambda: G(p, t=9, workers=1), "NumPy", theirs)


def test_annealing_matrix(compare):
    f = np.random.default_rng(0).random(2**20)
    G = rhs.Annealing(f, "bit flips", cooling)

    def theirs():
        return peer.annealing_matrix(f, cooling(9))

    np.testing.assert_allclose(f @ G._vertex_matrix(9), f @ theirs(), rtol=1e-12)
    compare("its sparse matrix, 2^20 states", lambda: G._vertex_matrix(9), "SciPy", theirs)


@pytest.mark.parametrize(("replicates", "steps"), [(1, 20_000), (2000, 1000)])
def test_annealing_runs(compare, replicates, steps):
    f = np.random.default_rng(0).random(2**16)
    G = rhs.Annealing(f, "bit flips", cooling)

    def ours():
        return rhs.simulate(G, 1, steps, replicates=replicates, record=None, rng=0, workers=1)

    def theirs():
        return peer.annealing_runs(f, cooling, steps, replicates, np.random.default_rng(0))

    assert abs(ours().mean_fitness.mean() - f[theirs()].mean()) < 1 / np.sqrt(replicates)
    compare(f"{replicates:,} run(s) of annealing, {steps:,} steps", ours, "NumPy", theirs)


@pytest.mark.parametrize("n", [127, 100_000])
def test_beam_search(compare, n):
    rng = np.random.default_rng(0)
    parents = np.arange(n - 1) // 3
    leaves = np.arange(parents[-1] + 1, n)
    edges = np.append(parents, leaves), np.append(np.arange(1, n), leaves)
    children, score = sparse.csr_array((np.ones(len(edges[0])), edges)), rng.random(n)
    G, p = (
        rhs.BeamSearch(children, score, 10),
        np.bincount(rng.integers(n, size=20), minlength=n) / 20,
    )

    def theirs():
        return peer.beam(children, score, 10, p)

    np.testing.assert_allclose(G(p), theirs(), rtol=1e-14)
    compare(f"G of `BeamSearch`, {n:,} nodes", lambda: G(p), "SciPy", theirs)
