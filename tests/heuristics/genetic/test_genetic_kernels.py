"""G and its differential against enumeration, for every operator."""

import itertools
import math

import numpy as np
import pytest

import rhs_fast as rhs
from reference import genetic as ref
from reference.operators import SELECTIONS, crossovers, mutations
from support import assert_relative

pytestmark = pytest.mark.kernel

SMALL = [
    *((2,) * length for length in range(1, 7)),
    (3,), (3, 3), (3, 3, 3), (4,), (4, 4), (4, 4, 4), (2, 3, 4), (3, 2, 2, 3), (5, 2, 2, 2),
    (1,), (1, 2, 1, 1, 3, 2, 1), (2, 20), (41, 2), (2, 41),
]  # fmt: skip
LARGE = [
    (2,) * 10,
    (2,) * 13,
    (2,) * 18,
    (3,) * 11,
    (4,) * 9,
    (20,) * 4,
    (2, 3, 3, 2, 5) * 2 + (7,),
]


def populations(n, rng):
    """Dense, spread over 100 orders of magnitude, sparse counts, and a vertex."""
    wide = 10 ** rng.uniform(-100, 0, n)
    wide[rng.integers(n)] = 1e-200
    counts = rng.multinomial(10, np.full(n, 1 / n))
    return np.array([rng.dirichlet(np.ones(n)), wide / wide.sum(), counts, np.eye(1, n, n - 1)[0]])


def assert_maps(G, points, expected, tolerance=1e-12):
    """One at a time, and in a batch large enough to fill the lanes."""
    expected = np.where(np.array(expected) < 1e-290, 0, expected)
    for actual in (np.array([G(p) for p in points]), G(np.tile(points, (11, 1, 1)))):
        actual = np.where(actual < 1e-290, 0, actual)
        assert_relative(actual, np.broadcast_to(expected, actual.shape), tolerance)


@pytest.mark.parametrize("cardinality", SMALL, ids=str)
def test_mixing_matches_enumeration(cardinality):
    rng = np.random.default_rng(cardinality)
    n = math.prod(cardinality)
    landscape = rhs.Landscape(rng.random(n), cardinality)
    points = populations(n, rng)
    parents = [ref.selected(ref.proportional, p, landscape.values) for p in points]
    pairs = itertools.product(*(f(cardinality, rng).values() for f in (mutations, crossovers)))
    for i, ((mutation, matrix), (crossover, cross)) in enumerate(pairs):
        if len(cardinality) < 5 or i % 4 == 0:
            G = rhs.SGA(landscape, mutation=mutation, crossover=crossover)
            expected = [cross(x @ matrix) for x in parents]
            assert_maps(G, points, expected)
            assert np.array_equal(G.rhs_support(points[2:]), np.array(expected[2:]) > 0)


@pytest.mark.parametrize("name", SELECTIONS)
@pytest.mark.parametrize("cardinality", [(2,), (3, 3), (2, 2, 2, 2), (5, 7)], ids=str)
def test_selection_matches_exact_arithmetic(name, cardinality):
    rng = np.random.default_rng(cardinality)
    n = math.prod(cardinality)
    selection, select = SELECTIONS[name]
    matrix, masks = ref.rate_mutation(0.01, cardinality), ref.one_point(0.7, len(cardinality))
    for fitness in (rng.random(n), rng.integers(3, size=n), np.zeros(n)):
        landscape = rhs.Landscape(fitness, cardinality)
        G = rhs.SGA(landscape, mutation=0.01, crossover=0.7, selection=selection)
        points = populations(n, rng)
        parents = np.array([ref.selected(select, p, landscape.values) for p in points])
        assert_maps(G.select, points, parents)
        assert np.array_equal(G.select.rhs_support(points[2:]), parents[2:] > 0)
        mutated = parents @ matrix
        assert_maps(G, points, [ref.children(np.outer(x, x), masks, cardinality) for x in mutated])


def by_marginals(x, masks, cardinality):
    x = x.reshape(cardinality)
    sides = ((np.flatnonzero(m), np.flatnonzero(1 - np.array(m)), w) for m, w in masks.items())
    return sum(
        w * x.sum(tuple(a), keepdims=True) * x.sum(tuple(b), keepdims=True) for a, b, w in sides
    ).ravel()


