"""Published values, and inputs that have broken similar software."""

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative

FIXED, LOST = rhs.contains(0, at_least="all"), rhs.contains(1, at_least="all")


def diploid(N, s, u, v):
    fitness = [[1 + s, 1 + s / 2], [1 + s / 2, 1]]
    return rhs.Chain(rhs.WrightFisher(fitness, [[1 - u, u], [v, 1 - v]]), 2 * N)


def trap(mutation):
    chain = rhs.Chain(rhs.SGA([1, 0.5, 0.5, 1.2], mutation=mutation, crossover=0.8), 20)
    return chain.hitting_time(rhs.contains("11", at_least=10), start="00")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ((5, 0.1, 1e-9, 1e-9), (0.14849038300, 4.3736841537, 17.286236418)),
        ((100, 0.01, 1e-6, 1e-6), (0.011498014307, 9.5423157407, 376.62395695)),
        ((1000, 0, 1e-9, 1e-9), (5.0001255936e-4, 14.564567296, 3995.7557942)),
    ],
)
def test_fixation_as_published_by_wfes(model, expected):
    chain = diploid(*model)
    start = [1, chain.r - 1]
    fixation, loss = chain.hitting_time(FIXED, start, LOST), chain.hitting_time(LOST, start, FIXED)
    found = fixation.probability, loss.conditional.mean, fixation.conditional.mean
    assert_relative(found, expected, 2e-8)
    assert fixation.mean == loss.mean == np.inf
    assert_relative(fixation.probability + loss.probability, 1, 1e-13)


def test_substitution_time_as_published_by_wfes():
    assert_relative(
        diploid(100, 0.01, 1e-6, 1e-6).hitting_time(FIXED, [0, 200]).mean, 4.3605511611e5, 2e-8
    )


@pytest.mark.parametrize("N", [100, 1000])
def test_a_neutral_stationary_distribution_is_symmetric(N):
    pi = diploid(N, 0, 1e-6, 1e-6).stationary().probabilities
    assert_relative(pi, pi[::-1], 1e-13)


def test_escape_from_a_trap():
    assert_relative(trap(1e-3).mean, 6.531216e6, 1e-7)
    escape = trap(1e-8)
    assert_relative(escape.mean, 6.885224e16, 1e-7)
    assert_relative(escape.cdf(2**56), 0.6488543, 1e-7)


def test_two_wells_too_deep_for_doubles():
    chain = rhs.Chain(rhs.WrightFisher([[1, 0.2], [0.2, 1]], 1e-3), 2000)
    pi = chain.stationary()
    assert_relative(pi.mean, [0.5, 0.5], 1e-11)
    np.testing.assert_allclose(pi.log_probabilities, pi.log_probabilities[::-1], atol=1e-10)
    crossing = chain.hitting_time(rhs.contains(0, at_least=1000), start=[0, 2000])
    assert (crossing.probability, crossing.mean) == (1, np.inf)
    assert abs(crossing.log_mean + pi.log_probabilities.min()) < 5
    assert "e+619" in repr(crossing)


def test_one_flip_at_a_time_on_a_royal_road_block():
    chain = rhs.Chain(rhs.SGA(np.ones(256), mutation=rhs.OneFlip(), crossover=0), 1)
    assert_relative(chain.hitting_time(rhs.contains(255)).mean, 301.20476, 1e-7)


def test_without_mutation_stationary_needs_a_start():
    chain = rhs.Chain(rhs.SGA([1, 2, 3, 4], mutation=0, crossover=0.5), 3)
    with pytest.raises(ValueError, match=r"4 closed classes \(\{'11': 3\}; \{'10': 3\}.*start"):
        chain.stationary()


def test_an_unreachable_target_takes_for_ever():
    chain = rhs.Chain(rhs.SGA([1, 2, 3, 4], mutation=0, crossover=0.5), 3)
    never = chain.hitting_time("optimum", start={"00": 1, "01": 2})
    assert (never.probability, never.mean, never.std, never.log_mean) == (0, np.inf, np.inf, np.inf)
    assert (never.cdf(1e9), never.sf(1e9), never.quantile(0.1)) == (0, 1, np.inf)
    with pytest.raises(ValueError, match="cannot be reached"):
        _ = never.conditional


def test_a_chain_that_is_too_large_is_refused_with_its_size():
    chain = rhs.Chain(rhs.SGA(rhs.onemax(4), mutation=0.01, crossover=0.5), 20)
    for question in (chain.matrix, chain.sparse, chain.stationary, chain.operator):
        with pytest.raises(rhs.TooLargeError, match="3,247,943,160 states"):
            question()
    assert not chain.cost().fits


def test_a_start_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="sum to"):
        diploid(10, 0, 0, 0).hitting_time(FIXED, start=[9, 1])
