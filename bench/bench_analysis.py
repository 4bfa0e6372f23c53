"""Fixed points, basins, continuation, the meta-level chain and epochs."""

import functools
import itertools
import time

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

import rhs_fast as rhs
from peers import analysis as peers
from peers.sga import numpy_sga
from support import measured_landscape

TWO_PEAKS = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)


def four_peaks(mutation=0.01):
    fitness = np.full(16, 0.5)
    fitness[[0, 3, 12, 15]] = 1, 1.05, 1.1, 1.02
    return rhs.SGA(fitness, mutation=mutation, crossover=0.9)


def poelwijk():
    return rhs.read_landscape(measured_landscape("Poelwijk2019.csv"))


def nearly_flat(length, spread):
    return rhs.Landscape(1 + spread * np.random.default_rng(0).random(2**length))


def both(landscape, mutation, crossover):
    """Our G, and the same in NumPy."""
    G = rhs.SGA(landscape, mutation=mutation, crossover=crossover)
    return G, numpy_sga(landscape.values, landscape.cardinality, mutation, crossover)


def rugged(*cardinality):
    values = np.random.default_rng(0).random(np.prod(cardinality))
    return rhs.Landscape(0.2 + values, cardinality)


def among(points, others):
    return all(abs(others - x).max(axis=1).min() < 1e-6 * abs(x).max() for x in points)


@pytest.mark.parametrize(
    "name, landscape, mutation, crossover",
    [
        ("Poelwijk", poelwijk, 0.001, 0.5),
        ("Poelwijk", poelwijk, 0.01, 0),
        ("needle at its error threshold, ℓ = 14", lambda: rhs.needle(14, 2), 0.0495, 0),
        ("weak selection, ℓ = 10", lambda: nearly_flat(10, 0.05), 1e-3, 0.3),
        ("weak selection, ℓ = 4", lambda: nearly_flat(4, 0.01), 1e-5, 0.8),
        ("two peaks, ℓ = 2", lambda: TWO_PEAKS.landscape, 0.03, 0.8),
        ("alphabets 20, 20, 3, 2", lambda: rugged(20, 20, 3, 2), 0.02, 0),
        ("alphabet 3, ℓ = 7", lambda: rugged(*[3] * 7), 0.005, 0.4),
    ],
)
def test_fixed_point(compare, name, landscape, mutation, crossover):
    G, peer_G = both(landscape(), mutation, crossover)
    found = rhs.fixed_point(G)
    accuracy = 2e-13 / (1 - abs(found.eigenvalues[0]))  # ours is about 2e-15 over that gap
    method, peer = peers.best_solver(peer_G, G.uniform, found.point, accuracy)
    job = f"`fixed_point`, {name}, μ = {mutation:g}, χ = {crossover:g}"
    compare(job, lambda: rhs.fixed_point(G), f"SciPy's best: {method}", peer, 5)


@pytest.mark.parametrize("own", [False, True])
def test_fixed_point_by_rank(compare, own):
    """With `own`, our G is the peer's too."""
    landscape, ranking = rhs.nk(11, 3, rng=0), rhs.Ranking(1.1)
    order = landscape.values.argsort()
    rank = order.argsort()

    def select(p):
        return p * (0.9 + 0.1 * (2 * p[order].cumsum()[rank] - p))

    peer_G = numpy_sga(landscape.values, landscape.cardinality, 0.003, 0.5, select)
    G = rhs.SGA(landscape, mutation=0.003, crossover=0.5, selection=ranking)
    G = rhs.Heuristic.from_function(peer_G, G.n) if own else G
    found = rhs.fixed_point(G)
    accuracy = 2e-13 / (1 - found._moduli()[0])
    method, peer = peers.best_solver(peer_G, G.uniform, found.point, accuracy)
    job = f"`fixed_point`, {'a function in NumPy' if own else ranking}, ℓ = 11"
    compare(job, lambda: rhs.fixed_point(G), f"SciPy's best: {method}", peer, 2 if own else 5)


def test_fixed_point_of_a_million_types(report):
    G = rhs.SGA(rhs.nk(20, 2, rng=0), mutation=0.005, crossover=0.5)
    G(G.uniform)
    report(
        "`fixed_point` with its leading eigenvalues, ℓ = 20",
        lambda: rhs.fixed_point(G).eigenvalues,
        lambda values: f"largest {abs(values[0]):.4f}",
    )


