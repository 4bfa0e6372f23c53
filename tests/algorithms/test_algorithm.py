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
