"""The other mutations and crossovers in plain NumPy. Each is built for given alphabets, and acts on
vectors that lie along the first axis, so that a batch has long inner loops."""

import itertools
import math
from functools import reduce

import numpy as np

MASKS = {0: 0.5, 5: 0.25, 22: 0.25}


def after_selection(fitness, operator, p):
    def G():
        x = (fitness * p).T.copy()
        x /= x.sum(axis=0)
        return operator(x).reshape(x.shape).T

    return G


def _split(x, *sizes):
    return x.reshape(*map(math.prod, sizes), *x.shape[1:])


def halves(sizes):
    cut = (len(sizes) + 1) // 2

    def cross(x):
        y = _split(x, sizes[:cut], sizes[cut:])
        first = np.einsum("ij...->i...", y)
        return 0.5 * y + (0.5 * first)[:, None] * np.einsum("ij...->j...", y)

    return cross


def two_point(sizes):
    cuts = list(itertools.combinations(range(1, len(sizes)), 2))

    def cross(x):
        child = np.zeros_like(x)
        for a, b in cuts:
            y = _split(x, sizes[:a], sizes[a:b], sizes[b:])
            inner = np.einsum("jk...->j...", y.sum(axis=0)) / len(cuts)
            child += (y.sum(axis=1, keepdims=True) * inner[:, None]).reshape(x.shape)
        return child

    return cross


def gene_pool(sizes):
    def cross(x):
        marginals = []
        for k in range(len(sizes)):
            y = _split(x, sizes[k : k + 1], sizes[k + 1 :])
            marginals.append(y.sum(axis=1))
            x = y.sum(axis=0)
        child = marginals.pop()
        while marginals:
            child = (marginals.pop()[:, None] * child).reshape(-1, *x.shape[1:])
        return child

    return cross


def one_flip(sizes):
    groups = [sizes[k : k + 5] for k in range(0, len(sizes), 5)] if max(sizes) == 2 else [sizes]
    if math.prod(groups[0]) > 32:
        groups = [(size,) for size in sizes]

    def flips(group):
        others = [(1 - np.eye(c)) / ((c - 1) * len(sizes)) for c in group]
        return reduce(lambda a, b: np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b), others)

    matrices = [flips(group) for group in groups]

    def mutate(x):
        child, before = np.zeros_like(x), 1
        for matrix in matrices:
            y = x.reshape(before, len(matrix), -1)
            child += (y[..., 0] @ matrix if y.shape[2] == 1 else matrix @ y).reshape(x.shape)
            before *= len(matrix)
        return child

    return mutate


def three_masks(sizes):
    digits = np.indices(sizes).reshape(len(sizes), -1)
    sources = [
        np.ravel_multi_index(digits - digits[:, [mask]], sizes, mode="wrap") for mask in (5, 22)
    ]
    return lambda x: 0.5 * x + 0.25 * (x.take(sources[0], 0) + x.take(sources[1], 0))


def each_locus(matrix, length):
    together = 5 if len(matrix) == 2 else 1
    product = reduce(np.kron, [matrix] * together)

    def mutate(x):
        for _ in range(length // together):
            x = (x.reshape(len(product), -1).T @ product).ravel()
        return x

    return mutate