@pytest.mark.parametrize("length", [4, 8, 13])
def test_eigenvalues(compare, length):
    G, peer_G = both(rhs.nk(length, 2, rng=0), 0.005, 0.5)
    x = rhs.fixed_point(G).point

    def peer():
        if length > 8:
            return peers.leading_eigenvalues(peer_G, x, 6)
        return np.sort(abs(np.linalg.eigvals(peers.difference_jacobian(peer_G, x))))[::-1]

    def ours():
        point = rhs.FixedPoint(G, x)
        point.resolve()
        return point.eigenvalues

    assert abs(ours()[:6]) == pytest.approx(peer()[:6], abs=1e-4)
    name = "ARPACK" if length > 8 else "NumPy"
    job = f"`FixedPoint.resolve` and its eigenvalues, ℓ = {length}"
    compare(job, ours, f"{name}, by differences", peer)


@pytest.mark.parametrize(
    "name, landscape, mutation, peaks",
    [
        ("ℓ = 4", lambda: four_peaks().landscape, 0.01, 100),
        ("alphabets 20, 3, 3, 2", lambda: rugged(20, 3, 3, 2), 0.002, 100),
        ("NK, ℓ = 11", lambda: rhs.nk(11, 3, rng=0), 0.005, 8),
    ],
)
def test_stable_points(compare, name, landscape, mutation, peaks):
    G, peer_G = both(landscape(), mutation, 0.5)
    starts = peers.peak_starts(G.landscape, peaks)
    assert among(peers.flow_limits(peer_G, starts), rhs.stable_points(G, peaks).points)
    compare(
        f"`stable_points`, {name}",
        lambda: rhs.stable_points(G, peaks, workers=1),
        "NumPy, untested for stability",
        lambda: peers.flow_limits(peer_G, starts),
    )


def test_all_stable_points(report):
    G = rhs.SGA(poelwijk(), mutation=0.001, crossover=0.5)
    report("`stable_points`, Poelwijk", lambda: rhs.stable_points(G), lambda s: f"{len(s)} points")


@pytest.mark.parametrize("length, domain", [(2, "simplex"), (3, "complex"), (4, "simplex")])
def test_fixed_points(compare, length, domain):
    G = rhs.SGA(rhs.nk(length, 2, rng=0), mutation=0.01, crossover=0.8) if length > 2 else TWO_PEAKS
    found, simplex = rhs.fixed_points(G, domain), domain == "simplex"

    def peer():
        starts = peers.random_starts(G.n, 200 if simplex else 2000, simplex)
        return peers.newton_roots(peers.tensor(G), starts, simplex)

    assert among(peer(), found.points)
    job = f"`fixed_points`, ℓ = {length}, {domain}: {len(found)}, by {found.method}"
    name = f"NumPy's Newton from random starts: {len(peer())}"
    compare(job, lambda: rhs.fixed_points(G, domain, workers=1), name, peer)


def test_fixed_points_of_many_types(compare):
    G, peer_G = both(rhs.nk(8, 2, rng=0), 0.01, 0.8)

    def peer():
        ends = peers.flow_limits(peer_G, peers.peak_starts(G.landscape, 100))
        middles = map(np.mean, itertools.combinations(ends, 2), itertools.repeat(0))
        return [*ends, *(peers.difference_newton(peer_G, x) for x in middles)]

    found = rhs.fixed_points(G)
    assert among([x for x in peer() if x is not None], found.points)
    job = f"`fixed_points`, ℓ = 8, simplex: {len(found)}, by {found.method}"
    compare(job, lambda: rhs.fixed_points(G, workers=1), "NumPy, flows and Newton", peer)


def test_meta_chain(compare):
    G = four_peaks()
    meta, M = rhs.meta_chain(G), G.mixing_matrix()
    assert len(meta.costs) == 4

    @functools.cache
    def peer():
        """It is given the stable points, each path's length, and the cost at which to stop."""
        began = time.perf_counter()
        for pair in itertools.permutations(range(4), 2):
            cost = peers.lbfgs_path(G.fitness, M, meta.paths[pair], (1 + 1e-4) * meta.costs[pair])
            assert cost > (1 - 1e-4) * meta.costs[pair]
        return time.perf_counter() - began

    job = "`meta_chain`, ℓ = 4, four stable points"
    ours = functools.partial(rhs.meta_chain, G, workers=1)
    compare(job, ours, "SciPy's L-BFGS, paths only", peer, 20, self_timed=True)


def test_meta_chain_of_a_slow_flow(report):
    G = rhs.SGA(rhs.nk(5, 2, rng=0), mutation=0.002, crossover=0.8)
    report(
        "`meta_chain`, a slow NK landscape, ℓ = 5",
        lambda: rhs.meta_chain(G),
        lambda meta: f"paths of up to {max(map(len, meta.paths.flat)):,} generations",
    )


