"""G, its differential and its flow."""

import functools
import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from peers.ffpopsim import ffpopsim
from peers.sga import numpy_by_rank, numpy_sga

MU, CHI = 0.001, 0.7
BIASED = np.array([[0.99, 0.01], [0.002, 0.998]])


def case(cardinality, rows=(), **operators):
    """A random landscape's SGA, a population or batch, and a call on one thread with `out=`."""
    rng, n = np.random.default_rng(0), math.prod(cardinality)
    landscape = rhs.Landscape(0.5 + rng.random(n), cardinality)
    G = rhs.SGA(landscape, **{"mutation": MU, "crossover": CHI, **operators})
    p = 0.1 + rng.random((*rows, n))
    p /= p.sum(axis=-1, keepdims=True)
    out = np.empty_like(p)
    return G, p, lambda: G(p, out, workers=1)


def shape_text(cardinality):
    sizes = "/".join(map(str, sorted(set(cardinality))))
    return f"ℓ = {len(cardinality)}" + ("" if sizes == "2" else f", c = {sizes}")


def beside_numpy(compare, job, ours, peer, target=2):
    np.testing.assert_allclose(ours(), peer(), rtol=1e-7)
    compare(job, ours, "NumPy", peer, target)


@pytest.mark.parametrize(("length", "target"), [(8, 4), (12, 25), (16, 25), (20, 25)])
def test_one_point_beside_ffpopsim(compare, length, target):
    G, p, ours = case((2,) * length)
    with ffpopsim(G.fitness, p, MU, CHI) as (result, peer):
        np.testing.assert_allclose(case((2,) * length, mutation=0)[2](), result, rtol=1e-7)
        compare(f"G, one-point, ℓ = {length}", ours, "FFPopSim", peer, target, self_timed=True)


@pytest.mark.parametrize("length", [12, 16])
@pytest.mark.parametrize("switch", [0.5, 0.1])
def test_chains_beside_ffpopsim(compare, length, switch):
    G, p, _ = case((2,) * length)
    with ffpopsim(G.fitness, p, MU, 1, switch) as (result, peer):
        for exact, target in ((True, 12), (False, 100)):
            scheme = rhs.Uniform(1, exact=exact) if switch == 0.5 else rhs.GeneticMap(switch, exact)
            unmutated = case((2,) * length, mutation=0, crossover=scheme)[2]
            np.testing.assert_allclose(unmutated(), result, rtol=1e-7)
            ours = case((2,) * length, crossover=scheme)[2]
            job = f"G, {type(scheme).__name__}, exact={exact}, ℓ = {length}"
            compare(job, ours, "FFPopSim", peer, target, self_timed=True)


@pytest.mark.parametrize("length", [16, 18, 20, 22, 24])
def test_beside_one_transform(compare, length):
    fht = pytest.importorskip("fht_cpu").fht
    ours, x = case((2,) * length)[2], np.zeros(1 << length)
    compare(f"G, one-point, ℓ = {length}", ours, "one fht_cpu.fht", lambda: fht(x), 0.2)


SINGLES = [
    *(((2,) * length, 8) for length in (12, 16, 20)),
    *(((2,) * length, 2) for length in (2, 5, 13, 17)),
    *((sizes, 5) for sizes in ((3,) * 9, (4,) * 7, (20,) * 3, (2, 3, 3, 2, 2, 2, 3, 2, 3, 2))),
]


@pytest.mark.parametrize(("cardinality", "target"), SINGLES)
def test_one_vector(compare, cardinality, target):
    G, p, ours = case(cardinality)
    peer = numpy_sga(G.fitness, cardinality, MU, CHI)
    beside_numpy(compare, f"G, one-point, {shape_text(cardinality)}", ours, lambda: peer(p), target)


@pytest.mark.parametrize(
    "cardinality", [*((2,) * length for length in range(2, 7)), (3,) * 3, (4,) * 3, (20,) * 2]
)
def test_batch(compare, cardinality):
    rows = 100_000 if cardinality[0] < 20 else 10_000
    G, p, ours = case(cardinality, (rows,))
    peer = numpy_sga(G.fitness, cardinality, MU, CHI)
    beside_numpy(
        compare, f"G, batch of {rows:,}, {shape_text(cardinality)}", ours, lambda: peer(p), 5
    )


@pytest.mark.parametrize(
    ("selection", "share"),
    [
        (rhs.Tournament(4), lambda u: u**4),
        (rhs.Ranking(1.5), lambda u: (u + u * u) / 2),
        (rhs.Truncation(0.3), lambda u: np.maximum(u - 0.7, 0) / 0.3),
    ],
)
def test_selection_by_rank(compare, selection, share):
    G, p, ours = case((2,) * 15, selection=selection)
    peer = numpy_sga(G.fitness, (2,) * 15, MU, CHI, numpy_by_rank(G.fitness, share))
    beside_numpy(compare, f"G, {selection}, ℓ = 15", ours, lambda: peer(p))


def _marginal(x, first, last):
    return x.reshape(1 << first, 1 << (last - first), -1).sum(axis=0).sum(axis=1)


def two_point(x, length):
    child, pairs = np.zeros_like(x), math.comb(length - 1, 2)
    for a in range(1, length):
        suffix = x.reshape(1 << a, -1).sum(axis=0)
        for b in range(a + 1, length):
            inner = _marginal(suffix, 0, b - a) / pairs
            outer = x.reshape(1 << a, len(inner), -1).sum(axis=1, keepdims=True)
            child += (outer * inner[:, None]).ravel()
    return child


