"""One population of two to four bits has a kernel of its own. A batch takes the general one."""

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative


@pytest.mark.kernel
@pytest.mark.parametrize("length", [2, 3, 4])
@pytest.mark.parametrize("selection", [rhs.Proportional(), rhs.Tournament(3)], ids=repr)
def test_one_population_agrees_with_a_batch(length, selection):
    n, rng = 2**length, np.random.default_rng(length)
    crossovers = [
        0,
        1,
        1e-40,
        rhs.Uniform(0.8, 0.3),
        rhs.GeneticMap(rng.random(length - 1) / 2),
        rhs.MaskCrossover(dict(enumerate(rng.dirichlet(np.ones(n))))),
    ]
    mutations = [0, 1e-30, 1, rhs.LocusMutation(rng.dirichlet(np.ones(2), (length, 2)))]
    spread = 10.0 ** -rng.integers(60, size=(32, n))
    rows = np.vstack([np.eye(n)[np.arange(16) % n], spread / spread.sum(axis=1, keepdims=True)])
    rows = np.vstack([rows, 2.0**90 * rng.integers(1, 4, size=(16, n))])
    steep = np.append([0, 1e-280], 1 + rng.random(n - 2))
    for crossover in crossovers:
        for mutation in mutations:
            for fitness in (1 + rng.random(n), steep):
                G = rhs.SGA(fitness, mutation=mutation, crossover=crossover, selection=selection)
                alone, together = np.array([G(p) for p in rows]), G(rows)
                normal = together > 1e-290
                assert_relative(alone[normal], together[normal], 1e-13)
                assert (alone[~normal] < 1e-289).all()
