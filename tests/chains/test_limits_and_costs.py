"""Predictions, the time limit, the advice of refusals, and immutability."""

import itertools
import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.chains import deadline
from rhs_fast.chains.solvers import aggregation, elimination, grouping
from rhs_fast.chains.time import step_history

FIXED, LOST = rhs.contains(0, "all"), rhs.contains(1, "all")
MILD = rhs.SGA([1, 0.9, 0.9, 1.2], mutation=0.02, crossover=0.8)


@pytest.mark.parametrize("seed", range(10))
def test_the_cost_of_two_types_follows_the_factorings_that_are_made(seed, monkeypatch):
    rng, r = np.random.default_rng(seed), [300, 2000][seed > 1]
    first, second = np.exp(rng.normal(size=2) * rng.choice([0.02, 0.3, 1]))
    G = rhs.WrightFisher([[first, 1], [1, second]], rng.choice([0, 1e-6, 1e-2]))
    chain, k = rhs.Chain(G, r, workers=1), rng.choice([1, r // 2, r - 1])
    made, factor = [], elimination.Elimination._factor
    monkeypatch.setattr(
        elimination.Elimination, "_factor", lambda self: made.append(self.cost()) or factor(self)
    )
    cost = chain.cost(FIXED, [k, r - k], LOST)
    chain.hitting_time(FIXED, [k, r - k], LOST)
    seconds = sum(each.seconds + 2e-6 * r for each in made)
    assert 1 <= cost.bytes / made[-1].bytes < 3
    assert 1 / 3 < cost.seconds / seconds < 3


def test_a_barrier_is_predicted_to_fill_the_band():
    cost = rhs.Chain(
        rhs.WrightFisher([[0.88, 1], [1, 0.14]]), 10_000, "elimination", workers=2
    ).cost()
    assert 1.6e9 <= cost.bytes < 3 * 1.6e9
    assert 23 / 3 < cost.seconds < 3 * 23


def test_a_quantile_that_cannot_be_had_in_time_is_refused_before_stepping(monkeypatch):
    chain = rhs.Chain(
        rhs.WrightFisher([1.0001, 1]), 20_000, "elimination", workers=1, time_limit=40
    )
    time = chain.hitting_time(FIXED, [1, 19_999], LOST).conditional
    monkeypatch.setattr(step_history.StepHistory, "reach", lambda *_: pytest.fail("it took steps"))
    with pytest.raises(rhs.TooLargeError, match="would take about.*time_limit"):
        time.quantile(0.5)


@pytest.mark.parametrize("method", ["elimination", "iterative"])
@pytest.mark.parametrize(
    "question",
    [
        lambda chain, time: chain.hitting_time("optimum"),
        lambda chain, time: chain.stationary(),
        lambda chain, time: chain.quasi_stationary("optimum"),
        lambda chain, time: chain.distribution(10**3),
        lambda chain, time: chain.eigenvalues(2),
        lambda chain, time: time.std,
        lambda chain, time: time.cdf(10**3),
        lambda chain, time: time.sf(10**3),
        lambda chain, time: time.quantile(0.5),
    ],
)
def test_work_that_overruns_its_prediction_is_stopped(question, method, monkeypatch):
    chain = rhs.Chain(MILD, 8, method, time_limit=1000)
    time, clock = chain.hitting_time(rhs.contains(3, 4), 0), itertools.count(0, 600)
    with monkeypatch.context() as patch:
        patch.setattr(deadline, "monotonic", lambda: next(clock))
        with pytest.raises(rhs.TooLargeError, match="time_limit"):
            question(chain, time)
    assert question(chain, time) is not None  # the next question has a time limit of its own


@pytest.mark.parametrize(
    ("G", "r", "advice"),
    [
        (rhs.WrightFisher([1, 2]), 10**10, "use a smaller population, or simulate"),
        (rhs.SGA(rhs.onemax(40), mutation=0.01, crossover=0), 1, "use an exact quotient"),
    ],
)
def test_advice_suits_the_chain(G, r, advice):
    with pytest.raises(rhs.TooLargeError, match=advice):
        rhs.Chain(G, r).stationary()


def test_elimination_is_advised_only_where_it_would_run(monkeypatch):
    monkeypatch.setattr(grouping, "by_commonest", lambda lattice, states, budget: 0 * states)
    monkeypatch.setattr(aggregation, "_REFINEMENTS", 0)
    G = rhs.SGA([1, 0.1, 0.1, 1.2], mutation=1e-8, crossover=0.8)
    with pytest.raises(rhs.ConvergenceError, match='use method="elimination"$'):
        rhs.Chain(G, 8, "iterative").stationary()
    monkeypatch.setattr(elimination.Layout, "cost", lambda *_: elimination.Cost("", 0, 1e20))
    with pytest.raises(rhs.ConvergenceError, match="elimination does not fit"):
        rhs.Chain(G, 8).stationary()


def test_chains_and_their_results_are_immutable():
    chain = rhs.Chain(MILD, 4)
    time, law = chain.hitting_time("optimum"), chain.quasi_stationary("optimum")
    assert time.visits.any() and law.probabilities.any() and law.mean.any()
    for made in ((chain, time, law), pickle.loads(pickle.dumps((chain, time, law)))):
        for owner, name in zip(made, ("r", "probability", "decay"), strict=True):
            with pytest.raises(AttributeError, match="changed copy"):
                setattr(owner, name, 8)
        for array in (made[1].visits, made[2].probabilities, made[2].mean):
            assert not array.flags.writeable
