"""Quotients and searches of one member, as a careful NumPy and SciPy script would compute them."""

from functools import reduce

import numpy as np
from scipy import sparse
from scipy.stats import binom


def count_mutation(units, gain, lose):
    """Row j is the law of the units that are on, when j were."""
    k = np.arange(units + 1)
    kept, gained = binom.pmf(k, k[:, None], 1 - lose), binom.pmf(k, k[::-1, None], gain)
    return np.array([np.convolve(kept[j, : j + 1], gained[j, : units - j + 1]) for j in k])


def one_flip(length):
    ones = np.arange(length + 1)
    return (np.diag(ones[1:], -1) + np.diag(ones[:0:-1], 1)) / length


def elitist(mutation, f, offspring=1):
    """The (1+λ) strategy's matrix, for a fitness without ties."""
    best = mutation
    if offspring > 1:
        order = np.argsort(f)
        best = np.empty_like(mutation)
        best[:, order] = np.diff(mutation[:, order].cumsum(axis=1) ** offspring, prepend=0)
    accepted = f >= f[:, None]
    return best * accepted + np.diag((best * ~accepted).sum(axis=1))


def leading_ones(length, rate):
    level = np.arange(length + 1)
    improves = np.append(rate * (1 - rate) ** level[:-1], 0)
    P = np.triu(0.5 ** np.abs(level - level[:, None]), 1) * improves[:, None]
    P[:, -1] *= 2
    return P + np.diag(1 - improves)


def survival(P, start, count, stride=1):
    """The chance that the last state is not reached by generation 0, stride, 2 stride, ..."""
    step, x = np.linalg.matrix_power(P[:-1, :-1], stride).T, start[:-1]
    if np.count_nonzero(step) < step.size / 4:
        step = sparse.csr_array(step)
    chances = np.empty(count)
    for i in range(count):
        chances[i], x = x.sum(), step @ x
    return chances


def arrivals(Q, exits, x, count):
    """The chance of having left by each generation."""
    step, flux = Q.T, np.zeros(count)
    for t in range(1, count):
        flux[t], x = x @ exits, step @ x
    return flux.cumsum()


def quantile(Q, x, level):
    """Square until the level is passed, then find the time's bits from the top."""
    powers, time = [Q], 0
    while (x @ powers[-1]).sum() > 1 - level:
        powers.append(powers[-1] @ powers[-1])
        powers[-1][powers[-1] < 1e-150] = 0  # subnormals are slow
    for k in reversed(range(len(powers) - 1)):
        if (later := x @ powers[k]).sum() > 1 - level:
            x, time = later, time + 2**k
    return time + 1


