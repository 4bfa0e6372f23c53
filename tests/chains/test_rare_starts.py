"""A start that is too rare for a double is still possible."""

import math

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative


def climber(fitness, mutation, **options):
    G = rhs.EvolutionStrategy(fitness, mutation=mutation, **options)
    return rhs.Chain(rhs.quotient(G, "unitation"), 1)


@pytest.mark.parametrize("length", [30, 990, 1050, 1100, 2500])
def test_only_a_rare_start_climbs_out_of_a_trap(length):
    chain = climber(rhs.trap(length), rhs.OneFlip())
    wanted = (1 - length) * math.log(2)
    assert_relative(chain.hitting_time("optimum").log_probability, wanted, 1e-13)
    assert_relative(chain.stationary("random").log_probability("optimum"), wanted, 1e-13)


def test_a_rare_start_decides_the_mean():
    values = np.arange(2001.0)
    values[0] = 1999.5
    assert climber(rhs.unitation(values), rhs.OneFlip()).hitting_time("optimum").mean == math.inf
    least = 2000 * math.log(2000 / 2)
    time = climber(rhs.unitation(values), 1 / 2000).hitting_time("optimum")
    assert least < time.log_mean < least + 1


def exact_logs(weights, lattice):
    """Of the multinomial law with these whole weights, from a sample of the states."""
    states = np.random.default_rng(0).integers(lattice.size, size=40)
    logs = []
    for counts in lattice.unrank(states).tolist():
        ways = math.factorial(lattice.r) // math.prod(map(math.factorial, counts))
        ways *= math.prod(w**k for w, k in zip(weights, counts, strict=True) if k)
        logs.append(math.log(ways) - lattice.r * math.log(sum(weights)))
    return states, logs


@pytest.mark.parametrize(("length", "r"), [(40, 3), (1100, 1), (1100, 2)])
def test_the_first_generation_of_a_quotient(length, r):
    G = rhs.quotient(rhs.SGA(rhs.onemax(length), mutation=0.01, crossover=0), "unitation")
    law = rhs.Chain(G, r).distribution(0)
    states, logs = exact_logs([math.comb(length, k) for k in range(length + 1)], law.lattice)
    np.testing.assert_allclose(law.log_probabilities[states], logs, 0, 1e-11)
    assert_relative(law.log_probabilities[[0, -1]], [-r * length * math.log(2)] * 2, 1e-14)


def test_parents_drawn_from_a_rare_type():
    chain = rhs.Chain(rhs.EvolutionStrategy([0, 1, 2, 3], parents=3, mutation=0.1), 1)
    logs = chain.distribution(0, rhs.drawn_from([1, 1e-200, 0, 0])).log_probabilities
    wanted = np.log([1, 3, 3, 1]) + np.arange(4) * math.log(1e-200)
    np.testing.assert_allclose(np.sort(logs[logs > -np.inf])[::-1], wanted, 0, 1e-11)


def test_a_weight_too_small_to_hold_does_not_make_a_state_impossible():
    prior = rhs.Chain(rhs.WrightFisher([1, 1], 0.1), 2).distribution(0)
    law = prior.condition([0, -1e20, -np.inf], log=True)
    assert law.probabilities.tolist() == [1, 0, 0]
    assert law.log_probability(rhs.contains(0, 2)) == -np.inf
    with pytest.raises(rhs.ConvergenceError, match="too small"):
        law.log_probability(rhs.contains(0))
