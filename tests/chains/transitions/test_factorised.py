"""Factorised products against the entries of Q, and the iterative method on them."""

import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.chains.solvers import aggregation
from rhs_fast.chains.transitions.factorised import factors, pairs
from rhs_fast.chains.transitions.factorised.mutation import exchanges
from support import LONG, assert_relative

F = [1, 0.5, 0.3, 0.9, 0.45, 0.6, 0.7, 1.2]
TIED = [1, 0.5, 0.5, 1.2, 0.5, 1, 0.5, 1.2]
STEPWISE = [[0.98, 0.02, 0], [1e-9, 0.9 - 1e-9, 0.1], [0, 0.3, 0.7]]
CYCLE = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]


@pytest.fixture
def always(monkeypatch):
    """Small chains are factorised too."""
    monkeypatch.setattr(factors, "_LEAST_GAIN", 1e-9)


def sga(fitness, mutation, selection=None):
    return rhs.SGA(
        fitness, mutation=mutation, crossover=0, selection=selection or rhs.Proportional()
    )


def by_ones(selection):
    return rhs.quotient(sga(rhs.trap(4), 1e-3, selection), "unitation")


CASES = {
    "proportional": (lambda: sga(F, 0.02), 5),
    "rare": (lambda: sga(F, 1e-17), 5),
    "frequent": (lambda: sga(F, 0.9), 5),
    "no mutation": (lambda: sga(F, 0), 5),
    "lethal": (lambda: sga([1, 0, 0, 2], 0.01), 13),
    "all lethal": (lambda: sga([0, 0, 0, 0], 0.01), 13),
    "steep": (lambda: sga([1, 1e-19, 1e-3, 2], 1e-10), 13),
    "tournament": (lambda: sga(F, 1e-5, rhs.Tournament(3)), 5),
    "large tournament": (lambda: sga(F[:4], 1e-9, rhs.Tournament(40)), 13),
    "ties": (lambda: sga(TIED, 0.02, rhs.Tournament(2)), 5),
    "ranking": (lambda: sga(TIED, 0.02, rhs.Ranking(1.7)), 5),
    "truncation": (lambda: sga(TIED, 0.02, rhs.Truncation(0.5)), 5),
    "alleles": (lambda: rhs.WrightFisher(F[:5], 1e-4), 8),
    "stepwise": (lambda: rhs.WrightFisher(F[:3], STEPWISE), 40),
    "two loci": (lambda: rhs.WrightFisher(F[:6], 1e-3, cardinality=[3, 2]), 7),
    "quotient": (lambda: by_ones(rhs.Proportional()), 8),
    "quotient of a tournament": (lambda: by_ones(rhs.Tournament(2)), 8),
}


@pytest.mark.kernel
@pytest.mark.parametrize("case", CASES)
def test_every_entry_keeps_its_relative_accuracy(case, always):
    G, r = CASES[case][0](), CASES[case][1]
    assert factors.factorise(G, rhs.Lattice(G.n, r), None) is not None
    chain, rng = rhs.Chain(G, r), np.random.default_rng(0)
    Q, operator = chain.matrix(), chain.operator()
    some = [0, len(Q) - 1, *rng.integers(len(Q), size=6)]
    vectors = np.column_stack([np.eye(len(Q))[:, some], 10 ** rng.uniform(-80, 0, len(Q))])
    for found, wanted in ((operator @ vectors, Q @ vectors), (operator.T @ vectors, Q.T @ vectors)):
        np.testing.assert_allclose(found, wanted, 1e-12, 1e-295)
        assert (found >= 0).all()


def test_what_has_no_factors_takes_the_general_product(always):
    assert exchanges(np.array(CYCLE)) is None
    for G in (
        rhs.WrightFisher(F[:3], CYCLE),
        rhs.SGA(F[:4], mutation=0.1, crossover=0.5),
        rhs.WrightFisher([[1, 2, 1], [2, 1, 1], [1, 1, 3]], 0.1),
        sga([1, 1e-100, 1, 1], 0.1),
    ):
        assert factors.factorise(G, rhs.Lattice(G.n, 30), None) is None


@pytest.mark.parametrize("selection", [rhs.Proportional(), rhs.Tournament(2)])
def test_results_do_not_depend_on_the_workers(selection, always, monkeypatch):
    monkeypatch.setattr(pairs, "_WORTH_THREADS", 0)
    one, three = (rhs.Chain(sga(TIED, 0.01, selection), 6, workers=w) for w in (1, 3))
    x = np.random.default_rng(0).random(one.lattice.size)
    assert np.array_equal(one.operator() @ x, three.operator() @ x)
    assert np.array_equal(x @ one.operator(), x @ three.operator())


