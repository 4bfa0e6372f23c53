"""Quotients and searches of one member, as a careful NumPy and SciPy script would compute them."""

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


def beam(children, score, width, p):
    reached = np.flatnonzero(children.T @ (p > 0))
    best = reached[np.argsort(-score[reached], kind="stable")[:width]]
    law = np.zeros(len(p))
    law[best] = score[best] / score[best].sum()
    return law
