"""Eigenvalues at fixed points: repeated ones, and those that rounding would move."""

import pickle

import mpmath
import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.analysis.fixed_points.point import FixedPoint


def assert_eigenvectors(G, found):
    values, vectors = found.eigenvalues, found.eigenvectors
    assert abs(vectors @ G.jacobian(found.point).T - values[:, None] * vectors).max() < 1e-7
    assert abs(vectors.sum(axis=1)).max() < 1e-9
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)


def by_unitation(landscape, mutation, crossover=0):
    return rhs.quotient(rhs.SGA(landscape, mutation=mutation, crossover=crossover), "unitation")


def symmetric_ratios(A):
    values = np.linalg.eigvalsh(np.sqrt(A) * np.sqrt(A.T))[::-1]  # mutation is reversible
    return values[1:] / values[0]


@pytest.mark.parametrize(
    "G, start",
    [
        (rhs.SGA(rhs.needle(9, 2), mutation=0.07, crossover=0), None),
        (rhs.SGA(rhs.onemax(9), mutation=0.7, crossover=0.5), None),
        (rhs.SGA(rhs.trap(9), mutation=0, crossover=0.7, selection=rhs.Tournament(3)), 3),
        (rhs.SGA(rhs.trap(9), mutation=0, crossover=0.7, selection=rhs.Tournament(3)), None),
        (rhs.SGA(rhs.nk(7, 2, rng=0), mutation=0, crossover=0.7), 5),
        (rhs.Linear(np.random.default_rng(0).random((300, 300))), None),
    ],
)
def test_leading_eigenvalues_come_as_often_as_they_are_repeated(G, start):
    found = rhs.fixed_point(G, start)
    moduli = np.sort(abs(np.linalg.eigvals(G.jacobian(found.point))))[::-1]
    unstable = (moduli > 1 - 1e-11).sum()
    assert found.dimension == (G.n - 1 - unstable if unstable < 96 else None)
    count = len(found.eigenvalues)
    assert count >= 6 and abs(found.eigenvalues) == pytest.approx(moduli[:count], abs=1e-9)
    assert_eigenvectors(G, found)


@pytest.mark.parametrize(
    "landscape, mutation",
    [(rhs.onemax(250), 0.002), (rhs.needle(200, 10), 0.005), (rhs.needle(400, 10), 0.002)],
)
def test_linear_heuristics_on_long_strings(landscape, mutation):
    G = by_unitation(landscape, mutation)
    for model in (G, rhs.Linear(G.matrix()))[: 1 + (G.n <= 256)]:
        found = pickle.loads(pickle.dumps(rhs.fixed_point(model)))
        exact = symmetric_ratios(G.matrix())[: None if G.n <= 256 else 6]
        assert found.eigenvalues == pytest.approx(exact, abs=1e-12)
        assert_eigenvectors(model, found)


def test_only_the_eigenvalues_that_rounding_leaves_alone_are_given():
    G = by_unitation(rhs.needle(90, 10), 0.008, rhs.GenePool(0.3))  # at 60, all may be found
    found = rhs.fixed_point(G, 90)
    assert 6 <= len(found.eigenvalues) < 90 and found.dimension == 90
    with mpmath.workdps(40):
        J = mpmath.matrix(G.jacobian(found.point).tolist())
        for value in found.eigenvalues[-1:].tolist():  # the determinant changes sign there
            low, high = (mpmath.det(J - (value + d) * mpmath.eye(91)) for d in (-1e-7, 1e-7))
            assert low * high < 0
    assert_eigenvectors(G, found)


def test_points_outside_the_simplex_on_long_strings():
    G = by_unitation(rhs.needle(150, 10), 0.005)
    exact = np.append(1, symmetric_ratios(G.matrix()))
    for found in rhs.fixed_points(G, "real")[1:]:
        ratios = found.eigenvalues / found.eigenvalues[0]
        assert abs(ratios[:, None] - exact).min(axis=1).max() < 1e-7


def test_stability_needs_only_a_few_and_agrees_with_them_all():
    G = rhs.SGA(rhs.nk(7, 3, rng=1), mutation=0.005, crossover=0.7)
    for found in rhs.fixed_points(G):
        fresh = FixedPoint(G, found.point)
        assert len(found.eigenvalues) == 127 and len(fresh._moduli()) == 128 - found.dimension
        assert (fresh.stable, fresh.dimension) == (found.stable, found.dimension)


def test_a_function_of_the_users_with_many_types():
    G = rhs.SGA(rhs.nk(7, 2, rng=0), mutation=0.01, crossover=0.7)
    user = rhs.Heuristic.from_function(G, G.n, batched=True)
    ours, theirs = rhs.fixed_point(G), rhs.fixed_point(user)
    assert theirs.stable and len(theirs.eigenvalues) == 127
    assert theirs.eigenvalues[:10] == pytest.approx(ours.eigenvalues[:10], abs=1e-7)
    assert_eigenvectors(user, theirs)


@pytest.mark.parametrize("tie, crossover", [(True, 0), (False, 0), (True, 0.5)])
def test_a_neutral_direction_behind_many_unstable_ones(tie, crossover):
    fitness = 3 + np.random.default_rng(0).random(300)
    fitness[:2] = 1, 1 if tie else 0.5
    G = rhs.SGA(rhs.Landscape(fitness, (20, 15)), mutation=0, crossover=crossover)
    found = rhs.fixed_point(G, 0)
    assert found.hyperbolic == found.isolated == (not tie)
    assert len(found.eigenvalues) == 96 and not found.stable
    assert_eigenvectors(G, found)


@pytest.mark.parametrize("n", [100, 400])
def test_a_drifting_walk_is_far_from_symmetric(n):
    A = np.eye(n, k=-1) * 0.1 + np.eye(n, k=1) * 0.4
    A += np.diag(1 - A.sum(axis=0))
    expected = 0.5 + 0.4 * np.cos(np.pi * np.arange(1, 7) / n)
    found = rhs.fixed_point(rhs.Linear(A))
    assert found._moduli()[0] == pytest.approx(expected[0], abs=1e-9)
    assert found.eigenvalues[:6] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("n", [4, 5, 12, 30, 64, 65, 200])
@pytest.mark.parametrize("as_function", [False, True])
def test_drift_along_many_types_is_not_left_to_rounding(n, as_function):
    A = np.diag(np.full(n - 1, 0.6), -1) + np.diag(np.full(n - 1, 0.01), 1)
    A += np.diag(np.full(n - 2, 0.001), 2)  # so that it is not reversible
    A += np.diag(1 - A.sum(axis=0))
    i, j = np.indices(A.shape)
    nearly_symmetric = A * 7.0 ** np.clip(j - i, -2, 2)
    expected = np.sort(abs(np.linalg.eigvals(nearly_symmetric)))[-2::-1]
    G = rhs.Heuristic.from_function(lambda p: p @ A.T, n, True) if as_function else rhs.Linear(A)
    found = FixedPoint(G, rhs.fixed_point(G).point)
    assert (found.stable, found.hyperbolic, found.dimension) == (True, True, n - 1)
    try:
        values = abs(found.eigenvalues)
    except rhs.ConvergenceError:
        assert n > 30
    else:
        assert values == pytest.approx(expected[: len(values)], abs=1e-5)
