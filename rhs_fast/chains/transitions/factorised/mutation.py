"""Mutation of a whole population, as a sequence of mutations between two types.

Such a sequence exists for independent loci with two alleles, and for a matrix that has a
non-negative LU factorisation. It does not exist for every matrix: a cycle of three types has none.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.chains.transitions.factorised.pairs import PairMap

_ROUNDING = 2.0**-47  # the relative change to an entry of the matrix that counts as rounding


class Exchange(NamedTuple):
    """Members of the types i < j mutate by a 2 × 2 matrix, row = from. The others stay."""

    i: int
    j: int
    matrix: Floats


def exchanges(M: Floats) -> list[Exchange] | None:
    """Stochastic factors whose product is the stochastic M, to rounding in every entry."""
    factors = _by_loci(M)
    if factors is None:
        return None
    product = np.eye(len(M))
    for i, j, matrix in factors:
        product[:, [i, j]] = product[:, [i, j]] @ matrix
    return factors if _agree(product, M, 4 * _ROUNDING) else None


def _agree(a: Floats, b: Floats, tolerance: float) -> bool:
    return bool((np.abs(a - b) <= tolerance * b).all())


def _by_loci(M: Floats) -> list[Exchange] | None:
    """A Kronecker product is factored one locus at a time."""
    n = len(M)
    if n == 2:
        return [Exchange(0, 1, M)] if M[0, 1] or M[1, 0] else []
    for size in (size for size in range(2, n) if n % size == 0):
        rest = n // size
        blocks = M.reshape(size, rest, size, rest)
        A, B = blocks[:, 0].sum(axis=2), blocks[0].sum(axis=1)
        if _agree(np.kron(A, B), M, _ROUNDING):
            first, second = _by_loci(A), _by_loci(B)
            if first is None or second is None:
                return None
            return [
                Exchange(i * rest + k, j * rest + k, m) for i, j, m in first for k in range(rest)
            ] + [Exchange(k * rest + i, k * rest + j, m) for i, j, m in second for k in range(size)]
    return _by_elimination(M)


def _by_elimination(M: Floats) -> list[Exchange] | None:
    """M = LDU, with each entry of L and U as a one-way mutation.

    Elimination subtracts, but its backward error is a few roundings of |L| D |U|. Where the
    factors are non-negative that is M itself, so every entry keeps its relative accuracy.
    """
    rest, remaining = M.copy(), list(range(len(M)))
    lower, upper, pivots = [], [], np.ones(len(M))
    while remaining:
        for k in (k for k in remaining if rest[k, k] > 1e-100):
            schur = rest - np.outer(rest[:, k] / rest[k, k], rest[k])
            schur[k] = schur[:, k] = schur[np.abs(schur) <= _ROUNDING * M] = 0
            if schur.min() >= 0:
                break
        else:
            return None
        remaining.remove(k)
        pivots[k] = rest[k, k]
        lower += [(i, k, rest[i, k] / rest[k, k]) for i in remaining if rest[i, k]]
        upper += [(k, j, rest[k, j] / rest[k, k]) for j in remaining if rest[k, j]]
        rest = schur
    # Diagonal scalings, carried from right to left, make every factor stochastic.
    sums, factors = np.ones(len(M)), []
    for shears in (upper, lower[::-1]):
        for source, target, weight in shears:
            stays, moves = sums[source], weight * sums[target]
            sums[source] = stays + moves
            matrix = np.array([[stays / sums[source], moves / sums[source]], [0, 1]])
            factors.append(
                Exchange(source, target, matrix)
                if source < target
                else Exchange(target, source, matrix[::-1, ::-1])
            )
        sums *= pivots
    return factors[::-1]


class PopulationMutation:
    """The transition matrix of r members that mutate independently."""

    def __init__(self, factors: list[Exchange], n: int, r: int) -> None:
        distinct = {matrix.tobytes(): matrix for _, _, matrix in factors}
        maps = {key: PairMap(_symmetric_powers(matrix, r)) for key, matrix in distinct.items()}
        self._n, self._steps = n, [(i, j, maps[matrix.tobytes()]) for i, j, matrix in factors]

    def apply(self, x: Floats, on_left: bool, workers: int) -> None:
        """Multiply x in place."""
        for i, j, step in self._steps if on_left else self._steps[::-1]:
            step.apply(x, self._n, i, j, on_left, workers)


def _symmetric_powers(matrix: Floats, r: int) -> Floats:
    """Entry m, c, d is the chance that c of m members have the first type before, and d after."""
    powers = np.zeros((r + 1, r + 1, r + 1))
    powers[0, 0, 0] = 1
    for m in range(1, r + 1):  # one more member, of the second type unless all are of the first
        before = powers[m - 1, [*range(m), m - 1], :m]
        rows = matrix[[1] * m + [0]]
        powers[m, : m + 1, :m] = before * rows[:, 1:]
        powers[m, : m + 1, 1 : m + 1] += before * rows[:, :1]
    return powers
