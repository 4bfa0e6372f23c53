"""The SGA as users meet it: the paper's forms, arguments and errors."""

import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from reference import genetic as ref
from support import assert_relative


def test_the_papers_two_generations():
    G = rhs.SGA([0, 1, 2, 3], mutation=0, crossover=0)
    assert_relative(G([0.25] * 4), [0, 1 / 6, 1 / 3, 1 / 2], 1e-15)
    np.testing.assert_allclose(G([0, 0.17, 0.33, 0.5]), [0, 0.07296, 0.28326, 0.64377], atol=1e-5)


@pytest.mark.parametrize(("c", "length"), [(2, 2), (2, 4), (3, 3), (4, 2)])
def test_the_papers_mixing_matrix_and_route(c, length):
    rng = np.random.default_rng(0)
    G = rhs.SGA(rhs.Landscape(rng.random(c**length), c), mutation=0.07, crossover=0.6)
    M, p = G.mixing_matrix(), rng.dirichlet(np.ones(G.n))
    assert_relative(M, ref.paper_mixing_matrix(0.07, 0.6, c, length), 1e-13)
    assert_relative(G.mix(p), ref.paper_mix(M, p, (c,) * length), 1e-13)
    route = rhs.Mixing(M, c) @ G.select
    assert_relative(route(p), G(p), 1e-13)
    np.testing.assert_allclose(route.jacobian(p), G.jacobian(p), atol=1e-13)


@pytest.mark.parametrize(
    "mutation", [0, 1, [0.1, 0.2, 0], rhs.OneFlip(), rhs.MaskMutation({0: 0.5, 2: 0.3, 9: 0.2})]
)
@pytest.mark.parametrize("crossover", [0, rhs.TwoPoint(0.5), rhs.Uniform(1, 0.3)])
def test_mixing_matrix_of_other_operators(mutation, crossover):
    G = rhs.SGA(rhs.Landscape(np.ones(12), (2, 3, 2)), mutation=mutation, crossover=crossover)
    explicit = rhs.Mixing(G.mixing_matrix(), (2, 3, 2))
    p = np.array([3, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 2])
    assert_relative(explicit(p), G(p), 1e-13)
    assert np.array_equal(explicit.rhs_support(p), G.rhs_support(p))


def test_no_mixing_matrix():
    with pytest.raises(ValueError, match="asymmetric"):
        rhs.SGA(
            [1, 2], mutation=rhs.LocusMutation([[1, 0], [0.1, 0.9]]), crossover=0
        ).mixing_matrix()
    with pytest.raises(ValueError, match="more than two parents"):
        rhs.SGA(np.ones(8), mutation=0, crossover=rhs.GenePool(1)).mixing_matrix()
    with pytest.raises(ValueError, match="no mixing matrix"):
        rhs.Mixing(np.eye(4))


def test_linear_and_quadratic_forms():
    rng = np.random.default_rng(1)
    f, p = rng.random(8), rng.dirichlet(np.ones(8))
    G = rhs.SGA(f, mutation=rhs.LocusMutation([[0.9, 0.1], [0.3, 0.7]]), crossover=0)
    assert_relative(G.matrix() @ p / (G.matrix() @ p).sum(), G(p), 1e-14)
    G = rhs.SGA(f, mutation=0.1, crossover=0.5)
    weights, T = G.rhs_algebra.quadratic_form()
    y = weights * p / (weights @ p)
    assert_relative(T @ y @ y, G(p), 1e-13)
    with pytest.raises(ValueError, match="no crossover"):
        G.matrix()


def test_an_absent_allele_stays_absent():
    G = rhs.SGA(rhs.onemax(8).values + 1, mutation=0, crossover=rhs.Uniform(1))
    absent = np.arange(256) & 16 > 0
    assert not G.iterate((~absent).astype(int), 500)[absent].any()


