"""The main answers of `rhs analyze` as a NumPy script, with SciPy only for a large spectrum.

    python -m peers.analyze LANDSCAPE MUTATION CROSSOVER SELECTION POPULATION

On strings too long for vectors it gives the runs alone.
"""

import itertools
import json
import math
import sys

import numpy as np

from peers.sga import numpy_by_rank, numpy_sga

GENERATIONS, REPLICATES = 200, 20


def landscape(name):
    """The alphabet sizes, the table if there is one, and the fitness of rows of digits."""
    kind, _, numbers = name.partition(":")
    if kind == "royal-road":
        blocks, size = map(int, numbers.split(","))
        return [2] * blocks * size, None, lambda x: x.reshape(-1, blocks, size).all(2).sum(1)
    if kind == "onemax":
        sizes, table = [2] * int(numbers), np.bitwise_count(np.arange(2 ** int(numbers))) * 1.0
    else:
        with open(name) as file:
            texts, values = zip(*sorted(line.split(",") for line in list(file)[1:]), strict=True)
        sizes, table = [len(set(s)) for s in zip(*texts, strict=True)], np.array(values, float)
    strides = len(table) // np.cumprod(sizes)
    return sizes, table, lambda x: table[x @ strides]


def runs(sizes, evaluate, mutation, crossover, selection, strength, r):
    """The mean and the best fitness in each generation of each replicate."""
    rng, sizes, members = np.random.default_rng(0), np.array(sizes), REPLICATES * r
    x = rng.integers(sizes, size=(members, len(sizes))).astype(np.uint8)
    first, record = np.arange(members) // r * r, []
    heads = np.tri(len(sizes), dtype=bool)
    for _ in range(GENERATIONS + 1):
        f = evaluate(x)
        record.append((f.reshape(-1, r).mean(axis=1), f.reshape(-1, r).max(axis=1)))
        if selection == "proportional":
            wheel = np.cumsum(f.reshape(-1, r) + 1e-300, axis=1)
            wheel = (wheel / wheel[:, -1:]).ravel() + first // r
            parents = wheel.searchsorted(first // r + rng.random((2, members)))
        else:
            parents = first + rng.integers(r, size=(2, members))
            for _ in range(int(strength) - 1 if selection == "tournament" else 1):
                rival = first + rng.integers(r, size=(2, members))
                plays = selection == "tournament" or rng.random((2, members)) < strength - 1
                parents = np.where(plays & (f[rival] > f[parents]), rival, parents)
        cuts = np.where(
            rng.random(members) < crossover, rng.integers(len(sizes) - 1, size=members), -1
        )
        x = np.where(heads[cuts], *x[parents])
        sites = rng.integers(x.size, size=rng.binomial(x.size, mutation))
        size = sizes[sites % len(sizes)]
        x.flat[sites] = (x.flat[sites] + rng.integers(1, size)) % size
    return np.array(record).swapaxes(0, 1)


def largest_modulus(G, p):
    image = G(p)

    def product(v):
        return (G(p + 1e-8 * v.ravel()) - image) / 1e-8

    if len(p) <= 256:
        return abs(np.linalg.eigvals([product(v) for v in np.eye(len(p))])).max()
    from scipy.sparse.linalg import LinearOperator, eigs

    return abs(eigs(LinearOperator((len(p),) * 2, product, dtype=float), 1, tol=1e-4)[0][0])


def stable_points(G, sizes, table):
    """The mean fitness and leading eigenvalue where flows from the highest peaks end."""
    cube, n = table.reshape(sizes), len(table)
    peaks = np.flatnonzero(
        np.all([cube == cube.max(k, keepdims=True) for k in range(cube.ndim)], 0)
    )
    limits = []
    for peak in peaks[np.argsort(-table[peaks])[:100]]:
        p = np.full(n, 0.01 / n)
        p[peak] += 0.99
        while abs((image := G(p)) - p).max() > 1e-10:
            p = image
        if all(abs(p - other).max() > 1e-6 for other in limits):
            limits.append(p)
    return sorted(((p @ table, largest_modulus(G, p)) for p in limits), reverse=True)


def mean_wait(G, table, r):
    """Over the populations that lack the optimum, by a dense Q."""
    others = np.flatnonzero(table < table.max())
    states = itertools.combinations_with_replacement(others, r)
    counts = np.array([np.bincount(state, minlength=len(table)) for state in states])
    log_factorials = np.cumsum(np.log([1, *range(1, r + 1)]))
    ways = log_factorials[r] - log_factorials[counts].sum(axis=1)
    Q = np.exp(ways + np.log(G(counts / r)) @ counts.T)
    times = np.linalg.solve(np.eye(len(Q)) - Q, np.ones(len(Q)))
    return np.exp(ways) @ times / len(table) ** r


def main(name, mutation, crossover, selection, r):
    mutation, crossover, r = float(mutation), float(crossover), int(r)
    selection, _, strength = selection.partition(":")
    strength, (sizes, table, evaluate) = float(strength or 0), landscape(name)
    means, best = runs(sizes, evaluate, mutation, crossover, selection, strength, r)
    answers = {"simulated": means[-1].mean(), "best": float(best.max())}
    if table is not None:
        shares = {
            "tournament": lambda x: x**strength,
            "ranking": lambda x: (2 - strength) * x + (strength - 1) * x * x,
        }
        select = numpy_by_rank(table, shares[selection]) if selection in shares else None
        G = numpy_sga(table + 1e-300, sizes, mutation, crossover, select)
        p, course = np.full(len(table), 1 / len(table)), []
        for _ in range(GENERATIONS):
            course.append((p := G(p)) @ table)
        answers |= {"expected": course[-1], "stable": stable_points(G, sizes, table)}
        if math.comb(len(table) + r - 1, r) < 3000:
            answers["wait"] = mean_wait(G, table, r)
    print(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
