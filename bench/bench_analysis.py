"""Fixed points, basins, continuation, the meta-level chain and epochs."""

import functools
import itertools
import time

import numpy as np
import pytest

import rhs_fast as rhs
from peers.analysis import best_solver, lbfgs_path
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


@pytest.mark.parametrize(
    "name, landscape, mutation, crossover",
    [
        ("Poelwijk", poelwijk, 0.001, 0.5),
        ("Poelwijk", poelwijk, 0.01, 0),
        ("needle at its error threshold, ℓ = 14", lambda: rhs.needle(14, 2), 0.0495, 0),
        ("weak selection, ℓ = 10", lambda: nearly_flat(10, 0.05), 1e-3, 0.3),
        ("weak selection, ℓ = 4", lambda: nearly_flat(4, 0.01), 1e-5, 0.8),
    ],
)
def test_fixed_point(compare, name, landscape, mutation, crossover):
    landscape = landscape()
    G = rhs.SGA(landscape, mutation=mutation, crossover=crossover)
    peer_G = numpy_sga(landscape.values, landscape.cardinality, mutation, crossover)
    found = rhs.fixed_point(G)
    accuracy = 2e-13 / (1 - abs(found.eigenvalues[0]))  # ours is about 2e-15 over that gap
    method, peer = best_solver(peer_G, G.uniform, found.point, accuracy)
    job = f"fixed_point, {name}, μ = {mutation:g}, χ = {crossover:g}"
    compare(job, lambda: rhs.fixed_point(G), f"SciPy's best: {method}", peer, 5)


def test_fixed_point_of_a_million_types(report):
    G = rhs.SGA(rhs.nk(20, 2, rng=0), mutation=0.005, crossover=0.5)
    G(G.uniform)
    report(
        "fixed_point with its leading eigenvalues, ℓ = 20",
        lambda: rhs.fixed_point(G).eigenvalues,
        lambda values: f"largest {abs(values[0]):.4f}",
    )


def test_stable_points(report):
    G = rhs.SGA(poelwijk(), mutation=0.001, crossover=0.5)
    report("stable_points, Poelwijk", lambda: rhs.stable_points(G), lambda s: f"{len(s)} points")


@pytest.mark.parametrize("length, domain", [(3, "complex"), (4, "simplex"), (8, "simplex")])
def test_fixed_points(report, length, domain):
    G = rhs.SGA(rhs.nk(length, 2, rng=0), mutation=0.01, crossover=0.8)
    report(
        f"fixed_points, ℓ = {length}, {domain}",
        lambda: rhs.fixed_points(G, domain),
        lambda found: f"{len(found)} points, by {found.method}",
    )


def test_meta_chain(compare):
    G = four_peaks()
    meta, M = rhs.meta_chain(G), G.mixing_matrix()
    assert len(meta.costs) == 4

    @functools.cache
    def peer():
        """It is given the stable points, each path's length, and the cost at which to stop."""
        began = time.perf_counter()
        for pair in itertools.permutations(range(4), 2):
            cost = lbfgs_path(G.fitness, M, meta.paths[pair], (1 + 1e-4) * meta.costs[pair])
            assert cost > (1 - 1e-4) * meta.costs[pair]
        return time.perf_counter() - began

    job = "meta_chain, ℓ = 4, four stable points"
    ours = functools.partial(rhs.meta_chain, G, workers=1)
    compare(job, ours, "SciPy's L-BFGS, paths only", peer, 20, self_timed=True)


def test_path_cost(compare):
    G, path = four_peaks(), np.random.default_rng(0).dirichlet(np.ones(16), 1000)
    peer_G = numpy_sga(G.fitness, (2,) * 4, 0.01, 0.9)

    def peer():
        return np.vdot(path[1:], np.log(path[1:] / peer_G(path[:-1])))

    assert rhs.path_cost(G, path) == pytest.approx(peer())
    compare("path_cost, ℓ = 4, 1000 steps", lambda: rhs.path_cost(G, path), "NumPy", peer)


@pytest.mark.parametrize("G, count", [(TWO_PEAKS, 10**6), (four_peaks(), 50_000)])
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
    job = f"basins, n = {G.n}, {count:,} starts"
    compare(job, lambda: rhs.basins(G, starts, workers=1), "NumPy, given the limits", peer)


def test_convergence_time(report):
    starts = np.random.default_rng(0).dirichlet(np.ones(4), 100_000)
    report(
        "convergence_time, n = 4, 100,000 starts",
        lambda: rhs.convergence_time(TWO_PEAKS, starts, 1e-6),
    )


def test_check_lyapunov(report):
    G = four_peaks().select
    report("check_lyapunov, n = 16", lambda: rhs.check_lyapunov(G, G.mean_fitness, rng=0))


def test_classify(report):
    report("classify, n = 16", lambda: rhs.classify(four_peaks()))


def test_continuation(report):
    report(
        "continuation, n = 16, 30 values",
        lambda: rhs.continuation(four_peaks, np.linspace(0.001, 0.1, 30)),
        lambda found: f"{len(found.branches)} branches, {len(found.folds)} folds",
    )


def test_epochs(report):
    G = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0)
    run = rhs.simulate(G, 500, 20_000, by="fitness", rng=0)
    report("epochs, royal road, 20,000 generations", lambda: rhs.epochs(run))
