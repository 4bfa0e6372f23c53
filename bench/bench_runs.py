"""`simulate`, and what its result computes, beside NumPy loops and on strings beside genoxide."""

from bisect import bisect
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from timeit import timeit

import numpy as np
import pytest
from scipy import sparse, stats

import rhs_fast as rhs
from peers.runs import numpy_ga, numpy_run, sga_pair


def assert_alike(ours, theirs):
    """Two samples of independent runs have one mean."""
    assert stats.ttest_ind(ours, theirs, equal_var=False).pvalue > 1e-4


@pytest.mark.parametrize(
    ("cardinality", "selection", "r", "generations", "replicates", "target"),
    [
        ((2,) * 4, None, 100, 1000, None, 30),
        ((2,) * 4, None, 100, 100, 1000, 4),
        ((2,) * 2, None, 10**6, 100, 300, 2),
        ((2,) * 7, None, 3000, 300, None, 2),
        ((2,) * 13, None, 10**5, 20, 3, 2),
        ((2,) * 3, None, 10, 10, None, 2),
        ((2,) * 7, None, 10, 10, None, 2),
        ((3,) * 5, None, 500, 100, None, 2),
        ((20,) * 3, None, 10**4, 20, None, 2),
        ((2, 3, 20, 4), None, 50, 50, 30, 2),
        ((2,) * 5, "Tournament", 300, 300, None, 2),
        ((3,) * 7, "Ranking", 10**5, 30, None, 2),
    ],
)
def test_counts(compare, cardinality, selection, r, generations, replicates, target):
    (G, peer), rng = sga_pair(cardinality, selection), np.random.default_rng(1)
    options, fitness = {"replicates": replicates, "rng": rng, "workers": 1}, G.fitness

    def theirs(generations=generations, replicates=replicates):
        return numpy_run(peer, G.n, r, generations, replicates, rng) @ fitness / r

    assert_alike(
        rhs.simulate(G, r, 3, replicates=30, rng=rng).mean_fitness[:, -1],
        [theirs(3, None)[-1] for _ in range(30)],
    )
    space = f"ℓ = {len(cardinality)}" if max(cardinality) == 2 else f"alphabets {cardinality}"
    compare(
        f"`simulate`, {space}, {f'`{selection}`, ' * bool(selection)}r = {r:,}, "
        f"{generations} generations × {replicates or 1}",
        lambda: rhs.simulate(G, r, generations, **options).mean_fitness,
        "NumPy loop",
        theirs,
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
    compare("`simulate`, two alleles, r = 1000, 100 generations × 1000", ours, "NumPy loop", peer)


def test_a_heuristic_in_python(compare):
    fitness, rng = np.linspace(1, 1.1, 16), np.random.default_rng(1)

    def select(p):
        weights = p * fitness + 1e-3 * p.sum(axis=-1, keepdims=True)
        return weights / weights.sum(axis=-1, keepdims=True)

    G = rhs.Heuristic.from_function(select, 16, batched=True, landscape=rhs.Landscape(fitness))

    def ours():
        return rhs.simulate(G, 100, 50, replicates=1000, rng=rng, workers=1).mean_fitness[:, -1]

    def peer():
        return (numpy_run(select, 16, 100, 50, 1000, rng) @ fitness / 100)[-1]

    assert_alike(ours(), peer())
    compare("`simulate`, a G in Python, n = 16, r = 100, 1000 replicates", ours, "NumPy loop", peer)


def test_one_run_of_a_heuristic_in_python(compare):
    fitness, rng = np.linspace(1, 1.1, 16), np.random.default_rng(1)

    def select(p):
        weights = p * fitness + 1e-3
        return weights / weights.sum()

    G = rhs.Heuristic.from_function(select, 16)

    def ours(generations=1000):
        return rhs.simulate(G, 100, generations, rng=rng).counts

    def peer(generations=1000):
        return numpy_run(lambda counts: select(counts / 100), 16, 100, generations, None, rng)

    assert_alike(*([run(10)[-1, 0] for _ in range(60)] for run in (ours, peer)))
    compare("`simulate`, a G in Python, n = 16, r = 100, one run", ours, "NumPy loop", peer)


def never(counts):
    return counts[:, 0] > 100


CALLBACKS = {
    "record=": {"record": np.count_nonzero},
    "until=": {"until": never},
    "r(t)": {"r": lambda t: 100 + t % 7},
    "r(t) and until fixation": {"r": lambda t: 1000 + t, "until": rhs.contains(0, "all")},
}


@pytest.mark.parametrize("name", CALLBACKS)
def test_functions_of_each_generation(compare, name):
    (G, peer), rng, given = sga_pair((2,) * 4), np.random.default_rng(1), CALLBACKS[name]
    size, record, until = given.get("r", lambda t: 100), given.get("record"), given.get("until")

    def ours(generations=1000):
        return rhs.simulate(G, generations=generations, rng=rng, **{"r": 100, **given}).counts

    def theirs(generations=1000):
        counts, kept = rng.multinomial(r := size(0), G.uniform), []
        for t in range(generations + 1):
            kept.append(record(counts) if record else counts)
            if "until" in given and (never(counts[None])[0] if until is never else counts[0] == r):
                break
            counts = rng.multinomial(r := size(t), peer(counts))
        return np.array(kept)

    assert_alike(*([run(10)[-1].max() for _ in range(60)] for run in (ours, theirs)))
    compare(f"`simulate`, ℓ = 4, one run, with a function for {name}", ours, "NumPy loop", theirs)


@pytest.mark.parametrize(("n", "r", "replicates"), [(16, 100, 1000), (2**16, 1000, 10)])
def test_a_drawn_start(compare, n, r, replicates):
    G, rng = sga_pair((2,) * (n.bit_length() - 1))[0], np.random.default_rng(1)
    p = rng.dirichlet(np.ones(n))

    def ours():
        options = {"replicates": replicates, "rng": rng, "workers": 1}
        return rhs.simulate(G, r, 0, start=rhs.drawn_from(p), **options).final

    def peer():
        if r > n:
            return rng.multinomial(r, p, replicates)
        return np.array([np.bincount(x, minlength=n) for x in rng.choice(n, (replicates, r), p=p)])

    assert_alike(ours() @ p, peer() @ p)
    compare(f"`drawn_from` and `Run.final`, n = {n}, r = {r} × {replicates}", ours, "NumPy", peer)


@pytest.mark.parametrize(
    ("length", "generations", "replicates"), [(3, 10, None), (4, 1000, None), (7, 100, 100)]
)
def test_deviation(compare, length, generations, replicates):
    G, peer = sga_pair((2,) * length)
    run = rhs.simulate(G, 1000, generations, replicates=replicates, rng=0, workers=1)
    counts = run.counts.swapaxes(0, -2).copy()

    def theirs():
        flow = counts / 1000
        for t in range(generations):
            flow[t + 1] = peer(flow[t])
        return np.linalg.norm(flow - counts / 1000, axis=-1).T

    np.testing.assert_allclose(run.deviation, theirs(), atol=1e-9)
    job = f"`Run.deviation`, ℓ = {length}, {generations} generations × {replicates or 1}"
    compare(job, lambda: type(run).deviation.func(run), "NumPy loop", theirs)


def test_waiting_times(compare):
    (G, peer), rng = sga_pair((2,) * 5), np.random.default_rng(1)
    fitness, options = G.fitness, {"until": rhs.contains(31), "rng": rng, "workers": 1}

    def ours():
        run = rhs.simulate(G, 30, 100, start=0, replicates=200, **options)
        return run.hit_time[run.hit], run.best_fitness, run.counts, run.generations

    def theirs():
        counts, times = np.zeros((101, 200, 32), np.int64), np.full(200, np.nan)
        counts[0, :, 0], running = 30, np.arange(200)
        for t in range(100):
            counts[t + 1] = counts[t]
            counts[t + 1, running] = drawn = rng.multinomial(30, peer(counts[t, running]))
            times[running[drawn[:, 31] > 0]] = t + 1
            running = running[drawn[:, 31] == 0]
        return times[times > 0], ((counts > 0) * fitness).max(axis=-1)

    assert_alike(ours()[0], theirs()[0])
    job = "`Run.hit`, `Run.hit_time`, `Run.best_fitness`, `Run.counts` and `Run.generations`"
    compare(f"`simulate` until a type appears, ℓ = 5 × 200, with {job}", ours, "NumPy loop", theirs)


@pytest.mark.parametrize(("length", "r"), [(10, 20), (12, 10**4), (100, 1000)])
def test_members(compare, length, r):
    G = rhs.SGA(rhs.onemax(length), mutation=0.01, crossover=0.7)
    run = rhs.simulate(G, r, 3, rng=0)
    digits = np.uint8([list(text) for text in Counter(run.members).elements()])
    digits = np.random.default_rng(0).permutation(digits)

    def peer():
        return Counter((digits + 48).astype(np.uint32).view(f"U{length}").ravel().tolist())

    assert run.members == peer()
    job = f"`Run.members`, ℓ = {length}, r = {r:,}"
    compare(job, lambda: type(run).members.func(run), "NumPy, Counter", peer)


def ones(digits):
    return digits.sum(axis=1)


@pytest.mark.parametrize(
    ("cardinality", "r", "generations", "kind"),
    [
        ((2,) * 61, 10, 10, "built in"),
        ((2,) * 61, 100, 100, "built in, with record="),
        ((2,) * 61, 100, 100, "in Python"),
        ((3,) * 101, 500, 30, "in Python"),
        ((20,) * 55, 2000, 10, "in Python"),
        ((2, 3, 20, 4) * 10, 500, 30, "in Python"),
        ((20,) * 5, 500, 30, "in a table"),
    ],
)
def test_strings_beside_numpy(compare, cardinality, r, generations, kind):
    length, rng, fitness, options = len(cardinality), np.random.default_rng(1), ones, {}
    landscape = rhs.Landscape.from_function(ones, length, cardinality)
    if kind == "in a table":
        landscape, powers = rhs.Landscape(landscape.values, 20), 20 ** np.arange(length)[::-1]
        fitness = lambda digits: landscape.values[digits @ powers]  # noqa: E731
    elif kind != "in Python":
        landscape = rhs.onemax(length)
    if "record" in kind:
        options = {"by": "fitness", "record": np.count_nonzero}

        def fitness(digits):
            np.count_nonzero(np.bincount(values := ones(digits)))
            return values

    G = rhs.SGA(landscape, mutation=1 / length, crossover=0.7, selection=rhs.Tournament(2))

    def ours(generations=generations):
        return rhs.simulate(G, r, generations, rng=rng, workers=1, **options).mean_fitness[-1]

    def peer(generations=generations):
        return fitness(numpy_ga(fitness, cardinality, r, generations, rng)).mean()

    assert_alike(*([run(3) for _ in range(30)] for run in (ours, peer)))
    symbols = " or ".join(map(str, sorted(set(cardinality))))
    job = f"`simulate` and `Run.mean_fitness`, {length} digits of {symbols}, fitness {kind}"
    compare(f"{job}, r = {r}, {generations} generations", ours, "NumPy loop", peer)


def genoxide_job(name, r, length=1000):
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
            rhs.onemax(length),
            mutation=1 / length,
            crossover=rhs.Uniform(rate) if "uniform" in name else rate,
            selection=rhs.Tournament(2),
        )
        problem, select = binary.OneMax(length), gx.Tournament(2)

    def peer(generations, seed=0):
        ga = gx.Ga(
            gx.Binary(G.landscape.length),
            population_size=r,
            select=select,
            crossover=cross,
            mutation=gx.BitFlip(rate=1 / length),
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
        f"`simulate` on strings, {G.landscape.length}-bit {name}, r = {r}, 300 generations",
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
        "`simulate` on strings, UMDA on 300-bit onemax, r = 200",
        lambda: rhs.simulate(G, 200, 20, rng=rng, workers=1),
        "NumPy loop",
        peer,
    )


