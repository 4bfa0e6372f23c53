"""`simulate`, on counts beside NumPy loops and on strings beside genoxide."""

import numpy as np
import pytest
from scipy import sparse, stats

import rhs_fast as rhs
from peers.sga import numpy_sga


def assert_alike(ours, theirs):
    """Two samples of independent runs have one mean."""
    assert stats.ttest_ind(ours, theirs, equal_var=False).pvalue > 1e-4


def numpy_run(G, fitness, r, generations, replicates, rng):
    """Counts and mean fitness of every generation."""
    batch, n = () if replicates is None else (replicates,), len(fitness)
    counts = np.empty((generations + 1, *batch, n), np.int64)
    counts[0] = rng.multinomial(r, np.full(n, 1 / n), size=replicates)
    for t in range(generations):
        counts[t + 1] = rng.multinomial(r, G(counts[t]))
    return counts @ fitness / r


def small_sga(length):
    """The SGA on a random table, and the faster way to its G in NumPy."""
    fitness = np.random.default_rng(0).uniform(1, 2, 2**length)
    G = rhs.SGA(fitness, mutation=0.01, crossover=0.7)
    if length > 4:
        return G, numpy_sga(fitness, (2,) * length, 0.01, 0.7)
    form = G._quadratic_form()[1].reshape(G.n, -1).T.copy()

    def quadratic(counts):
        y = counts * fitness
        y /= y.sum(axis=-1, keepdims=True)
        return (y[..., None] * y[..., None, :]).reshape(*y.shape[:-1], -1) @ form

    butterflies = numpy_sga(fitness, (2,) * length, 0.01, 0.7)
    return G, lambda counts: quadratic(counts) if counts.ndim == 1 else butterflies(counts)


@pytest.mark.parametrize(
    ("length", "r", "generations", "replicates", "target"),
    [
        (4, 100, 1000, None, 30),
        (4, 100, 100, 1000, 4),
        (2, 10**6, 100, 300, 2),
        (7, 3000, 300, None, 2),
        (13, 10**5, 20, 3, 2),
    ],
)
def test_counts(compare, length, r, generations, replicates, target):
    (G, peer), rng = small_sga(length), np.random.default_rng(1)
    assert_alike(
        rhs.simulate(G, r, 5, replicates=60, rng=rng).mean_fitness[:, -1],
        numpy_run(peer, G.fitness, r, 5, 60, rng)[-1],
    )
    options = {"replicates": replicates, "rng": rng, "workers": 1}
    compare(
        f"simulate, ℓ = {length}, r = {r:,}, {generations} generations × {replicates or 1}",
        lambda: rhs.simulate(G, r, generations, **options).mean_fitness,
        "NumPy loop",
        lambda: numpy_run(peer, G.fitness, r, generations, replicates, rng),
        target,
    )


def test_two_alleles(compare):
    G, rng = rhs.WrightFisher([1, 1.01], mutation=1e-3), np.random.default_rng(1)

    def ours():
        options = {"start": [500, 500], "replicates": 1000, "rng": rng, "workers": 1}
        return rhs.simulate(G, 1000, 100, **options).mean_fitness[:, -1]

    def peer():
        copies = np.full((101, 1000), 500)
        for t in range(100):
            selected = 1.01 * copies[t] / (1000 + 0.01 * copies[t])
            copies[t + 1] = rng.binomial(1000, 0.998 * selected + 0.001)
        return (1 + 1e-5 * copies)[-1]

    assert_alike(ours(), peer())
    compare("simulate, two alleles, r = 1000, 100 generations × 1000", ours, "NumPy loop", peer)


def test_a_heuristic_in_python(compare):
    fitness, rng = np.linspace(1, 1.1, 16), np.random.default_rng(1)

    def select(p):
        weights = p * fitness + 1e-3 * p.sum(axis=-1, keepdims=True)
        return weights / weights.sum(axis=-1, keepdims=True)

    G = rhs.Heuristic.from_function(select, 16, batched=True, landscape=rhs.Landscape(fitness))

    def ours():
        return rhs.simulate(G, 100, 50, replicates=1000, rng=rng, workers=1).mean_fitness[:, -1]

    def peer():
        return numpy_run(select, fitness, 100, 50, 1000, rng)[-1]

    assert_alike(ours(), peer())
    compare("simulate, a G in Python, n = 16, r = 100, 1000 replicates", ours, "NumPy loop", peer)


