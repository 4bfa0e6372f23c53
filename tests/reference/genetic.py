"""The simple GA by enumeration of parents, masks and mutations, and the paper's M (§3.3).

Operators are plain data here: a selection is a function of exact fractions, a mutation a matrix
over strings (row = from), and a crossover a dict from masks to probabilities.
"""

import itertools
import math
from fractions import Fraction
from functools import reduce

import numpy as np


def strings(cardinality):
    return list(itertools.product(*map(range, cardinality)))


def proportional(p, f):
    weights = [x * Fraction(y) for x, y in zip(p, f, strict=True)]
    return [w / sum(weights) for w in weights] if any(weights) else p


def by_quantile(share):
    """Selection that gives the members between quantiles a and b the mass share(b) - share(a)."""

    def select(p, f):
        result = []
        for x, y in zip(p, f, strict=True):
            below = sum(q for q, g in zip(p, f, strict=True) if g < y)
            tied = sum(q for q, g in zip(p, f, strict=True) if g == y)
            result.append(x and (share(below + tied) - share(below)) * x / tied)
        return result

    return select


def tournament(size):
    return by_quantile(lambda u: u**size)


def ranking(pressure):
    return by_quantile(lambda u: (2 - Fraction(pressure)) * u + (Fraction(pressure) - 1) * u * u)


def truncation(fraction):
    fraction = Fraction(str(fraction))
    return by_quantile(lambda u: max(0, u - (1 - fraction)) / fraction)


def selected(select, p, f):
    exact = [Fraction(x) for x in np.asarray(p).tolist()]
    return np.array([float(x) for x in select([x / sum(exact) for x in exact], list(f))])


def rate_mutation(rates, cardinality):
    def chance(i, j):
        return math.prod(
            1 if c == 1 else 1 - mu if a == b else mu / (c - 1)
            for a, b, c, mu in zip(i, j, cardinality, np.resize(rates, len(i)), strict=True)
        )

    return np.array([[chance(i, j) for j in strings(cardinality)] for i in strings(cardinality)])


def locus_mutation(matrices):
    return reduce(np.kron, matrices)


def translate(i, j, cardinality):
    return np.ravel_multi_index(np.add(i, j) % cardinality, cardinality)


def mask_mutation(mu, cardinality):
    matrix = np.zeros((len(mu), len(mu)))
    for row, j in enumerate(strings(cardinality)):
        for chance, i in zip(mu, strings(cardinality), strict=True):
            matrix[row, translate(i, j, cardinality)] += chance
    return matrix


def one_flip(cardinality):
    rates = np.eye(len(cardinality))
    return sum(rate_mutation(rate, cardinality) for rate in rates) / len(cardinality)


def _at_rate(rate, masks, length):
    law = {(0,) * length: 1 - rate if masks else 1}
    for mask, chance in masks.items():
        law[mask] = law.get(mask, 0) + rate * chance
    return law


def one_point(rate, length):
    cuts = range(1, length)
    return _at_rate(rate, {(0,) * k + (1,) * (length - k): 1 / len(cuts) for k in cuts}, length)


def two_point(rate, length):
    pairs = list(itertools.combinations(range(1, length), 2))
    masks = {tuple(int(a <= k < b) for k in range(length)): 1 / len(pairs) for a, b in pairs}
    return _at_rate(rate, masks, length)


def uniform(rate, bias, length):
    masks = {m: math.prod(bias if bit else 1 - bias for bit in m) for m in strings((2,) * length)}
    return _at_rate(rate, masks, length)


def genetic_map(switches):
    return {
        m: math.prod(s if m[k] != m[k + 1] else 1 - s for k, s in enumerate(switches)) / 2
        for m in strings((2,) * (len(switches) + 1))
    }


def children(pairs, masks, cardinality):
    """The law of one child, where pairs[i, j] is the chance of parents i and j."""
    digits = np.array(strings(cardinality))
    result = np.zeros(len(digits))
    for mask, chance in masks.items():
        for side in (np.array(mask), 1 - np.array(mask)):
            child = np.where(side, digits[:, None, :], digits[None, :, :])
            index = np.ravel_multi_index(np.moveaxis(child, -1, 0), cardinality)
            result += np.bincount(index.ravel(), pairs.ravel(), len(digits)) * (chance / 2)
    return result


def gene_pool(x, rate, cardinality):
    digits = np.array(strings(cardinality))
    product = [math.prod(x[digits[:, k] == a].sum() for k, a in enumerate(i)) for i in digits]
    return (1 - rate) * x + rate * np.array(product)


def paper_mixing_matrix(mu, chi, c, length):
    """§3.3's formula, for 0 < mu < 1 and length > 1."""
    eta = mu / ((c - 1) * (1 - mu))

    def entry(i, j):
        deltas = [np.count_nonzero(i[-k:]) - np.count_nonzero(j[-k:]) for k in range(1, length)]
        left = 1 - chi + chi / (length - 1) * sum(eta ** float(-d) for d in deltas)
        right = 1 - chi + chi / (length - 1) * sum(eta ** float(d) for d in deltas)
        ones = np.count_nonzero(i), np.count_nonzero(j)
        return (1 - mu) ** length / 2 * (eta ** ones[0] * left + eta ** ones[1] * right)

    return np.array([[entry(i, j) for j in strings((c,) * length)] for i in strings((c,) * length)])


def paper_mix(M, x, cardinality):
    omega = strings(cardinality)
    shifted = [np.array([x[translate(j, i, cardinality)] for i in omega]) for j in omega]
    return np.array([y @ M @ y for y in shifted])
