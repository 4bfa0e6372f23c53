"""A chain takes its transitions from the rule, and solvers take any transitions."""

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.chains.model import Model
from rhs_fast.chains.questions import Evolution, Hitting, Stationary
from rhs_fast.chains.transitions.sparse import SparseTransitions
from support import assert_relative

G = rhs.SGA([1, 0.5, 0.6, 1.2], mutation=1e-3, crossover=0.8)


def test_the_papers_rule_is_the_default():
    assert (rhs.Chain(rhs.Algorithm(G), 3).matrix() == rhs.Chain(G, 3).matrix()).all()


@pytest.mark.parametrize("method", ["elimination", "iterative"])
def test_a_sparse_matrix_over_populations_gives_the_same_answers(method):
    chain, target = rhs.Chain(G, 5, method), rhs.contains(3, 4)

    class Sparse(Model):
        def build(self, space, following, t):
            return SparseTransitions(space, chain.sparse(0), None, self.settings)

    model = Sparse(chain.algorithm, chain._model.space, chain._model.settings)
    found, wanted = Hitting(target, "00", None).solve(model), chain.hitting_time(target, "00")
    assert found.method == method
    assert_relative(found.visits, wanted.visits, 1e-9)
    assert_relative(found.cdf(np.arange(50)), wanted.cdf(np.arange(50)), 1e-12)
    for question, law in (
        (Stationary(None), chain.stationary()),
        (Evolution(7, "00", None), chain.distribution(7, "00")),
    ):
        assert_relative(question.solve(model).probabilities, law.probabilities, 1e-9)
