"""All the fixed points, against independent algebra."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import rhs_fast as rhs
from support import assert_relative

REFERENCE = [
    [0.00389669, 0.0543298, 0.0543298, 0.8874437],
    [0.87261944, 0.06108551, 0.06108551, 0.00520955],
    [0.33821884, 0.22771801, 0.22771801, 0.20634514],
]


def by_the_paper(G, x):
    """§3.3's quadratic forms, which take complex vectors."""
    y, M, index = G.fitness * x / (G.fitness @ x), G.mixing_matrix(), np.arange(G.n)
    return np.array([y[index ^ k] @ M @ y[index ^ k] for k in index])


def contains(points, x, tolerance=1e-7):
    return abs(points - x).max(axis=1).min() < tolerance * abs(x).max()


def test_the_reference_points():
    found = rhs.fixed_points(rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8))
    assert found.complete and found.points == pytest.approx(np.array(REFERENCE), abs=1e-8)
    assert [(p.stable, p.dimension) for p in found] == [(True, 3), (True, 3), (False, 2)]
    assert len(found.stable) == 2 and repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_a_search_finds_them_for_a_function_of_the_users():
    G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    user = rhs.Heuristic.from_function(G, 4, batched=True)
    found = rhs.fixed_points(user)
    assert not found.complete and len(found) == 3
    assert all(contains(found.points, np.array(x)) for x in REFERENCE)
    with pytest.raises(ValueError, match="only on the simplex"):
        rhs.fixed_points(user, "real")
    with pytest.raises(ValueError, match="domain must be"):
        rhs.fixed_points(G, "Real")


@pytest.mark.kernel
@pytest.mark.parametrize("length, seed", [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
def test_homotopy_misses_nothing_that_newton_finds(length, seed):
    rng, n = np.random.default_rng(seed), 2**length
    G = rhs.SGA(rng.random(n) + 0.1, mutation=0.02, crossover=0.7)
    everywhere = rhs.fixed_points(G, "complex")
    points = everywhere.points
    # The count does not depend on the fitness, as long as that is generic.
    assert everywhere.complete and len(points) == {2: 6, 3: 32}[length]
    for x in points:
        assert abs(by_the_paper(G, x) - x).max() < 1e-9 * abs(x).max() ** 2
        assert contains(points, x.conj())
    T = np.array([G.mixing_matrix()[np.ix_(np.arange(n) ^ k, np.arange(n) ^ k)] for k in range(n)])
    x = rng.standard_normal((200, n)) + 1j * rng.standard_normal((200, n))
    with np.errstate(all="ignore"):
        for _ in range(60):  # Newton on T(fx, fx) = x, whose roots are multiples of fixed points
            half = np.einsum("kij,mj->mki", T, G.fitness * x) * G.fitness
            error = np.einsum("mki,mi->mk", half, x) - x
            x -= np.linalg.solve(2 * half - np.eye(n), error[..., None])[..., 0]
    roots = x[(abs(error).max(axis=1) < 1e-10) & (abs(x.sum(axis=1)) > 1e-3)]
    assert len(roots) > 20 and all(contains(points, x / x.sum(), 1e-6) for x in roots)
    real = abs(points.imag).max(axis=1) == 0
    assert len(rhs.fixed_points(G, "real")) == real.sum()
    assert len(rhs.fixed_points(G)) == (real & (points.real.min(axis=1) >= 0)).sum()


@pytest.mark.parametrize("mutation", [1e-4, 1e-8, 1e-20])
def test_tiny_entries_are_right_and_decide_the_side_of_the_boundary(mutation):
    G = rhs.SGA([1, 0.5, 0.45, 1.2], mutation=mutation, crossover=0.8)
    found, real = rhs.fixed_points(G), rhs.fixed_points(G, "real")
    assert found.complete and len(found) == 3 == sum(p.in_simplex for p in real)
    for point in found:
        assert_relative(G(point.point), point.point, 1e-13)
    assert sum(abs(p.point.max() - 1) < 1e-2 and not p.in_simplex for p in real) == 2


def test_without_mutation_the_vertices_are_exact():
    found = rhs.fixed_points(rhs.SGA([1, 0.5, 0.45, 1.2], mutation=0, crossover=0.8))
    assert found.complete and len(found) == 5
    assert all(contains(found.points, e, 1e-300) for e in np.eye(4))


def test_other_alphabets_and_wright_fisher():
    values = np.random.default_rng(0).random(9) + 0.2
    for G in (
        rhs.SGA(rhs.Landscape(values, 3), mutation=0.01, crossover=rhs.Uniform(0.9)),
        rhs.WrightFisher(values[:4], 0.01, 0.9),
    ):
        found = rhs.fixed_points(G)
        assert found.complete and max(p.residual for p in found) < 1e-14
        assert all(contains(found.points, p.point) for p in rhs.stable_points(G))


def test_underdominance():
    found = rhs.fixed_points(rhs.WrightFisher([[1, 0.2], [0.2, 1]], 1e-3))
    assert [p.stable for p in found] == [True, True, False]
    assert found[2].point == pytest.approx([0.5, 0.5])


def test_a_continuum_is_never_complete():
    for G in (
        rhs.SGA([1, 1, 1, 1], mutation=0, crossover=0.5),
        rhs.SGA([2, 2, 1, 0.5], mutation=0, crossover=0),
    ):
        for domain in "simplex", "real":
            found = rhs.fixed_points(G, domain)
            assert not found.complete and not found[0].isolated and not found[0].hyperbolic


def test_beyond_homotopy_a_search_is_marked_incomplete():
    fitness = np.full(16, 0.5)
    fitness[[0, 3, 12, 15]] = 1, 1.05, 1.1, 1.02
    G = rhs.SGA(fitness, mutation=0.01, crossover=0.9)
    found = rhs.fixed_points(G, "complex")
    assert not found.complete and any(not p.in_simplex for p in found)
    assert sorted(p.point.argmax() for p in found if p.stable and p.in_simplex) == [0, 3, 12, 15]
    assert sum(p.dimension == 14 and p.in_simplex for p in found) >= 3
    for point in found:
        assert abs(by_the_paper(G, point.point) - point.point).max() < 1e-8


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, aslinearoperator])
def test_linear_fixed_points_are_eigenvectors(form):
    A = np.random.default_rng(0).random((7, 7))
    values, vectors = np.linalg.eig(A)
    G = rhs.Linear(form(A))
    counts = {"simplex": 1, "real": (values.imag == 0).sum(), "complex": 7}
    for domain, count in counts.items():
        found = rhs.fixed_points(G, domain)
        assert found.complete and len(found) == count
    for value, v in zip(values, vectors.T, strict=True):
        (point,) = (p for p in found if abs(p.point - v / v.sum()).max() < 1e-8)
        assert abs(point.eigenvalues) == pytest.approx(
            np.sort(abs(values[values != value] / value))[::-1]
        )