def gene_pool(x, length):
    child = np.ones(1)
    for _ in range(length):
        x = x.reshape(2, -1)
        child, x = np.outer(child, x.sum(axis=1)).ravel(), x[0] + x[1]
    return child


def one_flip(x, length):
    return sum(x.reshape(1 << k, 2, -1)[:, ::-1].ravel() for k in range(length)) / length


def three_masks(x, length):
    return 0.5 * x + sum(0.25 * x[np.arange(len(x)) ^ mask] for mask in (5, 1234))


def two_masks(x, length):
    halves = x.reshape(1 << 7, -1)
    return 0.5 * x + 0.5 * np.outer(halves.sum(axis=1), halves.sum(axis=0)).ravel()


def biased_flips(x, length):
    five = functools.reduce(np.kron, [BIASED] * 5)
    for _ in range(length // 5):
        x = (x.reshape(32, -1).T @ five).ravel()
    return x


@pytest.mark.parametrize(
    ("operators", "peer"),
    [
        ({"crossover": rhs.MaskCrossover({0: 0.5, 255: 0.5})}, two_masks),
        ({"mutation": rhs.LocusMutation(BIASED)}, biased_flips),
        ({"crossover": rhs.TwoPoint(1)}, two_point),
        ({"crossover": rhs.GenePool(1)}, gene_pool),
        ({"mutation": rhs.OneFlip()}, one_flip),
        ({"mutation": rhs.MaskMutation({0: 0.5, 5: 0.25, 1234: 0.25})}, three_masks),
    ],
)
def test_other_operators(compare, operators, peer):
    G, p, ours = case((2,) * 15, **{"mutation": 0, "crossover": 0, **operators})
    job, f = f"G, {type(*operators.values()).__name__}, ℓ = 15", G.fitness
    beside_numpy(compare, job, ours, lambda: peer(f * p / (f @ p), 15))


@pytest.mark.parametrize(
    ("cardinality", "operators"),
    [
        *(((2,) * length, {}) for length in (13, 16, 20)),
        ((3,) * 9, {}),
        *(((2,) * 14, {"selection": s}) for s in (rhs.Tournament(3), rhs.Truncation(0.3))),
        *(
            ((2,) * 12, {"crossover": c})
            for c in (rhs.TwoPoint(1), rhs.Uniform(1), rhs.GenePool(1))
        ),
        ((2,) * 14, {"mutation": rhs.OneFlip()}),
    ],
)
def test_differential(compare, cardinality, operators):
    G, p, forward = case(cardinality, **operators)
    J, v = G.differential(p), np.random.default_rng(1).normal(size=G.n)
    names = "".join(f", {type(operator).__name__}" for operator in operators.values())
    for name, product in (("J v", J.matvec), ("Jᵀ u", J.rmatvec)):
        job = f"{name}{names}, {shape_text(cardinality)}"
        compare(job, lambda product=product: product(v), "one G", forward, 1 / 3)


def test_explicit_forms(compare, report):
    G, p, _ = case((2,) * 8)
    M, translates = G.mixing_matrix(), np.arange(256) ^ np.arange(256)[:, None]
    route, peer = rhs.Mixing(M), numpy_sga(G.fitness, (2,) * 8, MU, CHI)

    def forms():
        return ((p[translates] @ M) * p[translates]).sum(axis=1)

    def differences():
        return (peer(p + 1e-6 * np.eye(256)) - peer(p - 1e-6 * np.eye(256))).T / 2e-6

    beside_numpy(compare, "`Mixing`, ℓ = 8", lambda: route(p), forms)
    np.testing.assert_allclose(G.jacobian(p), differences(), atol=1e-8)
    compare("`jacobian`, ℓ = 8", lambda: G.jacobian(p), "NumPy, by differences", differences)
    report("`mixing_matrix`, ℓ = 8", G.mixing_matrix)


def test_flow(compare):
    G, p, _ = case((2,) * 6)
    peer = numpy_sga(G.fitness, (2,) * 6, MU, CHI)

    def orbit():
        points = [p]
        for _ in range(200):
            points.append(peer(points[-1]))
        return np.array(points)

    beside_numpy(compare, "`orbit`, ℓ = 6, 200 steps", lambda: G.orbit(p, 200), orbit)
    beside_numpy(compare, "`iterate`, the same", lambda: G.iterate(p, 200), lambda: orbit()[-1])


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


@pytest.mark.parametrize(("length", "rows"), [(6, (100_000,)), (22, ())])
def test_two_workers(compare, length, rows):
    G, p, alone = case((2,) * length, rows)
    out = np.empty_like(p)
    job = f"G, two workers, ℓ = {length}" + "".join(f", batch of {count:,}" for count in rows)
    compare(job, lambda: G(p, out, workers=2), "one worker", alone, 1.7 if rows else 1)


def test_memory(report):
    _, p, ours = case((2,) * 24)
    tracemalloc.start()
    ours()
    vectors = tracemalloc.get_traced_memory()[1] / p.nbytes
    tracemalloc.stop()
    report("G, ℓ = 24: memory", ours, lambda _: f"{vectors:.2f} vectors more (at most 4)")
