"""Annealing, beam search and evolution strategies, as their descriptions read."""

import itertools
import math
from collections import Counter

import numpy as np


def annealing_matrix(f, neighbors, temperature):
    """§3.1, with row = from. The diagonal adds up the rejections."""
    P = np.zeros((len(f), len(f)))
    for j, around in enumerate(neighbors):
        for i in around:
            x = 0 if f[i] <= f[j] else (f[i] - f[j]) / temperature if temperature else math.inf
            P[j, i] += math.exp(-x) / len(around)
            P[j, j] += -math.expm1(-x) / len(around)
    return P


def bit_flips(length):
    return [[j ^ 1 << bit for bit in range(length)] for j in range(2**length)]


def anneal(f, neighbors, schedule, state, steps, rng):
    for t in range(steps):
        proposal = rng.choice(neighbors[state])
        if f[proposal] < f[state] or rng.random() < math.exp(
            (f[state] - f[proposal]) / schedule(t)
        ):
            state = proposal
    return state


def beam_step(children, score, width, sample, rng):
    """§3.2: expand the sample, keep the best children, and sample those by their score."""
    expanded = {child for node in sample for child in children[node] or [node]}
    beam = sorted(expanded, key=lambda node: (-score[node], node))[:width]
    return rng.choices(beam, [score[node] for node in beam], k=len(sample))


def strategy_step(f, length, parents, offspring, rate, plus, rng):
    children = [
        rng.choice(parents) ^ sum(1 << bit for bit in range(length) if rng.random() < rate)
        for _ in range(offspring)
    ]
    pool = [(f[x], 1, rng.random(), x) for x in children]
    pool += [(f[x], 0, rng.random(), x) for x in parents if plus]
    return sorted(member[-1] for member in sorted(pool)[-len(parents) :])


def parent_sets(n, k):
    """In the order of the lattice's counts; single parents in their own order."""
    sets = list(itertools.combinations_with_replacement(range(n), k))
    return sets if k == 1 else sorted(sets, key=lambda s: [s.count(e) for e in range(n)])


def strategy_matrix(f, mutation, k, offspring, plus):
    """Every brood and every way to break its ties, one by one. Row = from."""
    sets = parent_sets(len(f), k)
    P = np.zeros((len(sets), len(sets)))
    for row, parents in zip(P, sets, strict=True):
        law = mutation[list(parents)].mean(axis=0)
        for brood in itertools.combinations_with_replacement(np.flatnonzero(law), offspring):
            orders = math.factorial(offspring) / math.prod(
                map(math.factorial, Counter(brood).values())
            )
            pool = [((f[x], 1), x) for x in brood] + [((f[x], 0), x) for x in parents if plus]
            cut = sorted(pool)[-k][0]
            safe = [x for rank, x in pool if rank > cut]
            ties = list(
                itertools.combinations([x for rank, x in pool if rank == cut], k - len(safe))
            )
            for lucky in ties:
                chance = orders * math.prod(law[list(brood)]) / len(ties)
                row[sets.index(tuple(sorted([*safe, *lucky])))] += chance
    return P