def by_axes(x, matrices):
    for matrix in matrices:
        x = (x.reshape(len(matrix), -1).T @ matrix).ravel()
    return x


@pytest.mark.parametrize("cardinality", LARGE, ids=str)
def test_long_vectors_for_any_number_of_workers(cardinality):
    rng = np.random.default_rng(cardinality)
    n, length = math.prod(cardinality), len(cardinality)
    landscape = rhs.Landscape(rng.random(n), cardinality)
    p = rng.dirichlet(np.full(n, 0.1))
    selected = p * landscape.values / (p @ landscape.values)
    uneven = [rng.dirichlet(np.ones(c), c) for c in cardinality]
    even = [ref.rate_mutation(0.02, (c,)) for c in cardinality]
    some = {tuple(rng.integers(2, size=length).tolist()): 0.25 for _ in range(4)}
    some = dict.fromkeys(some, 1 / len(some))
    cases = [
        (0.02, even, 0.7, ref.one_point(0.7, length)),
        (rhs.LocusMutation(uneven), uneven, rhs.MaskCrossover(some), some),
    ]
    if n <= 1024 or length <= 4:
        cases.append((0.02, even, rhs.Uniform(0.9, 0.3), ref.uniform(0.9, 0.3, length)))
    for mutation, matrices, crossover, masks in cases:
        G = rhs.SGA(landscape, mutation=mutation, crossover=crossover)
        result = G(p, workers=1)
        assert_relative(
            result, by_marginals(by_axes(selected, matrices), masks, cardinality), 1e-12
        )
        assert np.array_equal(result, G(p, workers=3))
        check_differential(G, p, rng)


@pytest.mark.parametrize("cardinality", [(2,) * 9, (2,) * 14, (3,) * 6, (3, 2, 4, 2, 2, 2, 2, 2)])
def test_inexact_chains_agree_absolutely(cardinality):
    rng = np.random.default_rng(cardinality)
    n = math.prod(cardinality)
    landscape, p = rhs.Landscape(rng.random(n), cardinality), rng.dirichlet(np.ones(n))
    switches = rng.random(len(cardinality) - 1)
    for make in (lambda e: rhs.Uniform(0.9, 0.3, e), lambda e: rhs.GeneticMap(switches, e)):
        exact, fast = (rhs.SGA(landscape, mutation=0.01, crossover=make(e)) for e in (True, False))
        np.testing.assert_allclose(fast(p), exact(p), rtol=0, atol=1e-14)
        assert np.array_equal(exact(p, workers=1), exact(p, workers=5))
        assert fast(np.eye(1, n, 5)[0] + np.eye(1, n, n - 3)[0]).min() >= 0
        check_differential(exact, p, rng)
        J, K, v = fast.differential(p), exact.differential(p), p * rng.normal(size=n)
        np.testing.assert_allclose(J @ v, K @ v, rtol=0, atol=1e-14)
        np.testing.assert_allclose(J.T @ v, K.T @ v, rtol=0, atol=1e-14)


def check_differential(G, p, rng):
    J = G.differential(p)
    u, v = rng.normal(size=G.n), p * rng.normal(size=G.n)
    ahead, behind = (G((p + h * v) / (p + h * v).sum()) for h in (1e-6, -1e-6))
    change = J @ v
    np.testing.assert_allclose(change, (ahead - behind) / 2e-6, atol=2e-8 * G(p).max(), rtol=1e-6)
    assert u @ change == pytest.approx(J.rmatvec(u) @ v, abs=1e-13)


@pytest.mark.parametrize("cardinality", [*SMALL, (2,) * 8], ids=str)
def test_differentials(cardinality):
    rng = np.random.default_rng(cardinality)
    n = math.prod(cardinality)
    landscape = rhs.Landscape(1 + rng.integers(n, size=n), cardinality)
    p = rng.dirichlet(np.ones(n))
    schemes = itertools.cycle(mutations(cardinality if n < 100 else (2,), rng).values())
    for (selection, _), (crossover, _) in itertools.product(
        SELECTIONS.values(), crossovers(cardinality, rng).values()
    ):
        mutation = next(schemes)[0] if n < 100 else 0.02
        G = rhs.SGA(landscape, mutation=mutation, crossover=crossover, selection=selection)
        check_differential(G, p, rng)
        assert_relative(G.rhs_linearize(p).value, G(p), 1e-13)
