"""The operators of other libraries and of run-time analysis, by listing every outcome."""

import itertools
import math

import numpy as np

from reference.genetic import rate_mutation, strings


def flips(law, cardinality):
    length = len(cardinality)
    return sum(
        chance / math.comb(length, k) * rate_mutation(np.isin(range(length), loci) * 1, cardinality)
        for k, chance in law.items()
        for loci in itertools.combinations(range(length), k)
    )


def bit_flip(rate, probability, at_least_one, cardinality):
    matrix = rate_mutation(rate, cardinality)
    if at_least_one:
        np.fill_diagonal(matrix, 0)
        matrix /= matrix.sum(axis=1, keepdims=True)
    return probability * matrix + (1 - probability) * np.eye(len(matrix))


def heavy_tailed(beta, cardinality):
    length = len(cardinality)
    weights = {a: a**-beta for a in range(1, length // 2 + 1)}
    mixture = sum(w * rate_mutation(a / length, cardinality) for a, w in weights.items())
    return mixture / sum(weights.values())


def deap_cuts(rate, length):
    """Two distinct cuts from 1 to the length, and the slice between them is exchanged."""
    pairs = list(itertools.combinations(range(1, length + 1), 2))
    masks = {tuple(int(a <= k < b) for k in range(length)): rate / len(pairs) for a, b in pairs}
    return {(0,) * length: 1 - rate, **masks}


def twins(pairs, masks):
    """The joint law of both children, on bits, where pairs[i, j] is that of the parents."""
    result = np.zeros_like(pairs)
    for (mask, chance), (i, j) in itertools.product(masks.items(), np.ndindex(pairs.shape)):
        exchanged = (i ^ j) & int("".join(map(str, mask)), 2)
        result[i ^ exchanged, j ^ exchanged] += chance * pairs[i, j]
    return result


def umda(x, rate, margin, length):
    digits = np.array(strings((2,) * length))
    held = np.clip([x @ (1 - digits), x @ digits], margin, 1 - margin)
    return (1 - rate) * x + rate * held[digits, np.arange(length)].prod(axis=1)