def test_meta_chain_of_a_longer_string(compare):
    """Four times the types, and 20 pairs of stable points against 6, in at most 20× the time."""
    short, long = (rhs.SGA(rhs.nk(n, 3, rng=0), mutation=0.002, crossover=0.8) for n in (4, 6))
    ours, peer = (functools.partial(rhs.meta_chain, G, workers=1) for G in (long, short))
    compare("`meta_chain`, NK, ℓ = 6", ours, "the same at ℓ = 4", peer, 1 / 20)


def test_meta_stationary(compare):
    gth_solve, meta = pytest.importorskip("quantecon").gth_solve, rhs.meta_chain(four_peaks())

    def peer():
        return gth_solve(np.exp(-100 * meta.costs))

    assert meta.stationary(100) == pytest.approx(peer(), rel=1e-12)
    compare("`MetaChain.stationary`, 4 points", lambda: meta.stationary(100), "QuantEcon", peer)


@pytest.mark.parametrize(
    "cardinality, steps, dtype",
    [((2,) * 2, 10, float), ((2,) * 4, 1000, float), ((20, 3, 3), 1000, np.float32)],
)
def test_path_cost(compare, cardinality, steps, dtype):
    G, peer_G = both(rugged(*cardinality), 0.01, 0.9)
    path = np.random.default_rng(0).dirichlet(np.ones(G.n), steps).astype(dtype)

    def peer():
        return np.vdot(path[1:], np.log(path[1:] / peer_G(path[:-1])))

    assert rhs.path_cost(G, path) == pytest.approx(peer())
    job = f"`path_cost`, n = {G.n}, {steps} steps, {path.dtype}"
    compare(job, lambda: rhs.path_cost(G, path), "NumPy", peer)


@pytest.mark.parametrize("G, count", [(TWO_PEAKS, 100), (TWO_PEAKS, 10**6), (four_peaks(), 50_000)])
def test_basins(compare, G, count):
    starts = np.random.default_rng(0).dirichlet(np.ones(G.n), count)
    operators = (0.03, 0.8) if G is TWO_PEAKS else (0.01, 0.9)
    peer_G = numpy_sga(G.fitness, G.landscape.cardinality, *operators)
    found = rhs.basins(G, starts)
    ends = found.fixed_points.points

    def peer():
        labels, pending, x = np.full(count, -1), np.arange(count), starts
        while len(pending):
            for _ in range(8):
                x = peer_G(x)
            squares = (ends**2).sum(axis=1) - 2 * x @ ends.T
            caught = squares.min(axis=1) + (x * x).sum(axis=1) < 0.01**2
            labels[pending[caught]] = squares[caught].argmin(axis=1)
            pending, x = pending[~caught], x[~caught]
        return labels

    assert np.array_equal(found.labels, peer())
    job = f"`basins`, n = {G.n}, {count:,} starts"
    compare(job, lambda: rhs.basins(G, starts, workers=1), "NumPy, given the limits", peer)


@pytest.mark.parametrize("G, count", [(TWO_PEAKS, 1), (TWO_PEAKS, 100_000), (four_peaks(), 5000)])
def test_convergence_time(compare, G, count):
    starts = np.random.default_rng(0).dirichlet(np.ones(G.n), count)
    operators = (0.03, 0.8) if G is TWO_PEAKS else (0.01, 0.9)
    peer_G, ends = (
        numpy_sga(G.fitness, G.landscape.cardinality, *operators),
        rhs.stable_points(G).points,
    )

    def peer():
        times, pending, x = np.zeros(count, int), np.arange(count), starts
        for t in itertools.count():
            squares = ((ends**2).sum(axis=1)[:, None] - 2 * ends @ x.T).min(axis=0)
            if (close := squares + np.einsum("ij,ij->i", x, x) < 1e-6**2).any():
                times[pending[close]], pending, x = t, pending[~close], x[~close]
                if not len(pending):
                    return times
            x = peer_G(x)

    def ours():
        return rhs.convergence_time(G, starts if count > 1 else starts[0], 1e-6)

    assert abs(ours() - peer()).max() <= 1  # the peer's squares cancel
    job = f"`convergence_time`, n = {G.n}, {count:,} starts"
    compare(job, ours, "NumPy, given the limits", peer)


