"""The law of one generation under each replacement rule, by listing members one by one."""

from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np

import rhs_fast as rhs


def independent_children(law, count):
    """Every list of that many draws, with its chance."""
    for children in product(np.flatnonzero(law), repeat=count):
        yield children, np.prod(law[list(children)])


def twins(parents, fitness, rate, crossover, count):
    """The same on two bits, with proportional selection and both children of each mating."""
    pair = np.zeros((4, 4))
    weights = np.array([fitness[j] for j in parents]) / sum(fitness[j] for j in parents)
    for (a, wa), (b, wb) in product(zip(parents, weights, strict=True), repeat=2):
        pair[a, b] += wa * wb * (1 - crossover)
        pair[a & 2 | b & 1, b & 2 | a & 1] += wa * wb * crossover
    flip = np.array([[1 - rate, rate], [rate, 1 - rate]])
    pair = np.kron(flip, flip) @ pair @ np.kron(flip, flip)
    for children in product(range(4), repeat=count + count % 2):
        yield children[:count], np.prod(pair[children[::2], children[1::2]])


def best_sets(members, size):
    """Of members (key, type), the sets with the greatest keys, which are equally likely."""
    keys = sorted(key for key, _ in members)[len(members) - size :]
    sets = [s for s in combinations(members, size) if sorted(key for key, _ in s) == keys]
    return [([j for _, j in s], 1 / len(sets)) for s in sets]


def survivors(rule, parents, children, fitness, r):
    """Every list of r survivors, with its chance."""
    old = [((fitness[j], 0), j) for j in parents]
    if isinstance(rule, rhs.Moran):
        return [([*parents[:i], *parents[i + 1 :], *children], 1 / r) for i in range(r)]
    if isinstance(rule, rhs.Generational):
        return [([*elite, *children], chance) for elite, chance in best_sets(old, rule.elite)]
    if getattr(rule, "distinct", False):
        children = set(children) - set(parents)
    new = [((fitness[j], 1), j) for j in children]
    if isinstance(rule, rhs.Comma):
        return best_sets(new, r)
    if rule.survival is None:
        return best_sets(old + new, r)
    scheme = rhs.SGA(fitness, mutation=0, crossover=0, selection=rule.survival)
    pool = np.bincount([*parents, *children], minlength=len(fitness))
    return list(independent_children(scheme(pool), r))


def next_generation(rule, parents, broods, fitness, r):
    """{counts: chance}, from the lists of children and their chances."""
    merged, law = Counter(), defaultdict(float)
    for children, chance in broods:
        merged[tuple(sorted(children))] += chance
    for children, chance in merged.items():
        for members, share in survivors(rule, parents, children, fitness, r):
            law[tuple(np.bincount(members, minlength=len(fitness)).tolist())] += chance * share
    return law
