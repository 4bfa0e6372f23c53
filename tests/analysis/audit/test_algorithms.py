"""Audits against an algorithm's own runs: on counts, and on members at full length."""

import random

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.analysis.audit.comparison import log_p_of_differences

R, LENGTH = 10, 100


def simple(elite=0):
    G = rhs.SGA(
        rhs.onemax(LENGTH),
        mutation=rhs.BitFlip(0.05, probability=0.2),
        crossover=rhs.TwoPoint(0.5, ends=True),
        selection=rhs.Tournament(3),
        mutate="after",
    )
    return rhs.Algorithm(G, rhs.Generational(elite), children=2)


def deap_step(cxpb=0.5, mutpb=0.2, indpb=0.05, size=3, elite=0, mate="cxTwoPoint"):
    """One generation of eaSimple."""
    pytest.importorskip("deap")
    from deap import algorithms, base, tools

    class Fitness(base.Fitness):
        weights = (1.0,)

    class Individual(list):
        def __init__(self, digits):
            super().__init__(digits)
            self.fitness = Fitness((sum(digits),))

    toolbox = base.Toolbox()
    toolbox.clone, toolbox.mate = Individual, getattr(tools, mate)
    toolbox.register("mutate", tools.mutFlipBit, indpb=indpb)

    def step(members, rng):
        random.seed(int(rng.integers(2**63)))
        population = list(map(Individual, members.tolist()))
        parents = tools.selTournament(population, R - elite, size)
        return tools.selBest(population, elite) + algorithms.varAnd(parents, toolbox, cxpb, mutpb)

    return step


@pytest.mark.parametrize("elite", [0, 2])
def test_deap_passes_at_100_bits(elite):
    result = rhs.audit(deap_step(elite=elite), simple(elite), R, generations=500, rng=0)
    assert result, result
    assert result.populations.shape == (4, R, LENGTH)


@pytest.mark.parametrize(
    ("fault", "population", "advice"),
    [
        ({"indpb": 0.06}, {"01" * 50: R}, "check mutation"),
        ({"size": 2}, {"0" * 100: 5, "1" * 100: 5}, "any operator"),
        ({"mate": "cxOnePoint"}, {"0" * 100: 5, "1" * 100: 5}, "any operator"),
        ({"elite": 1}, {"0" * 100: 9, "1" * 100: 1}, "any operator"),
    ],
)
def test_faults_in_deap_are_found(fault, population, advice):
    result = rhs.audit(deap_step(**fault), simple(), R, populations=population, rng=0)
    assert not result.mean and advice in result.mean.reason


def test_a_second_child_shows_only_in_the_spread():
    population = np.repeat([[0, 1] * 50, [1, 0] * 50], 5, axis=0)
    result = rhs.audit(deap_step(), simple().heuristic, R, populations=population, rng=0)
    assert result.mean and not result.spread


FITNESS = np.array([1.0, 2, 2, 4])
G = rhs.SGA(FITNESS, mutation=0.1, crossover=0.5)


def on_counts(kept, drawn, pooled=False):
    def step(counts, rng):
        parents, children = np.repeat(np.arange(4), counts), rng.choice(4, drawn, p=G(counts))
        parents = rng.permutation(parents)
        if kept != "any":
            parents = parents[np.argsort(-FITNESS[parents], kind="stable")]
        members = np.append(children, parents[: 3 if kept == "any" else kept])
        if pooled:
            members = members[np.argsort(-FITNESS[members], kind="stable")[:4]]
        return np.bincount(members, minlength=4)

    return step


def test_each_rule_passes_its_own_step_and_no_other():
    steps = {
        rhs.Generational(elite=1): on_counts(1, 3),
        rhs.Plus(2): on_counts(4, 2, pooled=True),
        rhs.Comma(6): on_counts(0, 6, pooled=True),
        rhs.Moran(): on_counts("any", 1),
    }
    tried = [[2, 1, 0, 1], [0, 0, 0, 4]]
    for rule in steps:
        for own, step in steps.items():
            result = rhs.audit(
                step, rhs.Algorithm(G, rule), 4, populations=tried, generations=300, rng=0
            )
            assert bool(result) == (own == rule), (rule, own, result)
    assert rhs.audit(steps[rhs.Moran()], rhs.Algorithm(G, rhs.Moran()), 4, generations=200, rng=0)


def test_false_alarms_are_rarer_than_alpha():
    rng = np.random.default_rng(0)
    for chance in (0.002, 0.05, 0.5):  # children in clumps, and traits down to the very rare
        a, b = 7.0 * rng.binomial(3, chance, (2, 200, 4000))
        assert (log_p_of_differences(a - b) < np.log(0.05)).mean() <= 0.05
    walk = rhs.SGA(rhs.onemax(40), mutation=0.02, crossover=0, selection=rhs.Tournament(1))

    def step(members, rng):
        return members[rng.integers(4, size=4)] ^ (rng.random(members.shape) < 0.02)

    options = {"populations": "random", "generations": 200, "alpha": 0.25}
    results = [rhs.audit(step, walk, 4, rng=rng, **options) for _ in range(40)]
    assert sum(not x.mean for x in results) <= 10 and sum(not x.spread for x in results) <= 10


def test_a_strategy_on_members():
    def step(members, rng):
        child = members ^ (rng.random(members.shape) < 0.02)
        return child if child.sum() >= members.sum() + strict else members

    strategy = rhs.EvolutionStrategy(rhs.onemax(50), parents=1, offspring=1, mutation=0.02)
    for strict in (0, 1):
        assert bool(rhs.audit(step, strategy, 1, generations=1000, rng=0)) == (not strict)


@pytest.mark.parametrize("step", [lambda x, _: None, lambda x, _: x[1:], lambda x, _: x + 2])
def test_a_result_that_is_no_generation_is_refused(step):
    with pytest.raises(ValueError, match=r"digits of shape \(10, 100\)"):
        rhs.audit(step, simple(), R, generations=200)
