"""A genetic algorithm on the user's own Python function, beside DEAP's loop on the same one."""

import random

import numpy as np
import pytest

import rhs_fast as rhs
from checks import same_mean

TITLE = "A Python function of one member"
R, GENERATIONS, RUNS = 50, 40, 8


def knapsack(length):
    weights, values = np.random.default_rng(0).integers(1, 30, (2, length)).tolist()
    capacity = sum(weights) // 2

    def f(member):
        weight = sum(w * x for w, x in zip(weights, member, strict=True))
        value = sum(v * x for v, x in zip(values, member, strict=True))
        return (value - 10 * max(0, weight - capacity),)

    return f


def onemax(length):
    return lambda member: (sum(member),)


@pytest.mark.parametrize("length", [40, 200])
@pytest.mark.parametrize("problem", [onemax, knapsack])
@pytest.mark.parametrize("noisy", [None, False])
def test_simple_ga(compare, noisy, problem, length):
    pytest.importorskip("deap")
    from deap import algorithms, base, tools

    f, rng = problem(length), np.random.default_rng(1)
    G = rhs.SGA(
        rhs.Landscape.from_function(f, length, noisy=noisy),
        mutation=rhs.BitFlip(0.05, probability=0.2),
        crossover=rhs.TwoPoint(0.5, ends=True),
        selection=rhs.Tournament(3),
        mutate="after",
    )

    def ours():
        algorithm = rhs.Algorithm(G, children=2)
        runs = [rhs.simulate(algorithm, R, GENERATIONS, rng=rng, workers=1) for _ in range(RUNS)]
        return np.array([run.mean_fitness[-1] for run in runs])

    class Fitness(base.Fitness):
        weights = (1.0,)

    class Individual(list):
        def __init__(self, digits):
            super().__init__(digits)
            self.fitness = Fitness()

    toolbox = base.Toolbox()
    toolbox.evaluate, toolbox.mate = f, tools.cxTwoPoint
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    toolbox.register("select", tools.selTournament, tournsize=3)
    random.seed(1)

    def one_run():
        population = list(map(Individual, rng.integers(2, size=(R, length)).tolist()))
        algorithms.eaSimple(population, toolbox, 0.5, 0.2, GENERATIONS, verbose=False)
        return np.mean([member.fitness.values for member in population])

    def peer():
        return np.array([one_run() for _ in range(RUNS)])

    job = f"eaSimple on {problem.__name__}, r = {R}" + ", `noisy=False`" * (noisy is False)
    compare(job, f"ℓ = {length}", ours, "DEAP", peer, check=same_mean)
