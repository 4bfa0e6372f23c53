"""An Algorithm with the paper's rule is its heuristic."""

import pickle

import numpy as np
import pytest

import rhs_fast as rhs

G = rhs.SGA(rhs.onemax(3), mutation=0.05, crossover=0.6)


@pytest.mark.parametrize("method", ["counts", "strings"])
def test_generational_runs_are_those_of_the_heuristic(method):
    algorithm = pickle.loads(pickle.dumps(rhs.Algorithm(G, rhs.Generational())))
    ours, plain = (rhs.simulate(H, 9, 20, method=method, rng=1) for H in (algorithm, G))
    assert np.array_equal(ours.counts, plain.counts)
    assert ours.algorithm is algorithm and ours.G is algorithm.heuristic


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="G must be a heuristic"):
        rhs.Algorithm([1, 2])
    with pytest.raises(ValueError, match="replacement must be a rule"):
        rhs.Algorithm(G, rhs.Generational)
    with pytest.raises(ValueError, match=r"give its \.heuristic"):
        rhs.Algorithm(rhs.Algorithm(G))
    with pytest.raises(AttributeError, match="immutable"):
        rhs.Algorithm(G).heuristic = G


def test_a_rule_on_strings_serves_compiled_and_python_fitness_alike():
    ones = rhs.Landscape.from_function(lambda digits: digits.sum(axis=-1), 70)
    runs = []
    for landscape in (rhs.onemax(70), ones):
        H = rhs.SGA(landscape, mutation=0.5, crossover=0.7, selection=rhs.Tournament(2))
        runs.append(rhs.simulate(rhs.Algorithm(H, rhs.Plus(300)), 5, 8, replicates=3, rng=0))
        assert (np.diff(runs[-1].mean_fitness) >= 0).all()
    assert runs[0].members == runs[1].members


def test_the_generational_chain_is_that_of_the_heuristic():
    assert np.array_equal(rhs.Chain(rhs.Algorithm(G), 2).matrix(), rhs.Chain(G, 2).matrix())
