"""A plain genetic algorithm on binary strings, with the faults that real libraries have."""

import numpy as np


def genetic_rule(fitness, rate, chi, *, shift=0, one_flip=False, universal=False, both=False):
    """step(counts, rng) for §3.3's algorithm, or for one of its near relations."""
    fitness = np.asarray(fitness, float)
    n = len(fitness)
    length = n.bit_length() - 1
    bits = 1 << np.arange(length)

    def step(counts, rng):
        r = counts.sum()
        present = counts.nonzero()[0]
        wheel = (counts[present] * (fitness[present] - shift)).cumsum()
        pairs = (r + 1) // 2 if both else r
        if universal:
            spins = rng.permutation((rng.random() + np.arange(2 * pairs)) / (2 * pairs))
        else:
            spins = rng.random(2 * pairs)
        x, y = present[wheel.searchsorted(spins * wheel[-1], "right")].reshape(2, pairs)
        cut, cross = rng.random((2, pairs))
        tail = (bits[1 + (cut * (length - 1)).astype(int)] - 1) * (cross < chi)
        children = (x & ~tail) | (y & tail)
        if both:
            children = np.concatenate([children, (y & ~tail) | (x & tail)])[:r]
        flips = rng.choice(bits, r) if one_flip else (rng.random((r, length)) < rate) @ bits
        return np.bincount(children ^ flips, minlength=n)

    return step


def elitist(G, elites):
    """The fittest parents stay, and the rest are draws from G."""
    order = np.argsort(-G.fitness, kind="stable")

    def step(counts, rng):
        children = rng.multinomial(counts.sum() - elites, G(counts))
        children[order] += np.diff(np.minimum(counts[order].cumsum(), elites), prepend=0)
        return children

    return step


def independent(G, clump=1, **time):
    """Draws from G itself. Each is repeated `clump` times, which leaves the mean alone."""
    laws = {}

    def step(counts, rng):
        key = counts.tobytes()
        if key not in laws:
            laws[key] = G(counts, **time), counts.sum() // clump
        law, draws = laws[key]
        return clump * rng.multinomial(draws, law)

    return step
