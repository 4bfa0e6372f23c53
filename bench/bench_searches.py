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
    compare(
        f"`HittingTime.sf` of the run time at ℓ = 1000, {name}, {count:,} times",
        ours,
        "NumPy/SciPy",
        theirs,
        10,
    )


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
    compare(f"`Quotient.matrix` of the (1+{offspring}) EA, ℓ = {length}", ours, "SciPy", theirs)


@pytest.mark.parametrize("length", [77, 1000])
def test_strategy_runs(compare, length):
    G = rhs.EvolutionStrategy(rhs.onemax(length), mutation=1 / length)

    def ours():
        return rhs.simulate(G, 1, 300, replicates=100, record=None, rng=0, workers=1).mean_fitness

    def theirs():
        return peer.onemax_runs(length, 300, 100, np.random.default_rng(0))

    assert abs(ours().mean() - theirs().mean()) < 0.3 * np.sqrt(length)
    compare(f"`simulate`: 100 runs of the (1+1) EA on strings, ℓ = {length}", ours, "NumPy", theirs)


@pytest.mark.parametrize(
    ("parents", "offspring", "replicates", "alphabet", "compiled"),
    [(1, 1, 100, 2, False), (1, 1, 1, 2, False), (5, 20, 10, 3, False), (300, 300, 1, 2, True)],
)
def test_strategy_shapes(compare, parents, offspring, replicates, alphabet, compiled):
    def total(digits):
        return digits.sum(axis=1)

    f = rhs.onemax(101) if compiled else rhs.Landscape.from_function(total, 101, alphabet)
    G = rhs.EvolutionStrategy(f, parents=parents, offspring=offspring, mutation=1 / 101)

    def ours():
        run = rhs.simulate(G, 1, 100, replicates=replicates, record=None, rng=0, workers=1)
        return run.best_fitness

    def theirs():
        rng = np.random.default_rng(0)
        digits = rng.integers(alphabet, size=(replicates, parents, 101), dtype=np.uint8)
        return peer.strategy_runs(total, digits, alphabet, parents, offspring, 100, rng)

    assert abs(ours().mean() - theirs().mean()) < 1 + 12 / np.sqrt(replicates)
    fitness = "onemax" if compiled else f"a fitness in Python on an alphabet of {alphabet}"
    job = f"{replicates} run(s) of a ({parents}+{offspring}) `EvolutionStrategy`, {fitness}"
    compare(job, ours, "NumPy", theirs)


@pytest.mark.parametrize(("bits", "offspring"), [(4, 1), (9, 1), (9, 7), (11, 7)])
def test_strategy_matrix(compare, bits, offspring):
    f = np.random.default_rng(0).random(2**bits)

    def ours():
        return rhs.EvolutionStrategy(f, offspring=offspring, mutation=0.05).matrix()

    def theirs():
        return peer.elitist(peer.kronecker([0.05] * bits), f, offspring).T

    np.testing.assert_allclose(ours(), theirs(), atol=1e-13)
    compare(f"`EvolutionStrategy.matrix`, (1+{offspring}), ℓ = {bits}", ours, "NumPy", theirs)


@pytest.mark.parametrize("length", [30, 200])
def test_two_parents(compare, length):
    G = rhs.EvolutionStrategy(rhs.onemax(length), parents=2, mutation=1 / length)
    start = binom.pmf(np.arange(length + 1), length, 0.5)

    def ours():
        return rhs.Chain(rhs.quotient(G, "unitation"), 1).hitting_time("optimum").mean

    def theirs():
        return start @ peer.two_parents(peer.count_mutation(length, 1 / length, 1 / length)) @ start

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
    job = f"mean run time of the (2+1) `EvolutionStrategy`, onemax, ℓ = {length}"
    compare(job, ours, "NumPy, by recurrence", theirs)


@pytest.mark.parametrize("n", [31, 100_001])
def test_annealing_on_a_graph(compare, n):
    f = np.random.default_rng(0).random(2 * n, np.float32)[::2]
    neighbors = (np.arange(n)[:, None] + [-7, -1, 1, 7]) % n
    G, p = rhs.Annealing(f, neighbors, cooling), np.full(n, 1 / n)

    def theirs():
        moves = np.exp(np.minimum(f.astype(float)[:, None] - f[neighbors], 0) / cooling(9))
        moves *= p[:, None] / 4
        return p - moves.sum(axis=1) + np.bincount(neighbors.ravel(), moves.ravel())

    np.testing.assert_allclose(G(p, t=9), theirs(), rtol=1e-12)
    job = f"a step of `Annealing` on a graph of {n:,} states, strided float32"
    compare(job, lambda: G(p, t=9, workers=1), "NumPy", theirs)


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
    compare(
        "`Annealing`'s sparse matrix, 2^20 states", lambda: G._vertex_matrix(9), "SciPy", theirs
    )


@pytest.mark.parametrize(("replicates", "steps"), [(1, 20_000), (2000, 1000)])
def test_annealing_runs(compare, replicates, steps):
    f = np.random.default_rng(0).random(2**16)
    G = rhs.Annealing(f, "bit flips", cooling)

    def ours():
        return rhs.simulate(G, 1, steps, replicates=replicates, record=None, rng=0, workers=1)

    def theirs():
        return peer.annealing_runs(f, cooling, steps, replicates, np.random.default_rng(0))

    assert abs(ours().mean_fitness.mean() - f[theirs()].mean()) < 1 / np.sqrt(replicates)
    compare(
        f"`simulate`: {replicates:,} run(s) of annealing, {steps:,} steps", ours, "NumPy", theirs
    )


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


@pytest.mark.parametrize("depth", [4, 9])
def test_beam_search_of_words(compare, depth):
    def children(word):
        return [word + letter for letter in "abc"] if len(word) < depth else []

    def score(word):
        return 1 + word.count("a")

    def theirs():
        nodes, graph = peer.explore(children, "")
        return nodes, graph, np.argsort([-score(node) for node in nodes], kind="stable")

    def ours():
        return rhs.BeamSearch(children, score, 10, root="")

    G, (nodes, _, _) = ours(), theirs()
    assert G.nodes == nodes
    compare(f"`BeamSearch` of a function's tree, {G.n:,} nodes", ours, "Python and SciPy", theirs)

    table = 3 * np.arange(G.n)[:, None] + [1, 2, 3]

    def our_runs():
        run = rhs.simulate(G, 20, depth, start="", replicates=100, record=None, rng=0, workers=1)
        return run.mean_fitness.mean()

    def their_runs():
        return peer.beam_runs(table, G.fitness, 10, 20, depth, 100, np.random.default_rng(0))

    assert abs(our_runs() - their_runs()) < 0.3
    compare(f"`simulate`: 100 runs of that search, {G.n:,} nodes", our_runs, "NumPy", their_runs)
