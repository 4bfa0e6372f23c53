"""Reducible and periodic chains, and what depends on which steps are possible."""

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

import rhs_fast as rhs
from rhs_fast.chains.transitions.structure import adjacency
from support import assert_relative

CYCLE = np.roll(np.eye(3), 1, axis=0)


def patchy(seed):
    """A linear heuristic with many zeros, sparse or dense, and a population size."""
    rng = np.random.default_rng(seed)
    n, r = [(7, 1), (5, 2), (4, 3), (3, 4)][seed % 4]
    A = rng.random((n, n)) * (rng.random((n, n)) < 0.15)
    A[rng.integers(n, size=n), np.arange(n)] += 0.5
    return rhs.Chain(rhs.Linear(csr_array(A) if seed % 8 == 0 else A), r), rng


@pytest.mark.parametrize("seed", range(60))
def test_against_the_matrix_itself(seed):
    chain, rng = patchy(seed)
    Q = chain.matrix()
    size, reach = len(Q), np.isfinite(csgraph.shortest_path(Q > 0))
    recurrent = (reach <= reach.T).all(axis=1)
    classes = sorted({tuple(np.flatnonzero(row)) for row in reach[recurrent]})
    assert [tuple(states) for states in chain.closed_classes] == classes
    assert chain.is_absorbing == all(len(states) == 1 for states in classes)
    assert chain.is_ergodic == (np.linalg.matrix_power(Q, size**2) > 0).all()

    start = chain.distribution(0).probabilities
    lazy = np.linalg.matrix_power((Q + np.eye(size)) / 2, 2**16)
    np.testing.assert_allclose(chain.stationary("random").probabilities, start @ lazy, atol=1e-9)
    assert not chain.stationary("random").probabilities[~recurrent].any()
    moduli = np.sort(np.abs(np.linalg.eigvals(Q)))[::-1]
    np.testing.assert_allclose(np.abs(chain.eigenvalues(2)), moduli[:2], atol=1e-4)

    origin, goal = rng.permutation(size)[:2]
    counts = chain.lattice.states()
    time = chain.hitting_time(lambda c: (c == counts[goal]).all(axis=1), counts[origin])
    Q[goal] = np.eye(size)[goal]
    hit = np.array([np.linalg.matrix_power(Q, t)[origin, goal] for t in (1, 2, 9, 2**24)])
    np.testing.assert_allclose(time.cdf([1, 2, 9, 2**24]), hit, atol=1e-7)
    np.testing.assert_allclose([time.probability, 1 - time.sf(np.inf)], hit[-1], atol=1e-7)
    onward = np.isfinite(csgraph.shortest_path(Q > 0))[origin]
    assert np.isfinite(time.mean) == reach[onward, goal].all()
    assert ((time.visits == np.inf) == (onward & recurrent & ~reach[:, goal])).all()


def test_a_periodic_chain():
    chain = rhs.Chain(rhs.Linear(CYCLE), 1)
    assert (chain.is_ergodic, chain.is_absorbing) == (False, False)
    assert_relative(chain.stationary().probabilities, np.full(3, 1 / 3), 1e-15)
    assert chain.distribution(10**30, start=0).mean.tolist() == [0, 1, 0]
    time = chain.hitting_time(rhs.contains(2), start=0)
    assert (time.mean, time.std, time.quantile(1), time.quantile(0.5)) == (2, 0, 2, 2)
    np.testing.assert_allclose(chain.eigenvalues(3), np.exp(2j * np.pi * np.array([0, 1, -1]) / 3))


def test_one_type_and_one_state():
    chain = rhs.Chain(rhs.Linear([[1.0]]), 5)
    assert chain.is_ergodic and chain.is_absorbing
    assert chain.stationary().probabilities.tolist() == chain.eigenvalues().tolist() == [1]


def test_a_time_that_is_all_but_certain_has_the_right_spread():
    rare = 1e-40
    time = rhs.Chain(rhs.Linear(CYCLE + rare * np.eye(3)), 1).hitting_time(rhs.contains(2), start=0)
    assert_relative(time.std, (2 * rare) ** 0.5, 1e-13)
    assert_relative(time.sf([1, 2, 3]), [1, 2 * rare, 3 * rare**2], 1e-13)


def test_a_start_inside_the_target():
    time = rhs.Chain(rhs.WrightFisher([1, 2], 0.1), 4).hitting_time("optimum", [3, 1])
    assert (time.mean, time.std, time.cdf(0), time.sf(0), time.quantile(1)) == (0, 0, 1, 0, 0)
    assert not time.visits.any()


