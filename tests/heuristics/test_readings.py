"""Input with two plausible readings is read as it was meant, or the user is asked."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import rhs_fast as rhs
from support import assert_relative

FORMS = [np.array, sparse.csr_array, aslinearoperator]


def test_a_transition_matrix_by_rows_must_say_so():
    P = [[0.9, 0.1], [0.5, 0.5]]
    for given in (P, [[0.33, 0.66], [0.1, 0.9]], [[1 - 1e-9, 1e-9], [1e-8, 1 - 1e-8]]):
        with pytest.raises(ValueError, match='orientation="rows"'):
            rhs.Linear(given)
    for orientation, limit in (("rows", [5 / 6, 1 / 6]), ("columns", [0.5, 0.5])):
        G = rhs.Linear(P, orientation=orientation)
        assert_relative(G.iterate([1, 0], 200), limit, 1e-14)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [2, 24, 25, 70])
def test_either_orientation_is_a_matrix_product(form, n):
    generator = np.random.default_rng(n)
    P, x = generator.dirichlet(np.ones(n), n), generator.dirichlet(np.ones(n))
    with pytest.raises(ValueError, match="which way"):
        rhs.Linear(form(P))
    assert_relative(rhs.Linear(form(P), orientation="rows")(x), x @ P, 1e-13)
    assert_relative(rhs.Linear(form(P.T))(x), x @ P, 1e-13)
    assert_relative(rhs.Linear(form(np.full((n, n), 1 / n)))(x), np.full(n, 1 / n), 1e-13)


def walk(neighbors, n):
    return rhs.Annealing(np.zeros(n), neighbors, 1).matrix().T


@pytest.mark.parametrize(
    "table",
    [[[0, 1], [1, 0]], [[1, 2, 2], [0, 2, 2], [0, 1, 1]], [[0, 1, 2], [1, 0, 2], [2, 1, 0]]],
)
def test_a_table_that_could_be_lists_or_weights_is_asked_about(table):
    n = len(table)
    for given in (table, np.array(table), tuple(map(tuple, table))):
        with pytest.raises(ValueError, match="matrix of weights or lists"):
            walk(given, n)
        weights = np.array(given, float)
        assert_relative(walk(weights, n), weights / weights.sum(axis=1, keepdims=True), 1e-15)
        listed = [np.bincount(row, minlength=n) / n for row in table]
        assert_relative(walk(dict(enumerate(given)), n), listed, 1e-15)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_the_container_never_decides_the_reading(n):
    generator = np.random.default_rng(n)
    for _ in range(15):
        table, results = generator.integers(generator.integers(1, n + 2), size=(n, n)), []
        for given in (table, table.tolist(), tuple(map(tuple, table.tolist()))):
            try:
                results.append(walk(given, n).tolist())
            except ValueError as error:
                results.append(str(error))
        assert results[0] == results[1] == results[2]


def test_two_bit_flips_are_not_taken_for_one():
    with pytest.raises(ValueError, match="neighbors"):
        walk("two bit flips", 4)


def test_a_given_cardinality_is_not_overruled_by_the_shape():
    assert rhs.Landscape(np.ones((4, 4))).cardinality == (4, 4)
    assert rhs.Landscape(np.ones((4, 4)), 2).cardinality == (2, 2, 2, 2)
    with pytest.raises(ValueError, match="transpose"):
        rhs.Landscape(np.ones((2, 3)), (3, 2))


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("f", [lambda p: p[::-1], lambda p: np.roll(p, 1)])
def test_a_function_of_one_population_is_not_batched(f, n):
    p = np.arange(1, n + 1) / (n * (n + 1) / 2)
    with pytest.raises(ValueError, match="batched=False"):
        rhs.Heuristic.from_function(f, n, batched=True)(p)
    assert_relative(rhs.Heuristic.from_function(f, n, batched=False)(p), f(p), 1e-15)


@pytest.mark.parametrize("batched", [False, True])
def test_a_random_heuristic_runs_but_has_no_exact_answers(batched):
    generator = np.random.default_rng(0)

    def f(p):
        weights = (p + 0.1) * generator.uniform(1, 2, p.shape)
        return weights / weights.sum(axis=-1, keepdims=True)

    own = rhs.Heuristic.from_function(f, 2, batched)
    for G in (own, own @ rhs.WrightFisher([1, 2])):
        assert rhs.simulate(G, 5, 3).counts.shape == (4, 2)
        for question in (
            lambda G: rhs.Chain(G, 3).stationary(),
            lambda G: rhs.fixed_point(G, [1, 1]),
            lambda G: rhs.transition_probability(G, [1, 1], [2, 0], 2),
            lambda G: rhs.normal_approximation(G, [1, 1], 2),
        ):
            with pytest.raises(ValueError, match="different results"):
                question(G)


def test_random_functions_are_not_tabulated():
    rng = np.random.default_rng(0)
    for build in (
        lambda: walk(lambda j: [rng.integers(4)], 4),
        lambda: rhs.BeamSearch([[1], []], lambda node: rng.random(), 1),
        lambda: rhs.BeamSearch(lambda node: rng.integers(9, size=2).tolist(), abs, 1, root=0),
    ):
        with pytest.raises(ValueError, match="random numbers"):
            build()
    assert_relative(walk(lambda j: rng.permutation(4), 4), np.full((4, 4), 0.25), 1e-15)


def reverse(p):
    return p[::-1]


@pytest.mark.parametrize(
    "G",
    [
        rhs.SGA([1, 2, 3, 4], mutation=0.1, crossover=0.5),
        rhs.Annealing([1, 2, 3, 4], "bit flips", np.exp),
        rhs.Heuristic.from_function(reverse, 4) @ rhs.WrightFisher([1, 2, 3, 4]),
    ],
)
def test_a_differential_pickles(G):
    p = [0.1, 0.2, 0.3, 0.4]
    operator, J = pickle.loads(pickle.dumps(G.differential(p, t=1))), G.jacobian(p, t=1)
    np.testing.assert_allclose(operator @ np.eye(4), J, atol=1e-12)
    np.testing.assert_allclose(operator.T @ np.eye(4), J.T, atol=1e-12)


def test_a_differential_is_never_that_of_a_later_function():
    w = np.array([1.0, 2.0])
    operator = rhs.Heuristic.from_function(lambda p: p * w / (p @ w), 2).differential([1, 0])
    w[1] = 3
    with pytest.raises(ValueError, match="has changed"):
        operator @ np.array([-1.0, 1.0])


def test_advice_on_a_long_function_works():
    G = rhs.WrightFisher(rhs.Landscape.from_function(sum, 100), 0.01)
    with pytest.raises(rhs.TooLargeError, match='runs on strings unless by="fitness"'):
        G.uniform  # noqa: B018
    assert rhs.simulate(G, 9, 2, by="unitation").counts.shape == (3, 101)
    with pytest.raises(rhs.TooLargeError, match="fewer types"):
        rhs.Heuristic.from_function(reverse, 2**60).uniform  # noqa: B018


@pytest.mark.parametrize(("n", "digits"), [(10, 2), (30, 3), (200, 3)])
def test_a_printed_transition_matrix_is_asked_about(n, digits):
    generator = np.random.default_rng(n)
    for _ in range(10):
        P = generator.dirichlet(np.ones(n), n).round(digits)
        with pytest.raises(ValueError, match="orientation"):
            rhs.Linear(P)
        np.testing.assert_array_equal(rhs.Linear(P.T).matrix(), P.T)
