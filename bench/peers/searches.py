"""Quotients and searches of one member, as a careful NumPy and SciPy script would compute them."""

import numpy as np
from scipy import sparse
from scipy.stats import binom


def count_mutation(length, rate):
    """Row j is the law of the number of ones after mutation of a string with j."""
    k = np.arange(length + 1)
    kept, gained = binom.pmf(k, k[:, None], 1 - rate), binom.pmf(k, k[::-1, None], rate)
    return np.array([np.convolve(kept[j, : j + 1], gained[j, : length - j + 1]) for j in k])


def elitist(mutation, f):
    """The (1+1) strategy's matrix."""
    accepted = f >= f[:, None]
    return mutation * accepted + np.diag((mutation * ~accepted).sum(axis=1))


def survival(P, start, count):
    """The chance that the last state is not reached by generation 0, 1, 2, ..."""
    step, x = P[:-1, :-1].T, start[:-1]
    if np.count_nonzero(step) < step.size / 4:
        step = sparse.csr_array(step)
    chances = np.empty(count)
    for i in range(count):
        chances[i], x = x.sum(), step @ x
    return chances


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


def onemax_course(length, generations):
    """The mean fitness of the SGA with uniform crossover, by the law of the number of ones."""
    ones = np.arange(length + 1)
    A, p = count_mutation(length, 1 / length).T * ones, binom.pmf(ones, length, 0.5)
    for _ in range(generations):
        p = uniform_crossover(A @ p / (ones @ p))
    return p @ ones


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


def mutate(x, rate):
    """Mutation of every bit, on the first axis."""
    for bit in range(len(x).bit_length() - 1):
        pairs = x.reshape(1 << bit, 2, -1)
        x = (np.array([[1 - rate, rate], [rate, 1 - rate]]) @ pairs).reshape(x.shape)
    return x


def coarsest(f, rate, rng):
    """Partition refinement: split by a random sum of the chances to mutate into each class."""
    classes, count = np.unique(f, return_inverse=True)[1], 0
    while classes.max() + 1 > count:
        count = classes.max() + 1
        signature = mutate(rng.random(count)[classes], rate)
        order = np.lexsort((signature, classes))
        splits = (np.diff(classes[order]) > 0) | (np.diff(signature[order]) > 1e-12)
        classes[order] = np.append(0, splits.cumsum())
    return classes
