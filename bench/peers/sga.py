"""The SGA's G in plain NumPy, by the same O(ℓn) method, on a vector or a batch."""

import math
from functools import reduce

import numpy as np


def numpy_sga(fitness, cardinality, mutation, crossover, select=None):
    """Mutation is a matrix product per group of loci, and crossover an outer product per cut."""
    groups = [[]]
    for c in cardinality:
        if math.prod(groups[-1]) * c > 20:
            groups.append([])
        groups[-1].append(c)

    def locus(c):
        return np.where(np.eye(c, dtype=bool), 1 - mutation, mutation / (c - 1))

    matrices = [reduce(np.kron, map(locus, group)) for group in groups]
    cuts = len(cardinality) - 1

    def G(p):
        # Populations lie along the last axis while it works, so that inner loops are long.
        x = (fitness * p if select is None else select(p)).T.copy()
        x /= x.sum(axis=0)
        batch, before = x.shape[1:], 1
        for matrix in matrices:
            x = x.reshape(before, len(matrix), -1)
            x = x[..., 0] @ matrix if x.shape[2] == 1 else matrix @ x
            before *= len(matrix)
        x = x.reshape(-1, *batch)
        if not crossover or not cuts:
            return x.T
        prefixes, suffixes = [x], [x]
        for k in range(cuts):
            finer = prefixes[-1].reshape(-1, cardinality[-1 - k], *batch)
            prefixes.append(reduce(np.add, finer.swapaxes(0, 1)))
            suffixes.append(suffixes[-1].reshape(cardinality[k], -1, *batch).sum(axis=0))
        child = (1 - crossover) * x
        for prefix, suffix in zip(prefixes[:0:-1], suffixes[1:], strict=True):
            view = child.reshape(len(prefix), len(suffix), *batch)
            if len(suffix) < 8 and not batch:
                for j, value in enumerate(suffix):
                    view[:, j] += (crossover / cuts * value) * prefix
            else:
                view += (crossover / cuts * prefix)[:, None] * suffix
        return child.T

    return G


def numpy_by_rank(fitness, share):
    """Selection that gives the members between quantiles a and b the mass share(b) - share(a)."""
    classes = np.unique(fitness, return_inverse=True)[1]

    def select(p):
        mass = np.bincount(classes, p)
        return p * (np.diff(share(mass.cumsum()), prepend=0) / mass)[classes]

    return select
