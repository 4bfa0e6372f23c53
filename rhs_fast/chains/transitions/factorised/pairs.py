"""Linear maps that move members between two types, on vectors in the order of factors.h."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from rhs_fast._core.chains.factors import map_pair
from rhs_fast._util.checks import frozen
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.settings import CALL, MULTIPLY, STREAM

_WORTH_THREADS = 200_000  # entries


@lru_cache(maxsize=4)
def below(n: int, r: int) -> Ints:
    """Entry k, t is the number of populations of k <= n types with fewer than t members."""
    rows = [[math.comb(t - 1 + k, k) if t else 0 for t in range(r + 2)] for k in range(n + 1)]
    return frozen(np.array(rows, np.int64))


def pair_seconds(n: int, r: int) -> float:
    """A prediction for one map, on one core. Populations with neither type are passed over."""
    entries = math.comb(n + r - 1, r) * min(1, 2 * r / n)
    return CALL + entries * (4 * STREAM + 3 * MULTIPLY * 2 * r / n)


class PairMap:
    """Where two types have m members, matrices[m, c, d] leads from c of the first to d."""

    def __init__(self, matrices: Floats) -> None:
        self._r = len(matrices) - 1
        padding = (0, 0), (0, 0), (0, -len(matrices) % 8)
        self._left = np.pad(matrices, padding)
        self._right = np.ascontiguousarray(np.pad(matrices.transpose(0, 2, 1), padding))
        self._shape = int(np.triu(matrices, 1).any()) - int(np.tril(matrices, -1).any())

    def apply(self, x: Floats, n: int, i: int, j: int, on_left: bool, workers: int) -> None:
        """Multiply x in place, for the types i < j among n."""
        matrices, shape = (self._left, self._shape) if on_left else (self._right, -self._shape)
        workers = workers if len(x) > _WORTH_THREADS else 1
        map_pair(x, n, i, j, matrices, shape, below(n - 1, self._r), workers)
