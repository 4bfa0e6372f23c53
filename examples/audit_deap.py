"""DEAP's roulette, one-point crossover and bit flip, audited against the simple genetic algorithm.

The operators are right. Whether the algorithm is the SGA depends on how they are put together.
This needs `pip install deap`.
"""

import random

import numpy as np
from deap import base, tools

import rhs_fast as rhs

LENGTH, R, MUTATION, CROSSOVER = 4, 10, 0.1, 0.7
landscape = rhs.unitation([1, 2, 3, 4, 5])
G = rhs.SGA(landscape, mutation=MUTATION, crossover=CROSSOVER)


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual(list):
    def __init__(self, i):
        super().__init__(map(int, landscape.genotype(i)))
        self.fitness = Fitness((float(landscape.values[i]),))


individuals = [Individual(i) for i in range(landscape.n)]
index = {tuple(individual): i for i, individual in enumerate(individuals)}


def generation(keep=1, mutated=1.0):
    """One generation, keeping `keep` children of each pair and mutating a share of them."""

    def step(counts, rng):
        random.seed(int(rng.integers(2**63)))  # DEAP draws from Python's own generator
        population = [individuals[i] for i in np.repeat(np.arange(landscape.n), counts)]
        parents = [list(parent) for parent in tools.selRoulette(population, 2 * R // keep)]
        children = []
        for pair in zip(parents[::2], parents[1::2], strict=True):
            if random.random() < CROSSOVER:
                tools.cxOnePoint(*pair)
            children += pair[:keep]
        for child in children:
            if random.random() < mutated:
                tools.mutFlipBit(child, indpb=MUTATION)
        return np.bincount([index[tuple(child)] for child in children], minlength=landscape.n)

    return step


print("One child of each pair, as in the SGA:")
print(result := rhs.audit(generation(), G, R, rng=0))
assert result.mean and result.spread

print("\nBoth children, as in DEAP's eaSimple. The flow is the same, but the chain is not:")
print(result := rhs.audit(generation(keep=2), G, R, rng=0))
assert result.mean and not result.spread

print("\neaSimple's mutpb = 0.8 mutates only that share of the children:")
print(result := rhs.audit(generation(mutated=0.8), G, R, rng=0, populations=["1111"]))
assert not result.mean and "check mutation" in result.mean.reason