@pytest.mark.parametrize(
    ("length", "r", "generations"),
    [
        (1000, 10**3, 1000),
        (1000, 10**5, 10),
        (1000, 10**6, 3),
        (10**4, 1000, 100),
        (10**5, 1000, 10),
    ],
)
def test_strings_scale(compare, length, r, generations):
    G, peer = genoxide_job("onemax, one-point", r, length)
    compare(
        f"`simulate` on strings, ℓ = {length:,}, r = {r:,}, {generations:,} generations",
        lambda: rhs.simulate(G, r, generations, rng=0, workers=1),
        "genoxide",
        lambda: peer(generations),
    )


def test_a_walk(compare):
    n, steps, rng = 1 << 18, 10**6, np.random.default_rng(0)
    neighbors = np.arange(n)[:, None] ^ (1 << np.arange(18))
    chances = rng.dirichlet(np.ones(18), n)
    G = rhs.Linear(sparse.csc_array((chances.ravel(), neighbors.ravel(), 18 * np.arange(n + 1))))

    def peer():
        ends, types, state = chances.cumsum(axis=1).ravel().data, neighbors.ravel().data, 0
        for u in rng.random(steps).tolist():
            state = types[bisect(ends, u, 18 * state, 18 * state + 17)]
        return state

    def ours():
        return rhs.simulate(G, 1, steps, start=0, record=None, rng=rng).final.argmax()

    assert ours().bit_count() % 2 == peer().bit_count() % 2 == 0
    compare("`simulate`, one member on the 18-cube, 1e6 steps", ours, "Python, bisect", peer)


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
    compare(f"`simulate`, two workers: {job}", lambda: run(2), "one worker", lambda: run(1), 1.7)


def test_a_large_table_on_dask(compare):
    """The cluster may take 2 s more than local threads, which sets the target for the ratio."""
    distributed = pytest.importorskip("distributed")
    G = rhs.SGA(np.random.default_rng(0).random(2**21), mutation=0.01, crossover=0.7)

    def run(executor):
        options = {"replicates": 512, "by": "unitation", "record": 10, "rng": 0}
        return rhs.simulate(G, 200, 200, executor=executor, **options).counts

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor(2) as threads:
        dask = client.get_executor()
        np.testing.assert_array_equal(run(dask), run(threads))
        local = timeit(lambda: run(threads), number=1)
        job = "`simulate` on Dask, 21-bit table, 512 replicates"
        compare(job, lambda: run(dask), "local threads", lambda: run(threads), local / (local + 2))
