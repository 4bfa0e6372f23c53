"""The methods of a heuristic, the heuristics of an explicit matrix, and the user's own."""

from functools import reduce

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from cases import CHI, MU, beside_numpy, case, shape_text
from peers.sga import numpy_mixing_matrix, numpy_sga


@pytest.mark.parametrize("length", [3, 8, 10])
def test_matrices(compare, length):
    G, p, _ = case((2,) * length)
    linear, n = case((2,) * length, crossover=0)[0], 2**length
    M, translates = G.mixing_matrix(), np.arange(n) ^ np.arange(n)[:, None]
    route, peer = rhs.Mixing(M), numpy_sga(G.fitness, (2,) * length, MU, CHI)
    flips = [np.array([[1 - MU, MU], [MU, 1 - MU]])] * length

    def forms():
        shifted = p[translates]
        return np.einsum("ki,ki->k", shifted @ M, shifted)

    def differences():
        return (peer(p + 1e-6 * np.eye(n)) - peer(p - 1e-6 * np.eye(n))).T / 2e-6

    for name, ours, theirs in (
        ("Mixing", lambda: route(p), forms),
        ("SGA.mixing_matrix", G.mixing_matrix, lambda: numpy_mixing_matrix(length, MU, CHI)),
        ("Heuristic.matrix", linear.matrix, lambda: reduce(np.kron, flips) * G.fitness),
    ):
        beside_numpy(compare, f"`{name}`, ℓ = {length}", ours, theirs)
    np.testing.assert_allclose(G.jacobian(p), differences(), atol=1e-8)
    job = f"`Heuristic.jacobian`, ℓ = {length}"
    compare(job, lambda: G.jacobian(p), "NumPy, by differences", differences)


@pytest.mark.parametrize("length", [3, 11, 17])
def test_building(compare, length):
    G, p, _ = case((2,) * length)
    f = G.fitness
    for name, build, rate in (
        ("SGA", lambda: rhs.SGA(f, mutation=MU, crossover=CHI), CHI),
        ("WrightFisher", lambda: rhs.WrightFisher(f, MU), 0),
    ):
        beside_numpy(
            compare,
            f"building `{name}` and one call, ℓ = {length}",
            lambda build=build: build()(p, workers=1),
            lambda rate=rate: numpy_sga(f, (2,) * length, MU, rate)(p),
        )


@pytest.mark.parametrize(("cardinality", "rows"), [((2,) * 7, ()), ((3, 3), (10_000,))])
def test_mean_fitness(compare, cardinality, rows):
    G, p, _ = case(cardinality, rows)
    job, f = f"`Heuristic.mean_fitness`, {shape_text(cardinality, rows)}", G.fitness
    beside_numpy(compare, job, lambda: G.mean_fitness(p), lambda: p @ f / p.sum(axis=-1))


def test_names(compare):
    G, sizes = case((3,) * 7)[0], (3,) * 7

    def index():
        return np.ravel_multi_index(tuple(map(int, "0120120")), sizes)

    def label():
        return "".join(map(str, np.unravel_index(420, sizes)))

    assert (G.index("0120120"), G.label(420)) == (index(), label())
    compare("`Heuristic.index`, ℓ = 7, c = 3", lambda: G.index("0120120"), "NumPy", index)
    compare("`Heuristic.label`, the same", lambda: G.label(420), "NumPy", label)


@pytest.mark.parametrize(("n", "rows"), [(5, ()), (2000, ()), (5, (100,)), (27, (20_000,))])
def test_your_own(compare, n, rows):
    rng = np.random.default_rng(0)
    f, p = 1 + rng.random(n), rng.dirichlet(np.ones(n), rows)

    def function(x):
        return (y := f * x) / y.sum(axis=-1, keepdims=True)

    class Own(rhs.Heuristic):
        apply = staticmethod(function)

    def peer():
        return np.array([function(x) for x in p]) if by_rows else function(p)

    G, job = rhs.Heuristic.from_function(function, n, bool(rows)), "`Heuristic.from_function`"
    if by_rows := rows == (100,):
        G, job = Own(n), "a subclass of `Heuristic`, `Heuristic.apply` on each row"
    np.testing.assert_allclose(G(p), peer())
    size = f"n = {n}" + "".join(f", batch of {count:,}" for count in rows)
    compare(f"{job}, {size}", lambda: G(p), "the bare function", peer)


def test_flow(compare):
    G, p, _ = case((2,) * 6)
    peer = numpy_sga(G.fitness, (2,) * 6, MU, CHI)

    def orbit():
        points = [p]
        for _ in range(200):
            points.append(peer(points[-1]))
        return np.array(points)

    beside_numpy(compare, "`Heuristic.orbit`, ℓ = 6, 200 steps", lambda: G.orbit(p, 200), orbit)
    beside_numpy(
        compare, "`Heuristic.iterate`, the same", lambda: G.iterate(p, 200), lambda: orbit()[-1]
    )


@pytest.mark.parametrize(("n", "rows"), [(3, ()), (3, (10_000,)), (50, ()), (1000, ())])
def test_explicit_matrices(compare, n, rows):
    rng = np.random.default_rng(0)
    A, p = rng.random((n, n)), rng.dirichlet(np.ones(n), rows)
    W, S = A + A.T, sparse.csr_array(A * (1 - 3 / n < A))
    size = f"n = {n}" + "".join(f", batch of {count:,}" for count in rows)
    for name, G, image in (
        ("`Linear`", rhs.Linear(A), lambda: p @ A.T),
        ("`Linear`, sparse", rhs.Linear(S), lambda: (S @ p.T).T),
        ("`WrightFisher`, diploid", rhs.WrightFisher(W), lambda: p * (p @ W)),
    ):
        beside_numpy(
            compare,
            f"{name}, {size}",
            lambda G=G: G(p, workers=1),
            lambda image=image: (y := image()) / y.sum(axis=-1, keepdims=True),
        )
