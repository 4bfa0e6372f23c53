"""Wright-Fisher's G against enumeration of pairs."""

import numpy as np
import pytest

import rhs_fast as rhs
from reference import genetic as ref
from support import assert_relative


@pytest.mark.parametrize("n", [2, 3, 4, 70, 300])
def test_haploid_and_diploid_with_any_number_of_alleles(n):
    rng = np.random.default_rng(n)
    f, W, p = rng.random(n), rng.random((n, n)), rng.dirichlet(np.ones(n))
    W, U = W + W.T, rng.dirichlet(np.ones(n), n)
    for fitness, selected in ((f, p * f), (W, p * (W @ p))):
        G = rhs.WrightFisher(fitness, U)
        assert_relative(G(p), selected / selected.sum() @ U, 1e-13)
        assert_relative(rhs.WrightFisher(fitness)([p] * 9)[3], selected / selected.sum(), 1e-13)
        assert G.mean_fitness(p) == pytest.approx(selected.sum())
    if n != 4:
        mutated = p * f / (p @ f) @ ref.rate_mutation(0.1, (n,))
        assert_relative(rhs.WrightFisher(f, 0.1)(p), mutated, 1e-13)


@pytest.mark.parametrize(
    ("crossover", "masks"),
    [(0.4, ref.one_point(0.4, 3)), (rhs.GeneticMap([0.1, 0.3]), ref.genetic_map([0.1, 0.3]))],
)
def test_recombination_is_within_the_pair_and_before_mutation(crossover, masks):
    rng, sizes = np.random.default_rng(0), (2, 3, 2)
    f, W, p = rng.random(12), rng.random((12, 12)), rng.dirichlet(np.ones(12))
    for fitness, weights in ((f, np.outer(f, f)), (W + W.T, W + W.T)):
        pairs = np.outer(p, p) * weights
        expected = ref.children(pairs / pairs.sum(), masks, sizes) @ ref.one_flip(sizes)
        G = rhs.WrightFisher(fitness, rhs.OneFlip(), crossover, cardinality=sizes)
        assert_relative(G(p), expected, 1e-13)


def test_diploid_gene_pool():
    W, p = np.add.outer(np.arange(4.0), np.arange(4)) + 1, np.array([0.4, 0.1, 0.2, 0.3])
    expected = ref.gene_pool(p * (W @ p) / (p @ W @ p), 0.5, (2, 2))
    assert_relative(rhs.WrightFisher(W, crossover=rhs.GenePool(0.5))(p), expected, 1e-14)


def test_lethal_pairs():
    G = rhs.WrightFisher([[0, 1], [1, 2]])
    assert G([5, 0]).tolist() == [1, 0]
    assert G.rhs_support(np.array([[5, 0], [1, 4]])).tolist() == [[True, False], [True, True]]
    assert G.optima.tolist() == [1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [1, 1]],), "symmetric"),
        (([[1, -1], [-1, 1]],), "at least 0"),
        (([1, -1],), "negative"),
        (([1, 2], [[0.9, 0.2], [0.1, 0.8]]), "row = from"),
        (([1, 2], np.eye(3)), "2 alleles"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rhs.WrightFisher(*arguments)