def uniform_crossover(p):
    length, marginals = len(p) - 1, [p]
    for k in range(length, 0, -1):
        ones = np.arange(k)
        marginals.append((marginals[-1][:-1] * (k - ones) + marginals[-1][1:] * (ones + 1)) / k)
    weights = binom.pmf(np.arange(length // 2 + 1), length, 0.5)
    weights[: (length + 1) // 2] *= 2
    return sum(w * np.convolve(marginals[k], marginals[length - k]) for k, w in enumerate(weights))


def annealing_step(f, p, temperature):
    """Bit flips, one exponential for each edge."""
    out, bits = np.zeros_like(p), len(f).bit_length() - 1
    for bit in range(bits):
        (f0, f1), (p0, p1), (out0, out1) = (
            a.reshape(-1, 2, 1 << bit).swapaxes(0, 1) for a in (f, p, out)
        )
        rise = f1 - f0
        accept = np.exp(np.abs(rise) / -temperature)
        flow = np.where(rise > 0, p0 * accept - p1, p0 - p1 * accept)
        out0 -= flow
        out1 += flow
    return p + out / bits


def annealing_matrix(f, temperature):
    n, bits = len(f), len(f).bit_length() - 1
    targets = np.arange(n, dtype=np.int32)[:, None] ^ np.append(0, 1 << np.arange(bits)).astype(
        "i4"
    )
    chances = np.exp(np.minimum(f[:, None] - f[targets], 0) / temperature) / bits
    chances[:, 0] = 1 - chances[:, 1:].sum(axis=1)
    return sparse.csr_array((chances.ravel(), targets.ravel(), (bits + 1) * np.arange(n + 1)))


def annealing_runs(f, schedule, steps, replicates, rng):
    state, bits = rng.integers(len(f), size=replicates), len(f).bit_length() - 1
    for t in range(steps):
        proposal = state ^ 1 << rng.integers(bits, size=replicates)
        slack = schedule(t) * rng.standard_exponential(replicates)
        state = np.where(f[proposal] - f[state] <= slack, proposal, state)
    return state


def onemax_runs(length, generations, replicates, rng):
    """The (1+1) EA on the bits themselves."""
    bits = rng.random((replicates, length)) < 0.5
    for _ in range(generations):
        flips = rng.random(bits.shape) < 1 / length
        accepted = (flips & ~bits).sum(axis=1) >= (flips & bits).sum(axis=1)
        bits ^= flips & accepted[:, None]
    return bits.sum(axis=1)


def strategy_runs(f, digits, alphabet, parents, offspring, generations, rng):
    """The (μ+λ) strategy, for digits of shape (replicates, μ, ℓ). Returns the best fitness."""
    replicates, _, length = digits.shape
    rows, fitness = np.arange(replicates)[:, None], f(digits.reshape(-1, length))
    fitness = fitness.reshape(replicates, parents)
    for _ in range(generations):
        young = digits[rows, rng.integers(parents, size=(replicates, offspring))]
        hits = rng.choice(young.size, rng.binomial(young.size, 1 / length), replace=False)
        young.flat[hits] = (young.flat[hits] + rng.integers(1, alphabet, len(hits))) % alphabet
        fitness = np.hstack([f(young.reshape(-1, length)).reshape(replicates, -1), fitness])
        best = np.argsort(-fitness, kind="stable")[:, :parents]
        digits, fitness = np.hstack([young, digits])[rows, best], fitness[rows, best]
    return fitness[:, 0]


def two_parents(mutation):
    """The mean run time of the (2+1) strategy on classes of rising fitness, from each pair."""
    top = len(mutation) - 1
    times = np.zeros((top + 1, top + 1))  # symmetric
    for best in range(top - 1, -1, -1):
        for worst in range(best, -1, -1):
            law = (mutation[best, worst + 1 :] + mutation[worst, worst + 1 :]) / 2
            time = (1 + law @ times[best, worst + 1 :]) / law.sum()
            times[best, worst] = times[worst, best] = time
    return times


def kronecker(rates):
    """The mutation matrix of independent bits."""
    return reduce(np.kron, ([[1 - rate, rate], [rate, 1 - rate]] for rate in rates))


def explore(children, root):
    """The nodes of a tree, breadth first, and the matrix of their children."""
    nodes, index, targets, starts = [root], {root: 0}, [], [0]
    for node in nodes:
        for child in children(node) or [node]:
            if child not in index:
                index[child] = len(nodes)
                nodes.append(child)
            targets.append(index[child])
        starts.append(len(targets))
    return nodes, sparse.csr_array((np.ones(len(targets)), targets, starts))


def beam_runs(children, score, width, r, generations, replicates, rng):
    """The mean score of the last samples. Row j of `children` lists node j's."""
    total = 0
    for _ in range(replicates):
        sample = [0]
        for _ in range(generations):
            reached = np.unique(children[sample])
            best = reached[np.argsort(-score[reached], kind="stable")[:width]]
            weights = score[best].cumsum()
            sample = best[np.searchsorted(weights, weights[-1] * rng.random(r))]
        total += score[sample].mean()
    return total / replicates


def beam(children, score, width, p):
    reached = np.flatnonzero(children.T @ (p > 0))
    best = reached[np.argsort(-score[reached], kind="stable")[:width]]
    law = np.zeros(len(p))
    law[best] = score[best] / score[best].sum()
    return law


def mutate(x, rate):
    """Mutation of every bit, on the first axis."""
    for bit in range(len(x).bit_length() - 1):
        pairs = x.reshape(1 << bit, 2, -1)
        x = (np.array([[1 - rate, rate], [rate, 1 - rate]]) @ pairs).reshape(x.shape)
    return x


def verdicts(f, rate):
    """Whether selection and mutation are compatible with the fitness classes, and invariant."""
    _, first, classes, sizes = np.unique(f, True, True, True)
    landing = mutate(1.0 * (classes[:, None] == np.arange(len(sizes))), rate)
    even = np.allclose(landing, landing[first[classes]], rtol=1e-11, atol=0)
    return even, even  # mutation is symmetric


def coarsest(f, rate, rng):
    """Split the classes by a random sum of where their members land, until none splits."""
    classes, count = np.unique(f, return_inverse=True)[1], 0
    while classes.max() + 1 > count:
        count = classes.max() + 1
        signature = mutate(rng.random(count)[classes], rate)
        order = np.lexsort((signature, classes))
        splits = (np.diff(classes[order]) > 0) | (np.diff(signature[order]) > 1e-12)
        classes[order] = np.append(0, splits.cumsum())
    return classes


def best_of_two_verdicts(f, rate):
    """Whether the (1,2) strategy looks compatible from two rows, and invariant from a third."""
    levels, flips = f.astype(int), np.arange(len(f).bit_length())
    by_distance = rate**flips * (1 - rate) ** flips[::-1]

    def row(j):
        mutants = by_distance[np.bitwise_count(np.arange(len(f)) ^ j)]
        at = np.bincount(levels, mutants)
        return mutants * (2 * at.cumsum() - at)[levels]

    first, second, last = row(0), row(len(f) // 2 - 1), row(len(f) - 1)
    evened = (np.bincount(levels, last) / np.bincount(levels))[levels]
    return (
        np.allclose(np.bincount(levels, first), np.bincount(levels, second), 1e-11, 0),
        np.allclose(last, evened, 1e-11, 0),
    )
