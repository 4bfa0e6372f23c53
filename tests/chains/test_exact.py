"""Small chains against arithmetic of hundreds of digits."""

import mpmath
import numpy as np
import pytest

import rhs_fast as rhs
from reference.chains import ExactChain, gth, log_matrix, logs
from rhs_fast.chains.solvers.elimination import log_stationary
from support import assert_relative

RATES = [0.1, 1e-4, 1e-12, 1e-30, 1e-120]


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(1500):
        yield


def models(mutation):
    yield rhs.SGA([1, 0.5, 0.4, 1.2], mutation=mutation, crossover=0.8), 3
    yield rhs.WrightFisher([[1, 0.3], [0.3, 1.1]], mutation), 19
    yield rhs.WrightFisher([1, 0.1, 2], mutation), 5


def point(chain, counts):
    start = np.zeros(chain.lattice.size, dtype=object)
    start[chain.lattice.rank(counts)] = 1
    return start


@pytest.mark.kernel
@pytest.mark.parametrize("mutation", RATES)
def test_stationary(mutation):
    for G, r in models(mutation):
        pi, exact = rhs.Chain(G, r).stationary(), ExactChain(G, r).stationary()
        assert_relative(pi.log_probabilities, logs(exact), 1e-12)
        normal = logs(exact) > -700
        assert_relative(pi.probabilities[normal], exact[normal], 1e-12)


@pytest.mark.parametrize("mutation", RATES)
@pytest.mark.parametrize("avoids", [False, True])
def test_hitting_time(mutation, avoids):
    for G, r in models(mutation):
        chain, exact = rhs.Chain(G, r), ExactChain(G, r)
        counts = np.zeros(G.n, int)
        counts[:2] = r - 1, 1
        target, avoid = exact.states[:, -1] >= r - 1, (exact.states[:, 0] == r) & avoids
        time = chain.hitting_time(
            rhs.contains(G.n - 1, r - 1), counts, rhs.contains(0, r) if avoids else None
        )
        chance, mean, std, visits, given = exact.passage(
            point(chain, counts), target, target | avoid
        )
        assert abs(time.log_probability - mpmath.log(chance)) < 1e-12
        assert abs(time.conditional.log_mean - mpmath.log(mean)) < 1e-12
        assert_relative([time.conditional.mean, time.conditional.std], [mean, std], 1e-12)
        assert time.mean == (np.inf if avoids else time.conditional.mean)
        for found, wanted in ((time.visits, visits), (time.conditional.visits, given)):
            np.testing.assert_allclose(found, wanted.astype(float), rtol=1e-12, atol=1e-307)


@pytest.mark.parametrize("mutation", [0.05, 1e-9, 1e-30])
@pytest.mark.parametrize("times", [[0, 1, 2, 7, 30], [0, 3, 1000, 10**9, 10**12 + 1, 10**31]])
def test_law_of_the_time(mutation, times):
    G = rhs.WrightFisher([1, 0.1, 2], mutation)
    chain, exact = rhs.Chain(G, 3), ExactChain(G, 3)
    target, avoid = exact.states[:, 2] == 3, exact.states[:, 1] == 3
    start = np.array(exact.law([0.9, 0.1, 0]), dtype=object)
    time = chain.hitting_time(rhs.contains(2, 3), rhs.drawn_from([0.9, 0.1, 0]), rhs.contains(1, 3))
    chance = exact.passage(start, target, target | avoid)[0]
    hit = np.array([exact.stopped(start, target | avoid, t)[target].sum() for t in times])
    for found, wanted in [
        (time.cdf, hit),
        (time.sf, 1 - hit),
        (time.conditional.cdf, hit / chance),
        (time.conditional.sf, 1 - hit / chance),
    ]:
        np.testing.assert_allclose(found(times), wanted.astype(float), rtol=1e-11, atol=1e-280)


@pytest.mark.parametrize("mutation", [0.05, 1e-30, 1e-120])
@pytest.mark.parametrize("generations", [1, 5, 10**6, 10**30 + 7])
def test_distribution(mutation, generations):
    G = rhs.WrightFisher([1, 0.1, 2], mutation)
    chain, exact = rhs.Chain(G, 3), ExactChain(G, 3)
    wanted = exact.stopped(point(chain, [3, 0, 0]), np.zeros(10, bool), generations)
    found = chain.distribution(generations, [3, 0, 0])
    np.testing.assert_allclose(found.probabilities, wanted.astype(float), rtol=1e-12, atol=1e-290)
    assert_relative(found.log_probabilities, logs(wanted), 1e-12)


@pytest.mark.kernel
@pytest.mark.skipif(np.finfo(np.longdouble).maxexp < 2000, reason="long doubles are doubles here")
@pytest.mark.parametrize(
    ("G", "r"),
    [
        (rhs.WrightFisher([1, 1.02], 1e-4), 420),
        (rhs.WrightFisher([1, 3], 1e-2), 420),
        (rhs.WrightFisher([[1, 0.01], [0.01, 1]], 1e-9), 420),
        (rhs.WrightFisher([[0.1, 1], [1, 0.1]], 1e-30), 420),
        (rhs.WrightFisher([1, 2], 0.9), 420),
        (rhs.WrightFisher([1, 0.9, 1.1], 1e-3), 25),
        (rhs.WrightFisher([1, 1e-20, 1.1], 1e-20), 25),
    ],
)
def test_bands_and_panels_against_long_doubles(G, r):
    wanted = np.log(gth(np.exp(log_matrix(G, r))))
    found = rhs.Chain(G, r).stationary().log_probabilities
    np.testing.assert_allclose(found, wanted.astype(float), rtol=0, atol=1e-11)


def test_log_stationary():
    costs = np.array([[0, 1, 4], [2, 0, 1], [np.inf, 3, 0]])
    assert_relative(np.exp(log_stationary(-costs)), gth(np.exp(-costs)), 1e-14)
    # The cheapest tributaries to the three states cost 5, 4 and 2.
    np.testing.assert_allclose(log_stationary(-1e6 * costs), [-3e6, -2e6, 0], rtol=1e-14)
    assert log_stationary([[0, -5], [-np.inf, 0]]).tolist() == [-np.inf, 0]
    with pytest.raises(ValueError, match="2 closed classes"):
        log_stationary(np.full((2, 2), -np.inf))