def test_a_miss_of_any_probability_makes_the_mean_infinite():
    chain = rhs.Chain(rhs.WrightFisher([1, 1e200]), 10)
    time = chain.hitting_time(rhs.contains(1, "all"), [5, 5])
    assert time.mean == np.inf
    assert time.probability == time.conditional.mean == 1
    loss = chain.hitting_time(rhs.contains(0, "all"), [5, 5])
    assert loss.probability == 0
    assert_relative(loss.log_probability, -2000 * np.log(10), 1e-3)
    assert loss.conditional.cdf(1e3) == pytest.approx(1)


def test_where_g_itself_underflows_the_answer_is_right_or_refused():
    chain = rhs.Chain(rhs.SGA([1, 1e-9, 1e-9, 1], mutation=1e-200, crossover=0), 2)
    assert chain.is_ergodic
    assert_relative(chain.hitting_time(rhs.contains([1, 2, 3]), "00").mean, 1 / 4e-200, 1e-13)
    chain = rhs.Chain(rhs.SGA([1, 0, 0, 1], mutation=1e-200, crossover=0), 1)
    assert_relative(chain.stationary().probabilities, np.full(4, 0.25), 1e-13)
    chain = rhs.Chain(rhs.SGA([1, 0, 0, 1], mutation=1e-200, crossover=0), 3)
    with pytest.raises(rhs.ConvergenceError, match="too small for a double"):
        chain.hitting_time(rhs.contains(3), "00")
    with pytest.raises(rhs.ConvergenceError, match="too small for a double"):
        chain.stationary()


@pytest.mark.parametrize("mutation", [0.3, 1e-3, 1e-25])
@pytest.mark.parametrize("at_least", [1, 6])
def test_quasi_stationary_is_the_leading_eigenvector(mutation, at_least):
    chain = rhs.Chain(rhs.SGA([1, 0.5, 0.6, 1.2], mutation=mutation, crossover=0.8), 6)
    law = chain.quasi_stationary(rhs.contains(3, at_least))
    inside, x = chain.lattice.states()[:, 3] < at_least, law.probabilities
    assert (x > 0).tolist() == inside.tolist()
    assert_relative((x @ chain.matrix())[inside], (1 - law.decay) * x[inside], 1e-12)
    assert_relative(chain.hitting_time(rhs.contains(3, at_least), law).mean, 1 / law.decay, 1e-12)


def test_quasi_stationary_without_mutation():
    fixed = rhs.contains(0, "all") | rhs.contains(1, "all") | rhs.contains(2, "all")
    law = rhs.Chain(rhs.WrightFisher([1, 1, 1]), 8).quasi_stationary(fixed)
    assert_relative([law.decay, *law.mean], [1 / 8, 1 / 3, 1 / 3, 1 / 3], 1e-12)
    assert law.probability(rhs.contains(0) & rhs.contains(1) & rhs.contains(2)) == 0
    chain = rhs.Chain(rhs.WrightFisher([1, 1.01, 3]), 8)
    assert chain.quasi_stationary(fixed).mean[2] == 0
    kept = chain.quasi_stationary(rhs.contains(2, "all"), [1, 1, 6])
    ends = chain.stationary([1, 1, 6]).mean[:2]
    assert_relative([kept.decay, *kept.mean], [0, *(ends / ends.sum()), 0], 1e-12)
    with pytest.raises(ValueError, match="cannot stay out"):
        rhs.Chain(rhs.Linear(CYCLE), 1).quasi_stationary(rhs.contains(2))


def test_repeated_eigenvalues_are_all_found():
    r, rate = 14, 1e-3
    values = rhs.Chain(rhs.WrightFisher(np.ones(4), rate, cardinality=4), r).eigenvalues(8)
    step = 1 - 4 * rate / 3
    assert_relative(values, [1] + 3 * [step] + 4 * [(1 - 1 / r) * step**2], 1e-9)


def test_a_graph_of_2_31_edges_is_refused():
    with pytest.raises(rhs.TooLargeError, match="edges"):
        adjacency(np.full(2**16, 2**15), np.broadcast_to(np.int32(0), 2**31))


def test_wells_that_are_left_at_the_same_rate():
    def law(bias, r):
        chain = rhs.Chain(rhs.WrightFisher([[1, 0.2], [0.2, 1 + bias]], 0.03), r)
        return chain.quasi_stationary(rhs.contains(0, "all") | rhs.contains(1, "all"), [1, r - 1])

    assert_relative(law(0, 10).mean, [0.5, 0.5], 1e-11)
    assert law(-0.1, 100).mean[1] > 0.9
    with pytest.raises(rhs.ConvergenceError, match="same rate"):
        law(0, 100)