def test_a_rare_best_type_wins_tournaments():
    G = rhs.SGA([1, 2], mutation=0, crossover=0, selection=rhs.Tournament(3))
    assert_relative(G([1, 1e-17]), [1, 3e-17], 1e-14)


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.7, 0.9])
def test_truncation_leaks_nothing_past_a_whole_cut(fraction):
    G = rhs.SGA(np.arange(32), mutation=0, crossover=0, selection=rhs.Truncation(fraction))
    counts = np.r_[0, 0, np.ones(30)]
    for p in (counts, counts / 30):
        assert np.count_nonzero(G(p)) == round(30 * fraction)


def test_support_outlives_underflow():
    G = rhs.SGA(np.ones(64), mutation=1e-100, crossover=0.5)
    vertex = np.eye(64)[0]
    assert not G(vertex).all()
    assert G.rhs_support(vertex).all()


def test_extreme_fitness_scales():
    for scale in (1e-300, 1e300):
        G = rhs.SGA(scale * np.array([0, 1, 0, 3]), mutation=0, crossover=0)
        assert_relative(G([1, 1e-300, 0, 1e-300]), [0, 0.25, 0, 0.75], 1e-15)


def test_no_differential_at_a_jump_or_corner():
    with pytest.raises(ValueError, match="no differential"):
        rhs.SGA([0, 1], mutation=0.1, crossover=0).jacobian([1, 0])
    with pytest.raises(ValueError, match="no differential"):
        rhs.SGA([0, 1], mutation=0.1, crossover=0, selection=rhs.Truncation(0.5)).jacobian([1, 1])


def test_long_strings_are_built_at_once_and_refuse_vectors():
    G = rhs.SGA(rhs.onemax(1000), mutation=0.001, crossover=rhs.Uniform(1))
    assert G.n == 2**1000
    for question in (lambda: G.uniform, lambda: G([1]), G.mixing_matrix):
        with pytest.raises(rhs.TooLargeError):
            question()


def test_pickles_after_use():
    G = rhs.SGA(rhs.nk(4, 1, rng=0), mutation=rhs.OneFlip(), crossover=rhs.GeneticMap(0.1))
    expected = G(G.uniform)
    copy = pickle.loads(pickle.dumps(G))
    assert np.array_equal(copy(G.uniform), expected)
    assert repr(copy) == (
        "SGA(nk(4, 1), mutation=OneFlip(), crossover=GeneticMap(0.1), selection=Proportional())"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fitness": [-1, 1, -2, 2]}, "2 values are negative.*exp.*rank-based"),
        ({"fitness": rhs.unitation([-1, -2, 3])}, "some values are negative .down to -2"),
        ({"fitness": [1, np.nan]}, "finite"),
        ({"mutation": 1.5}, "between 0 and 1"),
        ({"mutation": "often"}, "real numbers"),
        ({"mutation": [0.1] * 3}, "3 rates.*2 loci"),
        ({"mutation": np.eye(2)}, "LocusMutation"),
        ({"mutation": rhs.LocusMutation(np.eye(3))}, "locus 0 has 2 symbols"),
        ({"mutation": rhs.MaskMutation([0.5, 0.5])}, "2 entries"),
        ({"crossover": -0.1}, "crossover rate"),
        ({"crossover": rhs.TwoPoint(1)}, "two distinct inner cuts"),
        ({"crossover": rhs.GeneticMap([0.1, 0.1])}, "need 1 switch"),
        ({"crossover": rhs.MaskCrossover({"011": 1})}, "mask does not fit"),
        ({"selection": "tournament"}, "selection must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rhs.SGA(**{"fitness": [1, 2, 3, 4], "mutation": 0.1, "crossover": 0.5, **arguments})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rhs.Tournament(0), "at least 1"),
        (lambda: rhs.Tournament(2.5), "whole"),
        (lambda: rhs.Ranking(2.1), "between 1 and 2"),
        (lambda: rhs.Truncation(0), "above 0"),
        (lambda: rhs.Uniform(1, bias=2), "bias"),
        (lambda: rhs.MaskCrossover({"01": 0.5}), "sum to 1"),
        (lambda: rhs.LocusMutation([[0.9, 0.3], [0.1, 0.7]]), "row = from"),
    ],
)
def test_bad_operators(make, message):
    with pytest.raises(ValueError, match=message):
        make()