def test_eigenvectors_that_sum_to_zero_are_left_out():
    found = rhs.fixed_points(
        rhs.SGA(rhs.unitation([1, 2, 3, 4]), mutation=0.01, crossover=0), "real"
    )
    assert found.complete and len(found) == 4
    assert len(rhs.fixed_points(rhs.Linear([[2, 1], [1, 2]]), "complex")) == 1


def test_which_eigenvectors_are_populations_follows_from_the_graph():
    # Type 0 feeds 1, which feeds 2. Only a class that outgrows all that it feeds leads a point.
    found = rhs.fixed_points(rhs.Linear([[3, 0, 0], [1e-30, 1, 0], [0, 1e-30, 2]]))
    assert found.complete and len(found) == 2
    assert_relative(found[0].point, [1, 0.5e-30, 0.5e-60], 1e-13)
    assert found[1].point.tolist() == [0, 0, 1]
    (periodic,) = rhs.fixed_points(rhs.Linear([[0, 1], [4, 0]]))
    assert periodic.point == pytest.approx([1 / 3, 2 / 3]) and not periodic.hyperbolic


def test_the_neutral_rule_fixes_a_vertex_of_fitness_zero():
    for crossover in 0, 0.5:
        found = rhs.fixed_points(rhs.SGA([0, 1, 2, 4], mutation=0, crossover=crossover))
        assert all(contains(found.points, e, 1e-300) for e in np.eye(4))
        assert [p.point.argmax() for p in found.stable] == [3]


def test_a_large_linear_heuristic_has_one_point():
    G = rhs.SGA(rhs.nk(11, 2, rng=0), mutation=0.01, crossover=0)
    found = rhs.fixed_points(G)
    assert found.complete and len(found) == 1 and found[0].stable


def test_the_royal_roads_epochs():
    G = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0)
    found = rhs.fixed_points(rhs.quotient(G, "fitness", approximate=True), "real")
    expected = [0.99314996, 1.97458654, 2.94442333, 3.90277319, 4.84974825]
    expected += [5.78545995, 6.71001902, 7.62353554, 8.52611888, 9.41787779]
    assert [p.mean_fitness for p in found][::-1] == pytest.approx(expected, abs=1e-8)
    assert found.complete and [p.in_simplex for p in found] == [True] + [False] * 9
    assert [p.dimension for p in found] == list(range(10, 0, -1))


@pytest.mark.parametrize("length", [30, 200])
def test_eigenvectors_lost_to_rounding_make_the_list_incomplete(length):
    G = rhs.quotient(rhs.SGA(rhs.onemax(length), mutation=0.005, crossover=0), "unitation")
    found = rhs.fixed_points(G, "real")
    assert found.complete == (len(found) == length) == (length == 30)


def test_the_saddle_beside_a_barely_stable_point_is_found():
    found = rhs.fixed_points(rhs.SGA(rhs.nk(7, 3, rng=1), mutation=0.005, crossover=0.7))
    assert [p.dimension for p in found] == [127, 127, 126]
