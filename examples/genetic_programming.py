"""Genetic programming with a depth bound is an instance of random heuristic search (§3.3).

Programs are trees of NAND and OR over x and y, at most two deep: 202 of them. The task is to
compute x == y. Each child is bred independently, so the method has a heuristic G. We write G out,
audit a plain implementation against it, and ask how best to spend a budget of evaluations.
"""

from functools import cache
from itertools import product

import numpy as np

import rhs_fast as rhs

DEPTH, CROSSOVER, MUTATION = 2, 0.9, 0.2
LEAVES = {"x": 0b0011, "y": 0b0101}  # truth tables
GATES = {"nand": lambda a, b: 0b1111 ^ (a & b), "or": lambda a, b: a | b}
OTHER = {"x": "y", "y": "x", "nand": "or", "or": "nand"}
TARGET = 0b1001


def trees(depth):
    """A tree is (leaf,) or (gate, left, right)."""
    below = trees(depth - 1) if depth else []
    return [*product(LEAVES), *product(GATES, below, below)]


def truth_table(tree):
    return GATES[tree[0]](*map(truth_table, tree[1:])) if tree[1:] else LEAVES[tree[0]]


@cache
def nodes(tree):
    """The path to each node, and the subtree there."""
    below = [((k, *path), sub) for k in range(1, len(tree)) for path, sub in nodes(tree[k])]
    return [((), tree), *below]


def graft(tree, path, branch):
    if not path:
        return branch
    k = path[0]
    return (*tree[:k], graft(tree[k], path[1:], branch), *tree[k + 1 :])


def relabel(tree, path, sub):
    return graft(tree, path, (OTHER[sub[0]], *sub[1:]))


programs = trees(DEPTH)
index = {tree: i for i, tree in enumerate(programs)}
n = len(programs)
right = np.array([4 - (truth_table(tree) ^ TARGET).bit_count() for tree in programs])
fitness = 2.0**right


def step(counts, rng):
    """The algorithm itself: roulette, subtree crossover, then point mutation."""
    weights, children = counts * fitness, np.zeros(n, int)
    parents = rng.choice(n, (counts.sum(), 2), p=weights / weights.sum()).tolist()
    for (i, j), u in zip(parents, rng.random((len(parents), 5)).tolist(), strict=True):
        child, donor = programs[i], programs[j]
        if u[0] < CROSSOVER:
            path, _ = nodes(child)[int(u[1] * len(nodes(child)))]
            _, branch = nodes(donor)[int(u[2] * len(nodes(donor)))]
            grown = graft(child, path, branch)
            child = grown if grown in index else child  # one that is too deep is given up
        if u[3] < MUTATION:
            child = relabel(child, *nodes(child)[int(u[4] * len(nodes(child)))])
        children[index[child]] += 1
    return children


# The same as a heuristic. Rows are "from": a program gives a branch, or mutates.
gives, mutates = np.zeros((n, n)), (1 - MUTATION) * np.eye(n)
too_deep, grafts = np.zeros((n, n)), []
for i, tree in enumerate(programs):
    share = 1 / len(nodes(tree))
    for path, sub in nodes(tree):
        gives[i, index[sub]] += share
        mutates[i, index[relabel(tree, path, sub)]] += MUTATION * share
        fitting = [index[branch] for branch in trees(DEPTH - len(path))]
        too_deep[i, np.delete(np.arange(n), fitting)] += share
        if path:
            grafts += [(i, b, index[graft(tree, path, programs[b])], share) for b in fitting]
host, branch, grown, chance = map(np.array, zip(*grafts, strict=True))
at_root = np.array([1 / len(nodes(tree)) for tree in programs])


def heuristic(p):
    parent = p * fitness / (p @ fitness)
    given = parent @ gives
    crossed = np.bincount(grown, parent[host] * given[branch] * chance, n)
    crossed += (parent @ at_root) * given + parent * (too_deep @ given)
    return (CROSSOVER * crossed + (1 - CROSSOVER) * parent) @ mutates


G = rhs.Heuristic.from_function(heuristic, n)
result = rhs.audit(step, G, 20, rng=0)
print(result)
assert result

# With 400 evaluations, from programs of at most one gate: many small generations, or a few large?
small = np.array([len(nodes(tree)) <= 3 for tree in programs])
start, solved = rhs.drawn_from(small / small.sum()), rhs.contains(np.flatnonzero(right == 4))
success = {}
for r in (4, 20, 100):
    run = rhs.simulate(G, r, 400 // r - 1, start=start, until=solved, replicates=200, rng=r)
    success[r] = run.hit.mean()
    print(f"r = {r:3}: solved in {success[r]:.0%} of runs")

# Drift loses the parts in a small population, and a large one has no time to assemble them.
assert success[20] > 2 * max(success[4], success[100])