def test_every_question_of_the_iterative_method(always):
    G = sga([1, 0.5, 0.6, 1.2], 1e-9)
    chains = [rhs.Chain(G, 13, method) for method in ("iterative", "elimination")]
    found, wanted = (c.hitting_time(rhs.contains(3, 8), "00", rhs.contains(1, 13)) for c in chains)
    found = pickle.loads(pickle.dumps(found))
    assert_relative(found.probability, wanted.probability, 1e-8)
    for name in ("mean", "std", "visits"):
        assert_relative(getattr(found.conditional, name), getattr(wanted.conditional, name), 1e-8)
    found, wanted = (chain.quasi_stationary(rhs.contains(3, 6)) for chain in chains)
    assert_relative(found.probabilities, wanted.probabilities, 1e-8)
    assert_relative(found.decay, wanted.decay, 1e-8)


def test_too_few_groups_give_way_to_the_general_products(always, monkeypatch):
    monkeypatch.setattr(
        aggregation, "group_budget", lambda _, factors: 64 if factors is None else 1
    )
    by_commonest = aggregation.grouping.by_commonest
    monkeypatch.setattr(
        aggregation.grouping,
        "by_commonest",
        lambda lattice, states, budget: by_commonest(lattice, states, budget) * (budget > 1),
    )
    monkeypatch.setattr(aggregation, "MOST_GROUPS", 1)
    G = sga([1, 0.5, 0.5, 1.01], 1e-12)
    found, wanted = (rhs.Chain(G, 13, m).stationary() for m in ("iterative", "elimination"))
    assert_relative(found.probabilities, wanted.probabilities, 1e-7)


def test_distribution_and_cost(always, monkeypatch):
    G = sga(TIED, 1e-4)
    chain = rhs.Chain(G, 6)
    wanted, Q = chain.distribution(0, "000").probabilities, chain.matrix()
    assert_relative(chain.distribution(3, "000").probabilities, wanted @ Q @ Q @ Q, 1e-12)
    monkeypatch.undo()
    with_crossover = rhs.SGA(TIED, mutation=1e-4, crossover=0.5)
    assert rhs.Chain(G, 30).cost().bytes < 8e9
    assert 100 * rhs.Chain(G, 30).cost().seconds < rhs.Chain(with_crossover, 30).cost().seconds


def random_problem(seed):
    """A heuristic with two peaks, a size, a start on one peak and a target on the other."""
    rng = np.random.default_rng(seed)
    n, r = [(3, 30), (4, 13), (5, 8), (6, 7), (8, 5), (4, 16), (3, 45)][seed % 7]
    mutation, (home, goal) = 10 ** rng.uniform(-12, -1), rng.permutation(n)[:2].tolist()
    fitness = 1 - min(0.7, 12 / r) * rng.random(n).round(rng.choice([1, 9]))
    fitness[[home, goal]] = 1 + min(0.3, 5 / r) * rng.random(2)
    selection = rhs.Tournament(2) if rng.random() < 0.4 else rhs.Proportional()
    landscape = rhs.Landscape(fitness, cardinality=2 if n in (4, 8) else n)
    target = rhs.contains(goal, int(rng.integers(r // 2, r + 1)))
    return sga(landscape, mutation, selection), r, {home: r}, target


def test_random_problems_agree_with_elimination(always):
    seeds, declined, errors = range(200 if LONG else 7), [], []
    for seed in seeds:
        G, r, start, target = random_problem(seed)
        assert factors.factorise(G, rhs.Lattice(G.n, r), None) is not None
        try:
            time = rhs.Chain(G, r, "iterative", workers=1).hitting_time(target, start)
        except rhs.ConvergenceError:
            declined.append(seed)
            continue
        wanted = rhs.Chain(G, r, "elimination", workers=1).hitting_time(target, start)
        errors.append(abs(time.mean / wanted.mean - 1))
        assert errors[-1] <= time.error < 1e-7, seed
    print(f"\n{len(seeds)} problems, declined {declined}, worst error {max(errors):.1e}")
    assert len(declined) <= 0.02 * len(seeds)


@pytest.mark.skipif(not LONG, reason="888,030 states")
def test_a_trap_of_three_bits_with_twenty_members():
    chain = rhs.Chain(sga([1, *[0.5] * 6, 1.2], 0.02), 20)
    assert chain.cost().seconds < 600
    assert abs(chain.hitting_time(rhs.contains("111", 10), "000").mean - 1417.84918) < 1e-5