def genoxide_job(name, r):
    """Our heuristic, and a function that gives the peer's best fitness on the same GA."""
    gx = pytest.importorskip("genoxide")
    binary = gx.problems.binary
    if name == "royal road":
        G = rhs.SGA(rhs.royal_road(10, 6, [6] * 10), mutation=0.001, crossover=0.7)
        problem, select, cross, rate = (
            binary.RoyalRoad(10, 6),
            gx.Roulette(),
            gx.PointCrossover(),
            0.7,
        )
    else:
        cross, rate = (
            (gx.UniformCrossover(), 1) if "uniform" in name else (gx.PointCrossover(), 0.7)
        )
        G = rhs.SGA(
            rhs.onemax(1000),
            mutation=0.001,
            crossover=rhs.Uniform(rate) if "uniform" in name else rate,
            selection=rhs.Tournament(2),
        )
        problem, select = binary.OneMax(1000), gx.Tournament(2)

    def peer(generations, seed=0):
        ga = gx.Ga(
            gx.Binary(G.landscape.length),
            population_size=r,
            select=select,
            crossover=cross,
            mutation=gx.BitFlip(rate=0.001),
            crossover_rate=rate,
            scheme=gx.Generational(0),
            seed=seed,
        )
        return ga.run(problem, generations=generations).best_fitness

    return G, peer


@pytest.mark.parametrize(
    ("name", "r", "target"),
    [
        ("royal road", 500, 4),
        ("onemax, one-point", 500, 3),
        ("onemax, uniform", 500, 3),
        ("onemax, uniform", 37, 2),
    ],
)
def test_strings(compare, name, r, target):
    G, peer = genoxide_job(name, r)
    assert_alike(
        rhs.simulate(G, r, 10, replicates=60, rng=0).best_fitness.max(axis=1),
        [peer(10, seed) for seed in range(60)],
    )
    compare(
        f"simulate on strings, {G.landscape.length}-bit {name}, r = {r}, 300 generations",
        lambda: rhs.simulate(G, r, 300, rng=0, workers=1),
        "genoxide",
        lambda: peer(300),
        target,
    )


def test_umda(compare):
    G = rhs.SGA(
        rhs.onemax(300), mutation=0, crossover=rhs.GenePool(1), selection=rhs.Truncation(0.5)
    )
    rng = np.random.default_rng(0)

    def peer(generations=20):
        shares = np.full(300, 0.5, np.float32)
        for _ in range(generations + 1):
            x = rng.random((200, 300), np.float32) < shares
            ones = np.count_nonzero(x, axis=1)
            shares = x[ones.argpartition(100)[100:]].mean(axis=0, dtype=np.float32)
        return ones.mean()

    assert_alike(
        rhs.simulate(G, 200, 8, replicates=40, rng=rng).mean_fitness[:, -1],
        [peer(8) for _ in range(40)],
    )
    compare(
        "simulate on strings, UMDA on 300-bit onemax, r = 200",
        lambda: rhs.simulate(G, 200, 20, rng=rng, workers=1),
        "NumPy loop",
        peer,
    )


@pytest.mark.parametrize(
    ("length", "r"), [(1000, 10**3), (1000, 10**5), (1000, 10**6), (10**4, 1000), (10**5, 1000)]
)
def test_strings_scale(report, length, r):
    G = rhs.SGA(rhs.onemax(length), mutation=1 / length, crossover=0.7)
    generations = 10**10 // (length * r)
    report(
        f"simulate on strings, ℓ = {length:,}, r = {r:,}, {generations:,} generations",
        lambda: rhs.simulate(G, r, generations, rng=0, workers=1),
        lambda run: "1e10 bits of offspring",
    )


def test_a_walk(report):
    n = 1 << 20
    rows = np.arange(n)[:, None] ^ (1 << np.arange(20))
    G = rhs.Linear(sparse.csc_array((np.ones(20 * n), rows.ravel(), 20 * np.arange(n + 1))))
    report(
        "simulate, one member on the 20-cube, 1e6 steps",
        lambda: rhs.simulate(G, 1, 10**6, start=0, record=None, rng=0),
    )


@pytest.mark.parametrize(
    ("job", "landscape", "r", "generations", "replicates"),
    [
        ("counts, ℓ = 4, 1000 replicates", rhs.Landscape(np.arange(16) + 9), 100, 1000, 1000),
        ("royal road, 16 replicates", rhs.royal_road(10, 6), 500, 1000, 16),
        ("1000-bit onemax, r = 100,000", rhs.onemax(1000), 10**5, 30, None),
    ],
    ids=["counts", "strings", "one population"],
)
def test_two_workers(compare, job, landscape, r, generations, replicates):
    G = rhs.SGA(landscape, mutation=0.001, crossover=0.7)

    def run(workers):
        options = {"replicates": replicates, "record": 10, "rng": 0, "workers": workers}
        return rhs.simulate(G, r, generations, **options).mean_fitness

    np.testing.assert_array_equal(run(1), run(2))
    compare(f"simulate, two workers: {job}", lambda: run(2), "one worker", lambda: run(1), 1.7)
