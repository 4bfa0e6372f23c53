"""Every question works for every heuristic, or refuses with the reason."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chisquare

import rhs_fast as rhs
from support import assert_relative

F = [1, 0.5, 0.5, 1.2]
PAIRS = [[1, 0.9, 0.9, 1], [0.9, 0.8, 1, 1], [0.9, 1, 0.8, 1], [1, 1, 1, 1.2]]
A = np.array([[3, 1, 1, 0], [1, 2, 0, 1], [1, 0, 2, 1], [0, 1, 1, 4.0]])
TREE = [[1, 2], [3, 4], [5], [], [], []]


def smooth(p):
    return (p * F + 0.05) / (p @ F + 0.2)


def seasonal(p, t):
    return smooth(p) if t % 2 else smooth(p)[::-1]


def cooling(t):
    return 1 / (1 + t)


def sga(fitness=F, **options):
    return rhs.SGA(fitness, **{"mutation": 0.05, "crossover": 0.6, **options})


def strategy(fitness=F, **options):
    return rhs.EvolutionStrategy(fitness, **{"mutation": 0.2, **options})


TIMELESS = {"fixed points": "time", "equilibrium": "time", "waiting": "time"}
ONE_MEMBER = {"several members": "r must be 1"}
FLOWS_ONLY = dict.fromkeys(["runs", "several members", "equilibrium", "waiting"], "only for flows")

# name: (the heuristic, {each question that it refuses: its reason})
HEURISTICS = {
    "sga": (sga, {}),
    "sga by rank": (lambda: sga(crossover=rhs.GenePool(1), selection=rhs.Tournament(2)), {}),
    "selection": (lambda: sga().select, {"equilibrium": "closed classes"}),
    "mixing": (lambda: rhs.Mixing(sga().mixing_matrix()), {}),
    "composition": (lambda: sga() @ rhs.Linear(A), {}),
    "linear": (lambda: rhs.Linear(A), {}),
    "sparse linear": (lambda: rhs.Linear(sparse.csr_array(A)), {}),
    "haploid": (lambda: rhs.WrightFisher(F, 0.05, 0.3), {}),
    "diploid": (lambda: rhs.WrightFisher(PAIRS, 0.05, 0.3), {}),
    "own": (lambda: rhs.Heuristic.from_function(smooth, 4), {}),
    "own in time": (
        lambda: rhs.Heuristic.from_function(seasonal, 4, time_dependent=True),
        TIMELESS,
    ),
    "annealing": (lambda: rhs.Annealing(F, "bit flips", 0.5), ONE_MEMBER),
    "annealing on a graph": (lambda: rhs.Annealing(F, sparse.csr_array(A), 0.5), ONE_MEMBER),
    "schedule": (lambda: rhs.Annealing(F, "bit flips", cooling), ONE_MEMBER | TIMELESS),
    "beam": (
        lambda: rhs.BeamSearch(TREE, [1, 2, 3, 4, 5, 6], 2),
        {"equilibrium": "closed classes"},
    ),
    "(1+1)": (strategy, ONE_MEMBER),
    "(1,3)": (lambda: strategy(offspring=3, plus=False), ONE_MEMBER),
    "(2+2)": (lambda: strategy(parents=2, offspring=2), ONE_MEMBER),
    "exact quotient": (lambda: rhs.quotient(sga(rhs.trap(4), crossover=0), "unitation"), {}),
    "invariant quotient": (
        lambda: rhs.quotient(sga(rhs.onemax(4), crossover=rhs.Uniform(1)), "unitation"),
        FLOWS_ONLY,
    ),
    "approximate quotient": (
        lambda: rhs.quotient(sga(rhs.royal_road(3, 2), crossover=0), "fitness", approximate=True),
        {},
    ),
    "lumped quotient": (lambda: rhs.quotient(sga(), [0, 1, 1, 2], approximate=True), {}),
    "quotient of a climber": (
        lambda: rhs.quotient(strategy(rhs.leading_ones(4)), "fitness"),
        ONE_MEMBER,
    ),
    "quotient of parents": (
        lambda: rhs.quotient(strategy(rhs.onemax(3), parents=2), "fitness"),
        ONE_MEMBER,
    ),
    "quotient of a schedule": (
        lambda: rhs.quotient(rhs.Annealing(rhs.trap(3), "bit flips", cooling), "unitation"),
        ONE_MEMBER | TIMELESS,
    ),
}


def elements(G):
    return G.n if G.rhs_types.members_per_type == 1 else 4


def flows(G):
    orbit = G.orbit(G.uniform, 3)
    assert_relative(orbit.sum(axis=1), np.ones(4), 1e-14)
    assert_relative(orbit[2], G(orbit[1], t=1), 1e-14)
    assert_relative(pickle.loads(pickle.dumps(G)).iterate(G.uniform, 3), orbit[3], 1e-14)
    v = np.eye(G.n)[0] - G.uniform
    slope = (G(G.uniform + 1e-6 * v, t=0) - G(G.uniform - 1e-6 * v, t=0)) / 2e-6
    np.testing.assert_allclose(G.differential(G.uniform, t=0) @ v, slope, atol=1e-7)


def runs(G, r=1):
    """The populations that runs reach have the chain's law."""
    chain, replicates = rhs.Chain(G, r), 2000
    expected = replicates * chain.distribution(2, "random").probabilities
    last = rhs.simulate(G, r, 2, replicates=replicates, rng=1).final
    seen = np.bincount(chain.lattice.rank(last), minlength=len(expected))
    assert not seen[expected == 0].any()
    assert chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-4


def several_members(G):
    runs(G, 2)


def equilibrium(G):
    chain = rhs.Chain(G, 1)
    law = chain.stationary().probabilities
    assert_relative(law @ chain.matrix(), law, 1e-12)


def waiting(G):
    target = rhs.contains(elements(G) - 1)
    time = rhs.Chain(G, 1).hitting_time(target)
    hit = rhs.simulate(G, 1, 3, replicates=2000, until=target, rng=2).hit
    assert abs(hit.mean() - time.cdf(3)) < 0.04


def fixed_points(G):
    points = [rhs.fixed_point(G), *rhs.fixed_points(G)]
    assert len(points) > 1
    for found in points:
        np.testing.assert_allclose(G(found.point), found.point, atol=1e-10)


def quotients(G):
    labels = np.minimum(np.arange(elements(G)), 1)
    model = rhs.quotient(G, labels, approximate=True)
    assert model.approximate or model.compatible
    own = type(G).__name__ == "FunctionHeuristic" or not type(G).__module__.startswith("rhs_fast")
    exact = rhs.quotient(G, rhs.coarsest_partition(G, labels, assume=own), assume=own)
    assert exact.compatible
    if G.rhs_types.members_per_type == 1:
        project = exact.partition.project
        assert_relative(exact.iterate(exact.uniform, 3), project(G.iterate(G.uniform, 3)), 1e-12)
        lifted = model.partition.lift([0.3, 0.7])
        assert_relative(model([0.3, 0.7], t=0), model.partition.project(G(lifted, t=0)), 1e-12)


QUESTIONS = {
    question.__name__.replace("_", " "): question
    for question in (flows, runs, several_members, equilibrium, waiting, fixed_points, quotients)
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("name", HEURISTICS)
def test_every_question_is_answered_or_refused_with_the_reason(name, question):
    make, refusals = HEURISTICS[name]
    if question in refusals:
        with pytest.raises(ValueError, match=refusals[question]):
            QUESTIONS[question](make())
    else:
        QUESTIONS[question](make())