@pytest.mark.parametrize("length", [4, 9])
def test_check_lyapunov(compare, length):
    """Both sides call phi twice for each of 2,000 populations."""
    G = rhs.SGA(rugged(*[2] * length), mutation=0, crossover=0)
    fitness, phi = G.fitness, G.fitness.dot

    def peer():
        x = np.random.default_rng(0).dirichlet(np.full(G.n, 0.3), 2000)
        images = x * fitness / (x @ fitness)[:, None]
        return all(phi(y) > phi(p) for p, y in zip(x, images, strict=True))

    assert rhs.check_lyapunov(G, phi, rng=0) and peer()
    compare(
        f"`check_lyapunov`, n = {G.n}", lambda: rhs.check_lyapunov(G, phi, rng=0), "NumPy", peer
    )


@pytest.mark.parametrize("G, operators", [(TWO_PEAKS, (0.03, 0.8)), (four_peaks(), (0.01, 0.9))])
def test_classify(compare, G, operators):
    peer_G = numpy_sga(G.fitness, G.landscape.cardinality, *operators)

    def peer():
        """Ergodic, regular, hyperbolic; and 50 flows, which end only if G is focused."""
        T, starts = peers.tensor(G), peers.random_starts(G.n, 200)
        peers.flow_limits(peer_G, starts[:50])
        moduli = abs(np.linalg.eigvals(peers.jacobians(T, peers.newton_roots(T, starts))))
        rank = np.linalg.matrix_rank(peers.jacobians(T, G.uniform[None])[0])
        return T.all() and rank == G.n - 1 and (abs(moduli - 1) > 1e-9).all()

    found = rhs.classify(G)
    assert peer() and found.ergodic and found.regular and found.hyperbolic and found.focused
    compare(f"`classify`, n = {G.n}", lambda: rhs.classify(G, workers=1), "NumPy", peer)


def test_continuation(compare):
    values = np.linspace(0.001, 0.1, 30)

    def peer():
        """The points at each value, from the last ones and a few more starts. It finds no folds."""
        points, stable = peers.random_starts(16, 200), []
        for value in values:
            T = peers.tensor(four_peaks(value))
            points = peers.newton_roots(T, np.vstack([points, peers.random_starts(16, 40)]))
            stable += [(abs(np.linalg.eigvals(peers.jacobians(T, points))) < 1).all(axis=1).sum()]
        return stable

    found = rhs.continuation(four_peaks, values)
    assert [len(points.stable) for points in found.fixed_points] == peer()
    job = f"`continuation`, n = 16, 30 values: {len(found.folds)} folds"
    compare(job, lambda: rhs.continuation(four_peaks, values), "NumPy, at the values only", peer)


def test_continuation_of_many_types(compare):
    landscape, values = rhs.nk(8, 2, rng=0), np.linspace(0.001, 0.05, 20)

    def family(mutation):
        return rhs.SGA(landscape, mutation=mutation, crossover=0.8)

    def peer():
        x, moduli = np.full(256, 1 / 256), []
        for value in values:
            G = numpy_sga(landscape.values, landscape.cardinality, value, 0.8)
            x = peers.flow_limits(G, x[None])[0]
            moduli += [peers.leading_eigenvalues(G, x, 1)[0]]
        return x

    def ours():
        return rhs.continuation(family, values, start="random")

    assert among([peer()], ours().fixed_points[-1].points)
    compare(
        "`continuation` of one branch, n = 256", ours, "NumPy and ARPACK, at the values only", peer
    )


@pytest.mark.parametrize("generations", [2000, 20_000, 200_000])
def test_epochs(compare, generations):
    G = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0)
    run = rhs.simulate(G, 500, generations, by="fitness", rng=0)
    model = rhs.quotient(G, "fitness", approximate=True)

    def peer():
        values, vectors = np.linalg.eig(model.matrix())
        points = (vectors / vectors.sum(axis=0)).T[abs(values) > 1e-9].real
        x = run.counts / 500
        nearest = cdist(uniform_filter1d(x, 10, axis=0), points, "sqeuclidean").argmin(axis=1)
        edges = np.flatnonzero(np.diff(nearest, prepend=-1, append=-1))
        return [(a, b, x[a:b].mean(axis=0)) for a, b in itertools.pairwise(edges) if b - a >= 10]

    longest = max(rhs.epochs(run), key=lambda epoch: epoch.duration)
    assert longest.mean == pytest.approx(max(peer(), key=lambda e: e[1] - e[0])[2], abs=0.02)
    job = f"`epochs`, royal road, {generations:,} generations"
    compare(job, lambda: rhs.epochs(run, model=model), "NumPy and SciPy", peer)
